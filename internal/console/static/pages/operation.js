// A bulk operation: its progress, what became of its tasks, and the ways back.
/** @import { Operation, Page } from "../types.js" */
import { button, confirm, needing } from "../actions.js";
import { getOperation, sendBulk, stopOperation } from "../api.js";
import { died, fate, fires, operationBadge, selection } from "../bulk.js";
import { h } from "../dom.js";
import { count, moment, plural } from "../format.js";
import { operationLink, queueLink } from "../links.js";
import { badge, card, facts, footnote, heading, notice } from "../parts.js";
import { previewUndo } from "../undo.js";

/** @param {URLSearchParams} _ @param {string} queue @param {string} id @returns {Promise<Page>} */
export async function operationPage(_, queue, id) {
  const op = await getOperation(queue, id), { action, matched, changed, done, stopped, undone_by: undone, restored = 0 } = op;
  const title = `Bulk ${action.toLowerCase()}`, finished = done && !stopped;
  const atLimit = stopped && op.max_matched !== undefined && changed >= op.max_matched;
  const fates = fires(op) ? await fatesOf(op) : undefined;
  const actions = [
    !done && button("Stop", () => stop(op), "danger"),
    stopped && !undone && !atLimit && button("Resume", () => resume(op), "primary"),
    done && (!undone || restored < changed) && (action === "CANCEL" || action === "POSTPONE") && button("Undo…", () => previewUndo(op)),
  ].map((each) => each && needing("bulk", each));
  return {
    title,
    refresh: done ? 3000 : 500,
    body: h("div", { class: "narrow" },
      heading({ title: [title, operationBadge(op), !!fates?.DEAD.n && badge("bad", `Tasks ${died(op)}`)], queue, actions }),
      !!fates?.DEAD.n && notice("bad", `${plural(fates.DEAD.n, "task", fates.DEAD.capped)} ${died(op)}`,
        ["The receiver may still be broken. ", h("a", { href: fates.DEAD.href }, "See their errors")]),
      atLimit && notice("warn", "It stopped at the count that was agreed to", "Any more tasks that meet its filter need an operation of their own."),
      op.undoes && op.passed_over > 0 && notice("warn", `It passed over ${plural(op.passed_over, "task")}`,
        ["To see what is in the way, choose Undo again on the page of ", h("a", { href: operationLink(queue, op.undoes) }, op.undoes), "."]),
      card("Progress", h("span", {}, `${count(changed)} of ${plural(matched, "task")} changed`),
        h("progress", { max: matched || 1, value: finished ? matched || 1 : changed, "aria-label": "Progress" }),
        !op.undoes && op.passed_over > 0 && footnote(`It passed over ${plural(op.passed_over, "task")} that had moved on or been touched by then.`),
        facts({
          "Operation": h("code", {}, id),
          "Started": [moment(op.created_at), op.actor && ` by ${op.actor}`],
          [stopped ? "Stopped" : "Finished"]: op.finished_at && moment(op.finished_at),
          "Postponed by": op.by,
          "Latest undo": undone && h("a", { href: operationLink(queue, undone) }, undone),
          "Restored": undone && `${count(restored)} of ${count(changed)}`,
        })),
      fates && card("How those tasks are now", "", facts({
        "Succeeded": fateLink(fates.SUCCEEDED),
        "Running": fateLink(fates.RUNNING),
        "Waiting for a first attempt": fateLink(fates.SCHEDULED),
        "Waiting to try again": fateLink(fates.RETRYING),
        "Dead": fateLink(fates.DEAD),
      })),
      card("Which tasks it was for", h("a", { href: queueLink(queue, { operation: id }) }, "List those that it changed"), facts(selection(op)))),
  };
}

/** Counts the operation's tasks that wait for an attempt, and those in each state that one leads to. @param {Operation} op */
async function fatesOf(op) {
  return {
    SCHEDULED: await fate(op, "SCHEDULED"), RETRYING: await fate(op, "RETRYING"), RUNNING: await fate(op, "RUNNING"),
    DEAD: await fate(op, "DEAD"), SUCCEEDED: await fate(op, "SUCCEEDED"),
  };
}

/** @param {Awaited<ReturnType<typeof fate>>} fate */
const fateLink = ({ n, capped, href }) => h("a", { href }, count(n, capped));

/** @param {Operation} op */
function stop({ queue, id, changed, matched }) {
  const body = h("p", {}, `It has changed ${count(changed)} of ${plural(matched, "task")} so far, and those stay changed. You can resume it from this page.`);
  confirm({ title: "Stop this operation?", body, verb: "Stop operation", danger: true }, async () => {
    await stopOperation(queue, id);
    return {};
  });
}

/** @param {Operation} op */
function resume(op) {
  const body = h("p", {}, `It goes on with the other ${plural(Math.max(op.matched - op.changed, 0), "task")}, and changes none twice.`);
  confirm({ title: "Resume this operation?", body, verb: "Resume operation" }, async () => {
    await sendBulk(op, { operation_id: op.id, max_matched: op.max_matched });
    return {};
  });
}
