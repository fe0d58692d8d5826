// Dead tasks, grouped by their last error, and their replay.
/** @import { DeadGroup, Operation, Page } from "../types.js" */
import { button, confirm, toast } from "../actions.js";
import { bulkReplay, eachQueue, listDeadGroups, newId } from "../api.js";
import { h, visible } from "../dom.js";
import { count, moment, plural } from "../format.js";
import { go, operationLink, queueLink, taskLink } from "../links.js";
import { card, empty, heading, table } from "../parts.js";

const mostGroups = 100;

/** @param {URLSearchParams} query @returns {Promise<Page>} */
export async function deadPage(query) {
  const only = query.get("queue") ?? "";
  const queues = only ? [{ queue: { name: only }, value: await listDeadGroups(only) }] : await eachQueue(listDeadGroups);
  const cards = queues.filter(({ value }) => value.groups.length).map(({ queue, value }) => queueCard(queue.name, value.groups, value.capped));
  return {
    title: "Dead letters",
    refresh: 15_000,
    body: [
      heading({ title: "Dead letters", queue: only, lead: "Tasks that were refused for good or ran out of attempts, by their last error." }),
      cards.length ? cards : h("section", { class: "card" }, empty("No dead tasks", h("p", {}, "A task that dies stays here until it is replayed or cancelled."))),
    ],
  };
}

/** @param {string} queue @param {DeadGroup[]} groups @param {boolean} capped */
function queueCard(queue, groups, capped) {
  const rows = groups.map(({ last_error: error, count: n, latest_at: latest, example_id: example }) => [
    [h("code", { class: "reason" }, visible(error || "No error was recorded")), h("small", {}, "Such as ", h("a", { href: taskLink(queue, example) }, example))],
    count(n, capped),
    moment(latest),
    // An empty last_error is no filter at all, and would select the other groups too.
    error && button("Replay…", () => preview(queue, { last_error: error })),
  ]);
  return card(h("a", { href: queueLink(queue, { state: "DEAD" }) }, queue), button("Replay all…", () => preview(queue, {})),
    h("div", { class: "groups" }, table(["Last error", "#Tasks", "Latest", "#Action"], rows)),
    capped && h("p", { class: "footnote" }, "The counts are capped: only the latest dead tasks were grouped. A preview counts them all."),
    groups.length >= mostGroups && h("p", { class: "footnote" }, `Only the ${mostGroups} largest groups are shown.`));
}

/** @param {string} queue @param {Operation["filter"]} filter */
async function preview(queue, filter) {
  const { matched, sample } = await bulkReplay(queue, { filter, dry_run: true });
  if (!matched) {
    toast("None of these tasks is dead any more.");
    return go();
  }
  // Named before it is sent, so that confirming again after a lost reply starts nothing new.
  const id = newId();
  const body = [
    h("p", {}, `Each dead task of ${queue}${filter.last_error ? " with this error" : ""} is sent again now, with the same key and a new retry budget.`),
    filter.last_error && h("pre", {}, visible(filter.last_error)),
    h("ul", { class: "sample" }, sample.map((task) => h("li", {}, task.id)),
      matched > sample.length && h("li", { class: "muted" }, `and ${count(matched - sample.length)} more`)),
  ];
  confirm({ title: `Replay ${plural(matched, "task")}?`, body, verb: `Replay ${plural(matched, "task")}` }, async () => {
    await bulkReplay(queue, { filter, operation_id: id, max_matched: matched });
    return { then: operationLink(queue, id) };
  });
}
