// Writes numbers and times for people.
import { now } from "./api.js";
import { h } from "./dom.js";

/** @param {number} n @param {boolean} [capped] */
export const count = (n, capped) => n.toLocaleString("en") + (capped ? "+" : "");

/** @param {number} n @param {string} noun @param {boolean} [capped] */
export const plural = (n, noun, capped) => `${count(n, capped)} ${noun}${n === 1 && !capped ? "" : "s"}`;

/** "DEAD" as "Dead". @param {string} name */
export const word = (name) => name[0].toUpperCase() + name.slice(1).toLowerCase();

/** Minutes ahead of UTC. @param {Date} date @param {string} [timeZone] */
function offsetAt(date, timeZone) {
  if (!timeZone) return -date.getTimezoneOffset();
  const [, sign, hours, minutes] = /GMT(.)(\d\d):(\d\d)/.exec(date.toLocaleString("en", { timeZone, timeZoneName: "longOffset" })) ?? [];
  return sign ? (sign === "+" ? 1 : -1) * (60 * Number(hours) + Number(minutes)) : 0;
}

/** Splits a time into its parts in a zone, by default the browser's. @param {string} time @param {string} [timeZone] */
export function local(time, timeZone) {
  const date = new Date(time), offset = offsetAt(date, timeZone);
  const shifted = new Date(date.getTime() + offset * 60_000).toISOString();
  const zone = offset ? (offset < 0 ? "-" : "+") + new Date(Math.abs(offset) * 60_000).toISOString().slice(11, 16) : "UTC";
  return { day: shifted.slice(0, 10), minute: shifted.slice(11, 16), second: shifted.slice(11, 19), millis: shifted.slice(19, 23), zone };
}

/** A time with its zone, in a form that the API takes back. @param {string | undefined} time @param {boolean} [precise] @param {string} [timeZone] */
export function moment(time, precise, timeZone) {
  if (!time) return "–";
  const { day, second, millis, zone } = local(time, timeZone);
  return h("time", { datetime: time, title: time }, `${day} ${second}`, h("span", { class: "muted" }, precise && millis, ` ${zone}`));
}

/** "in 5 minutes", "2 hours ago". @param {string} time */
export function relative(time) {
  const seconds = (Date.parse(time) - now()) / 1000;
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [["year", 365 * 86400], ["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / size), unit);
}

/** A time, and how far off it is. @param {string} time */
export const momentAndDistance = (time) => [moment(time), `, ${relative(time)}`];
