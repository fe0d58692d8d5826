// Shows the figures of one queue, or of all.
/** @import { Child } from "./dom.js" */
/** @import { Stats, Totals } from "./types.js" */
import { h } from "./dom.js";
import { count, local, plural } from "./format.js";
import { queueLink } from "./links.js";
import { card, footnote } from "./parts.js";

/** @type {{label: string, name: "scheduled" | "running" | "overdue" | "retrying" | "dead", tone: string, meaning: string}[]} */
export const figures = [
  { label: "Waiting", name: "scheduled", tone: "", meaning: "for a first attempt" },
  { label: "Running", name: "running", tone: "", meaning: "being attempted now" },
  { label: "Overdue", name: "overdue", tone: "warn", meaning: "due and not started" },
  { label: "Retrying", name: "retrying", tone: "warn", meaning: "waiting to try again" },
  { label: "Dead", name: "dead", tone: "bad", meaning: "kept until you act" },
];

/** @param {Stats | Totals} stats @param {typeof figures[number]} figure */
export function total(stats, { name, tone }) {
  const n = name === "overdue" ? stats.overdue : stats.counts[name], capped = stats.capped.includes(name);
  return h("span", { class: n ? `figure ${tone}` : "figure muted", title: capped && `At least ${count(n)}` }, count(n, capped));
}

/** @param {Stats | Totals} stats */
export function tiles(stats) {
  return [
    h("div", { class: "tiles" }, figures.map((figure) =>
      h("div", {}, h("h2", {}, figure.label), total(stats, figure), h("small", {}, figure.meaning)))),
    stats.capped.length > 0 && cappedNote(),
  ];
}

export const cappedNote = () => footnote("+ marks a capped count: counting stopped there to stay quick, and there are at least that many.");

/** @param {Stats} stats */
export function nextHour({ due_per_minute: minutes, capped }) {
  const n = minutes.reduce((sum, minute) => sum + minute.count, 0);
  return h("span", { class: n ? "figure" : "figure muted" }, count(n, capped.includes("due_per_minute")));
}

/** Names the queue and the minute with the most tasks, and links to them. @param {Totals["due_per_minute"]} minutes @param {boolean} capped @returns {Child} */
function biggestWave(minutes, capped) {
  const { start, busiest_queue: name, busiest_count: n } = minutes.reduce((most, each) => each.busiest_count > most.busiest_count ? each : most);
  return n > 0 && footnote(`The biggest wave is at ${local(start).minute}: ${plural(n, "task", capped)} of `, h("a", { href: queueLink(name, { order: "time" }) }, name), ".");
}

/** @param {string} name @param {Stats} stats */
export const queueChart = (name, { due_per_minute: minutes, capped }) =>
  chart({ capped, due_per_minute: minutes.map((minute) => ({ ...minute, busiest_queue: name, busiest_count: minute.count })) });

/** What falls due in each of the next sixty minutes. @param {Pick<Totals, "due_per_minute" | "capped">} totals */
export function chart({ due_per_minute: minutes, capped: cappedFigures }) {
  const capped = cappedFigures.includes("due_per_minute");
  const peak = Math.max(...minutes.map((minute) => minute.count)), top = roundUp(peak);
  const summary = plural(minutes.reduce((sum, minute) => sum + minute.count, 0), "task", capped);
  const bars = minutes.map(({ start, count: n, busiest_queue: name, busiest_count: share }, i) => {
    const { minute } = local(start), bar = h("i");
    bar.style.height = n ? `max(2px, ${100 * n / top}%)` : "0";
    const title = `${minute}: ${plural(n, "task")}${n ? `\n${name}: ${count(share)}` : ""}`;
    return h("div", { title }, bar, minute.endsWith("0") && i < 59 && h("span", {}, minute));
  });
  return card("Due each minute of the next hour", h("span", { class: "muted" }, `${summary} · times in ${local(minutes[0].start).zone}`),
    h("div", { class: "chart", role: "img", "aria-label": `${summary} in the next hour, at most ${count(peak, capped)} in one minute` },
      h("div", { class: "axis" }, [top, top / 2, 0].map((n) => h("span", {}, count(n)))),
      h("div", { class: "bars" }, bars)),
    biggestWave(minutes, capped),
    capped && footnote("The chart is capped: some minutes hold more than it shows."));
}

/** The next round number that has a whole half. @param {number} n */
function roundUp(n) {
  const step = Math.max(2, 10 ** Math.floor(Math.log10(n || 1)));
  return Math.max(1, Math.ceil(n / step)) * step;
}
