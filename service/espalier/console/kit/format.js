// Numbers and names as a reader wants them. The API's sentences are in English, and so are these.

export const count = (value) => value.toLocaleString("en");
export const counted = (value, one, many = `${one}s`) =>
  `${count(value)} ${value === 1 ? one : many}`;
export const leaves = (value) => counted(value, "leaf", "leaves");
export const time = (iso) => `${iso.slice(0, 16).replace("T", " ")} UTC`;
export const percent = (share, places = 0) =>
  share === null || share === undefined ? "–" : `${(100 * share).toFixed(places)}%`;

/** Says + or − before a difference. */
export const signed = (value, shown) =>
  `${value < 0 ? "−" : value > 0 ? "+" : ""}${shown(Math.abs(value))}`;

export function figure(value, digits = 4) {
  if (value === null || value === undefined) return "–";
  if (typeof value !== "number") return String(value);
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) return value.toExponential(2);
  if (size >= 1e7) {
    return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: digits });
  }
  const precision = size >= 10 ** digits ? "maximumFractionDigits" : "maximumSignificantDigits";
  return value.toLocaleString("en", { [precision]: size >= 10 ** digits ? 0 : digits });
}

const METRICS = {
  brier: "Brier score",
  error: "error rate",
  log_loss: "log loss",
  squared_error: "squared error",
  absolute_error: "absolute error",
};

export const metricName = (metric) => METRICS[metric] ?? metric;
