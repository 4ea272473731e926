// The list of groups. The server searches it, and each entry is a link.
import { chosenGroup, coalesced, readOfAll } from "./api.js";
import { $, element, setText } from "./dom.js";
import { counted } from "./format.js";

const STEP = 50;
const [dialog, input, list, note] = [$("#group-dialog"), $("#group-query"), $("#group-list"), $("#group-note")];
let limit = STEP;
let isEntered = false; // Enter takes the first match, once the list has caught up with the typing

export const addressOf = (name) => location.pathname + (name === null ? "" : `?${new URLSearchParams({ group: name })}`);

export function watchPicker() {
  $("#group").addEventListener("click", () => {
    input.value = "";
    list.replaceChildren();
    dialog.showModal();
    search();
  });
  input.addEventListener("input", search);
  $("#group-search").addEventListener("submit", (event) => {
    event.preventDefault();
    isEntered = true;
    load();
  });
  $("#more-groups").addEventListener("click", () => {
    list.lastChild.firstChild.focus();
    limit *= 2;
    load();
  });
  dialog.addEventListener("keydown", onKey);
  // A click on the backdrop has the dialog as its target.
  dialog.addEventListener("click", ({ target }) => (target === dialog || target.closest("#close-groups")) && dialog.close());
  addEventListener("pagehide", () => dialog.close()); // Back may bring this very page back
}

export function showPicker(field, name) {
  $("#group").hidden = field === null;
  setText($("#group span"), field ?? "");
  setText($("#group bdi"), name ?? "none yet");
  $("#group").title = name ?? "";
}

function onKey(event) {
  event.stopPropagation(); // Escape closes the list, and leaves the chosen cluster alone
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [input, ...list.querySelectorAll("a")];
  stops[stops.indexOf(event.target) + step]?.focus();
}

function search() {
  [limit, isEntered] = [STEP, false];
  list.scrollTop = 0;
  load();
}

const load = coalesced(async () => {
  const q = input.value;
  try {
    const answer = await readOfAll(`v1/groups?${new URLSearchParams({ q, limit })}`);
    if (q === input.value) showList(answer, q);
  } catch (error) {
    list.replaceChildren();
    $("#more-groups").hidden = true;
    setText(note, `The groups could not be read: ${error.message}.`);
  }
});

function showList({ groups, count, matches }, q) {
  const focused = list.contains(document.activeElement) && document.activeElement.href;
  list.replaceChildren(...groups.map(entry));
  const links = [...list.querySelectorAll("a")];
  links.find(({ href }) => href === focused)?.focus();
  $("#more-groups").hidden = groups.length === matches;
  const found = `${counted(matches, "match", "matches")} among `;
  setText(note, `${q ? found : ""}${counted(count, "group")}${matches > 1 ? ", busiest first" : ""}`);
  if (isEntered && dialog.open) links[0]?.click();
  isEntered = false;
}

function entry({ group, points_seen: points, clusters }) {
  const facts = [counted(points, "point"), counted(clusters, "cluster")].map((fact) => element("span", { className: "quiet" }, fact));
  const ariaCurrent = group === chosenGroup() ? "page" : null;
  return element("li", {}, element("a", { href: addressOf(group), ariaCurrent }, element("bdi", {}, group), ...facts));
}
