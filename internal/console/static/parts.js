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
  return h("header", { class: "heading" },
    h("div", {},
      queue && h("nav", { class: "crumbs", "aria-label": "Breadcrumb" }, h("a", { href: "#/" }, "Queues"), " / ", h("a", { href: queueLink(queue) }, queue)),
      h("h1", {}, title),
      lead && h("p", { class: "muted" }, lead)),
    h("div", { class: "actions" }, actions));
}

/** @param {Child} title @param {Child} aside @param {...Child} body */
export const card = (title, aside, ...body) => h("section", { class: "card" }, h("header", {}, h("h2", {}, title), aside), body);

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
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, kinds.map((kind) => h("th", { scope: "col", ...kind }, kind["data-column"])))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell, i) => h("td", kinds[i], cell)))))));
}

/** Leaves out what has no value. @param {Record<string, Child>} entries */
export const facts = (entries) =>
  h("dl", {}, Object.entries(entries).map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export const field = (label, control, hint) => h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

/** @param {string} name @param {Attributes} [attributes] */
export const input = (name, attributes) => h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });

/** A command that works against this server as it stands. @param {string} options @param {string} path @param {string} body @param {boolean} withToken */
export function curl(options, path, body, withToken) {
  const url = new URL(`v1/queues/${path}`, location.href).href.replaceAll("'", "%27");
  return h("pre", {}, `curl ${options}'${url}' \\\n`, withToken && `  -H "Authorization: Bearer $DELAYD_TOKEN" \\\n`, `  -d '${body}'`);
}
