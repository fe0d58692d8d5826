// The queues at a glance, a page at a time.
/** @import { Page, Queue, Stats } from "../types.js" */
import { needing } from "../actions.js";
import { eachQueue, getStats, getTotals, listQueues, listRelays, token } from "../api.js";
import { condition } from "../condition.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { link, queueLink } from "../links.js";
import { filterBox, inForce, pager, paging, searchable, tabs } from "../lists.js";
import { badge, curl, empty, heading, notice, panel, table } from "../parts.js";
import { target } from "../settings.js";
import { cappedNote, chart, figures, nextHour, tiles, total } from "../stats.js";
import { troubleOf } from "./outboxes.js";

const mostNamed = 10;
const kinds = { "": "All", DUE_SOON: "Due within the hour", OVERDUE: "Overdue", RETRYING: "Retrying", DEAD: "Dead" };

/** @param {URLSearchParams} query @returns {Promise<Page>} */
export async function overviewPage(query) {
  const typed = query.get("name") ?? "", part = searchable(typed, /[\w.-]{1,64}/g);
  const [{ queues, next_page_token: next }, totals, relays] = await Promise.all([
    typed && !part ? { queues: [], next_page_token: "" } : listQueues({ name_contains: part, having: query.get("having") ?? "", ...paging(query) }),
    getTotals(),
    listRelays(),
  ]);
  const stats = await eachQueue(queues.map(({ name }) => name), getStats);
  const rows = queues.flatMap((queue) => {
    const own = stats.get(queue.name);
    return own ? [row(queue, own)] : [];
  });
  const list = panel(
    tabs(query, "having", "Queues with tasks that are", kinds),
    part && h("div", { class: "filters muted" }, inForce("name", "Names with ", h("code", {}, part))),
    rows.length ? table(["Queue", "Status", "#Next hour", ...figures.map(({ label }) => `#${label}`)], rows) : empty("No queue matches"),
    pager(query, next));
  const onlyRowsCapped = !totals.capped.length && [...stats.values()].some(({ capped }) => capped.length);
  const content = totals.queues
    ? [tiles(totals), chart(totals), list, onlyRowsCapped && cappedNote()]
    : panel(empty("No queues yet",
      h("p", {}, "A queue says where its tasks are delivered. Create the first one here, or from a terminal:"),
      curl("-X PUT ", "order-timeout", '{"http": {"url": "http://localhost:9000/timeout"}}', !!token.get())));
  const trouble = relays.map(troubleOf).find(Boolean);
  return {
    title: "Queues",
    refresh: 5000,
    body: [
      heading({
        title: "Queues",
        lead: totals.queues > rows.length && `The totals and the chart are of all ${plural(totals.queues, "queue")}.`,
        actions: [filterBox(query, "name", "Filter by name"), needing("admin", h("a", { class: "button primary", href: "#/new" }, "New queue"))],
      }),
      trouble && notice("warn", `An outbox ${trouble}`, h("a", { href: "#/outboxes" }, "See the outboxes")),
      failing(totals.failing_queues),
      content,
    ],
  };
}

/** Names them at the top, since their rows may be on any page. @param {string[]} names */
function failing(names) {
  const links = names.slice(0, mostNamed).map((name, i) => [i > 0 && ", ", h("a", { href: queueLink(name) }, name)]);
  return names.length > 0 && notice("bad", `${plural(names.length, "queue")} ${names.length > 1 ? "are" : "is"} failing`,
    ["For a minute or more, no attempt has succeeded in ", links, names.length > mostNamed && ` and ${count(names.length - mostNamed)} more`, "."]);
}

/** @param {Queue} queue @param {Stats} stats */
function row(queue, stats) {
  const { name } = queue, { tone, label } = condition(queue, stats);
  return [
    [h("a", { class: "name", href: queueLink(name) }, name), h("small", { class: "clip" }, target(queue))],
    badge(tone, label),
    nextHour(stats),
    ...figures.map((figure) => figure.name === "dead" && stats.counts.dead
      ? h("a", { href: link(["dead"], { queue: name }) }, total(stats, figure))
      : total(stats, figure)),
  ];
}
