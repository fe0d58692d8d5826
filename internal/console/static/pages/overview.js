// The queues at a glance, a page at a time.
/** @import { Page, Queue, Stats } from "../types.js" */
import { needing } from "../actions.js";
import { eachQueue, getStats, listQueues, listRelays, token } from "../api.js";
import { condition } from "../condition.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { link, queueLink } from "../links.js";
import { filterBox, inForce, pager, paging, searchable, tabs } from "../lists.js";
import { badge, curl, empty, heading, notice, panel, table } from "../parts.js";
import { target } from "../settings.js";
import { chart, figures, nextHour, tiles, total } from "../stats.js";
import { troubleOf } from "./outboxes.js";

const kinds = { "": "All", DUE_SOON: "Due within the hour", OVERDUE: "Overdue", RETRYING: "Retrying", DEAD: "Dead" };

/** @param {URLSearchParams} query @returns {Promise<Page>} */
export async function overviewPage(query) {
  const typed = query.get("name") ?? "", part = searchable(typed, /[\w.-]{1,64}/g);
  const [{ queues, next_page_token: next }, relays] = await Promise.all([
    typed && !part ? { queues: [], next_page_token: "" } : listQueues({ name_contains: part, having: query.get("having") ?? "", ...paging(query) }),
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
  const content = rows.length || query.size
    ? [rows.length > 0 && [tiles([...stats.values()]), chart([...stats].map(([name, own]) => ({ name, stats: own })))], list]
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
        lead: rows.length > 0 && (next || query.size > 0) && `The totals and the chart are of the ${plural(rows.length, "queue")} listed below.`,
        actions: [filterBox(query, "name", "Filter by name"), needing("admin", h("a", { class: "button primary", href: "#/new" }, "New queue"))],
      }),
      trouble && notice("warn", `An outbox ${trouble}`, h("a", { href: "#/outboxes" }, "See the outboxes")),
      content,
    ],
  };
}

/** @param {Queue} queue @param {Stats} stats */
function row(queue, stats) {
  const { name } = queue, { tone, label } = condition(queue, stats);
  return [
    [h("a", { class: "name", href: queueLink(name) }, name), h("small", { class: "clip" }, target(queue))],
    badge(tone, label),
    nextHour(stats),
    ...figures.map((figure) => figure.name === "dead" && stats.counts.dead
      ? h("a", { href: link(["dead"], { queue: name }) }, total([stats], figure))
      : total([stats], figure)),
  ];
}
