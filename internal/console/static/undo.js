// Shows what an undo would restore and what it would pass over, and starts it.
/** @import { Operation } from "./types.js" */
import { confirm } from "./actions.js";
import { newId, sendBulk } from "./api.js";
import { sampleList } from "./bulk.js";
import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { operationLink } from "./links.js";
import { facts, notice } from "./parts.js";

/** @param {Operation} original */
export async function previewUndo({ queue, id: undoes, restored = 0, undone_by: earlier }) {
  const undo = { queue, action: /** @type {const} */ ("UNDO"), filter: {}, undoes };
  const { matched, passed_over: passed, sample, forecast } = await sendBulk(undo, { dry_run: true });
  const { due_at_once: due = 0, dead = 0, blocked_by: blockers = [], capped = false } = forecast ?? {};
  const back = matched - passed, left = passed - restored;
  const links = blockers.map((id, i) => [i > 0 && ", ", h("a", { href: operationLink(queue, id) }, id)]);
  const body = [
    back > 0 && h("p", {}, "Each gets back its state and times, and keeps its key."),
    due > 0 && notice("warn", `${plural(due, "task", capped)} will fire at once`, "Their time has passed."),
    left > 0 && notice("warn", `It will pass over ${plural(left, "task", capped)}`,
      links.length ? ["A later bulk change is in the way. Undo that first: ", links, "."] : "They have been touched or deleted since, and are left alone."),
    facts({ "Queue": queue, "Dead again afterwards": dead > 0 && count(dead, capped), "Restored already": restored > 0 && count(restored) }),
    back > 0 && sampleList(sample, back),
  ];
  // A cancel stands in the way of earlier undos until it is undone itself, even if it has nothing to restore.
  const verb = back ? `Restore ${capped ? "up to " : ""}${plural(back, "task")}` : !earlier && !links.length ? "Mark as undone" : undefined;
  const id = newId();
  confirm({ title: back ? `${verb}?` : "No task can be restored", body, verb }, async () => {
    const again = await sendBulk(undo, { dry_run: true });
    if (again.matched - again.passed_over > back) throw new Error("More tasks can be restored than this dialog shows. Go back, and look at it again.");
    await sendBulk(undo, { operation_id: id });
    return { then: operationLink(queue, id) };
  });
}
