// Reads durations and times as people type them.
import { now } from "./api.js";
import { local } from "./format.js";

const second = 1000, minute = 60 * second, hour = 60 * minute;
export const day = 24 * hour;
const longestDelay = 3653 * day;

/** A capital M is left out, because it could mean months. @type {[RegExp, number][]} */
const units = [[/^ms$/i, 1], [/^s(ec(ond)?s?)?$/i, second], [/^(m|[mM]in(ute)?s?)$/, minute], [/^h((ou)?rs?)?$/i, hour], [/^d(ays?)?$/i, day]];
const dateAndClock = /^(?:(\d{4})[-/](\d\d?)[-/](\d\d?)[T ]\s*)?(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?\s*(Z|UTC|[+-]\d\d(?::?\d\d)?)?$/i;

/** @param {string} text */
const clean = (text) => text.normalize("NFKC").replace(/[\u2010-\u2015\u2212]/g, "-").replace(/\p{Cf}/gu, "").trim();

/** "1h30m" or "90 minutes", in milliseconds. @param {string} typed */
export function readDuration(typed) {
  const text = clean(typed), term = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*/gi;
  if (/^[\d.]+$/.test(text)) throw new Error(`“${text}” names no unit; add one, as in ${text}s or ${text}m`);
  const terms = [...text.matchAll(term)].map(([, n, name]) => Number(n) * (units.find(([unit]) => unit.test(name))?.[1] ?? NaN));
  if (!text || text.replace(term, "") || terms.some(Number.isNaN)) throw new Error(`“${text}” is not a duration; use s, m, h and d, as in 30m or 1h30m`);
  return Number(terms.reduce((sum, each) => sum + each).toFixed(3));
}

/**
 * Reads "now", "15m" from now, "+15m" or "-15m" from base, or a time: in the browser's zone unless it names one.
 * @param {string} typed @param {number} [base] By default, now.
 * @returns {{at: number, fromBase?: boolean, request: {delay?: string, by?: string, due_at?: string}}}
 */
export function readWhen(typed, base) {
  const text = clean(typed), sign = /^[+-]/.exec(text)?.[0];
  if (/^\d+[-/]\d|^\d+\.\d+\.|:/.test(text)) return instant(readTime(text));
  const millis = /^now$/i.test(text) ? 0 : readDuration(text.replace(/^([+-]|in\s)/i, ""));
  if (millis > longestDelay) throw new Error(`“${text}” is too long; the limit is 10 years`);
  if (sign === "-") return { ...instant((base ?? now()) - millis), fromBase: !!base };
  if (sign && base) return { at: base + millis, fromBase: true, request: { by: `${millis}ms` } };
  return { at: now() + millis, request: { delay: `${millis}ms` } };
}

/** @param {number} at */
const instant = (at) => ({ at, request: { due_at: new Date(at).toISOString() } });

/** @param {string} text */
function readTime(text) {
  const match = dateAndClock.exec(text), today = local(new Date(now()).toISOString()).day;
  if (!match) throw new Error(`“${text}” is not a time; write the year first and give the hour, as in ${today} 15:04`);
  const two = (part = "0") => part.padStart(2, "0"), [, year, month, date, hours, minutes, seconds, fraction = "", zone] = match;
  const written = `${year ? `${year}-${two(month)}-${two(date)}` : today}T${two(hours)}:${minutes}:${two(seconds)}`;
  const offset = zone?.replace(/^(Z|UTC)$/i, "Z").replace(/^([+-]\d\d):?(\d\d)?$/, (_, whole, rest) => `${whole}:${two(rest)}`) ?? "";
  const at = Date.parse(written + fraction + offset), inUTC = Date.parse(`${written}Z`);
  // The parser rolls 30 February over into March, and a time that daylight saving skips into the next hour.
  if (Number.isNaN(at) || !new Date(inUTC).toISOString().startsWith(written)) throw new Error(`there is no such date or time as “${text}”; check each part`);
  const back = local(new Date(at).toISOString());
  if (!zone && `${back.day}T${back.second}` !== written) throw new Error(`the clocks skip “${text}” in this zone; add an offset, as in +01:00`);
  return at;
}
