// Shows the page that the address names, and keeps it fresh.
/** @import { Page } from "./types.js" */
import { ApiError, explain, token } from "./api.js";
import { fixed, h, valueOf } from "./dom.js";
import { go, link } from "./links.js";
import { deadPage } from "./pages/dead.js";
import { editPage, newPage } from "./pages/edit.js";
import { operationPage } from "./pages/operation.js";
import { overviewPage } from "./pages/overview.js";
import { queuePage } from "./pages/queue.js";
import { searchPage } from "./pages/search.js";
import { taskPage } from "./pages/task.js";
import { tokenPage } from "./pages/token.js";
import { notice, problem } from "./parts.js";

/** @type {[RegExp, (query: URLSearchParams, ...parts: string[]) => Promise<Page>][]} */
const routes = [
  [/^\/?$/, overviewPage],
  [/^\/new$/, newPage],
  [/^\/search$/, searchPage],
  [/^\/dead$/, deadPage],
  [/^\/queues\/([^/]+)$/, queuePage],
  [/^\/queues\/([^/]+)\/edit$/, editPage],
  [/^\/queues\/([^/]+)\/tasks\/([^/]+)$/, taskPage],
  [/^\/queues\/([^/]+)\/operations\/([^/]+)$/, operationPage],
];
const retryDelay = 3000;

const main = fixed("main"), stale = fixed("#stale"), forget = fixed("#forget");
const search = /** @type {HTMLFormElement} */ (fixed("#search")), searchBox = /** @type {HTMLInputElement} */ (fixed("#search input"));
let latest = 0, timer = 0, shownPath = "", hasData = false;

/** @param {"visit" | "refresh"} cause A refresh is the timer's, and must not disturb the reader. */
async function show(cause) {
  const turn = ++latest;
  const [path, query] = location.hash.slice(1).split("?");
  clearTimeout(timer);
  if (cause !== "refresh") main.ariaBusy = "true";
  /** @type {Page} */
  let page;
  let failure;
  try {
    page = await load(path, new URLSearchParams(query));
  } catch (error) {
    failure = error;
    page = error instanceof ApiError && error.status === 401 ? tokenPage() : {
      title: explain(error).title,
      body: [problem(error), h("p", {}, h("a", { href: "#/" }, "Back to the queues"))],
      refresh: passing(error) ? retryDelay : undefined,
    };
  }
  if (turn !== latest) return;

  const keep = cause === "refresh" && hasData && passing(failure);
  const { title, detail } = explain(failure);
  stale.replaceChildren(keep ? notice("bad", title, `${detail} · What is shown below is out of date. Trying again…`) : "");
  const content = h("div", {}, page.body);
  if (!keep && !(cause === "refresh" && (content.isEqualNode(main.firstChild) || (!failure && inUse())))) {
    draw(page.title, content, path);
    hasData = !failure;
  }
  main.ariaBusy = null;
  if (page.refresh) refreshIn(page.refresh);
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

/** @param {number} delay */
function refreshIn(delay) {
  timer = setTimeout(() => document.hidden ? refreshIn(500) : show("refresh"), delay);
}

/** Whether drawing would take away a selection, something typed, or the button behind a dialog. */
function inUse() {
  // Not an empty state's command: whoever copied it is waiting to see its effect.
  const selection = getSelection(), selecting = !selection?.isCollapsed && !selection?.anchorNode?.parentElement?.closest(".empty");
  return selecting || !!document.querySelector("dialog, main a:active, main button:active") ||
    [...main.querySelectorAll("input")].some((box) => box.value !== box.defaultValue);
}

/** Keeps the focus and the scrolling if the page is the same one. @param {string} title @param {Node} content @param {string} path */
function draw(title, content, path) {
  const focused = document.activeElement, hadFocus = focused !== main && main.contains(focused);
  const arrived = path !== shownPath, first = !main.querySelector("div");
  const twins = () => [...main.querySelectorAll("a, button, input")].filter((each) => each.textContent === focused?.textContent);
  const scrollers = () => [...main.querySelectorAll("pre, .scroll")];
  const place = twins().findIndex((each) => each === focused), offsets = scrollers().map((each) => [each.scrollLeft, each.scrollTop]);
  shownPath = path;
  document.title = `${title} · delayd`;
  forget.hidden = !token.get();
  for (const each of document.querySelectorAll(".top nav a")) {
    each.ariaCurrent = (each.getAttribute("href") === "#/dead") === (path === "/dead") ? "true" : null;
  }
  main.replaceChildren(content);
  if (arrived) scrollTo(0, 0);
  else scrollers().forEach((each, i) => each.scrollTo(offsets[i]?.[0] ?? 0, offsets[i]?.[1] ?? 0));
  const target = main.querySelector("[data-focus]") ?? (arrived ? !first && main : hadFocus && (twins()[place] ?? main));
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close(); // its question was about the page that has gone
  show("visit");
});
addEventListener("reload", () => show("visit"));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || document.activeElement?.matches("input, textarea")) return;
  event.preventDefault();
  searchBox.focus();
  searchBox.select();
});
search.addEventListener("submit", (event) => {
  event.preventDefault();
  go(link(["search"], { prefix: valueOf(search, "prefix") }));
});
forget.addEventListener("click", () => {
  token.forget();
  go();
});
show("visit");
