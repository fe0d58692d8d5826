// A bulk operation: its progress, what became of its tasks, and the ways back.
/** @import { Operation, Page, State } from "../types.js" */
import { button, confirm, needing } from "../actions.js";
import { getOperation, listTasks, sendBulk, stopOperation } from "../api.js";
import { operationBadge, preview, selection } from "../bulk.js";
import { h } from "../dom.js";
import { count, moment, plural } from "../format.js";
import { operationLink, queueLink } from "../links.js";
import { badge, card, facts, footnote, heading, notice } from "../parts.js";

const mostCounted = 500;

/** @param {URLSearchParams} _ @param {string} queue @param {string} id @returns {Promise<Page>} */
export async function operationPage(_, queue, id) {
  const op = await getOperation(queue, id), { action, matched, changed, done, stopped, undone_by: undone } = op;
  const title = `Bulk ${action.toLowerCase()}`, finished = done && !stopped;
  const atLimit = stopped && op.max_matched !== undefined && changed >= op.max_matched;
  const fates = action === "REPLAY" || action === "RUN" ? await fatesOf(op) : undefined;
  const died = action === "REPLAY" ? "died again" : "died";
  const actions = [
    !done && button("Stop", () => stop(op), "danger"),
    stopped && !undone && !atLimit && button("Resume", () => resume(op), "primary"),
    done && !undone && changed > 0 && (action === "CANCEL" || action === "POSTPONE") &&
      button("Undo…", () => preview({ queue, action: "UNDO", filter: {}, undoes: id }, "Restore")),
  ].map((each) => each && needing("bulk", each));
  return {
    title,
    refresh: done ? 3000 : 500,
    body: h("div", { class: "narrow" },
      heading({ title: [title, operationBadge(op), !!fates?.DEAD.n && badge("bad", `Tasks ${died}`)], queue, actions }),
      !!fates?.DEAD.n && notice("bad", `${plural(fates.DEAD.n, "task", fates.DEAD.capped)} ${died}`,
        ["The receiver may still be broken. ", h("a", { href: fates.DEAD.href }, "See their errors")]),
      atLimit && notice("warn", "It stopped at the count that was agreed to", "Any more tasks that meet its filter need an operation of their own."),
      card("Progress", h("span", {}, `${count(changed)} of ${plural(matched, "task")} changed`),
        h("progress", { max: matched || 1, value: finished ? matched || 1 : changed, "aria-label": "Progress" }),
        op.passed_over > 0 && footnote(`It passed over ${plural(op.passed_over, "task")} that had moved on or been touched by then.`),
        facts({
          "Operation": h("code", {}, id),
          "Started": [moment(op.created_at), op.actor && ` by ${op.actor}`],
          [stopped ? "Stopped" : "Finished"]: op.finished_at && moment(op.finished_at),
          "Postponed by": op.by,
          "Undone by": undone && h("a", { href: operationLink(queue, undone) }, undone),
        })),
      fates && card("How those tasks are now", "", facts({
        "Succeeded": fates.SUCCEEDED.link,
        "Running": fates.RUNNING.link,
        "Waiting for a first attempt": fates.SCHEDULED.link,
        "Waiting to try again": fates.RETRYING.link,
        "Dead": fates.DEAD.link,
      })),
      card("Which tasks it was for", h("a", { href: queueLink(queue, { operation: id }) }, "List those that it changed"), facts(selection(op)))),
  };
}

/** Counts the operation's tasks that wait for an attempt, and those in each state that one leads to. @param {Operation} op */
async function fatesOf({ queue, id, filter }) {
  /** @param {State} state */
  const fate = async (state) => {
    const page = await listTasks(queue, { state, changed_by: id, id_prefix: filter.id_prefix, page_size: String(mostCounted) });
    const n = page.tasks.length, capped = !!page.next_page_token, href = queueLink(queue, { state, operation: id });
    return { n, capped, href, link: h("a", { href }, count(n, capped)) };
  };
  return {
    SCHEDULED: await fate("SCHEDULED"), RETRYING: await fate("RETRYING"), RUNNING: await fate("RUNNING"),
    DEAD: await fate("DEAD"), SUCCEEDED: await fate("SUCCEEDED"),
  };
}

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
