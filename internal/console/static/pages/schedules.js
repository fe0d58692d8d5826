// A queue's recurring schedules.
/** @import { Page, Schedule } from "../types.js" */
import { button, confirm, needing } from "../actions.js";
import { changeSchedule, getQueue, getSchedule, isRefusal, listSchedules, putSchedule } from "../api.js";
import { h, valueOf } from "../dom.js";
import { inField } from "../fielderrors.js";
import { moment, relative, word } from "../format.js";
import { link, taskLink } from "../links.js";
import { pager, paging } from "../lists.js";
import { badge, checkbox, empty, field, heading, input, panel, stateBadge, table } from "../parts.js";
import { payloadEditor } from "../payload.js";
import { ifPaused } from "../taskactions.js";
import { readDuration } from "../when.js";

const consequences = {
  pause: "Its occurrences that have not started are withdrawn, and it makes no more until it is resumed.",
  resume: "It goes on from the present. The times of the pause are not caught up.",
  delete: "Its occurrences that have not started are withdrawn. This cannot be undone.",
};

/** @param {URLSearchParams} query @param {string} name @returns {Promise<Page>} */
export async function schedulesPage(query, name) {
  const title = "Recurring schedules";
  const [queue, { schedules, next_page_token: next }] = await Promise.all([getQueue(name), listSchedules(name, paging(query))]);
  const list = schedules.length
    ? table(["Schedule", "Status", "Last run", "Next times", "#Action"], schedules.map(row))
    : empty("No schedules", h("p", {}, "A schedule makes a task in this queue at each of its times."));
  const add = button("New schedule", () => edit({ queue: name, name: "", time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone }), "primary");
  return { title, refresh: 5000, body: [heading({ title, queue: name, actions: needing("admin", add) }), ifPaused(queue), panel(list, pager(query, next))] };
}

/** The zone that its times are shown in. An interval has none, and so gets the browser's. @param {Schedule} schedule */
export const zoneOf = ({ cron, time_zone: zone }) => cron ? zone || "UTC" : undefined;

/** @param {Schedule} schedule */
export const rule = (schedule) => [
  schedule.cron ? [h("code", {}, schedule.cron), ` in ${zoneOf(schedule)}`] : `every ${schedule.every}`,
  schedule.overlap === "SKIP" && " · skips overlaps",
];

/** @param {Schedule} schedule */
export function scheduleBadge({ paused, last_run: last }) {
  if (paused) return badge("plain", "Paused");
  if (last?.state === "DEAD") return badge("bad", "Last run died");
  if (last?.state === "RETRYING" || last?.state === "CANCELLED") return badge("warn", "Active");
  return badge(last?.state === "SUCCEEDED" ? "good" : "plain", "Active");
}

/** @param {Schedule} schedule */
function row(schedule) {
  const { queue, name, paused, last_run: last, next_times: times = [] } = schedule, toggle = paused ? "resume" : "pause", zone = zoneOf(schedule);
  const actions = [
    button("Edit", async () => edit(await getSchedule(queue, name))),
    button(word(toggle), () => change(schedule, toggle)),
    button("Delete", () => change(schedule, "delete"), "danger"),
  ];
  return [
    [h("a", { class: "name", href: link(["queues", queue, "schedules", name]) }, name), h("small", {}, rule(schedule))],
    scheduleBadge(schedule),
    last ? [h("a", { href: taskLink(queue, last.id) }, stateBadge(last.state)), h("small", {}, moment(last.due_at, false, zone))] : h("span", { class: "muted" }, "none on record"),
    times.map((time, i) => i ? h("small", {}, moment(time, false, zone)) : h("div", {}, moment(time, false, zone), ` ${relative(time)}`)),
    h("div", { class: "actions" }, actions.map((action) => needing("admin", action))),
  ];
}

/** @param {Schedule} schedule @param {keyof typeof consequences} verb */
function change(schedule, verb) {
  const question = { title: `${word(verb)} ${schedule.name}?`, body: h("p", {}, consequences[verb]), verb: `${word(verb)} schedule`, danger: verb === "delete" };
  confirm(question, async () => {
    await changeSchedule(schedule, verb);
    return { say: `${word(verb)}d ${schedule.name}.` };
  });
}

/** @param {Schedule} old With no name, it is a new one. */
function edit(old) {
  const { queue } = old, payload = payloadEditor(old);
  const body = [
    !old.name && field("Name", input("name", { required: true, placeholder: "reconcile" })),
    field("Repeats", input("rule", { required: true, value: old.cron || old.every, "data-also": "cron every" }), "An interval such as 10m, or cron such as 30 2 * * *."),
    field("Time zone", input("time_zone", { value: old.time_zone, placeholder: "UTC" }), "For cron."),
    checkbox("catch_up", "After downtime, fire every missed time and not only the last", old.catch_up === "ALL"),
    checkbox("overlap", "Skip a time while an earlier run is running or retrying", old.overlap === "SKIP"),
    payload.fields,
  ];
  let unanswered = false;
  confirm({ title: old.name ? `Edit ${old.name}` : "New schedule", body, verb: "Save schedule" }, async (form) => {
    const name = old.name || valueOf(form, "name"), typed = valueOf(form, "rule");
    const zone = valueOf(form, "time_zone"), isCron = /^@|[*?]|(\s\S+){4}/.test(typed);
    const every = isCron ? 0 : inField("rule", () => readDuration(typed.replace(/^every\s/i, "")));
    // The server refuses an interval with a zone. One that the form filled in is left out if the interval is too short to mean a time of day.
    const isZoneIdle = every <= 3_600_000 && zone === old.time_zone;
    const times = isCron ? { cron: typed, time_zone: zone } : { every: `${every}ms`, time_zone: isZoneIdle ? "" : zone };
    const catchUp = valueOf(form, "catch_up") ? "ALL" : "LATEST", overlap = valueOf(form, "overlap") ? "SKIP" : "ALLOW";
    // It saves over the version that was read and no other, which for a new schedule is none.
    await putSchedule({ queue, name, ...times, catch_up: catchUp, overlap, ...payload.read(form), if_etag: old.etag ?? "" }).catch((error) => {
      unanswered ||= error.status === 0 || error.status >= 500;
      if (!isRefusal(error, "SCHEDULE_CHANGED")) throw error;
      if (unanswered) throw new Error(`${name} has changed, probably by your earlier save, which got no answer. Go back, and look at it again.`);
      throw new Error(old.name
        ? `${name} has been changed or deleted since this dialog was opened, so this was not saved. Go back, and look at it again.`
        : `name: there is already a schedule ${name}; choose another name, or edit that one`);
    });
    return { say: `Saved ${name}.` };
  });
}
