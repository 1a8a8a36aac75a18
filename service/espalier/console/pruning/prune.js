// Choosing a size along the pruning path, with the tree redrawn at each step.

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
import { TreeView } from "../drawing/tree.js";
import { get, runJob, versionPath } from "../kit/api.js";
import { button, empty, field, fill, html, input, note, row, section } from "../kit/dom.js";
import { attemptOnce, loaded, problemBox, slot } from "../kit/feedback.js";
import { figure, leaves, metricName } from "../kit/format.js";
import { hasTwoClasses, isEnsemble, oneTreeOnly } from "../kit/kinds.js";
import { go, versionLink } from "../kit/routes.js";
import { diagnosis } from "../plots/diagnosis.js";
import { cutoffChoice } from "./cutoff.js";

const KEY_STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

export async function pruneTab({ version, nodes }) {
  const cutoff =
    hasTwoClasses(version) &&
    section(
      "Cutoff",
      loaded("Scoring each cutoff", () => cutoffChoice(version)),
    );
  if (isEnsemble(version)) {
    const lack = `${oneTreeOnly("Pruning applies")} For a smaller one, train with fewer trees or leaves.`;
    return cutoff ? html("div", { class: "measure" }, cutoff, note(lack)) : empty(lack);
  }
  // Here the shape matters more than the words, so more is shown, and smaller.
  const tree = new TreeView(version, await nodes(), { ends: 32, least: 0.5 });
  const size = loaded("Scoring each size", async (progress) =>
    sizeChoice(version, await curveOf(version, progress), tree),
  );
  return html(
    "div",
    { class: "beside" },
    section("Size", size),
    html("div", { class: "stays" }, tree.element),
    cutoff,
  );
}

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

function curvePlot(steps, metric, chosen) {
  const shifted = (by) =>
    steps.map((step) => [
      step.leaves,
      metric ? step.error + by * step.standard_error : step.total_cost,
    ]);
  const [lower, points, upper] = [-1, 0, 1].map(shifted);
  return plot({
    title: "Pruning curve",
    height: 210,
    x: logAxis("Leaves", steps.at(-1).leaves),
    y: axisAround(
      metric ? `Held-out ${metricName(metric)}` : "Training cost",
      [...lower, ...upper].map(([, y]) => y),
    ),
    marks: (to) => [
      metric && band(to, lower, upper),
      line(to, points, BLUE),
      marker(to, points[chosen()][0]),
      dot(to, points[chosen()], AMBER, 5),
    ],
  });
}

/** It runs along the plot's logarithmic axis and snaps to a step. An arrow key moves one step. */
function stepSlider(steps, chosen, choose) {
  const at = (step) => Math.log(step.leaves) / Math.log(steps.at(-1).leaves);
  const miss = (step) => Math.abs(at(step) - slider.valueAsNumber);
  const slider = input({
    type: "range",
    max: 1,
    step: "any",
    oninput: () => choose(steps.reduce((near, step) => (miss(step) < miss(near) ? step : near))),
    onkeydown: (event) => {
      if (!KEY_STEPS[event.key]) return;
      event.preventDefault();
      choose(steps[steps.indexOf(chosen()) + KEY_STEPS[event.key]] ?? chosen());
    },
  });
  const update = () => {
    slider.value = at(chosen());
    slider.setAttribute("aria-valuetext", leaves(chosen().leaves));
  };
  return Object.assign(slider, { update });
}

function sizeChoice(version, { cost, metric, lack, steps }, tree) {
  if (steps.length === 1) return note("This tree has only one size, so there is nothing to prune.");
  const best = metric && steps.reduce((least, step) => (step.error < least.error ? step : least));
  const simplest = metric && steps.find((step) => step.error <= best.error + best.standard_error);
  let step = steps.findLast((each) => each.leaves <= version.leaves);
  const slider = stepSlider(steps, () => step, choose);
  const curve = curvePlot(steps, metric, () => steps.indexOf(step));
  const [reading, status, trouble] = [html("p", { class: "reading" }), slot(), slot()];
  const follow = follower(version, cost, () => step, tree, trouble);
  Object.assign(slider.style, curve.sliderStyle);

  function describe() {
    slider.update();
    fill(
      reading,
      html("b", {}, leaves(step.leaves)),
      metric &&
        `, ${metricName(metric)} ${figure(step.error, 3)} ± ${figure(step.standard_error, 2)}`,
    );
  }

  function choose(wanted) {
    const hasMoved = wanted !== step;
    step = wanted;
    describe();
    curve.redraw();
    if (hasMoved) follow();
  }

  const jump = (label, to) => button(label, () => choose(to));
  const save = () =>
    attemptOnce(status, "Pruning", async (progress) => {
      const json = { model: version.model, version: version.version, alpha: step.alpha, cost };
      const made = await runJob("prune", { json }, progress);
      go(
        versionLink(made, "prune"),
        `Saved as version ${made.version}, with ${leaves(made.leaves)}.`,
        status,
      );
    });

  describe();
  if (step.leaves !== version.leaves) follow(); // A tree pruned by hand may lie off the path.
  return [
    note(
      metric
        ? "Lower is better. The band is one standard error either way."
        : `No held-out error can be shown, and training cost always favours the largest tree. ${lack}`,
    ),
    curve,
    field("Tree size", slider),
    reading,
    trouble,
    metric && row(jump("Lowest error", best), jump("Smallest within its band", simplest)),
    row(button("Save this size as a version", save, { class: "primary" })),
    status,
  ];
}

/** Keeps one request in flight however fast the slider moves, and ends on its last stop. */
function follower(version, cost, chosen, tree, trouble) {
  let isBusy = false;
  return async function follow() {
    if (isBusy) return;
    isBusy = true;
    try {
      for (let shown = null; shown !== chosen();) {
        shown = chosen();
        tree.show((await get(`${versionPath(version)}/tree`, { alpha: shown.alpha, cost })).nodes);
      }
      fill(trouble);
    } catch (problem) {
      fill(trouble, problemBox(problem, follow));
    }
    isBusy = false;
  };
}
