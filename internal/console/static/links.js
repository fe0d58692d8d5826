// The address holds all of a page's state, so that any page can be shared.

/** @param {string[]} parts @param {Record<string, string>} [query] */
export function link(parts, query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${parts.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
}

/** @param {string} queue @param {Record<string, string>} [query] */
export const queueLink = (queue, query) => link(["queues", queue], query);

/** @param {string} queue @param {string} id @param {Record<string, string>} [query] */
export const taskLink = (queue, id, query) => link(["queues", queue, "tasks", id], query);

/** @param {string} queue @param {string} id */
export const operationLink = (queue, id) => link(["queues", queue, "operations", id]);

/** Shows a page afresh, by default the current one. */
export function go(hash = location.hash) {
  if (hash === location.hash) dispatchEvent(new Event("reload"));
  else location.hash = hash;
}

/** The current page with another query, from its first page unless that names one. @param {Record<string, string>} changes */
export function here(changes) {
  const [path, query] = location.hash.slice(2).split("?");
  return link(path.split("/").map(decodeURIComponent), { ...Object.fromEntries(new URLSearchParams(query)), page: "", ...changes });
}
