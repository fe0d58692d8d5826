// Tasks of every queue, by the start of their id.
/** @import { Page } from "../types.js" */
import { h } from "../dom.js";
import { heading } from "../parts.js";
import { taskList } from "../tasklist.js";

/** @param {URLSearchParams} query @returns {Promise<Page>} */
export async function searchPage(query) {
  const prefix = query.get("prefix"), title = prefix ? `Tasks starting with “${prefix}”` : "All tasks";
  const list = await taskList("-", ["search"], query);
  return { title, body: [heading({ title, lead: "In every queue" }), h("section", { class: "card" }, list)] };
}
