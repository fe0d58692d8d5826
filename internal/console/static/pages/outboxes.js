// How far behind each outbox's relay is, and the rows that it has refused.
/** @import { Page, Relay } from "../types.js" */
import { listRelays } from "../api.js";
import { h, visible } from "../dom.js";
import { count, plural } from "../format.js";
import { badge, card, empty, facts, footnote, heading, notice, panel, table } from "../parts.js";
import { readDuration } from "../when.js";

const behindAfter = 30_000;

/** What is wrong, as in "An outbox …". @param {Relay} relay */
export function troubleOf({ local, working, error, refused, capped, lag }) {
  if (local && !working) return "is not being relayed";
  if (!lag || readDuration(lag) > behindAfter) return "is behind";
  if (error) return "could not be read";
  return refused ? `has ${plural(refused, "refused row", capped)}` : undefined;
}

/** @returns {Promise<Page>} */
export async function outboxesPage() {
  const relays = await listRelays();
  return {
    title: "Outboxes",
    refresh: 5000,
    body: [
      heading({ title: "Outboxes", lead: "The tables in which applications write tasks, for delayd to relay." }),
      relays.length ? relays.map(relayCard) : panel(empty("No outboxes", h("p", {}, "Start delayd with --outbox to relay one."))),
    ],
  };
}

/** @param {Relay} relay */
function relayCard(relay) {
  const { outbox, queue_prefix: prefix, lag, local, working, error, refused, capped, refused_rows: shown } = relay, trouble = troubleOf(relay);
  const rows = shown.map(({ id, op, queue, task_id: task, error: why }) => [
    [h("code", { class: "id" }, visible(task)), h("small", { class: "clip" }, `row ${id} · `, visible(`${op} · ${queue}`))],
    h("span", { class: "reason" }, visible(why)),
  ]);
  return card(outbox, trouble ? badge(local && !working ? "bad" : "warn", `It ${trouble}`) : badge("good", "Up to date"),
    error ? notice("bad", "This node could not read it", visible(error)) : local && !working && footnote("The node's log says why."),
    facts({
      "Lag": lag ?? "it has never caught up",
      "For queues that start": prefix && h("code", {}, prefix),
      "Refused rows": !local ? "known only to a node that relays it" : error ? "unknown" : count(refused, capped),
    }),
    rows.length > 0 && [
      table(["Task", "Why it was refused"], rows),
      footnote(refused > rows.length && `These are the first ${rows.length}. `, "Mend the cause, then have them tried again:"),
      retryCommand(outbox),
    ]);
}

/** The command goes to the application's database, whose password delayd does not tell. @param {string} outbox */
function retryCommand(outbox) {
  const url = outbox.replaceAll("'", "'\\''"), withPassword = url.replace(/^(\w+:\/\/[^/]*)@/, `$1:'"$DB_PASSWORD"'@`);
  return [
    h("pre", {}, `delayd outbox retry --outbox '${withPassword}'`),
    footnote(withPassword === url ? "Run it where that node runs." : "Set DB_PASSWORD first, and add any options that the node's --outbox has, such as those for TLS."),
  ];
}
