// Choosing a size along the pruning path.

import {
  AMBER,
  BLUE,
  axisAround,
  band,
  dot,
  line,
  logAxis,
  marker,
  plot,
} from "../drawing/plot.js";
import { get, versionPath } from "../kit/api.js";
import { button, field, fill, html, note, row } from "../kit/dom.js";
import { attemptOnce, slot } from "../kit/feedback.js";
import { figure, leaves, metricName } from "../kit/format.js";
import { runJob } from "../kit/jobs.js";
import { cutoffOf } from "../kit/kinds.js";
import { choices, go, remember, versionLink } from "../kit/routes.js";
import { diagnosis } from "../plots/diagnosis.js";
import { previewOf, pruningAt } from "./preview.js";
import { stopSlider } from "./slider.js";

/** Steps from the smallest tree up. They lack errors only where nothing can supply them. */
async function curveOf(version, progress) {
  const { cost, metric, path } = await get(`${versionPath(version)}/pruning`);
  if (metric || path.length === 1) return { cost, metric, steps: path.reverse() };
  try {
    const found = await diagnosis(version, progress, { compare: false });
    return { cost, metric: found.metric, steps: [...found.pruning_curve].reverse() };
  } catch (problem) {
    if (!["data_not_kept", "too_few_rows", "job_cancelled"].includes(problem.code)) throw problem;
    const lack =
      problem.code === "data_not_kept" ? "The training table was not kept." : problem.message;
    return { cost, lack, steps: path.reverse() };
  }
}

function curvePlot(x, steps, metric, chosen) {
  const shifted = (by) =>
    steps.map((step) => [
      step.leaves,
      metric ? step.error + by * step.standard_error : step.total_cost,
    ]);
  const [lower, points, upper] = [-1, 0, 1].map(shifted);
  return plot({
    title: "Pruning curve",
    height: 210,
    x,
    y: axisAround(
      metric ? `Held-out ${metricName(metric)}` : "Training cost",
      [...lower, ...upper].map(([, y]) => y),
    ),
    marks: (to) => {
      const point = points[steps.indexOf(chosen())];
      return [
        metric && band(to, lower, upper),
        line(to, points, BLUE),
        point && [marker(to, point[0]), dot(to, point, AMBER, 5)],
      ];
    },
  });
}

/** `tree` is redrawn at each size, and `onpreview` is told of it. `nodes` are the saved tree's. */
export async function sizeChoice(version, progress, { tree, nodes, onpreview }) {
  const { cost, metric, lack, steps } = await curveOf(version, progress);
  const byHand = nodes.some((node) => node.by_hand) && "Splits that were set by hand are kept. ";
  const withLeaves = (count) => steps.find((each) => each.leaves === count) ?? null;
  // A tree that was snipped may lie off the path.
  const own = version.pruning?.chosen_by === "nodes" ? null : withLeaves(version.leaves);
  if (steps.length === 1 && steps[0].leaves === version.leaves) {
    return note(byHand, "This tree has only one size, so there is nothing to prune.");
  }
  const best = metric && steps.reduce((least, step) => (step.error < least.error ? step : least));
  const simplest = metric && steps.find((step) => step.error <= best.error + best.standard_error);
  let step = own;
  const axis = logAxis("Leaves", steps.at(-1).leaves, steps[0].leaves);
  const curve = curvePlot(axis, steps, metric, () => step);
  const places = steps.map((each) => axis.at(each.leaves));
  const slider = stopSlider(places, (at) => choose(steps[at]), curve.sliderStyle);
  const [reading, status] = [html("p", { class: "reading" }), slot()];
  const preview = previewOf(version, cost, tree, nodes);
  const press = button("Save this size as a version", save, { class: "primary" });

  function choose(wanted) {
    const [hasMoved, tried] = [wanted !== step, wanted === own ? null : wanted];
    step = wanted;
    const size = (step ?? version).leaves;
    slider.moveTo(axis.at(size), leaves(size));
    fill(
      reading,
      html("b", {}, leaves(size)),
      step &&
        metric &&
        `, ${metricName(metric)} ${figure(step.error, metric === "deviance" ? 4 : 3)} ± ${figure(step.standard_error, 2)}`,
    );
    curve.redraw();
    press.disabled = !tried;
    if (!hasMoved) return;
    remember({ leaves: tried && String(size) });
    onpreview(tried, goBack);
    preview.show(tried);
  }

  function goBack() {
    choose(own);
    slider.focus();
  }

  function save() {
    const json = pruningAt(version, cost, step);
    attemptOnce(status, "Pruning", async (job) => {
      const made = await runJob("prune", { json }, job);
      const [label, least] = cutoffOf(made.options);
      const kept = label === undefined ? "" : ` It keeps the cutoff of ${least} for ${label}.`;
      const words = `Saved as version ${made.version}, with ${leaves(made.leaves)}.${kept}`;
      go(versionLink(made, "prune"), words, status);
    });
  }

  if (!tree.element.isConnected) return null; // The address is now another page's.
  choose(withLeaves(Number(choices().leaves)) ?? own);
  const jump = (label, to) => button(label, () => choose(to));
  return [
    note(
      byHand,
      metric
        ? "Lower is better. The band is one standard error either way."
        : ["No held-out error can be shown, and training cost favours the largest tree. ", lack],
    ),
    curve,
    field("Tree size", slider),
    reading,
    metric && row(jump("Lowest error", best), jump("Smallest within its band", simplest)),
    row(press),
    status,
    preview.element,
  ];
}
