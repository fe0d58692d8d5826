// Shows a payload as the bytes that the receiver gets.
/** @import { Task } from "./types.js" */
import { h, visible } from "./dom.js";
import { plural } from "./format.js";
import { indent } from "./json.js";
import { taskLink } from "./links.js";
import { card } from "./parts.js";

/** @param {Task} task @param {boolean} indented */
export function payloadCard({ queue, id, payload, payload_base64: base64, content_type: type }, indented) {
  /** @param {Uint8Array} bytes */
  const about = (bytes) => h("p", { class: "footnote" }, `${type} · ${plural(bytes.length, "byte")}`);
  if (payload !== undefined) {
    const toggle = h("a", { href: taskLink(queue, id, { view: indented ? "" : "indented" }) }, indented ? "Show exact bytes" : "Indent");
    return card("Payload", toggle, h("pre", { id: "payload" }, visible(indented ? indent(payload) : payload)), about(new TextEncoder().encode(payload)));
  }
  if (!base64) return card("Payload", "", h("p", { class: "footnote" }, "This task has no payload."));
  const bytes = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  return card("Payload", "",
    !/[\0\uFFFD]/.test(text) && h("pre", { id: "payload" }, visible(text)),
    h("p", { class: "footnote" }, "In base64"), h("pre", { id: "base64" }, base64), about(bytes));
}
