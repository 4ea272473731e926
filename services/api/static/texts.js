// What a text stream adds: the search box and the campaigns.
import { coalesced, read } from "./api.js";
import { $, element, setText } from "./dom.js";
import { time, whole } from "./format.js";
import { tag, titleOf } from "./look.js";

const HITS = 20;
const [hits, campaigns] = [$("#hits"), $("#campaigns")];
let clusters = [];

export function watchTexts() {
  $("#searching").addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
}

export function showTexts(plot) {
  const isText = Boolean(plot.text);
  clusters = plot.clusters;
  document.body.classList.toggle("text", isText);
  $("#texts").hidden = $("#listing [value=examples]").hidden = !isText;
  setText($("#clusters-title"), isText ? "Topics" : "Clusters");
  setText($("#clusters th"), isText ? "Topic" : "Cluster");
  setText($("#picture h2"), isText ? "Leaves" : "Micro-clusters");
  if (isText) loadCampaigns();
}

const quiet = (words) => element("li", { className: "quiet" }, words);

function entry(text, ...facts) {
  return element("li", {}, element("bdi", { title: text }, text), element("div", { className: "quiet" }, ...facts));
}

const search = coalesced(async () => {
  const q = $("#query").value.trim();
  if (!q) return hits.replaceChildren();
  try {
    const { hits: results } = await read(`v1/search?${new URLSearchParams({ q, limit: HITS })}`);
    hits.replaceChildren(...(results.length ? results.map(hit) : [quiet("No kept document has these words.")]));
  } catch (error) {
    hits.replaceChildren(quiet(`The search failed: ${error.message}.`));
  }
});

function hit({ text, id, time: when, topic: topicId }) {
  const topic = clusters.find((one) => one.id === topicId);
  const facts = [time(when), id === null ? "" : `${id}`].filter(Boolean).join(" · ");
  return entry(text, element("span", {}, facts), topic ? tag(topic.id, titleOf(topic)) : "");
}

const loadCampaigns = coalesced(async () => {
  // The list holds still for someone who is reading it.
  if (campaigns.firstChild && campaigns.matches(":hover, :focus")) return;
  const found = (await read("v1/duplicates").catch(() => null))?.campaigns;
  if (!found) return;
  const line = ({ size, last_seen: last, examples }) =>
    entry(examples[0]?.text ?? "", `${whole(size)} copies, the last at ${time(last)}`);
  campaigns.replaceChildren(...(found.length ? found.map(line) : [quiet("Near copies of one text show here.")]));
});
