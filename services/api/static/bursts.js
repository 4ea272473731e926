// The bursts, newest first, and the counts and forecast of one key or cluster.
import { coalesced, read } from "./api.js";
import { $, element } from "./dom.js";
import { amount, duration, time } from "./format.js";
import { CHART_OPTIONS, TIME_TICKS, axis, chartLayout, colour, onThemeChange, subjectTag, themed, titleOf } from "./look.js";

const LISTED = 100;
const STEPS = 4;
const PAUSE_MS = 1000;
const [list, chart] = [$("#burst-list"), $("#counts")];
let plot = null;
let bursts = [];
let listed = null;
let chosen = null; // by the user: { key } or { cluster }
let drawn = null;

export function watchBursts() {
  new ResizeObserver(draw).observe(chart);
  onThemeChange(draw);
}

export function showBursts(newPlot) {
  plot = newPlot;
  load();
}

/** With null, the chart goes back to the newest burst. */
export function chooseCounts(subject) {
  chosen = subject;
  loadForecast();
}

const subjectOf = ({ key, cluster }) => (key === null ? { cluster } : { key });
const tagOf = (subject) => subjectTag(subject, titleOf(plot.clusters.find(({ id }) => id === subject.cluster), 2));

const load = coalesced(async () => {
  const answer = await read(`v1/bursts?limit=${LISTED}`).catch(() => null);
  bursts = answer?.bursts ?? bursts;
  const isShown = bursts.length > 0 || Boolean(plot.count_by);
  document.body.classList.toggle("bursts", isShown);
  $("#bursts").hidden = !isShown;
  $("#no-bursts").hidden = bursts.length > 0;
  if (answer?.bucket) $("#bucket").textContent = `counted every ${duration(answer.bucket)}`;
  showList();
  loadForecast();
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
});

function showList() {
  const lines = bursts.map(line);
  const content = JSON.stringify(lines.map((one) => one.textContent));
  if (content === listed) return;
  listed = content;
  const focused = list.contains(document.activeElement) && document.activeElement.value;
  list.replaceChildren(...lines);
  if (focused) [...list.querySelectorAll("button")].find(({ value }) => value === focused)?.focus({ preventScroll: true });
}

function line(burst) {
  const subject = subjectOf(burst);
  const value = JSON.stringify([subject, burst.start]);
  const button = element("button", { value, onclick: () => chooseCounts(subject) }, tagOf(subject));
  const state = burst.end === null ? element("b", {}, "going on") : `lasted ${duration(burst.end - burst.start)}`;
  const facts = `${time(burst.start)} · peak ${amount(burst.peak_count)}, expected ${amount(burst.expected)} · ${amount(burst.size)} extra`;
  return element("li", {}, element("div", {}, button, state), element("p", { className: "quiet" }, facts));
}

const loadForecast = coalesced(async () => {
  const subject = chosen ?? (bursts.length ? subjectOf(bursts[0]) : null);
  $("#forecast").hidden = !subject;
  if (!subject) return;
  const answer = await read(`v1/forecast?${new URLSearchParams({ ...subject, steps: STEPS })}`).catch(() => null);
  drawn = { subject, recent: answer?.recent ?? [], forecast: answer?.forecast ?? [] };
  $("#counts-title").replaceChildren(tagOf(subject));
  $("#counts-note").textContent = drawn.recent.length ? "forecast dotted" : "is not being counted now";
  chart.hidden = !drawn.recent.length;
  draw();
});

function draw() {
  if (!drawn || !chart.clientHeight) return;
  const { subject, recent, forecast } = drawn;
  const color = "key" in subject ? themed("accent") : colour(subject.cluster);
  const trace = (some, dash) => ({
    x: some.map((one) => new Date(one.time * 1000)),
    y: some.map((one) => one.count),
    mode: "lines",
    line: { color, width: 1.5, dash },
  });
  const layout = chartLayout(chart, {
    margin: { l: 44, r: 24, t: 6, b: 28 },
    xaxis: axis({ type: "date", nticks: 5, showgrid: false, tickformatstops: TIME_TICKS }),
    yaxis: axis({ rangemode: "tozero", nticks: 4, tickformat: "~s" }),
  });
  const traces = [trace(recent, "solid"), trace([...recent.slice(-1), ...forecast], "dot")];
  Plotly.react(chart, traces, layout, { ...CHART_OPTIONS, staticPlot: true });
}
