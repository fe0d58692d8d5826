// Previews a change to many tasks, and makes it to no more of them than were shown.
/** @import { Bulk } from "./api.js" */
/** @import { Tone } from "./parts.js" */
/** @import { Operation, State } from "./types.js" */
import { confirm, toast } from "./actions.js";
import { countTasks, isRefusal, newId, sendBulk } from "./api.js";
import { h, visible } from "./dom.js";
import { count, moment, plural, word } from "./format.js";
import { operationLink, queueLink } from "./links.js";
import { badge, facts, notice } from "./parts.js";

/** @type {Record<string, string>} */
const effects = {
  REPLAY: "Each is sent again now, with the same key and a new retry budget.",
  CANCEL: "No further attempt of theirs will start. The operation's page can undo this.",
  RUN: "Each falls due now. This cannot be undone.",
  POSTPONE: "Each falls due later by the same amount. The operation's page can undo this.",
};

/** @param {Bulk} bulk @param {string} [verb] @param {number} [shown] The count that was agreed to, if more have come to match. */
export async function preview(bulk, verb = word(bulk.action), shown) {
  const operation = await sendBulk(bulk, { dry_run: true }), { matched, sample, forecast } = operation;
  if (!matched) return toast("No task meets that filter now, so nothing was changed.");
  // Named before it is sent, so that confirming again after a lost reply starts nothing new.
  const id = newId(), label = `${verb} ${plural(matched, "task")}`;
  const body = [
    shown !== undefined && notice("warn", "More tasks have come to match", `You agreed to ${count(shown)}, so nothing was changed.`),
    h("p", {}, effects[bulk.action]),
    !!forecast?.dead && !bulk.filter.state &&
      notice("warn", `This includes ${plural(forecast.dead, "dead task")}`, "They leave the dead letters. To keep them, choose a state."),
    facts({ "Queue": bulk.queue, "Later by": operation.by, ...selection(operation) }),
    sampleList(sample, matched),
  ];
  confirm({ title: `${label}?`, body, verb: label, danger: bulk.action === "CANCEL" }, async () => {
    try {
      await sendBulk(bulk, { operation_id: id, max_matched: matched });
    } catch (error) {
      if (!isRefusal(error, "TOO_MANY_MATCHED")) throw error;
      await preview(bulk, verb, matched);
      return { stay: true };
    }
    return { then: operationLink(bulk.queue, id) };
  });
}

/** @param {Operation["sample"]} sample @param {number} total */
export const sampleList = (sample, total) => h("ul", { class: "sample" }, sample.map((task) => h("li", {}, task.id)),
  total > sample.length && h("li", { class: "muted" }, `and ${count(total - sample.length)} more`));

/** Counts the tasks that an operation changed, and that are now in a state. @param {Operation} operation @param {State} state */
export async function fate({ queue, id, filter }, state) {
  const { count: n, capped } = await countTasks(queue, { state, changed_by: id, id_prefix: filter.id_prefix });
  return { n, capped, href: queueLink(queue, { state, operation: id }) };
}

/** Whether an operation makes its tasks fire, so that it matters how they fare. @param {Operation} operation */
export const fires = ({ action }) => action === "REPLAY" || action === "RUN";

/** @param {Operation} operation */
export const died = ({ action }) => action === "REPLAY" ? "died again" : "died";

/** Which tasks an operation is for, as facts. @param {Operation} operation */
export function selection({ queue, filter, undoes }) {
  if (undoes) return { "Changed by": h("a", { href: operationLink(queue, undoes) }, undoes) };
  return {
    "Filter": !Object.values(filter).some(Boolean) && "none, so the whole queue",
    "In the state": filter.state && word(filter.state),
    "With an id that starts": filter.id_prefix && h("code", {}, filter.id_prefix),
    "Due from": filter.due_from && moment(filter.due_from),
    "Due before": filter.due_before && moment(filter.due_before),
    "Whose last error was": filter.last_error && h("code", {}, visible(filter.last_error)),
  };
}

/** Never green: that an operation is done says nothing of how its tasks fare. @param {Operation} operation */
export function operationBadge({ changed, restored = 0, undone_by: undo, stopped, done }) {
  /** @type {[Tone, string]} */
  const [tone, text] = undo && restored >= changed ? ["plain", "Undone"] : restored ? ["warn", "Partly undone"]
    : stopped ? ["warn", "Stopped"] : done ? ["plain", "Done"] : ["info", "Running"];
  return badge(tone, text);
}
