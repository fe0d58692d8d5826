// Shows the figures of one queue, or the sums of several.
/** @import { Stats } from "./types.js" */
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

/** @param {Stats[]} all @param {typeof figures[number]} figure */
export function total(all, { name, tone }) {
  const n = all.reduce((sum, stats) => sum + (name === "overdue" ? stats.overdue : stats.counts[name]), 0);
  const capped = all.some((stats) => stats.capped.includes(name));
  return h("span", { class: n ? `figure ${tone}` : "figure muted", title: capped && `At least ${count(n)}` }, count(n, capped));
}

/** @param {Stats[]} all */
export function tiles(all) {
  return [
    h("div", { class: "tiles" }, figures.map((figure) =>
      h("div", {}, h("h2", {}, figure.label), total(all, figure), h("small", {}, figure.meaning)))),
    all.some((stats) => stats.capped.length) &&
      footnote("+ marks a capped count: counting stopped there to stay quick, and there are at least that many."),
  ];
}

/** @param {Stats} stats */
export function nextHour({ due_per_minute: minutes, capped }) {
  const n = minutes.reduce((sum, minute) => sum + minute.count, 0);
  return h("span", { class: n ? "figure" : "figure muted" }, count(n, capped.includes("due_per_minute")));
}

/** Names the queue and the minute with the most tasks, and links to them. @param {{name: string, stats: Stats}[]} queues */
function busiest(queues) {
  const { name, start, count: n } = queues.flatMap(({ name, stats }) => stats.due_per_minute.map((minute) => ({ name, ...minute })))
    .reduce((most, each) => each.count > most.count ? each : most);
  return n > 0 && footnote(`The biggest wave is at ${local(start).minute}: ${plural(n, "task")} of `, h("a", { href: queueLink(name, { order: "time" }) }, name), ".");
}

/** What falls due in each of the next sixty minutes. @param {{name: string, stats: Stats}[]} queues */
export function chart(queues) {
  const all = queues.map(({ stats }) => stats);
  // Matched by time, since the minute may turn between two queues' replies.
  const sums = new Map(all[0].due_per_minute.map(({ start }) => [start, 0]));
  for (const { start, count: n } of all.flatMap((stats) => stats.due_per_minute)) {
    const sum = sums.get(start);
    if (sum !== undefined) sums.set(start, sum + n);
  }
  const capped = all.some((stats) => stats.capped.includes("due_per_minute"));
  const minutes = [...sums], peak = Math.max(...sums.values()), top = roundUp(peak);
  const summary = plural(minutes.reduce((sum, [, n]) => sum + n, 0), "task", capped);
  const bars = minutes.map(([start, n], i) => {
    const { minute } = local(start), bar = h("i");
    bar.style.height = n ? `max(2px, ${100 * n / top}%)` : "0";
    const shares = queues.map(({ name, stats }) => ({ name, share: stats.due_per_minute.find((each) => each.start === start)?.count }))
      .filter(({ share }) => share).map(({ name, share }) => `\n${name}: ${count(share ?? 0)}`);
    return h("div", { title: `${minute}: ${plural(n, "task")}${shares.join("")}` }, bar, minute.endsWith("0") && i < 59 && h("span", {}, minute));
  });
  return card("Due each minute of the next hour", h("span", { class: "muted" }, `${summary} · times in ${local(minutes[0][0]).zone}`),
    h("div", { class: "chart", role: "img", "aria-label": `${summary} in the next hour, at most ${count(peak, capped)} in one minute` },
      h("div", { class: "axis" }, [top, top / 2, 0].map((n) => h("span", {}, count(n)))),
      h("div", { class: "bars" }, bars)),
    busiest(queues),
    capped && footnote("The chart is capped: the later minutes hold more than it shows."));
}

/** The next round number that has a whole half. @param {number} n */
function roundUp(n) {
  const step = Math.max(2, 10 ** Math.floor(Math.log10(n || 1)));
  return Math.max(1, Math.ceil(n / step)) * step;
}
