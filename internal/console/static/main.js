// Shows the page that the address names, and keeps it fresh.
/** @import { Child } from "./dom.js" */
/** @import { Page } from "./types.js" */
import { dropStrayToast } from "./actions.js";
import { ApiError, explain, token } from "./api.js";
import { showClock } from "./clock.js";
import { fixed, h, patch, valueOf } from "./dom.js";
import { dropDrafts } from "./drafts.js";
import { go, link } from "./links.js";
import { auditPage } from "./pages/audit.js";
import { bulkPage } from "./pages/bulk.js";
import { deadPage } from "./pages/dead.js";
import { editPage, newPage } from "./pages/edit.js";
import { operationPage } from "./pages/operation.js";
import { operationsPage } from "./pages/operations.js";
import { outboxesPage } from "./pages/outboxes.js";
import { overviewPage } from "./pages/overview.js";
import { queuePage } from "./pages/queue.js";
import { runsPage } from "./pages/runs.js";
import { schedulesPage } from "./pages/schedules.js";
import { searchPage } from "./pages/search.js";
import { taskPage } from "./pages/task.js";
import { tokenPage } from "./pages/token.js";
import { notice, problem } from "./parts.js";
import { changePlace, restoreScroll } from "./place.js";
import { describeCaller, loadRights } from "./rights.js";

/** @type {[RegExp, (query: URLSearchParams, ...parts: string[]) => Promise<Page>][]} */
const routes = [
  [/^\/?$/, overviewPage],
  [/^\/new$/, newPage],
  [/^\/search$/, searchPage],
  [/^\/dead$/, deadPage],
  [/^\/operations$/, operationsPage],
  [/^\/outboxes$/, outboxesPage],
  [/^\/audit$/, auditPage],
  [/^\/queues\/([^/]+)$/, queuePage],
  [/^\/queues\/([^/]+)\/edit$/, editPage],
  [/^\/queues\/([^/]+)\/bulk$/, bulkPage],
  [/^\/queues\/([^/]+)\/schedules$/, schedulesPage],
  [/^\/queues\/([^/]+)\/schedules\/([^/]+)$/, runsPage],
  [/^\/queues\/([^/]+)\/tasks\/([^/]+)$/, taskPage],
  [/^\/queues\/([^/]+)\/operations\/([^/]+)$/, operationPage],
];
const retryDelay = 3000, slowAfter = 10_000;

const main = fixed("main"), stale = fixed("#stale");
const search = /** @type {HTMLFormElement} */ (fixed("#search")), searchBox = /** @type {HTMLInputElement} */ (fixed("#search input"));
let latest = 0, timer = 0, shownPath = "", hasData = false;

/** @param {"visit" | "refresh"} cause A refresh is the timer's, and leaves the page standing if it fails. */
async function show(cause) {
  const turn = ++latest, began = performance.now();
  const [path, query] = location.hash.slice(1).split("?");
  clearTimeout(timer);
  timer = setTimeout(() => stale.firstChild || warn(notice("warn", "delayd is slow to answer", "What is shown below may be out of date.")), slowAfter);
  if (cause === "visit") main.ariaBusy = "true";
  /** @type {Page} */
  let page;
  let failure;
  try {
    await loadRights();
    await showClock();
    page = await load(path, new URLSearchParams(query));
  } catch (error) {
    failure = error;
    page = error instanceof ApiError && error.status === 401 ? tokenPage() : {
      title: explain(error).title,
      body: [problem(error), h("p", {}, h("a", { href: "#/" }, "Back to the queues"))],
      refresh: passing(error) || mayAppear(error) ? retryDelay : undefined,
    };
  }
  if (turn !== latest) return;
  clearTimeout(timer);

  const keep = cause === "refresh" && hasData && passing(failure);
  const { title, detail } = explain(failure);
  warn(keep && notice("bad", title, `${detail} · What is shown below is out of date. Trying again…`));
  if (!keep) {
    draw(page, path);
    hasData = !failure;
  }
  main.ariaBusy = null;
  // A page that is costly to build rests for longer, so that an open tab is no load on the store.
  if (page.refresh) refreshIn(Math.max(page.refresh, failure ? 0 : Math.min(3 * (performance.now() - began), 30_000)));
}

/** @param {string} path @param {URLSearchParams} query */
function load(path, query) {
  for (const [pattern, page] of routes) {
    const match = pattern.exec(path);
    if (match) return page(query, ...match.slice(1).map(decodeURIComponent));
  }
  throw new ApiError(404, "", "The console has no page at this address.");
}

/** Whether trying again may help. @param {unknown} error */
const passing = (error) => error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500);

/** Whether the page is of something that may yet be made, as when a link arrives before its task. @param {unknown} error */
const mayAppear = (error) => error instanceof ApiError && error.reason.endsWith("_NOT_FOUND");

/** @param {Child} warning */
const warn = (warning) => patch(stale, h("div", {}, warning));

/** @param {number} delay */
function refreshIn(delay) {
  timer = setTimeout(() => document.hidden ? refreshIn(500) : show("refresh"), delay);
}

/** @param {Page} page @param {string} path */
function draw({ title, body }, path) {
  const focused = document.activeElement, arrived = path !== shownPath, first = !main.querySelector("div");
  shownPath = path;
  document.title = `${title} · delayd`;
  fixed("#token").hidden = !token.get();
  patch(fixed("#caller"), h("div", {}, describeCaller()));
  const links = [...document.querySelectorAll(".top nav a")];
  const current = links.find((each) => each.getAttribute("href")?.split("?")[0] === `#${path}`) ?? links[0];
  for (const each of links) each.ariaCurrent = each === current ? "true" : null;

  patch(main, h("div", {}, h("div", { "data-key": path }, body)));
  restoreScroll(arrived);
  const lostFocus = arrived ? !first : !focused?.isConnected && !document.querySelector("dialog");
  const target = main.querySelector("[data-focus]") ?? (lostFocus && main);
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close(); // its question was about the page that has gone
  dropStrayToast();
  changePlace();
  show("visit");
});
addEventListener("reload", () => show("visit"));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || document.activeElement?.matches("input, textarea, select, dialog *")) return;
  event.preventDefault();
  searchBox.focus();
  searchBox.select();
});
search.addEventListener("submit", (event) => {
  event.preventDefault();
  go(link(["search"], { id: valueOf(search, "id") }));
});
fixed("#forget").addEventListener("click", () => {
  token.forget();
  dropDrafts();
  go();
});
changePlace();
show("visit");
