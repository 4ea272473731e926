// How a cluster looks wherever it shows, and what the charts share.
import { element } from "./dom.js";

// Middle tones, which show on both backgrounds. Neighbours differ most, since ids are given in order.
const PALETTE = [
  "#3f82e0", "#e8802e", "#1fa37d", "#d9508f", "#8e6be0", "#c9a014",
  "#22a7c7", "#dc5147", "#78a833", "#b866c9", "#a87850", "#5f72b8",
];

export const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
export const colour = (id) => (id < 0 ? themed("noise") : PALETTE[id % PALETTE.length]);
export const onThemeChange = (redraw) => matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

/** A topic without a name goes by its strongest terms. */
export const titleOf = (cluster, terms = 5) => cluster?.name ?? (cluster?.terms.slice(0, terms).join(" ") || null);

export function tag(id, name) {
  const dot = element("i");
  dot.style.background = colour(id);
  const text = element("bdi", { title: name ?? "" }, name ?? (id < 0 ? "Noise" : `Cluster ${id}`));
  return element("span", { className: "tag" }, dot, text, name ? element("small", {}, `${id}`) : "");
}

/** What a burst is of: a key, or else a cluster. */
export function subjectTag({ key, cluster }, name) {
  return key == null ? tag(cluster, name) : element("span", { className: "tag key" }, element("bdi", { title: key }, key));
}

export const CHART_OPTIONS = { displayModeBar: false, showTips: false, doubleClick: false };
export const axis = (options) => ({ gridcolor: themed("grid"), zeroline: false, ticklabelstandoff: 5, ...options });

export function chartLayout(node, options) {
  return {
    width: node.clientWidth,
    height: node.clientHeight,
    font: { family: getComputedStyle(node).fontFamily, size: 11, color: themed("quiet") },
    paper_bgcolor: themed("panel"),
    plot_bgcolor: themed("panel"),
    showlegend: false,
    ...options,
  };
}

// By the milliseconds between ticks.
export const TIME_TICKS = [
  { dtickrange: [null, 59_999], value: "%H:%M:%S" },
  { dtickrange: [60_000, 86_399_999], value: "%H:%M" },
  { dtickrange: [86_400_000, null], value: "%e %b" },
];
