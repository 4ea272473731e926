// The choice of the two fields to plot.
import { $ } from "./dom.js";

const [x, y] = [$("#axis-x"), $("#axis-y")];
let known = null;

export const chosenAxes = () => (x.value && y.value ? { x: x.value, y: y.value } : {});

export function watchAxes(onChange) {
  for (const [changed, other] of [[x, y], [y, x]]) {
    changed.addEventListener("change", () => {
      // A projection takes both axes or neither.
      if (!changed.value) other.value = "";
      else if (!other.value || other.value === changed.value) other.value = changed.value === "0" ? "1" : "0";
      onChange();
    });
  }
}

export function forgetAxes() {
  x.value = y.value = "";
  known = null;
}

export function showAxes({ fields, features }) {
  if (JSON.stringify(fields) === known) return;
  known = JSON.stringify(fields);
  $("#axes").hidden = fields.length <= 2;
  [x, y].forEach((select, place) => {
    select.replaceChildren(new Option("projection", ""), ...fields.map((name, index) => new Option(name, index)));
    select.value = features?.[place] ?? "";
  });
}
