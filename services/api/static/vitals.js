// The header: whether the page is live, and the stream's rate, lag and staleness.
import { $, setText, showFacts } from "./dom.js";
import { NONE, amount, duration, whole } from "./format.js";

const RATE_SECONDS = 10;
let counts = [];

function showState(text, tone) {
  setText($("#state"), text);
  $("#state").dataset.tone = tone;
}

export function showLoss(error) {
  counts = [];
  if (error.status === 401) showState("A token is needed", "warn");
  else showState(error.status ? `Reconnecting: ${error.message}` : "Reconnecting", "bad");
}

export function showStatus(status) {
  if (status.waiting_for.length) showState(`Stale: waiting for ${status.waiting_for.join("; ")}`, "warn");
  else if (status.stale) showState("Stale: no master is running", "warn");
  else showState("Live", "good");
  showFacts($("#vitals"), [
    ["Points", whole(status.points_seen)],
    ["Per second", amount(rate(status.points_seen))],
    ["Rejected", whole(status.points_rejected)],
    ["Lag", whole(status.lag)],
    ["Updated", status.age === null ? NONE : `${duration(status.age)} ago`],
  ]);
}

function rate(points) {
  const now = performance.now() / 1000;
  counts = [...counts.filter((old) => old.at >= now - RATE_SECONDS && old.points <= points), { at: now, points }];
  const seconds = now - counts[0].at;
  return seconds < 2 ? null : (points - counts[0].points) / seconds;
}
