// Who changed which queue or schedule, and who made bulk calls.
/** @import { Page } from "../types.js" */
import { listAudit } from "../api.js";
import { h, visible } from "../dom.js";
import { moment } from "../format.js";
import { filterBox, inForce, pager, paging } from "../lists.js";
import { badge, empty, heading, panel, table } from "../parts.js";
import { whyNot } from "../rights.js";

/** @param {URLSearchParams} query @returns {Promise<Page>} */
export async function auditPage(query) {
  const title = "Audit trail", queue = query.get("queue") ?? "", text = query.get("text") ?? "", refusal = whyNot("admin");
  const top = heading({
    title, queue, lead: "Changes to queues and schedules, bulk calls and erasures, for 90 days. A task's own page has the changes to it.",
    actions: !refusal && filterBox(query, "text", "Token, call, queue or detail"),
  });
  if (refusal) return { title, body: [top, panel(empty("Not allowed", h("p", {}, refusal)))] };
  const { events, next_page_token: next } = await listAudit({ queue, contains: text, ...paging(query) });
  const rows = events.map(({ time, actor, action, queue: name, detail, unconfirmed }) => [
    [moment(time, true), h("small", {}, `by ${actor || "a caller with no token"}`)],
    [h("span", { class: "name" }, action), h("small", { class: "clip", title: name }, name), unconfirmed && badge("warn", "Unconfirmed")],
    h("code", { class: "reason" }, visible(detail)),
  ]);
  const filters = text && h("div", { class: "filters muted" }, inForce("text", "Entries with ", h("code", {}, visible(text))));
  const list = rows.length ? table(["When", "Call", "Detail"], rows) : empty(text ? "No entry matches" : "Nothing is recorded");
  return { title, refresh: 10_000, body: [top, panel(filters, list, pager(query, next))] };
}
