// Knows what the token may do. delayd enforces it; the console only says so beforehand.
/** @import { Caller } from "./types.js" */
import { getCaller } from "./api.js";

/** @typedef {"write" | "bulk" | "admin"} Need */

/** @type {Caller | undefined} */
let caller;

export async function loadRights() {
  caller = await getCaller().catch((error) => {
    if (error.status === 401) caller = undefined;
    throw error;
  });
}

export function describeCaller() {
  if (!caller?.name) return "";
  const { name, role, bulk, queue_prefixes: prefixes } = caller;
  return [name, role, mayWrite(caller) && !bulk && "no bulk", prefixes.map((prefix) => `${prefix}*`).join(" ")].filter(Boolean).join(" · ");
}

/** @param {Need} need @returns {string | undefined} */
export function whyNot(need) {
  if (!caller) return undefined;
  const has = `The token ${caller.name} has the role ${caller.role}`;
  if (need === "admin") return caller.role === "admin" ? undefined : `${has}; queues, schedules and the audit trail need admin.`;
  if (!mayWrite(caller)) return `${has}; changing tasks needs write.`;
  return need === "bulk" && !caller.bulk ? `The token ${caller.name} may not make bulk changes.` : undefined;
}

/** @param {Caller} caller */
const mayWrite = ({ role }) => role === "write" || role === "admin";
