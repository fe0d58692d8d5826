// The pieces that pages share.
/** @import { Attributes, Child } from "./dom.js" */
/** @import { State } from "./types.js" */
import { explain } from "./api.js";
import { h, visible } from "./dom.js";
import { word } from "./format.js";
import { queueLink } from "./links.js";

/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/** @type {Record<State, Tone>} */
export const stateTones = { SCHEDULED: "info", RUNNING: "info", RETRYING: "warn", SUCCEEDED: "good", CANCELLED: "plain", DEAD: "bad" };

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @param {State} state */
export const stateBadge = (state) => badge(stateTones[state], word(state));

/** @param {{title: Child, queue?: string, lead?: Child, actions?: Child}} parts With queue, the heading links back to it. */
export function heading({ title, queue, lead, actions }) {
  const buttons = h("div", { class: "actions" }, actions);
  return h("header", { class: "heading" },
    h("div", {},
      queue && h("nav", { class: "crumbs", "aria-label": "Breadcrumb" }, h("a", { href: "#/" }, "Queues"), " / ", h("a", { href: queueLink(queue) }, queue)),
      h("h1", {}, title),
      lead && h("p", { class: "muted" }, lead)),
    buttons,
    refusals(buttons));
}

/** Says why the buttons in an element are disabled, for those who cannot hover. @param {Element} element */
export function refusals(element) {
  const reasons = new Set([...element.querySelectorAll("[aria-disabled]")].map((each) => each.getAttribute("title")));
  return reasons.size > 0 && h("small", { class: "refusals" }, [...reasons].join(" "));
}

/** @param {Child} title @param {Child} aside @param {...Child} body */
export function card(title, aside, ...body) {
  const name = h("h2", {}, title);
  return h("section", { class: "card", "data-key": name.textContent ?? "" }, h("header", {}, name, aside), body);
}

/** A card with no title. @param {...Child} body */
export const panel = (...body) => h("section", { class: "card" }, body);

/** @param {...Child} text */
export const footnote = (...text) => h("p", { class: "footnote" }, text);

/** @param {Tone} tone @param {string} title @param {Child} detail */
export const notice = (tone, title, detail) => h("div", { class: `notice ${tone}` }, h("strong", {}, title), h("p", {}, detail));

/** @param {unknown} error */
export function problem(error) {
  const { title, detail } = explain(error);
  return notice("bad", title, visible(detail));
}

/** @param {string} title @param {...Child} body */
export const empty = (title, ...body) => h("div", { class: "empty" }, h("h3", {}, title), body);

/** @param {string[]} columns A name that starts with # is of numbers. @param {Child[][]} rows */
export function table(columns, rows) {
  const kinds = columns.map((name) => ({ class: name.startsWith("#") && "number", "data-column": name.replace("#", "") }));
  const lines = rows.map((row) => h("tr", {}, row.map((cell, i) => h("td", kinds[i], cell))));
  for (const line of lines) line.dataset.key = line.cells[0].textContent ?? "";
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, kinds.map((kind) => h("th", { scope: "col", ...kind }, kind["data-column"])))),
    h("tbody", {}, lines)));
}

/** Leaves out what has no value. @param {Record<string, Child>} entries */
export const facts = (entries) =>
  h("dl", {}, Object.entries(entries).map(([name, value]) => value && h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value))));

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export const field = (label, control, hint) => h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

/** @param {string} name @param {Attributes} [attributes] */
export const input = (name, attributes) => h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });

/** A command that works against this server as it stands. @param {string} options @param {string} path @param {string} body @param {boolean} withToken */
export function curl(options, path, body, withToken) {
  const url = new URL(`v1/queues/${path}`, location.href).href.replaceAll("'", "%27");
  return h("pre", {}, `curl ${options}'${url}' \\\n`, withToken && `  -H "Authorization: Bearer $DELAYD_TOKEN" \\\n`, `  -d '${body}'`);
}

/** @param {string} name @param {string} text */
export const textarea = (name, text) =>
  h("textarea", { name, rows: Math.min(Math.max(2, text.split("\n").length), 10), autocomplete: "off", spellcheck: "false" }, text);

/** @param {string} name @param {string} label @param {boolean} [checked] */
export const checkbox = (name, label, checked) => h("label", { class: "check wide" }, h("input", { type: "checkbox", name, checked }), label);
