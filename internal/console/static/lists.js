// The controls of a list. Each keeps its state in the address.
/** @import { Child } from "./dom.js" */
import { h, valueOf } from "./dom.js";
import { go, here } from "./links.js";
import { input } from "./parts.js";

export const pageSize = 25;

/** The API pages only forwards, so the address holds the token of each page so far. @param {URLSearchParams} query */
const trail = (query) => query.get("page")?.split(".") ?? [];

/** @param {URLSearchParams} query */
export const paging = (query, size = pageSize) => ({ page_size: String(size), page_token: trail(query).at(-1) });

/** @param {URLSearchParams} query @param {string | undefined} next */
export function pager(query, next, nextLabel = "Next page") {
  const tokens = trail(query);
  /** @param {string} label @param {string[]} pages */
  const to = (label, pages) => h("a", { class: "button", href: here({ page: pages.join(".") }), click: showTop }, label);
  return (tokens.length > 0 || next) && h("footer", { class: "actions" },
    h("span", { class: "muted" }, `Page ${tokens.length + 1}`),
    tokens.length > 1 && to("First page", []),
    tokens.length > 0 && to("Previous page", tokens.slice(0, -1)),
    next && to(nextLabel, [...tokens, next]));
}

/** Once the place that is being left has been saved. @param {Event} event */
function showTop({ currentTarget: link }) {
  const list = /** @type {Element} */ (link).closest(".card");
  addEventListener("hashchange", () => list?.scrollIntoView(), { once: true });
}

/** @param {URLSearchParams} query @param {string} name @param {string} label @param {Record<string, string>} choices */
export function tabs(query, name, label, choices) {
  return h("nav", { class: "tabs", "aria-label": label }, Object.entries(choices).map(([value, text]) =>
    h("a", { href: here({ [name]: value }), "data-key": value, "aria-current": value === (query.get(name) ?? "") && "true" }, text)));
}

/** @param {URLSearchParams} query @param {string} name @param {string} label */
export function filterBox(query, name, label) {
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    go(here({ [name]: valueOf(/** @type {HTMLFormElement} */ (event.currentTarget), name) }));
  };
  return h("form", { role: "search", submit }, input(name, { type: "search", value: query.get(name) ?? "", placeholder: label, "aria-label": label }));
}

/** A filter that is in force, with a way to drop it. @param {string} name @param {...Child} text */
export const inForce = (name, ...text) => h("span", { "data-key": name }, text, " ", h("a", { href: here({ [name]: "" }) }, "Clear"));

/**
 * The part of what was typed that can be in an id or a name: 100123 from "#100123,", "100 123" or "Order no. 100123".
 * @param {string} typed @param {RegExp} [alphabet] Matches a run of its characters.
 */
export function searchable(typed, alphabet = /[\w.:-]{1,128}/g) {
  const runs = typed.normalize("NFKC").replace(/\p{Cf}/gu, "").replace(/[\u2010-\u2015\u2212]/g, "-").replace(/(?<=\d)[ ,'’](?=\d)/g, "").match(alphabet) ?? [];
  const pieces = runs.map((run) => run.replace(/^[.:]+|[.:]+$/g, "")), numbered = pieces.filter((piece) => /\d/.test(piece));
  return (numbered.length ? numbered : pieces).reduce((longest, piece) => piece.length > longest.length ? piece : longest, "");
}
