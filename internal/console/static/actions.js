// Asks before a change, makes it once, and says how it went.
/** @import { Attributes, Child } from "./dom.js" */
/** @import { Need } from "./rights.js" */
import { newId } from "./api.js";
import { fixed, h } from "./dom.js";
import { clearFieldErrors, showFieldErrors } from "./fielderrors.js";
import { go } from "./links.js";
import { problem } from "./parts.js";
import { whyNot } from "./rights.js";

/** @param {string} hash */
const pageOf = (hash) => hash.split("?")[0];
let toastPage = "";

/** @param {Child} message @param {string} [about] The page that it belongs on, and goes with. */
export function toast(message, about = location.hash) {
  const note = h("div", {}, message);
  toastPage = pageOf(about);
  fixed("#toast").replaceChildren(note);
  setTimeout(() => note.remove(), 10_000);
}

export function dropStrayToast() {
  if (pageOf(location.hash) !== toastPage) fixed("#toast").replaceChildren();
}

/** @type {WeakSet<EventTarget>} */
const busy = new WeakSet();

/** @param {string} label @param {() => Promise<unknown> | void} act @param {string} [kind] */
export function button(label, act, kind) {
  const click = async (/** @type {Event} */ { currentTarget: target }) => {
    if (!target || busy.has(target)) return;
    busy.add(target);
    try {
      await act();
    } catch (error) {
      toast(problem(error));
    }
    busy.delete(target);
  };
  return h("button", { type: "button", class: kind, click }, label);
}

/**
 * A button or a link that needs a right. Without it, it is disabled, but still takes the focus and gives the reason.
 * @param {Need} need @param {HTMLElement} control
 */
export function needing(need, control) {
  const reason = whyNot(need);
  return reason ? h("button", { type: "button", "aria-disabled": "true", title: reason, click: () => toast(reason) }, control.textContent ?? "") : control;
}

/**
 * A form that keeps what was typed, and shows why, when submit fails.
 * @param {Attributes} attributes @param {Child} body @param {Child} buttons
 * @param {(form: HTMLFormElement) => Promise<void> | void} submit
 */
export function form(attributes, body, buttons, submit) {
  const failure = h("div", { role: "alert" });
  // With a key of its own it is never patched, since its listener holds its elements.
  const element = h("form", { ...attributes, "data-key": newId() }, body, failure, h("div", { class: "actions" }, buttons));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    failure.replaceChildren();
    clearFieldErrors(element);
    try {
      await submit(element);
    } catch (error) {
      if (element.isConnected) failure.replaceChildren(...showFieldErrors(element, error).map(problem));
      else toast(problem(error));
    }
    element.ariaBusy = null;
  });
  return element;
}

/**
 * Opens a dialog, with the focus on its first field or else on the way out.
 * @param {{title: string, body: Child, verb?: string, danger?: boolean}} question Without a verb, there is only the way out.
 * @param {(form: HTMLFormElement) => Promise<{say?: string, then?: string, stay?: boolean}>} act
 * Returns a message and the page to show next, or stay if nothing has changed.
 */
export function confirm({ title, body, verb, danger }, act) {
  const dialog = h("dialog", { "aria-label": title }), asked = location.hash;
  dialog.addEventListener("close", () => dialog.remove());
  const back = button("Go back", () => dialog.close());
  const buttons = [back, verb && h("button", { class: danger ? "primary danger" : "primary" }, verb)];
  dialog.append(form({}, [h("h2", {}, title), body], buttons, async (filled) => {
    const { say, then, stay } = await act(filled), movedOn = location.hash !== asked;
    dialog.close();
    if (say) toast(say, movedOn ? undefined : then);
    if (!stay && !movedOn) go(then);
  }));
  document.querySelector("dialog")?.remove();
  document.body.append(dialog);
  dialog.showModal();
  (dialog.querySelector("input") ?? back).focus();
}
