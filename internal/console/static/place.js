// Keeps the scroll position and the search box for each step of the history, through Back and Reload.
// The browser cannot: it restores them before the page has been fetched.
import { newId } from "./api.js";
import { fixed } from "./dom.js";

const storageKey = "delayd-places", mostPlaces = 100;
const searchBox = /** @type {HTMLInputElement} */ (fixed("#search input"));

/** @type {Map<string, {scroll: number, search: string}>} */
const places = new Map(JSON.parse(sessionStorage.getItem(storageKey) ?? "[]"));
let step = "", drawn = false;

function save() {
  if (!drawn) return; // the scroll position is still the previous page's
  places.delete(step);
  places.set(step, { scroll: scrollY, search: searchBox.value });
  sessionStorage.setItem(storageKey, JSON.stringify([...places].slice(-mostPlaces)));
}

/** Call it when the address has changed. */
export function changePlace() {
  save();
  if (!history.state) history.replaceState(newId(), "");
  [step, drawn] = [history.state, false];
  const searched = location.hash.startsWith("#/search") ? new URLSearchParams(location.hash.split("?")[1]).get("id") ?? "" : undefined;
  searchBox.value = searched ?? places.get(step)?.search ?? searchBox.value;
}

/** Call it when a page has been drawn. @param {boolean} arrived It is another page, and not a new filter of the same one. */
export function restoreScroll(arrived) {
  const scroll = places.get(step)?.scroll;
  if (!drawn && (arrived || scroll !== undefined)) scrollTo(0, scroll ?? 0);
  if (!drawn && arrived && scroll === undefined) document.querySelector("[data-start]")?.scrollIntoView();
  drawn = true;
}

history.scrollRestoration = "manual";
addEventListener("pagehide", save);
