// Past and present bulk operations.
/** @import { Operation, Page } from "../types.js" */
import { listOperations } from "../api.js";
import { died, fate, fires, operationBadge, selection } from "../bulk.js";
import { h } from "../dom.js";
import { count, moment, word } from "../format.js";
import { operationLink } from "../links.js";
import { pager, paging } from "../lists.js";
import { badge, empty, heading, panel, table } from "../parts.js";

/** @param {URLSearchParams} query @returns {Promise<Page>} */
export async function operationsPage(query) {
  const only = query.get("queue") ?? "";
  const { operations, next_page_token: next } = await listOperations(only || "-", paging(query));
  const rows = [];
  for (const op of operations) rows.push(await row(op)); // one count at a time, so as not to flood the store
  const list = rows.length ? table(["Operation", "Status", "#Changed", "Started"], rows) : empty("No operations", h("p", {}, "Start one with Change many, on a queue's page."));
  return {
    title: "Operations",
    refresh: 5000,
    body: [heading({ title: "Operations", queue: only, lead: "The bulk changes of the last 30 days, the newest first." }), panel(list, pager(query, next))],
  };
}

/** @param {Operation} op */
async function row(op) {
  const dead = fires(op) && op.changed > 0 ? await fate(op, "DEAD") : undefined;
  const which = Object.entries({ "By": op.by, ...selection(op) }).map(([name, value]) => value && h("small", { class: "reason" }, `${name}: `, value));
  return [
    [h("a", { class: "name", href: operationLink(op.queue, op.id) }, `${word(op.action)} in ${op.queue}`), which],
    [operationBadge(op), !!dead?.n && [" ", badge("bad", `${count(dead.n, dead.capped)} ${died(op)}`)]],
    `${count(op.changed)} of ${count(op.matched)}`,
    [moment(op.created_at), op.actor && h("small", {}, `by ${op.actor}`), h("small", { class: "clip" }, op.id)],
  ];
}
