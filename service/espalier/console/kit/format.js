// Numbers and names as a reader wants them. The API's sentences are in English, and so are these.

export const count = (value) => value.toLocaleString("en");
export const counted = (value, one, many = `${one}s`) =>
  `${count(value)} ${value === 1 ? one : many}`;
export const leaves = (value) => counted(value, "leaf", "leaves");
export const capital = (words) => words[0].toUpperCase() + words.slice(1);
export const time = (iso) => `${iso.slice(0, 16).replace("T", " ")} UTC`;
export const percent = (share, places = 0) =>
  share === null || share === undefined ? "–" : `${(100 * share).toFixed(places)}%`;

/** A probability. One that is not certain is never rounded to look so. */
export function chance(share, places = 1) {
  const step = 10 ** -(places + 2);
  if (share > 0 && share < step / 2) return `<${percent(step, places)}`;
  if (share < 1 && share >= 1 - step / 2) return `>${percent(1 - step, places)}`;
  return percent(share, places);
}

/** Says + or − before a difference. */
export const signed = (value, shown) =>
  `${value < 0 ? "−" : value > 0 ? "+" : ""}${shown(Math.abs(value))}`;

const GROUPED_FROM = 10_000; // So that a year has no separator.
const DAY = 86_400;

const written = (value, options) =>
  (value + 0).toLocaleString("en", { useGrouping: Math.abs(value) >= GROUPED_FROM, ...options });

/** A rounded figure. A small one gets fewer digits, unless `digits` says how many. */
export function figure(value, digits) {
  if (value === null || value === undefined) return "–";
  if (typeof value !== "number") return String(value);
  const size = Math.abs(value);
  digits ??= size < 0.001 ? 2 : size < 0.01 ? 3 : 4;
  if (size && (size < 1e-7 || size >= 1e15)) return value.toExponential(Math.min(digits, 3) - 1);
  if (size >= 1e7 && digits < 7) {
    return written(value, { notation: "compact", maximumSignificantDigits: digits });
  }
  if (size >= 10 ** digits) return written(value, { maximumFractionDigits: 0 });
  return written(value, { maximumSignificantDigits: digits });
}

/** A number with no digit lost, as a threshold must be for its rule to be true. */
export function exact(value) {
  const size = Math.abs(value);
  if (size && (size < 1e-7 || size >= 1e15)) return String(value);
  return written(value, { maximumSignificantDigits: 21 });
}

/** Seconds as 18:15 or 26:00:30. */
export function clock(seconds) {
  const [whole, fraction] = exact(Math.abs(seconds)).replaceAll(",", "").split(".");
  if (!/^\d+$/.test(whole) || fraction?.includes("e")) return exact(seconds);
  const padded = (part) => String(Math.floor(part) % 60).padStart(2, "0");
  const text = `${seconds < 0 ? "-" : ""}${Math.floor(whole / 3600)}:${padded(whole / 60)}`;
  if (seconds % 60 === 0 && seconds >= 0 && seconds < DAY) return text;
  return `${text}:${padded(whole)}${fraction ? `.${fraction}` : ""}`;
}

/** A value of one of a version's `features`: exactly, or else to so many `digits`. */
export function featureValue(feature, value, digits) {
  if (typeof value !== "number") return value ?? "missing";
  if (feature?.clock) return clock(digits ? Math.round(value) : value);
  return digits ? figure(value, digits) : exact(value);
}

const METRICS = {
  brier: "Brier score",
  deviance: "deviance",
  error: "error rate",
  log_loss: "log loss",
  squared_error: "squared error",
  absolute_error: "absolute error",
};

export const metricName = (metric) => METRICS[metric] ?? metric;
