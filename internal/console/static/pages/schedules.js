// A queue's recurring schedules.
/** @import { Page, Schedule } from "../types.js" */
import { button, confirm, needing } from "../actions.js";
import { changeSchedule, getQueue, getSchedule, listSchedules, putSchedule, unless } from "../api.js";
import { h, valueOf } from "../dom.js";
import { inField } from "../fielderrors.js";
import { moment, relative, word } from "../format.js";
import { queueLink } from "../links.js";
import { pager, paging } from "../lists.js";
import { badge, checkbox, empty, field, heading, input, panel, table } from "../parts.js";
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
    ? table(["Schedule", "Status", "Next times", "#Action"], schedules.map(row))
    : empty("No schedules", h("p", {}, "A schedule makes a task in this queue at each of its times."));
  const add = button("New schedule", () => edit({ queue: name, name: "", time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone }), "primary");
  return { title, refresh: 5000, body: [heading({ title, queue: name, actions: needing("admin", add) }), ifPaused(queue), panel(list, pager(query, next))] };
}

/** @param {Schedule} schedule */
function row(schedule) {
  const { queue, name, cron, every, time_zone: zone, paused, next_times: times = [] } = schedule, toggle = paused ? "resume" : "pause";
  const actions = [
    button("Edit", async () => edit(await getSchedule(queue, name))),
    button(word(toggle), () => change(schedule, toggle)),
    button("Delete", () => change(schedule, "delete"), "danger"),
  ];
  return [
    [h("a", { class: "name", href: queueLink(queue, { prefix: `${name}:` }) }, name), h("small", {}, cron ? [h("code", {}, cron), ` in ${zone || "UTC"}`] : `every ${every}`)],
    paused ? badge("plain", "Paused") : badge("good", "Active"),
    times.map((time, i) => i ? h("small", {}, moment(time)) : h("div", {}, moment(time), ` ${relative(time)}`)),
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
    payload.fields,
  ];
  confirm({ title: old.name ? `Edit ${old.name}` : "New schedule", body, verb: "Save schedule" }, async (form) => {
    const name = old.name || valueOf(form, "name"), rule = valueOf(form, "rule");
    if (!old.name && await getSchedule(queue, name).catch(unless("SCHEDULE_NOT_FOUND"))) {
      throw new Error(`name: there is already a schedule ${name}; choose another name, or edit that one`);
    }
    const zone = valueOf(form, "time_zone"), isCron = /^@|[*?]|(\s\S+){4}/.test(rule);
    const every = isCron ? 0 : inField("rule", () => readDuration(rule.replace(/^every\s/i, "")));
    // The server refuses an interval with a zone. One that the form filled in is left out if the interval is too short to mean a time of day.
    const isZoneIdle = every <= 3_600_000 && zone === old.time_zone;
    const times = isCron ? { cron: rule, time_zone: zone } : { every: `${every}ms`, time_zone: isZoneIdle ? "" : zone };
    await putSchedule({ queue, name, ...times, catch_up: valueOf(form, "catch_up") ? "ALL" : "LATEST", overlap: old.overlap, ...payload.read(form) });
    return { say: `Saved ${name}.` };
  });
}
