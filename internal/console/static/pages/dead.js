// Dead tasks, grouped by their last error, to be browsed, replayed or discarded.
/** @import { DeadGroup, Page } from "../types.js" */
import { button, needing } from "../actions.js";
import { eachQueue, listDeadGroups, listQueues } from "../api.js";
import { preview } from "../bulk.js";
import { h, visible } from "../dom.js";
import { count, moment } from "../format.js";
import { queueLink, taskLink } from "../links.js";
import { pager, paging } from "../lists.js";
import { card, empty, footnote, heading, panel, refusals, table } from "../parts.js";

const mostGroups = 100, queuesOnAPage = 10;

/** @param {URLSearchParams} query @returns {Promise<Page>} */
export async function deadPage(query) {
  const only = query.get("queue") ?? "";
  const page = only ? undefined : await listQueues({ having: "DEAD", ...paging(query, queuesOnAPage) });
  const queues = page ? await eachQueue(page.queues.map(({ name }) => name), listDeadGroups) : new Map([[only, await listDeadGroups(only)]]);
  const cards = [...queues].filter(([, { groups }]) => groups.length).map(([name, { groups, capped }]) => queueCard(name, groups, capped));
  const none = empty(query.has("page") ? "No more dead tasks" : "No dead tasks", h("p", {}, "A task that dies stays here until it is replayed or discarded."));
  return {
    title: "Dead letters",
    refresh: 10_000,
    body: [
      heading({ title: "Dead letters", queue: only, lead: "Tasks that were refused for good, ran out of attempts or expired, by their last error." }),
      cards.length ? cards : panel(none),
      pager(query, page?.next_page_token),
    ],
  };
}

/** @param {string} queue @param {DeadGroup[]} groups @param {boolean} capped */
function queueCard(queue, groups, capped) {
  const rows = groups.map(({ last_error: error, count: n, latest_at: latest, example_id: example }) => [
    [h("code", { class: "reason" }, visible(error || "No error was recorded")), h("small", { class: "reason" }, "Such as ", h("a", { href: taskLink(queue, example) }, example))],
    count(n, capped),
    moment(latest),
    // An empty last_error is no filter at all, and would select the other groups too.
    error && h("div", { class: "actions" }, h("a", { class: "button", href: queueLink(queue, { state: "DEAD", error }) }, "Browse"), actions(queue, error)),
  ]);
  const forAll = h("div", { class: "actions" }, actions(queue));
  return card(h("a", { href: queueLink(queue, { state: "DEAD" }) }, queue), [forAll, refusals(forAll)],
    h("div", { class: "groups" }, table(["Last error", "#Tasks", "Latest", "#Action"], rows)),
    capped && footnote("The counts are capped: only the latest dead tasks were grouped. A preview counts them all."),
    groups.length >= mostGroups && footnote(`Only the ${mostGroups} largest groups are shown.`));
}

/** @param {string} queue @param {string} [error] */
function actions(queue, error) {
  // Without the state, a cancel would also take the tasks that are still retrying with this error.
  const filter = { state: /** @type {const} */ ("DEAD"), last_error: error }, which = error ? "…" : " all…";
  return [
    needing("bulk", button(`Replay${which}`, () => preview({ queue, action: "REPLAY", filter }))),
    needing("bulk", button(`Discard${which}`, () => preview({ queue, action: "CANCEL", filter }, "Discard"), "danger")),
  ];
}
