// The plot. Plotly draws the axes and handles zooming; it is never given anyone's text, which it would read as markup.
import { $, element } from "./dom.js";
import { paint } from "./dots.js";
import { amount, point } from "./format.js";
import { inProportion, steady, unbroken } from "./framing.js";
import { CHART_OPTIONS, axis, chartLayout, onThemeChange, tag, titleOf } from "./look.js";

const MARGIN = { l: 58, r: 14, t: 4, b: 42 };
const REACH = 16; // pixels within which the pointer finds a dot
const [frame, axes, tip] = [$("#scatter"), $("#scatter-axes"), $("#tip")];

let plot = null;
let selected = null;
let held = [];
let zoom = null;
let drawnLayout = null;
let pixels = [[], []];

export function watchScatter(onSelect) {
  new ResizeObserver(draw).observe(frame);
  onThemeChange(draw);
  $("#fit").addEventListener("click", fit);
  frame.addEventListener("pointermove", (event) => showTip(nearest(event)));
  frame.addEventListener("pointerleave", () => showTip(-1));
  frame.addEventListener("click", (event) => {
    const id = plot?.cluster[nearest(event)];
    onSelect(id >= 0 ? id : null);
  });
}

export function showScatter(next, nextSelected) {
  if (`${next.features}` !== `${plot?.features}`) [held, zoom] = [[], null];
  [plot, selected] = [next, nextSelected];
  draw();
}

function fit() {
  [held, zoom] = [[], null];
  draw();
}

function draw() {
  const box = { left: MARGIN.l, top: MARGIN.t };
  box.width = frame.clientWidth - MARGIN.l - MARGIN.r;
  box.height = frame.clientHeight - MARGIN.t - MARGIN.b;
  if (!plot || box.width <= 0 || box.height <= 0) return;
  const isMap = plot.metric === "geo" && `${plot.features}` === "1,0";
  const xs = isMap ? unbroken(plot.x) : plot.x;
  held = [steady(held[0], xs), steady(held[1], plot.y)];
  const [x, y] = zoom ?? (plot.text ? held : inProportion(held, box, isMap, !plot.features && plot.fields.length > 1));
  drawAxes(x, y, isMap ? "°" : "");
  pixels = [
    xs.map((value) => box.left + (box.width * (value - x[0])) / (x[1] - x[0])),
    plot.y.map((value) => box.top + (box.height * (y[1] - value)) / (y[1] - y[0])),
  ];
  paint($("#scatter canvas"), box, plot, ...pixels, selected);
  [$("#title-x").textContent, $("#title-y").textContent] = plot.titles;
}

function drawAxes(x, y, ticksuffix) {
  const along = (range) => axis({ type: "linear", range: [...range], nticks: 9, ticksuffix });
  // A finger must be able to scroll the page.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  const layout = chartLayout(frame, { margin: MARGIN, dragmode, xaxis: along(x), yaxis: along(y) });
  const [isFirst, content] = [drawnLayout === null, JSON.stringify(layout)];
  if (content === drawnLayout) return;
  drawnLayout = content;
  Plotly.react(axes, [], layout, CHART_OPTIONS);
  if (!isFirst) return;
  axes.on("plotly_relayout", () => {
    zoom = [axes.layout.xaxis.range, axes.layout.yaxis.range];
    draw();
  });
  axes.on("plotly_doubleclick", fit);
}

function nearest({ clientX, clientY }) {
  const { left, top } = frame.getBoundingClientRect();
  let [found, least] = [-1, REACH ** 2];
  pixels[0].forEach((x, row) => {
    const squared = (x + left - clientX) ** 2 + (pixels[1][row] + top - clientY) ** 2;
    if (squared < least) [found, least] = [row, squared];
  });
  return found;
}

function showTip(row) {
  tip.hidden = row < 0;
  if (tip.hidden) return;
  const id = plot.cluster[row];
  const where = `weight ${amount(plot.weight[row])} at ${point([plot.x[row], plot.y[row]])}`;
  const name = titleOf(plot.clusters.find((cluster) => cluster.id === id));
  tip.replaceChildren(tag(id, name), element("div", { className: "quiet" }, where));
}
