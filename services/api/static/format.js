// Numbers and times, in the reader's locale.
const formatter = (options) => new Intl.NumberFormat(undefined, options).format;
const significant = formatter({ maximumSignificantDigits: 4 });
const scientific = formatter({ notation: "scientific", maximumSignificantDigits: 4 });
const fourDecimals = formatter({ minimumFractionDigits: 4, maximumFractionDigits: 4 });
const ofDay = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const today = new Intl.DateTimeFormat(undefined, ofDay);
const anyDay = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric", ...ofDay });

export const NONE = "–";
export const whole = formatter({ maximumFractionDigits: 0 });
export const percent = formatter({ style: "percent", minimumFractionDigits: 1 });

export const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;

export function number(value) {
  if (value == null) return NONE;
  const size = Math.abs(value);
  if (size >= 1e13 || (size > 0 && size < 1e-4)) return scientific(value);
  return size >= 1000 ? whole(value) : significant(value);
}

/** A weight or a rate, whose decimals matter only while it is small. */
export const amount = (value) => (value >= 10 ? whole(value) : number(value && +value.toPrecision(2)));

export const fieldName = (field) => (/^\d+$/.test(field) ? `feature ${field}` : field);

export function point(values, length = values.length) {
  return values.slice(0, 3).map(number).join(", ") + (length > 3 ? ", …" : "");
}

/** Latitude and longitude, to about ten metres. */
export const place = (degrees) => degrees.map(fourDecimals).join(", ");

export function time(seconds) {
  const date = new Date(seconds * 1000);
  if (seconds == null || Number.isNaN(+date)) return NONE;
  return (date.toDateString() === new Date().toDateString() ? today : anyDay).format(date);
}

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${whole(seconds / size)} ${unit}`;
}
