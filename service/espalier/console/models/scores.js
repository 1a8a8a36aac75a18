// Scores as a reader wants them: named, rounded, and with their intervals.

import { html } from "../kit/dom.js";
import { figure, percent } from "../kit/format.js";
import { isSurvival, ofFirstTarget } from "../kit/kinds.js";

export const share = (value) => percent(value, 1);
export const shareLabel = (value) => `${figure(100 * value, 3)}%`;
const fineShare = (value) => percent(value, 2); // Claims are mostly chance, so 1% is much.
const fixed = (value) => value.toFixed(3);

/** By the API's name. `sign` is 1 where more is better, and the `isMain` are looked at first. */
export const SCORES = new Map(
  Object.entries({
    accuracy: { label: "Accuracy", shown: share, sign: 1, isMain: true },
    auc: { label: "AUC", shown: fixed, sign: 1, isMain: true },
    ks: { label: "KS", shown: fixed, sign: 1 },
    brier: { label: "Brier score", shown: fixed, sign: -1 },
    log_loss: { label: "Log loss", shown: fixed, sign: -1 },
    loss: { label: "Loss", shown: figure, sign: -1 },
    concordance: { label: "Concordance", shown: fixed, sign: 1, isMain: true },
    deviance_explained: { label: "Deviance explained", shown: fineShare, sign: 1, isMain: true },
    gini: { label: "Gini index", shown: fixed, sign: 1, isMain: true },
    deviance: { label: "Deviance", shown: figure, sign: -1, isMain: true },
    r2: { label: "R²", shown: fixed, sign: 1, isMain: true },
    rmse: { label: "RMSE", shown: figure, sign: -1, isMain: true },
    mae: { label: "Mean absolute error", shown: figure, sign: -1, isMain: true },
  }),
);

const MOST_MAIN = 3;
const OF_DISTANCES = ["r2", "rmse", "mae"];

/** Counts and rates are judged by their deviance, and squared errors say little of them. */
const suits = (name, scores) => !("deviance" in scores && OF_DISTANCES.includes(name));

/** The names of the scores that a version without classes is followed by, the chief one first. */
export function scoresOfNumbers(version) {
  if (version.options.criterion !== "poisson") return OF_DISTANCES;
  const ofCounts = ["deviance_explained", "gini", "deviance"];
  return isSurvival(version) ? ["concordance", ...ofCounts] : ofCounts;
}

export const isFigure = (value) => typeof value === "number";
export const hasEnds = (interval) => Boolean(interval?.every(isFigure));

export const range = (interval, shown) =>
  hasEnds(interval) &&
  html("span", { class: "range" }, ` ${interval.map((end) => shown(end)).join(" to ")}`);

export const withRange = (value, interval, shown) =>
  isFigure(value) ? [shown(value), range(interval, shown)] : "–";

/** Each is a label, and its figure with any interval. */
export function mainScores(version, metrics) {
  const scores = ofFirstTarget(version, metrics);
  return [...SCORES]
    .filter(([name, { isMain }]) => isMain && suits(name, scores) && isFigure(scores[name]))
    .slice(0, MOST_MAIN)
    .map(([name, { label, shown }]) => [
      label,
      withRange(scores[name], scores.intervals?.[name], shown),
    ]);
}

/**
 * Every score that `scores` has, those of each class too. `of` finds the same one in anything of
 * that shape, such as the intervals or another version's scores.
 */
export function everyScore(scores) {
  const whole = [...SCORES]
    .filter(([name]) => suits(name, scores))
    .map(([name, kind]) => ({ ...kind, of: (some) => some?.[name] }));
  const ofClasses = ["Recall", "Precision"].flatMap((title) => {
    const name = title.toLowerCase();
    return Object.keys(scores[name] ?? {}).map((label) => ({
      label: `${title} of ${label}`,
      shown: share,
      sign: 1,
      of: (some) => some?.[name]?.[label],
    }));
  });
  return [...whole, ...ofClasses].filter(({ of }) => isFigure(of(scores)));
}

export const scoreCell = ({ of, shown }, scores) =>
  withRange(of(scores), of(scores.intervals), shown);
