// Builds elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | undefined | Children} Child */
/** @typedef {{[index: number]: Child, length: number}} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/** Kept beside the elements, so that patch can hand an old element a new one's. @type {WeakMap<EventTarget, Attributes>} */
const listeners = new WeakMap();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] A function listens to the event of that name.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, dispatch);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  listeners.set(element, attributes);
  append(element, children);
  return element;
}

/** @param {Event} event */
function dispatch(event) {
  const listener = event.currentTarget && listeners.get(event.currentTarget)?.[event.type];
  if (typeof listener === "function") listener(event);
}

/**
 * Gives shown the children of fresh, and touches only what differs. So a page can
 * change under its reader, who keeps the selection, the focus and what was typed.
 * @param {Element} shown @param {Element} fresh
 */
export function patch(shown, fresh) {
  const old = [...shown.childNodes], kinds = old.map(kindOf);
  let next = 0;
  for (const child of [...fresh.childNodes]) {
    const at = kinds.indexOf(kindOf(child), next);
    if (at < 0) {
      shown.insertBefore(child, old[next] ?? null);
      continue;
    }
    while (next < at) old[next++].remove();
    update(old[next++], child);
  }
  for (const gone of old.slice(next)) gone.remove();
}

/** Only nodes of one kind stand in for each other: a selected id or a focused button never turns into another. @param {Node} node */
function kindOf(node) {
  if (!(node instanceof HTMLElement)) return "text";
  const key = node.dataset.key ?? (node.matches("button, a.button") ? node.textContent : node.getAttribute("href"));
  return `${node.tagName} ${node.classList[0]} ${key}`;
}

/** @param {Node} shown @param {Node} fresh */
function update(shown, fresh) {
  if (!(shown instanceof HTMLElement && fresh instanceof HTMLElement)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown instanceof HTMLInputElement && shown.getAttribute("value") !== fresh.getAttribute("value")) shown.value = fresh.getAttribute("value") ?? "";
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") shown.style.cssText = value; // the policy forbids setting the attribute
    else if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const attributes = listeners.get(fresh) ?? {};
  for (const name in attributes) if (typeof attributes[name] === "function") shown.addEventListener(name, dispatch);
  listeners.set(shown, attributes);
  patch(shown, fresh);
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
