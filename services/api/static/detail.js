// One cluster: its facts, its weight over time and its members.
import { coalesced, read } from "./api.js";
import { $, element, showFacts } from "./dom.js";
import { amount, fieldName, number, place, point, time } from "./format.js";
import { CHART_OPTIONS, TIME_TICKS, axis, chartLayout, colour, onThemeChange, tag, titleOf } from "./look.js";
import { showName } from "./naming.js";

const HISTORY_MS = 10_000;
const LEAST_SECONDS = 60;
const [chart, list] = [$("#weights"), $("#members")];
let shown = null;
let history = { points: [] };

export function watchDetail() {
  new ResizeObserver(drawWeights).observe(chart);
  onThemeChange(drawWeights);
  $("#listing").addEventListener("change", load);
}

export function showDetail(cluster, plot, isLive) {
  $("#no-detail").hidden = Boolean(cluster);
  $("#detail-body").hidden = !cluster;
  if (cluster?.id !== shown?.cluster.id) list.replaceChildren();
  const spell = plot.metric === "geo" ? place : point;
  shown = cluster ? { cluster, asOf: plot.as_of, isLive, spell } : null;
  if (!cluster) return;
  $("#detail-title").replaceChildren(tag(cluster.id, titleOf(cluster, 3)));
  showName(cluster, isLive);
  const traits = cluster.traits.slice(0, 2).map(trait);
  const shape = [
    ["Centre", spell(cluster.center, plot.fields.length)],
    ["Radius", number(cluster.radius) + (plot.metric === "geo" ? " m" : "")],
  ];
  showFacts($("#facts"), [
    ["Weight", amount(cluster.weight)],
    ...(plot.text ? [] : shape),
    ["First seen", time(cluster.first_seen)],
    ...(traits.length ? [["Stands out by", traits.join(", ")]] : []),
    ...(plot.text ? [["Terms", cluster.terms.join(", ")]] : []),
  ]);
  load();
}

function trait({ field, deviations }) {
  return `${deviations > 0 ? "high" : "low"} ${fieldName(field)}`;
}

const load = coalesced(async () => {
  if (!shown) return;
  const { id } = shown.cluster;
  const part = (name) => read(`v1/clusters/${id}/${name}`).catch(() => null);
  if (history.id !== id || performance.now() - history.readAt > HISTORY_MS) {
    history = { id, readAt: performance.now(), points: (await part("history"))?.points ?? [] };
  }
  drawWeights();
  // The list holds still for someone who is reading it.
  if (list.firstChild && list.matches(":hover, :focus")) return;
  const members = shown?.isLive ? await part("members") : null;
  if (shown?.cluster.id !== id) return;
  const lines = { ...members, examples: shown.cluster.examples }[$("#listing").value]?.map(line) ?? [];
  const none = shown.isLive ? "No members are sampled yet." : "Members are kept only for the present.";
  list.replaceChildren(...(lines.length ? lines : [element("li", { className: "quiet" }, none)]));
});

function line(member) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const parts = [
    member.id === null ? "" : text(member.id),
    member.point ? shown.spell(member.point) : member.text,
    ...Object.entries(member.fields ?? {}).map(([field, value]) => `${field}: ${text(value)}`),
  ];
  return element("li", {}, element("time", {}, time(member.time)), element("span", {}, parts.filter(Boolean).join(" · ")));
}

function drawWeights() {
  if (!shown || history.id !== shown.cluster.id || !chart.clientHeight) return;
  const here = { time: shown.asOf, weight: shown.cluster.weight };
  const points = [...history.points, here].sort((a, b) => a.time - b.time);
  const last = points.at(-1).time;
  const range = [Math.min(points[0].time, last - LEAST_SECONDS), last].map((seconds) => new Date(seconds * 1000));
  const tint = colour(shown.cluster.id);
  const trace = (some) => ({ x: some.map((one) => new Date(one.time * 1000)), y: some.map((one) => one.weight) });
  const traces = [
    { ...trace(points), mode: "lines", line: { color: tint, width: 1.5 }, fill: "tozeroy", fillcolor: `${tint}22` },
    { ...trace([here]), mode: "markers", marker: { color: tint, size: 6 }, cliponaxis: false },
  ];
  const layout = chartLayout(chart, {
    margin: { l: 36, r: 16, t: 6, b: 20 },
    xaxis: axis({ type: "date", range, nticks: 4, showgrid: false, tickformatstops: TIME_TICKS }),
    yaxis: axis({ rangemode: "tozero", nticks: 4, tickformat: "~s" }),
  });
  Plotly.react(chart, traces, layout, { ...CHART_OPTIONS, staticPlot: true });
}
