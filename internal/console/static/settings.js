// Turns a queue's settings into fields, and the fields back into settings.
/** @import { Queue } from "./types.js" */
import { h, valueOf } from "./dom.js";
import { card, field, input } from "./parts.js";

const targets = { http: "HTTP", grpc: "gRPC", amqp: "AMQP", pull: "Workers pull" };

/** How a type of setting is shown, and read back. @typedef {{show: (value: any) => string, read: (text: string, path: string) => unknown}} Type */
/** @type {Record<string, Type>} */
const types = {
  text: { show: (value) => value ?? "", read: (text) => text || undefined },
  number: { show: (value) => String(value || ""), read: readNumber },
  check: { show: (value) => value ? "on" : "", read: Boolean },
  json: { show: (value) => JSON.stringify(value) ?? "", read: readValue },
  list: { show: (values) => values?.join(", ") ?? "", read: (text) => text.split(/[\s,]+/).filter(Boolean) },
  lines: { show: (values) => values?.join("\n") ?? "", read: linesOf },
  headers: { show: (headers) => Object.entries(headers ?? {}).map((header) => header.join(": ")).join("\n"), read: readHeaders },
};

/** A field is named by its setting's path in the API, which is how errors name it. A test holds these to queue.proto. */
const settings = [
  { path: "http.url", label: "URL", wide: true, blank: "http://localhost:9000/timeout", hint: "Each task is a POST, with its payload as the body." },
  { path: "http.headers", label: "Headers", type: "headers", hint: "One “Name: value” a line. A value left as **** is kept, unless the URL's scheme, host or port changes." },
  { path: "http.success_when.field", label: "Success field", hint: "Optional. A JSON field that a 2xx reply must have." },
  { path: "http.success_when.equals", label: "Success value", type: "json", hint: 'As JSON: "ok", 0 or true.' },
  { path: "http.success_when.body", label: "Success body", wide: true, hint: "In place of those two: the whole reply, for a receiver that answers in plain text." },
  { path: "grpc.address", label: "Address", wide: true, blank: "localhost:9090" },
  { path: "grpc.tls", label: "Use TLS", type: "check" },
  { path: "amqp.url", label: "URL", wide: true, blank: "amqp://user:password@localhost:5672/", hint: "A password left as **** is kept, unless the scheme, host or port changes." },
  { path: "amqp.exchange", label: "Exchange", hint: "Empty for the default exchange." },
  { path: "amqp.routing_key", label: "Routing key" },
  { path: "signing_secrets", label: "Signing secrets", type: "lines", section: "target", hint: "One whsec_… a line. A masked line keeps its secret; delete the line to remove it." },
  { path: "timeout", label: "Timeout", blank: "10s", hint: "For one attempt." },
  { path: "retry.max_attempts", label: "Attempts", type: "number", blank: "100", hint: "Failures before a task is dead." },
  { path: "retry.min_backoff", label: "First backoff", blank: "1s", hint: "Doubles after each failure." },
  { path: "retry.max_backoff", label: "Longest backoff", blank: "5m" },
  { path: "retry.schedule", label: "Exact waits", type: "list", blank: "none", hint: "In place of doubling, as in 15s, 3m, 1h. Empty Attempts to end with the list." },
  { path: "expire_after", label: "Expire after", blank: "never", hint: "A task that has not succeeded this long after it was due is dead." },
  { path: "max_concurrency", label: "Concurrency", type: "number", blank: "64", hint: "Attempts in flight on each node." },
  { path: "max_rate", label: "Rate limit", type: "number", blank: "none", hint: "Attempts a second, over all nodes." },
  { path: "retention", label: "Retention", blank: "7d", hint: "For succeeded and cancelled tasks." },
  { path: "exact", label: "Claim each task 20 ms ahead, and send it at its instant", type: "check" },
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
function fieldFor({ path, label, type, wide, blank, hint }, queue) {
  const value = types[type].show(path.split(".").reduce((part, key) => part?.[key], queue));
  if (type === "check") return h("label", { class: "check wide" }, h("input", { type: "checkbox", name: path, checked: !!value }), label);
  const tall = type === "lines" || type === "headers";
  const control = !tall ? input(path, { value, placeholder: blank })
    : h("textarea", { name: path, rows: Math.max(2, linesOf(value).length), autocomplete: "off", spellcheck: "false" }, value);
  return h("div", { class: (wide || tall) && "wide" }, field(label, control, hint));
}

/** Starts from the old queue, so that a setting with no field survives. @param {HTMLFormElement} form @param {Queue} old @returns {Queue} */
export function readSettings(form, old) {
  const chosen = valueOf(form, "target");
  /** @type {any} */
  const queue = structuredClone(old);
  for (const kind in targets) queue[kind] = kind === chosen ? queue[kind] ?? {} : undefined;
  for (const { path, type } of settings.filter(({ section }) => section === chosen || !(section in targets))) {
    const keys = path.split("."), holder = keys.slice(0, -1).reduce((part, key) => part[key] ??= {}, queue);
    holder[keys[keys.length - 1]] = types[type].read(valueOf(form, path), path);
  }
  if (JSON.stringify(queue.http?.success_when) === "{}") delete queue.http.success_when;
  return queue;
}

/** @param {string} text */
function linesOf(text) {
  return text.split("\n").map((line) => line.trim()).filter(Boolean);
}

/** @param {string} text @param {string} path */
function readNumber(text, path) {
  if (!Number.isFinite(Number(text))) throw new Error(`${path}: “${text}” is not a number; use digits, with no separator or unit`);
  // To the API a zero means the default, which is far from what it says.
  if (text && !Number(text)) throw new Error(`${path}: must be above 0; leave it empty for the default, or pause the queue`);
  return Number(text);
}

/** @param {string} text */
function readHeaders(text) {
  const headers = new Map();
  linesOf(text).forEach((line, i) => {
    const [, name, value] = /^([^:]+?)\s*:\s*(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`http.headers: line ${i + 1} is not a header; write it as “Name: value”`);
    if (headers.has(name)) throw new Error(`http.headers: ${name} is there twice; keep one`);
    headers.set(name, value);
  });
  return Object.fromEntries(headers);
}

/** A word that is not JSON can only mean that string. @param {string} source */
function readValue(source) {
  if (!source) return undefined;
  if (/^-?\d+$/.test(source) && !Number.isSafeInteger(Number(source))) {
    throw new Error("http.success_when.equals: has too many digits to be kept exactly as a number");
  }
  try {
    return JSON.parse(source);
  } catch {
    return source;
  }
}
