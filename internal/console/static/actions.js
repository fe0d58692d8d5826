// Asks before a change, makes it once, and says how it went.
/** @import { Attributes, Child } from "./dom.js" */
import { fixed, h } from "./dom.js";
import { go } from "./links.js";
import { problem } from "./parts.js";

/** @param {Child} message */
export function toast(message) {
  const note = h("div", {}, message);
  fixed("#toast").replaceChildren(note);
  setTimeout(() => note.remove(), 10_000);
}

/** @param {string} label @param {() => Promise<unknown> | void} act @param {string} [kind] */
export function button(label, act, kind) {
  let busy = false;
  const click = async () => {
    if (busy) return;
    busy = true;
    try {
      await act();
    } catch (error) {
      toast(problem(error));
    }
    busy = false;
  };
  return h("button", { type: "button", class: kind, click }, label);
}

/**
 * A form that keeps what was typed, and shows why, when submit fails.
 * @param {Attributes} attributes @param {Child} body @param {Child} buttons
 * @param {(form: HTMLFormElement) => Promise<void> | void} submit
 */
export function form(attributes, body, buttons, submit) {
  const failure = h("div", { role: "alert" });
  const element = h("form", attributes, body, failure, h("div", { class: "actions" }, buttons));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    failure.replaceChildren();
    try {
      await submit(element);
    } catch (error) {
      if (element.isConnected) failure.replaceChildren(problem(error));
      else toast(problem(error));
    }
    element.ariaBusy = null;
  });
  return element;
}

/**
 * Opens a dialog, with the focus on its first field or else on the way out.
 * @param {{title: string, body: Child, verb: string, danger?: boolean}} question
 * @param {(form: HTMLFormElement) => Promise<{say?: string, then?: string}>} act Returns a message, and the page to show next.
 */
export function confirm({ title, body, verb, danger }, act) {
  const dialog = h("dialog", { "aria-label": title });
  dialog.addEventListener("close", () => dialog.remove());
  const back = button("Go back", () => dialog.close());
  const buttons = [back, h("button", { class: danger ? "primary danger" : "primary" }, verb)];
  dialog.append(form({}, [h("h2", {}, title), body], buttons, async (filled) => {
    const { say, then } = await act(filled);
    dialog.close();
    if (say) toast(say);
    go(then);
  }));
  document.body.append(dialog);
  dialog.showModal();
  (dialog.querySelector("input") ?? back).focus();
}
