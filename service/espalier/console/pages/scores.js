// The scores that a reader looks at first.

import { figure, percent } from "../format.js";

const SCORES = [
  ["accuracy", "Accuracy", (value) => percent(value, 1)],
  ["auc", "AUC", (value) => value.toFixed(3)],
  ["r2", "R²", (value) => value.toFixed(3)],
  ["rmse", "RMSE", figure],
  ["mae", "Mean absolute error", figure],
];

/** Each is a label and its figure. With several targets, they are the first's. */
export function mainScores({ target }, metrics) {
  const scores = (Array.isArray(target) ? metrics[target[0]] : metrics) ?? {};
  return SCORES.filter(([name]) => typeof scores[name] === "number").map(([name, label, shown]) => [
    label,
    shown(scores[name]),
  ]);
}
