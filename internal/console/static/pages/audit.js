// Who changed which queue or schedule, and who made bulk calls.
/** @import { Page } from "../types.js" */
import { listAudit } from "../api.js";
import { h, visible } from "../dom.js";
import { moment } from "../format.js";
import { pager, paging } from "../lists.js";
import { badge, empty, heading, panel, table } from "../parts.js";
import { whyNot } from "../rights.js";

/** @param {URLSearchParams} query @returns {Promise<Page>} */
export async function auditPage(query) {
  const title = "Audit trail", queue = query.get("queue") ?? "", refusal = whyNot("admin");
  const top = heading({ title, queue, lead: "Changes to queues and schedules, and bulk calls, for 90 days. A task's own page has the changes to it." });
  if (refusal) return { title, body: [top, panel(empty("Not allowed", h("p", {}, refusal)))] };
  const { events, next_page_token: next } = await listAudit({ queue, ...paging(query) });
  const rows = events.map(({ time, actor, action, queue: name, detail, unconfirmed }) => [
    [moment(time, true), h("small", {}, `by ${actor || "a caller with no token"}`)],
    [h("span", { class: "name" }, action), h("small", { class: "clip", title: name }, name), unconfirmed && badge("warn", "Unconfirmed")],
    h("code", { class: "reason" }, visible(detail)),
  ]);
  return { title, refresh: 10_000, body: [top, panel(rows.length ? table(["When", "Call", "Detail"], rows) : empty("Nothing is recorded"), pager(query, next))] };
}
