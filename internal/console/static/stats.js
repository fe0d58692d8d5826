// Shows the figures of one queue, or the sums of several.
/** @import { Stats } from "./types.js" */
import { h } from "./dom.js";
import { count, local, plural } from "./format.js";
import { badge, card } from "./parts.js";

/** @type {{label: string, name: "scheduled" | "overdue" | "retrying" | "dead", tone: string, meaning: string}[]} */
export const figures = [
  { label: "Waiting", name: "scheduled", tone: "", meaning: "for a first attempt" },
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
      h("p", { class: "footnote" }, "+ marks a capped count: counting stopped there to stay quick, and there are at least that many."),
  ];
}

/** @param {Stats} stats */
export const status = ({ paused, hold }) => paused ? badge("plain", "Paused") : hold ? badge("warn", "Holding") : badge("good", "Active");

/** What falls due in each of the next sixty minutes. @param {Stats[]} all */
export function chart(all) {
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
    return h("div", { title: `${minute}: ${plural(n, "task")}` }, bar, minute.endsWith("0") && i < 59 && h("span", {}, minute));
  });
  return card("Due each minute of the next hour", h("span", { class: "muted" }, `${summary} · times in ${local(minutes[0][0]).zone}`),
    h("div", { class: "chart", role: "img", "aria-label": `${summary} in the next hour, at most ${count(peak, capped)} in one minute` },
      h("div", { class: "axis" }, [top, top / 2, 0].map((n) => h("span", {}, count(n)))),
      h("div", { class: "bars" }, bars)),
    capped && h("p", { class: "footnote" }, "The chart is capped: the later minutes hold more than it shows."));
}

/** The next round number that has a whole half. @param {number} n */
function roundUp(n) {
  const step = Math.max(2, 10 ** Math.floor(Math.log10(n || 1)));
  return Math.max(1, Math.ceil(n / step)) * step;
}
