// Tasks of every queue: by a part of their id, or by what fires next.
/** @import { Page } from "../types.js" */
import { heading, panel } from "../parts.js";
import { taskList } from "../tasklist.js";

/** @param {URLSearchParams} query @returns {Promise<Page>} */
export async function searchPage(query) {
  const title = query.get("id") || query.get("prefix") ? "Search" : "Tasks";
  return { title, refresh: 5000, body: [heading({ title, lead: "In every queue" }), panel(await taskList("-", query))] };
}
