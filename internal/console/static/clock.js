// Shows the clock of `delayd dev` above every page, with a way to advance it.
import { button, confirm } from "./actions.js";
import { advanceClock, getClock, unless } from "./api.js";
import { fixed, h, patch, valueOf } from "./dom.js";
import { inField } from "./fielderrors.js";
import { moment } from "./format.js";
import { field, input } from "./parts.js";
import { readDuration } from "./when.js";

let hasClock = true;

/** Reads the clock again, since a test may have moved it. A node that has none is asked only once. */
export async function showClock() {
  const time = hasClock ? await getClock().catch(unless("ROUTE_NOT_FOUND")) : undefined;
  hasClock = !!time;
  fixed("#clock").hidden = !time;
  patch(fixed("#clock"), h("div", {}, time && [h("span", {}, "This is a test node. Its clock says ", moment(time)), button("Advance…", askHowFar)]));
}

function askHowFar() {
  const hint = "Everything that falls due on the way is sent, in order. The clock cannot go back.";
  confirm({ title: "Advance the clock", body: field("By", input("by", { required: true, value: "30m" }), hint), verb: "Advance the clock" }, async (form) => {
    await advanceClock(inField("by", () => readDuration(valueOf(form, "by").replace(/^\s*\+/, ""))));
    return { say: "Advanced the clock." };
  });
}
