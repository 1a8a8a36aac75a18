// A version at a glance: its scores and its tree.

import { headline, html, note } from "../dom.js";
import { TreeView } from "../drawing/tree.js";
import { warnings } from "../feedback.js";
import { count, figure, percent } from "../format.js";
import { versionLink } from "../routes.js";

const SCORES = [
  ["accuracy", "Accuracy", (value) => percent(value, 1)],
  ["auc", "AUC", (value) => value.toFixed(3)],
  ["r2", "R²", (value) => value.toFixed(3)],
  ["rmse", "RMSE", figure],
  ["mae", "Mean absolute error", figure],
];

export async function overviewTab({ version, nodes }) {
  const { training, validation } = version.metrics;
  const first = [version.target].flat()[0];
  const hasSeveral = Array.isArray(version.target);
  const scores = hasSeveral ? (validation ?? training)[first] : (validation ?? training);
  const known = SCORES.filter(([name]) => typeof scores[name] === "number");
  const link = (tab, label) => html("a", { href: versionLink(version, tab) }, label);
  return [
    headline([
      ...known.map(([name, label, shown]) => [label, shown(scores[name])]),
      ["Leaves", count(version.leaves)],
      ["Depth", count(version.depth)],
      ["Training rows", count(version.rows)],
    ]),
    note(
      validation
        ? "Scores are on held-out rows. "
        : "Scores are on the training rows, which flatter the tree. ",
      validation?.optimistic &&
        "The same rows chose the tree, so new ones will do a little worse. ",
      hasSeveral && `They are for ${first}, and the report has every target's. `,
      "Next, ",
      link("prune", "change its size"),
      " or ",
      link("explain", "try a row"),
      ".",
    ),
    warnings(version.warnings),
    new TreeView(version, await nodes()).element,
  ];
}
