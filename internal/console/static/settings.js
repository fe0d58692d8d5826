// Turns a queue's settings into fields, and the fields back into settings.
/** @import { Child } from "./dom.js" */
/** @import { Queue } from "./types.js" */
import { h, valueOf } from "./dom.js";
import { card, field, input } from "./parts.js";

/** Each field is named as in the API, which is how errors name it. @param {Queue} queue */
export function settingsFields({ http, grpc, amqp, retry, ...queue }) {
  const kind = grpc ? "grpc" : amqp ? "amqp" : "http";
  const kinds = Object.entries({ http: "HTTP", grpc: "gRPC", amqp: "AMQP" }).map(([value, label]) =>
    h("label", {}, h("input", { type: "radio", name: "target", value, checked: value === kind }), label));
  const headers = Object.entries(http?.headers ?? {}).map(([name, value]) => `${name}: ${value}`);
  return [
    card("Target", h("div", { class: "choice", role: "radiogroup", "aria-label": "Kind of target" }, kinds),
      group("http",
        wide(text("URL", "http.url", http?.url, "http://localhost:9000/timeout", "Each task is a POST, with its payload as the body.")),
        wide(lines("Headers", "http.headers", headers, "One “Name: value” a line. A value left as **** is kept, unless the URL's scheme, host or port changes.")),
        text("Success field", "http.success_when.field", http?.success_when?.field, "", "Optional. A JSON field that a 2xx reply must have."),
        text("Success value", "http.success_when.equals", JSON.stringify(http?.success_when?.equals), "", 'As JSON: "ok", 0 or true.')),
      group("grpc", wide(text("Address", "grpc.address", grpc?.address, "localhost:9090")), check("Use TLS", "grpc.tls", grpc?.tls)),
      group("amqp",
        wide(text("URL", "amqp.url", amqp?.url, "amqp://user:password@localhost:5672/", "A password left as **** is kept, unless the scheme, host or port changes.")),
        text("Exchange", "amqp.exchange", amqp?.exchange, "", "Empty for the default exchange."),
        text("Routing key", "amqp.routing_key", amqp?.routing_key, "")),
      group("", wide(lines("Signing secrets", "signing_secrets", queue.signing_secrets, "One whsec_… a line. A masked line keeps its secret; delete the line to remove it.")))),
    card("Delivery", h("span", { class: "muted" }, "An empty field takes its default"), group("",
      text("Timeout", "timeout", queue.timeout, "10s", "For one attempt."),
      text("Attempts", "retry.max_attempts", retry.max_attempts, "100", "Failures before a task is dead."),
      text("First backoff", "retry.min_backoff", retry.min_backoff, "1s", "Doubles after each failure."),
      text("Longest backoff", "retry.max_backoff", retry.max_backoff, "5m"),
      text("Concurrency", "max_concurrency", queue.max_concurrency, "64", "Attempts in flight on each node."),
      text("Rate limit", "max_rate", queue.max_rate, "none", "Attempts a second, over all nodes."),
      text("Retention", "retention", queue.retention, "7d", "For succeeded and cancelled tasks."),
      check("Keep sending, and spending retries, while the target is unavailable", "disable_hold", queue.disable_hold))),
  ];
}

/** Starts from the old queue, so that a setting with no field survives. @param {HTMLFormElement} form @param {Queue} old @returns {Queue} */
export function readSettings(form, old) {
  const get = valueOf.bind(null, form), kind = get("target");
  /** @param {string} name */
  const list = (name) => get(name).split("\n").map((line) => line.trim()).filter(Boolean);
  /** @param {string} name */
  const number = (name) => {
    if (!Number.isFinite(Number(get(name)))) throw new Error(`${name}: “${get(name)}” is not a number; use digits, with no separator or unit`);
    // To the API a zero means the default, which is far from what it says.
    if (get(name) && !Number(get(name))) throw new Error(`${name}: must be above 0; leave it empty for the default, or pause the queue`);
    return Number(get(name));
  };
  const [successField, equals] = [get("http.success_when.field"), get("http.success_when.equals")];
  return {
    ...old,
    http: kind !== "http" ? undefined : {
      ...old.http, url: get("http.url"), headers: readHeaders(list("http.headers")),
      success_when: successField || equals ? { field: successField, equals: readValue(equals) } : undefined,
    },
    grpc: kind !== "grpc" ? undefined : { ...old.grpc, address: get("grpc.address"), tls: !!get("grpc.tls") },
    amqp: kind !== "amqp" ? undefined : { ...old.amqp, url: get("amqp.url"), exchange: get("amqp.exchange"), routing_key: get("amqp.routing_key") },
    signing_secrets: list("signing_secrets"),
    timeout: get("timeout") || undefined,
    retry: {
      ...old.retry, max_attempts: number("retry.max_attempts"),
      min_backoff: get("retry.min_backoff") || undefined, max_backoff: get("retry.max_backoff") || undefined,
    },
    max_concurrency: number("max_concurrency"),
    max_rate: number("max_rate"),
    retention: get("retention") || undefined,
    disable_hold: !!get("disable_hold"),
  };
}

/** @param {string[]} entries */
function readHeaders(entries) {
  const headers = new Map();
  entries.forEach((line, i) => {
    const [, name, value] = /^([^:]+?)\s*:\s*(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`http.headers: line ${i + 1} is not a header; write it as “Name: value”`);
    if (headers.has(name)) throw new Error(`http.headers: ${name} is there twice; keep one`);
    headers.set(name, value);
  });
  return Object.fromEntries(headers);
}

/** A word that is not JSON can only mean that string. @param {string} source */
function readValue(source) {
  if (!source) throw new Error('http.success_when.equals: is required with a success field, as in "ok" or 0');
  if (/^-?\d+$/.test(source) && !Number.isSafeInteger(Number(source))) {
    throw new Error("http.success_when.equals: has too many digits to be kept exactly as a number");
  }
  try {
    return JSON.parse(source);
  } catch {
    return source;
  }
}

/** The style sheet shows a target's group only while its kind is chosen. @param {string} kind @param {...Child} fields */
const group = (kind, ...fields) => h("div", { class: "fields", "data-target": kind || undefined }, fields);

/** @param {Child} child */
const wide = (child) => h("div", { class: "wide" }, child);

/** @param {string} label @param {string} name @param {string | number | undefined} value @param {string} placeholder @param {string} [hint] */
const text = (label, name, value, placeholder, hint) => field(label, input(name, { value: value || "", placeholder }), hint);

/** @param {string} label @param {string} name @param {string[]} values @param {string} hint */
const lines = (label, name, values, hint) =>
  field(label, h("textarea", { name, rows: Math.max(2, values.length), autocomplete: "off", spellcheck: "false" }, values.join("\n")), hint);

/** @param {string} label @param {string} name @param {boolean | undefined} checked */
const check = (label, name, checked) => h("label", { class: "check wide" }, h("input", { type: "checkbox", name, checked }), label);
