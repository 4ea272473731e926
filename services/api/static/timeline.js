// The time slider. It has a step for each kept snapshot, and a last one for the present.
import { coalesced, read } from "./api.js";
import { $ } from "./dom.js";
import { time } from "./format.js";

const slider = $("#slider");
let times = [];
let chosen = null;

/** In epoch seconds, or null for the present. */
export const chosenTime = () => chosen;

export function watchTimeline(onChange) {
  const choose = (moment) => {
    chosen = moment;
    place();
    onChange();
  };
  slider.addEventListener("input", () => choose(times[slider.valueAsNumber] ?? null));
  $("#now").addEventListener("click", () => choose(null));
}

export const loadTimes = coalesced(async () => {
  if (chosen !== null) return; // the steps must not shift under the thumb
  const fresh = await read("v1/plot/times").catch(() => times);
  if (chosen === null) times = fresh;
  place();
});

export function showMoment(asOf) {
  $("#moment").textContent = time(asOf);
  slider.ariaValueText = chosen === null ? "Live" : time(asOf);
}

function place() {
  Object.assign(slider, { max: times.length, disabled: !times.length });
  slider.value = chosen === null ? times.length : times.indexOf(chosen);
  $("#oldest").textContent = times.length ? time(times[0]) : "";
  Object.assign($("#now"), { ariaPressed: chosen === null, textContent: chosen === null ? "Live" : "Back to live" });
}
