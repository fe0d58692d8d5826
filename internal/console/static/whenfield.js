// A field for a task's time, which shows what it has understood before anything is sent.
import { now } from "./api.js";
import { h } from "./dom.js";
import { inField } from "./fielderrors.js";
import { momentAndDistance } from "./format.js";
import { checkbox, field, input, notice } from "./parts.js";
import { day, readWhen } from "./when.js";

const farOff = 90 * day;

/** @param {{label: string, value?: string, present?: string}} options present is the time that the task has. */
export function whenField({ label, value, present }) {
  const base = present ? Date.parse(present) : undefined;
  const preview = h("div", { class: "preview", "aria-live": "polite" });
  const box = input("when", { required: true, value, placeholder: base ? "+15m" : "30m", "data-also": "delay due_at by", input: draw });

  /** @param {ReturnType<typeof readWhen>} when @returns {[title: string, detail: string] | undefined} */
  function warningFor({ at, request }) {
    if (!request.delay && at < now()) return ["That time has passed", "The task would fire at once. Check the year and the date."];
    if (base && at < base) return ["That is earlier than the time that it has", "To give it more time, start with a plus, as in +15m."];
    if (request.due_at && at > (base ?? now()) + farOff) return ["That is months later", "Check the year."];
    return undefined;
  }

  function draw() {
    try {
      const when = readWhen(box.value, base), warning = warningFor(when);
      preview.replaceChildren(h("p", {}, "It would be due at ", momentAndDistance(new Date(when.at).toISOString()), "."),
        ...warning ? [notice("warn", ...warning), checkbox("meant", "That is the time I mean")] : []);
    } catch {
      preview.replaceChildren(); // it is half typed; read says what is wrong
    }
  }

  const read = () => inField("when", () => {
    const when = readWhen(box.value, base);
    if (!warningFor(when) || preview.querySelector(":checked")) return when.request;
    draw();
    throw new Error("see the warning below, and tick the box if you mean it");
  });

  draw();
  const hint = `${base ? "+15m adds to its time. " : ""}30m is from now. A time such as 2030-01-02 15:04 is in this browser's zone, unless you add one.`;
  return { fields: [field(label, box, hint), preview], read, isRelative: () => !!readWhen(box.value, base).fromBase };
}
