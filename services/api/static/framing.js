// Which part of the plane the plot shows.
const PADDING = 0.07;
const LEAST_FILLED = 0.6;

export function extent(values) {
  if (!values.length) return [0, 1];
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

const span = ([low, high]) => high - low;
const middle = ([low, high]) => (low + high) / 2;
const around = (range, width) => [middle(range) - width / 2, middle(range) + width / 2];

/** Keeps the range while the values fit it well, so that what moves on the screen moves in the data. */
export function steady(held, values) {
  const needed = extent(values);
  const fits = held && held[0] <= needed[0] && needed[1] <= held[1] && span(needed) >= LEAST_FILLED * span(held);
  return fits ? held : around(needed, span(needed) * (1 + 2 * PADDING) || Math.abs(needed[0]) * 1e-3 || 1);
}

/** Widens one range so that shapes stay true, unless the axes are so unlike that they cannot share a unit. */
export function inProportion([x, y], box, isMap, always) {
  const stretch = isMap ? Math.max(0.1, Math.cos((middle(y) * Math.PI) / 180)) : 1;
  const ratio = (span(x) * stretch) / span(y);
  if (!isMap && !always && (ratio > 3 || ratio < 1 / 3)) return [x, y];
  const perPixel = Math.max((span(x) * stretch) / box.width, span(y) / box.height);
  return [around(x, (perPixel * box.width) / stretch), around(y, perPixel * box.height)];
}

/** Counts longitudes from 0 to 360 when that keeps together what lies across the date line. */
export function unbroken(longitudes) {
  const eastward = longitudes.map((degrees) => (degrees < 0 ? degrees + 360 : degrees));
  return span(extent(eastward)) < span(extent(longitudes)) / 2 ? eastward : longitudes;
}
