// Shows and edits a payload as the bytes that the receiver gets.
/** @import { Task } from "./types.js" */
import { h, valueOf, visible } from "./dom.js";
import { plural } from "./format.js";
import { indent } from "./json.js";
import { taskLink } from "./links.js";
import { card, field, footnote, input, textarea } from "./parts.js";

/** @param {Task} task */
export const isErased = ({ history }) => history.findLast(({ type }) => type === "ERASE" || type === "REPLACE")?.type === "ERASE";

/** @param {Task} task @param {boolean} indented */
export function payloadCard(task, indented) {
  const { queue, id, payload, payload_base64: base64, content_type: type } = task;
  /** @param {Uint8Array} bytes */
  const about = (bytes) => footnote(`${type} · ${plural(bytes.length, "byte")}`);
  if (payload !== undefined) {
    const toggle = h("a", { href: taskLink(queue, id, { view: indented ? "" : "indented" }) }, indented ? "Show exact bytes" : "Indent");
    return card("Payload", toggle, h("pre", { id: "payload" }, visible(indented ? indent(payload) : payload)), about(new TextEncoder().encode(payload)));
  }
  if (!base64) return card("Payload", "", footnote(isErased(task) ? "It was erased." : "This task has no payload."));
  const bytes = fromBase64(base64), text = textOf(bytes);
  return card("Payload", "",
    text !== undefined && h("pre", { id: "payload" }, visible(text)),
    footnote("In base64"), h("pre", { id: "base64" }, base64), about(bytes));
}

/**
 * Fields that start from a payload, and a way to read them. One that is not edited keeps its bytes.
 * @param {{payload?: string, payload_base64?: string, content_type?: string}} old
 */
export function payloadEditor({ payload, payload_base64: base64 = toBase64(payload ?? ""), content_type: oldType }) {
  const text = textOf(fromBase64(base64)), box = textarea("payload", text ?? ""), untouched = box.value;
  const fields = [
    field("Payload", box, text === undefined ? "It is not text. Leave this empty to keep it." : "Optional. The receiver gets exactly this."),
    field("Content type", input("content_type", { value: oldType, placeholder: "application/json" })),
  ];
  /** @param {HTMLFormElement} form */
  const read = (form) => {
    const type = valueOf(form, "content_type");
    if (box.value === untouched) return { content_type: type, payload_base64: base64 };
    try {
      if (box.value && /^$|[/+]json\s*(;|$)/i.test(type)) JSON.parse(box.value);
    } catch {
      throw new Error('payload: is not JSON; write it as {"order_id": 1001}, with straight quotes, or give another content type');
    }
    return { content_type: type, payload_base64: toBase64(box.value) };
  };
  return { fields, read };
}

/** @param {string} text */
export const toBase64 = (text) => btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));

/** @param {string} base64 */
const fromBase64 = (base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));

/** @param {Uint8Array} bytes @returns {string | undefined} Nothing, if they are not text. */
function textOf(bytes) {
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  return /[\0\uFFFD]/.test(text) ? undefined : text;
}
