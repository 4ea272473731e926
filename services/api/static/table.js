// The table of clusters. It is one stop for Tab; the arrow keys move within it.
import { $, element } from "./dom.js";
import { amount, percent, whole } from "./format.js";
import { colour, tag, titleOf } from "./look.js";

const MAX_ROWS = 200;
const RATE_UNITS = [["second", 1], ["minute", 60], ["hour", 3600], ["day", 86400]];
const body = $("#clusters tbody");

export function watchTable(onSelect) {
  body.addEventListener("click", ({ target }) => onSelect(Number(target.closest("tr").dataset.id)));
  body.addEventListener("keydown", (event) => {
    const row = event.target.closest("tr");
    const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling, Home: body.firstChild, End: body.lastChild };
    if (!(event.key in next)) return;
    event.preventDefault();
    next[event.key]?.querySelector("button").focus();
  });
}

export function showTable({ clusters, noise }, selected) {
  const total = clusters.reduce((sum, { weight }) => sum + weight, noise.weight) || 1;
  // By id, so that rows do not trade places under the pointer.
  const listed = clusters.toSorted((a, b) => b.weight - a.weight).slice(0, MAX_ROWS).sort((a, b) => a.id - b.id);
  const more = clusters.length > MAX_ROWS ? `, the heaviest ${MAX_ROWS} listed` : "";
  $("#cluster-count").textContent = whole(clusters.length) + more;
  const [unit, seconds] = rateUnit(clusters);
  $("#rate-title").textContent = `Per ${unit}`;

  // Rows are kept and filled again, so that the focus and a click in progress survive a snapshot.
  const ids = new Set(listed.map(({ id }) => id));
  for (const row of [...body.rows]) if (!ids.has(Number(row.dataset.id))) row.remove();
  listed.forEach((cluster, place) => {
    if (body.rows[place]?.dataset.id !== `${cluster.id}`) body.insertBefore(newRow(cluster.id), body.rows[place] ?? null);
    const [first, ...others] = body.rows[place].cells;
    const button = first.firstChild;
    const title = titleOf(cluster);
    if (button.name !== (title ?? "") || !button.firstChild) button.replaceChildren(tag(cluster.id, title));
    Object.assign(button, { name: title ?? "", ariaPressed: cluster.id === selected, tabIndex: -1 });
    figures(cluster, total, seconds).forEach((figure, column) => others[column].replaceChildren(figure));
  });
  const stop = [":focus", "[aria-pressed=true]", "button"].map((kind) => body.querySelector(kind)).find(Boolean);
  if (stop) stop.tabIndex = 0;

  const cells = [tag(-1), ...figures({ id: -1, ...noise }, total, seconds)].map((content) => element("td", {}, content));
  $("#clusters tfoot").replaceChildren(element("tr", {}, ...cells));
}

function newRow(id) {
  const row = element("tr", {}, element("td", {}, element("button")), ...Array.from({ length: 4 }, () => element("td")));
  row.dataset.id = id;
  return row;
}

/** The shortest unit of time in which the busiest cluster gets a record. */
function rateUnit(clusters) {
  const most = clusters.reduce((most, { rate }) => Math.max(most, rate), 0) || 1;
  return RATE_UNITS.find(([, seconds]) => most * seconds >= 1) ?? RATE_UNITS.at(-1);
}

function figures({ id, weight, rate }, total, seconds) {
  const fill = element("div");
  Object.assign(fill.style, { width: `${(100 * weight) / total}%`, background: colour(id) });
  return [amount(weight), element("div", { className: "share" }, fill), percent(weight / total), amount(rate && rate * seconds)];
}
