// The event feed, newest first.
import { $, element } from "./dom.js";
import { amount, fieldName, number, time } from "./format.js";
import { subjectTag, tag, titleOf } from "./look.js";

export const FEED_LENGTH = 100;
const LISTED_IDS = 5;
let events = [];
let names = new Map();
let shown = null;

export const resetFeed = (known) => (events = known);
export const addEvent = (event) => (events = [...events.slice(1 - FEED_LENGTH), event]);

export function showFeed(clusters) {
  // A cluster that has ended keeps the name by which it was last seen.
  const known = new Map([...names, ...clusters.map((cluster) => [cluster.id, titleOf(cluster, 2)])]);
  names = new Map(events.flatMap(({ ids = [] }) => ids).map((id) => [id, known.get(id)]));
  const content = JSON.stringify([events, [...names]]);
  if (content === shown) return;
  shown = content;
  $("#no-events").hidden = events.length > 0;
  $("#feed").replaceChildren(...events.map(line).reverse());
}

function line(event) {
  return element("li", {}, element("time", {}, time(event.time)), element("span", {}, ...sentence(event)));
}

function sentence({ kind, ids = [], burst, anomaly }) {
  if (burst) return burstSentence(burst, ids[0]);
  if (anomaly) return anomalySentence(anomaly);
  const [first, others] = [list(ids.slice(0, 1)), list(ids.slice(1))];
  const sentences = {
    birth: [...first, " appeared"],
    death: [...first, " faded away"],
    merge: [...others, " merged into ", ...first],
    split: [...others, " split from ", ...first],
  };
  return sentences[kind] ?? [`${kind} `, ...list(ids)];
}

function burstSentence({ key, peak_count: count, expected }, cluster) {
  const subject = subjectTag({ key, cluster }, names.get(cluster));
  return [element("b", {}, "Burst"), " of ", subject, `: ${amount(count)}, expected ${amount(expected)}`];
}

function anomalySentence({ id, fields }) {
  const oddities = fields.map(({ field, mean, elsewhere }) => `${fieldName(field)} ${number(mean)}, usually ${number(elsewhere)}`);
  const record = id === null ? [] : [" ", subjectTag({ key: `${id}` })];
  return [element("b", {}, "Anomaly"), ...record, oddities.length ? `: ${oddities.join("; ")}` : ""];
}

function list(ids) {
  const tags = ids.slice(0, LISTED_IDS).flatMap((id) => [", ", tag(id, names.get(id))]).slice(1);
  return ids.length > LISTED_IDS ? [...tags, ` and ${ids.length - LISTED_IDS} more`] : tags;
}
