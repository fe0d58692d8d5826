// Every queue at a glance.
/** @import { Page } from "../types.js" */
import { eachQueue, getStats, token } from "../api.js";
import { h } from "../dom.js";
import { target } from "../settings.js";
import { link, queueLink } from "../links.js";
import { curl, empty, heading, table } from "../parts.js";
import { chart, figures, status, tiles, total } from "../stats.js";

/** @returns {Promise<Page>} */
export async function overviewPage() {
  const queues = await eachQueue(getStats), all = queues.map(({ value }) => value);
  const rows = queues.map(({ queue, value: stats }) => [
    [h("a", { class: "name", href: queueLink(queue.name) }, queue.name), h("small", { class: "clip" }, target(queue))],
    status(stats),
    ...figures.map((figure) => figure.name === "dead" && stats.counts.dead
      ? h("a", { href: link(["dead"], { queue: queue.name }) }, total([stats], figure))
      : total([stats], figure)),
  ]);
  const content = queues.length
    ? [tiles(all), chart(all), h("section", { class: "card" }, table(["Queue", "Status", ...figures.map(({ label }) => `#${label}`)], rows))]
    : h("section", { class: "card" }, empty("No queues yet",
      h("p", {}, "A queue says where its tasks are delivered. Create the first one here, or from a terminal:"),
      curl("-X PUT ", "order-timeout", '{"http": {"url": "http://localhost:9000/timeout"}}', !!token.get())));
  return {
    title: "Queues",
    refresh: 5000,
    body: [heading({ title: "Queues", actions: h("a", { class: "button primary", href: "#/new" }, "New queue") }), content],
  };
}
