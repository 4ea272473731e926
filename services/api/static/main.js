// Joins the parts: the stream says when there is a new snapshot, and each part shows its share of it.
import { chosenGroup, coalesced, postCommand, read } from "./api.js";
import { chosenAxes, forgetAxes, showAxes, watchAxes } from "./axes.js";
import { chooseCounts, showBursts, watchBursts } from "./bursts.js";
import { showDetail, watchDetail } from "./detail.js";
import { $ } from "./dom.js";
import { FEED_LENGTH, addEvent, resetFeed, showFeed } from "./feed.js";
import { whole } from "./format.js";
import { settleGroup, showWaiting } from "./groups.js";
import { watchNaming } from "./naming.js";
import { watchPicker } from "./picker.js";
import { showScatter, watchScatter } from "./scatter.js";
import { follow } from "./stream.js";
import { showTable, watchTable } from "./table.js";
import { showTexts, watchTexts } from "./texts.js";
import { chosenTime, loadTimes, showMoment, watchTimeline } from "./timeline.js";
import { showLoss, showStatus } from "./vitals.js";

let plot = null;
let loadedVersion = null; // null when the plot has to be read again
let selected = null; // by the user
let detailed = null; // the selected cluster, or else one that was the heaviest

const load = coalesced(async () => {
  const at = chosenTime();
  try {
    plot = await read(`v1/plot?${new URLSearchParams({ ...chosenAxes(), ...(at === null ? {} : { at }) })}`);
  } catch (error) {
    loadedVersion = null;
    if (error.status === 422) forgetAxes(); // the server has come back with fewer fields
    return showNotes([`The plot could not be read: ${error.message}.`]);
  }
  loadedVersion = plot.version;
  show();
  loadTimes();
});

function show() {
  if (!plot) return;
  document.body.classList.toggle("counts-only", plot.only_counts);
  showBursts(plot);
  if (plot.only_counts) return showFeed([]);
  const { clusters, x, micro_clusters: count } = plot;
  const find = (id) => clusters.find((cluster) => cluster.id === id);
  const cluster = find(selected) ?? find(detailed) ?? clusters.toSorted((a, b) => b.weight - a.weight)[0];
  detailed = cluster?.id;
  $("#dot-count").textContent = x.length < count ? `${whole(x.length)} of ${whole(count)}` : whole(count);
  $("#empty").hidden = plot.points_seen > 0 || chosenGroup() !== null; // a group has points, if only waiting ones
  if (!plot.points_seen) $("#example").textContent = example(plot);
  showTexts(plot);
  showNotes(plot.notes);
  showAxes(plot);
  showMoment(plot.as_of);
  showScatter(plot, find(selected) ? selected : null);
  showTable(plot, selected);
  showDetail(cluster, plot, chosenTime() === null);
  showFeed(clusters);
}

function showNotes(notes) {
  Object.assign($("#notes"), { textContent: notes.join(" "), hidden: !notes.length });
}

function example(plot) {
  const fields = [...(plot.text ? [plot.text] : plot.fields), plot.time, plot.count_by].filter(Boolean);
  return `# A column for each of: ${fields.slice(0, 6).join(", ")}${fields.length > 6 ? ", …" : ""}\n${postCommand()}`;
}

function select(id) {
  selected = id === selected ? null : id;
  chooseCounts(selected === null ? null : { cluster: selected });
  show();
}

function onConnect(events) {
  loadedVersion = null;
  resetFeed(events);
}

function onStatus(status) {
  showStatus(status);
  showWaiting(status);
  if (loadedVersion === null || (chosenTime() === null && status.version !== loadedVersion)) load();
  else {
    showFeed(plot.clusters);
    showBursts(plot);
  }
}

watchPicker();
watchAxes(load);
watchTimeline(load);
watchScatter(select);
watchTable(select);
watchDetail();
watchBursts();
watchNaming();
watchTexts();
document.addEventListener("keydown", ({ key }) => key === "Escape" && select(null));
follow({ isReady: settleGroup, onConnect, onStatus, onEvent: addEvent, onLoss: showLoss }, FEED_LENGTH);
