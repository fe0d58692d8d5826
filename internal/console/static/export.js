// Saves a list of tasks as JSON lines, which `delayd task import` takes.
/** @import { Query } from "./api.js" */
/** @import { Task } from "./types.js" */
import { confirm } from "./actions.js";
import { listWholeTasks } from "./api.js";
import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { toBase64 } from "./payload.js";

// The file is made in the tab's memory.
const mostTasks = 100_000, mostBytes = 200 << 20;
const columns = ["id", "state", "due_at", "next_attempt_at", "attempts", "last_error", "created_at", "finished_at", "key", "content_type", "payload_base64"];

/** @param {string} queue @param {Query} filter */
export function exportTasks(queue, filter) {
  const progress = h("p", { class: "muted", role: "status" }, `For CSV, or more than ${count(mostTasks)} tasks, use delayd task export.`);
  const body = [h("p", {}, "Every page of this list is saved, with the payloads, as JSON lines that delayd task import takes."), progress];
  confirm({ title: `Export the tasks of ${queue}?`, body, verb: "Export tasks" }, async () => {
    const parts = [];
    let next = "", tasks = 0, bytes = 0;
    do {
      const page = await listWholeTasks(queue, { ...filter, page_size: "1000", page_token: next });
      if (!progress.isConnected) return { stay: true };
      const part = new Blob(page.tasks.map(line));
      parts.push(part);
      [next, tasks, bytes] = [page.next_page_token, tasks + page.tasks.length, bytes + part.size];
      progress.textContent = `${plural(tasks, "task")} so far…`;
      if (next && (tasks >= mostTasks || bytes >= mostBytes)) {
        throw new Error("That is more than a browser should hold, so nothing was saved. Narrow the list, or use delayd task export.");
      }
    } while (next);
    const file = URL.createObjectURL(new Blob(parts, { type: "application/jsonl" }));
    h("a", { href: file, download: `${queue}.jsonl` }).click();
    setTimeout(() => URL.revokeObjectURL(file), 60_000);
    return { say: `Exported ${plural(tasks, "task")}.` };
  });
}

/** A payload goes in as its source text, unless that would break the line or be read as none. @param {Task} task */
function line({ payload, ...task }) {
  if (payload === undefined) return `${JSON.stringify(task, columns)}\n`;
  if (/^null$|\p{C}/u.test(payload)) return `${JSON.stringify({ ...task, payload_base64: toBase64(payload) }, columns)}\n`;
  return `${JSON.stringify(task, columns).slice(0, -1)},"payload":${payload}}\n`;
}
