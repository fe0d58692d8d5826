// Builds elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | undefined | Children} Child */
/** @typedef {{[index: number]: Child, length: number}} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] A function listens to the event of that name.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, children);
  return element;
}

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child) parent.append(/** @type {Node | string} */ (child));
}

/** An element of index.html. @param {string} selector */
export function fixed(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * Shows a stranger's text, naming each character that would be invisible or reorder its neighbours.
 * @param {string} text
 */
export function visible(text) {
  return text.split(/((?![\t\n\r])[\p{Cc}\p{Cf}])/u).map((part, i) =>
    i % 2 ? h("mark", {}, `U+${part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`) : part);
}

/** A form's field, without the space that pasting brings. @param {HTMLFormElement} form @param {string} name */
export function valueOf(form, name) {
  return String(new FormData(form).get(name) ?? "").trim();
}
