// Turns a queue's settings into fields, and the fields back into settings.
/** @import { Queue } from "./types.js" */
import { h, valueOf } from "./dom.js";
import { inField } from "./fielderrors.js";
import { card, checkbox, field, input, textarea } from "./parts.js";
import { readDuration } from "./when.js";

const targets = { http: "HTTP", grpc: "gRPC", amqp: "AMQP", pull: "Workers pull" };

/** How a type of setting is shown, and read back. @typedef {{show: (value: any) => string, read: (text: string, range?: string) => unknown}} Type */
/** @type {Record<string, Type>} */
const types = {
  text: { show: (value) => value ?? "", read: (text) => text || undefined },
  number: { show: (value) => String(value || ""), read: readNumber },
  whole: { show: (value) => String(value || ""), read: readWhole },
  duration: { show: (value) => value ?? "", read: readSpan },
  check: { show: (value) => value ? "on" : "", read: Boolean },
  json: { show: (value) => JSON.stringify(value) ?? "", read: readValue },
  list: { show: (values) => values?.join(", ") ?? "", read: (text, range) => waitsIn(text).map((wait) => readSpan(wait, range)) },
  lines: { show: (values) => values?.join("\n") ?? "", read: linesOf },
  headers: { show: (headers) => Object.entries(headers ?? {}).map((header) => header.join(": ")).join("\n"), read: readHeaders },
};

/** A field is named by its setting's path in the API, which is how errors name it. A test holds these to queue.proto, and each range to a node's. */
const settings = [
  { path: "http.url", label: "URL", wide: true, blank: "http://localhost:9000/timeout", hint: "Each task is a POST, with its payload as the body. A password or query value left as **** is kept, unless the scheme, host or port changes." },
  { path: "http.headers", label: "Headers", type: "headers", also: "http", hint: "One “Name: value” a line. A value left as **** is kept, unless the URL's scheme, host or port changes." },
  { path: "http.success_when.field", label: "Success field", also: "http.success_when", hint: "Optional. A JSON field that a 2xx reply must have." },
  { path: "http.success_when.equals", label: "Success value", type: "json", hint: 'As JSON: "ok", 0 or true.' },
  { path: "http.success_when.body", label: "Success body", wide: true, hint: "In place of those two: the whole reply, for a receiver that answers in plain text." },
  { path: "grpc.address", label: "Address", wide: true, blank: "localhost:9090" },
  { path: "grpc.tls", label: "Use TLS", type: "check" },
  { path: "amqp.url", label: "URL", wide: true, blank: "amqp://user:password@localhost:5672/", hint: "A password or query value left as **** is kept, unless the scheme, host or port changes." },
  { path: "amqp.exchange", label: "Exchange", also: "amqp", hint: "Empty for the default exchange." },
  { path: "amqp.routing_key", label: "Routing key" },
  { path: "signing_secrets", label: "Signing secrets", type: "lines", section: "target", hint: "One whsec_… a line. A masked line keeps its secret; delete the line to remove it." },
  { path: "timeout", label: "Timeout", type: "duration", blank: "10s", range: "1ms to 30m", hint: "For one attempt." },
  { path: "retry.max_attempts", label: "Attempts", type: "whole", blank: "100", range: "1 to 1000000", hint: "Failures before a task is dead." },
  { path: "retry.min_backoff", label: "First backoff", type: "duration", blank: "1s", range: "1ms to 30d", hint: "Doubles after each failure." },
  { path: "retry.max_backoff", label: "Longest backoff", type: "duration", blank: "5m", range: "1ms to 30d", hint: "No shorter than the first." },
  { path: "retry.schedule", label: "Exact waits", type: "list", blank: "none", range: "1ms to 30d", hint: "In place of doubling, as in 15s, 3m, 1h. Unless you set Attempts, they end with the list." },
  { path: "expire_after", label: "Expire after", type: "duration", blank: "never", range: "1s to 3653d", hint: "A task that has not succeeded this long after it was due is dead." },
  { path: "max_concurrency", label: "Concurrency", type: "whole", blank: "64", range: "1 to 10000", hint: "Attempts in flight on each node." },
  { path: "max_rate", label: "Rate limit", type: "number", blank: "none", range: "0.001 to 1000000", hint: "Attempts a second, over all nodes." },
  { path: "max_batch", label: "Batch size", type: "whole", blank: "no batches", range: "2 to 1000", hint: "Tasks in one HTTP or gRPC callback. The receiver must know batches." },
  { path: "retention", label: "Retention", type: "duration", blank: "7d", range: "1s to 3653d", hint: "For succeeded and cancelled tasks." },
  { path: "exact", label: "Exact: claim each task 20 ms ahead, and send it at its instant", type: "check" },
  { path: "fair", label: "Fair: groups of tasks take turns. A group is the part of an id before its first colon", type: "check" },
  { path: "disable_hold", label: "Keep sending, and spending retries, while the target is unavailable", type: "check" },
].map((setting) => ({ type: "text", section: Object.keys(targets).find((kind) => setting.path.startsWith(`${kind}.`)) ?? "delivery", ...setting }));

/** @param {Queue} queue */
export const target = ({ http, grpc, amqp, pull }) =>
  http?.url ?? amqp?.url ?? (grpc ? `grpc://${grpc.address}` : pull ? "workers that pull" : "unknown to this node");

/** @param {Queue} queue */
export function settingsFields(queue) {
  const chosen = Object.keys(targets).find((kind) => kind in queue) ?? "http";
  /** @param {string} name */
  const section = (name) => h("div", { class: "fields", hidden: name in targets && name !== chosen },
    settings.filter((setting) => setting.section === name).map((setting) => fieldFor(setting, queue)));
  const sections = Object.keys(targets).map(section);
  const kinds = Object.entries(targets).map(([value, label], i) => h("label", {},
    h("input", { type: "radio", name: "target", value, checked: value === chosen, change: () => sections.forEach((each, j) => each.hidden = i !== j) }), label));
  return [
    card("Target", h("div", { class: "choice", role: "radiogroup", "aria-label": "Kind of target" }, kinds), sections, section("target")),
    card("Delivery", h("span", { class: "muted" }, "An empty field takes its default"), section("delivery")),
  ];
}

/** @param {typeof settings[number]} setting @param {any} queue */
function fieldFor({ path, label, type, wide, blank, hint, also }, queue) {
  const value = types[type].show(path.split(".").reduce((part, key) => part?.[key], queue));
  if (type === "check") return checkbox(path, label, !!value);
  const tall = type === "lines" || type === "headers";
  const control = tall ? textarea(path, value) : input(path, { value, placeholder: blank });
  if (also) control.dataset.also = also;
  return h("div", { class: (wide || tall) && "wide" }, field(label, control, hint));
}

/** Starts from the old queue, so that a setting with no field survives. @param {HTMLFormElement} form @param {Queue} old @returns {Queue} */
export function readSettings(form, old) {
  const chosen = valueOf(form, "target");
  /** @type {any} */
  const queue = structuredClone(old);
  for (const kind in targets) queue[kind] = kind === chosen ? queue[kind] ?? {} : undefined;
  const errors = [];
  for (const { path, type, range } of settings.filter(({ section }) => section === chosen || !(section in targets))) {
    const keys = path.split("."), holder = keys.slice(0, -1).reduce((part, key) => part[key] ??= {}, queue);
    try {
      holder[keys[keys.length - 1]] = inField(path, () => types[type].read(valueOf(form, path), range));
    } catch (error) {
      errors.push(error);
    }
  }
  const { field: name, equals, body } = queue.http?.success_when ?? {};
  if (!name && equals === undefined && !body) delete queue.http?.success_when;
  else if (body ? name || equals !== undefined : !name || equals === undefined) {
    errors.push(new Error("http.success_when: fill in both this and Success value, or only Success body"));
  }
  if (errors.length) throw new AggregateError(errors);
  return queue;
}

/** @param {string} text */
function linesOf(text) {
  return text.split("\n").map((line) => line.trim()).filter(Boolean);
}

/** Splits at commas, and at the spaces that do not lie between a number and its unit. @param {string} text */
function waitsIn(text) {
  return text.normalize("NFKC").split(/\s*[,;]\s*|\s+(?=\d)/).filter(Boolean);
}

/** @param {string} text @param {number} value @param {string} range @param {(limit: string) => number} read */
function checkRange(text, value, range, read) {
  const [least, most] = range.split(" to ").map(read);
  // To the API a zero means the default, which is far from what it says.
  if (value < least || value > most) throw new Error(`is ${text}; give a value from ${range}, or leave it empty`);
}

/** @param {string} text */
function readNumber(text, range = "") {
  const value = Number(text.normalize("NFKC"));
  if (!Number.isFinite(value)) throw new Error(`“${text}” is not a number; use digits, with no separator or unit`);
  if (text) checkRange(text, value, range, Number);
  return value;
}

/** @param {string} text */
function readWhole(text, range = "") {
  const value = readNumber(text, range);
  if (!Number.isInteger(value)) throw new Error(`is ${text}; give a whole number from ${range}`);
  return value;
}

/** @param {string} text */
function readSpan(text, range = "") {
  if (!text) return undefined;
  const millis = readDuration(text);
  checkRange(text, millis, range, readDuration);
  return `${millis}ms`;
}

/** @param {string} text */
function readHeaders(text) {
  const headers = new Map();
  linesOf(text).forEach((line, i) => {
    const [, name, value] = /^([^:]+?)\s*:\s*(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`line ${i + 1} is not a header; write it as “Name: value”`);
    if (headers.has(name)) throw new Error(`${name} is there twice; keep one`);
    headers.set(name, value);
  });
  return Object.fromEntries(headers);
}

/** A word that is not JSON can only mean that string. @param {string} source */
function readValue(source) {
  if (!source) return undefined;
  if (/^-?\d+$/.test(source) && !Number.isSafeInteger(Number(source))) throw new Error("has too many digits to be kept exactly as a number");
  try {
    return JSON.parse(source);
  } catch {
    return source;
  }
}
