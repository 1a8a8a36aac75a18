// How sound a version is: depth, importance, stability, its rivals and its decision regions.

import {
  BLUE,
  GREY,
  axisAround,
  bars,
  dot,
  legend,
  line,
  linearAxis,
  marker,
  plot,
} from "../drawing/plot.js";
import { empty, html, note, section, table } from "../kit/dom.js";
import { loaded, warnings } from "../kit/feedback.js";
import { count, featureValue, figure, metricName, percent } from "../kit/format.js";
import {
  classLabels,
  featureNamed,
  hasLeaves,
  hasPoints,
  hasTwoClasses,
  isReadable,
  kindName,
  ofFirstTarget,
  oneTreeOnly,
} from "../kit/kinds.js";
import { SCORES, mainScores, scoresOfNumbers, shareLabel, withRange } from "../models/scores.js";
import { diagnosis } from "./diagnosis.js";
import { regions } from "./regions.js";

const MOST_FEATURES = 12;

export async function plotsTab({ version }) {
  const map = section("Decision regions", regions(version));
  const found = loaded("Growing the model again on parts of its table", async (progress) => {
    try {
      const compare = isReadable(version);
      return diagnosed(version, await diagnosis(version, progress, { compare }));
    } catch (problem) {
      if (problem.code !== "data_not_kept") throw problem;
      return [
        section("Importance", impurityBars(version)),
        empty(
          !hasLeaves(version)
            ? "Held-out importance needs the training table, which was not kept."
            : "The depth curve, stability, alternatives and held-out importance need the training table, which was not kept.",
        ),
      ];
    }
  });
  return [found, map];
}

function diagnosed(version, found) {
  const price =
    found.alternatives?.length > 1 &&
    section("The price of being readable", alternativesTable(version, found));
  if (!hasLeaves(version)) {
    return [
      warnings(found.warnings),
      section("Importance", html("div", { class: "measure" }, importanceBars(found))),
      price,
      note(oneTreeOnly("The depth curve and stability apply", version)),
    ];
  }
  return [
    warnings(found.warnings),
    html(
      "div",
      { class: "trio" },
      section("Depth curve", depthCurve(version, found)),
      section("Importance", importanceBars(found)),
      section("Stability", stabilityBars(version, found)),
    ),
    price,
  ];
}

const PRICES = {
  scorecard: "A scorecard, which also fits on a page,",
  boosting: "Boosting, which nobody can read whole,",
};

function alternativesTable(version, { alternatives, folds }) {
  const scores = alternatives.map(({ validation }) => new Map(mainScores(version, validation)));
  const labels = [...scores[0].keys()];
  const [own, ...others] = alternatives;
  const noun = hasPoints(version) ? "scorecard" : "tree";
  const [ofNumbers] = scoresOfNumbers(version);
  const chief = hasTwoClasses(version) ? "auc" : classLabels(version) ? "accuracy" : ofNumbers;
  function score({ validation }) {
    const value = ofFirstTarget(version, validation)[chief];
    return html("b", {}, withRange(value, null, SCORES.get(chief).shown));
  }
  const said = Object.entries(PRICES).map(([kind, words]) => {
    const other = others.find((each) => each.kind === kind);
    return other && [` ${words} would score `, score(other), "."];
  });
  return html(
    "div",
    { class: "measure alternatives" },
    html(
      "p",
      {},
      [`On the same ${folds} folds, this ${noun} scores `, score(own)],
      [` (${SCORES.get(chief).label}).`, said],
    ),
    table(
      ["Model", ...labels.map((label) => `#${label}`)],
      alternatives.map((each, at) => [
        at ? kindName(each) : `This ${noun}`,
        ...labels.map((label) => scores[at].get(label) ?? "–"),
      ]),
    ),
    note(
      "The scores are on held-out rows, and the other models are untuned. ",
      others[0].rows < own.rows && `They learnt from a sample of ${count(others[0].rows)} rows. `,
      Array.isArray(version.target) && `The scores are for ${version.target[0]}.`,
    ),
  );
}

function depthCurve(version, { depth_curve: curve, best_depth: best, metric }) {
  const [skill] = scoresOfNumbers(version);
  const [score, name, label] = version.classes
    ? ["accuracy", "Accuracy", (v) => percent(v, 0)]
    : [skill, SCORES.get(skill).label, skill === "deviance_explained" ? shareLabel : figure];
  const first = Array.isArray(version.target) ? version.target[0] : null;
  const points = (part) =>
    curve
      .map((each) => [each.depth, (first === null ? each[part] : each[part][first])[score]])
      .filter(([, value]) => value !== null);
  const [training, heldOut] = [points("training"), points("validation")];
  if (!heldOut.length) return empty("The target does not vary, so there is nothing to score.");
  return [
    note(
      `Unpruned trees of each depth. The held-out ${metricName(metric)} is least at depth ${best}.`,
    ),
    legend([BLUE, "Held-out"], [GREY, "Training"]),
    plot({
      title: "Depth curve",
      x: linearAxis("Depth", 0, curve.at(-1).depth, { isWhole: true }),
      y: axisAround(
        first === null ? name : `${name} for ${first}`,
        [...training, ...heldOut].map(([, y]) => y),
        { label },
      ),
      marks: (to) => [
        marker(to, best),
        line(to, training, GREY),
        line(to, heldOut, BLUE),
        heldOut.map((p) => dot(to, p, BLUE, 2.5)),
      ],
    }),
  ];
}

function importanceBars({ importance, metric, correlated }) {
  const entry = ({ feature, importance: value, spread }) => ({
    label: feature,
    value,
    spread,
    text: figure(value, 2),
  });
  const pairs = correlated.slice(0, 3).map(({ features }) => features.join(" and "));
  return [
    note(
      `How much the held-out ${metricName(metric)} rises when a feature is shuffled, with its spread.`,
    ),
    bars(importance.slice(0, MOST_FEATURES).map(entry)),
    importance.length > MOST_FEATURES &&
      note(`These are the first ${MOST_FEATURES} of ${importance.length} features.`),
    pairs.length > 0 && note(`These move together, and share their credit: ${pairs.join("; ")}.`),
  ];
}

export function impurityBars({ features }) {
  const ranked = [...features].sort((a, b) => b.importance - a.importance);
  if (ranked.length > MOST_FEATURES + 1) {
    const rest = ranked.splice(MOST_FEATURES);
    const importance = rest.reduce((sum, each) => sum + each.importance, 0);
    ranked.push({ name: `The other ${rest.length}`, importance });
  }
  return [
    note("Each feature's share of the fall in impurity on the training rows."),
    bars(
      ranked.map(({ name, importance }) => ({
        label: name,
        value: importance,
        text: percent(importance),
      })),
    ),
  ];
}

function stabilityBars(version, { stability, resamples }) {
  if (!stability.length) return empty("This tree has no splits.");
  const entry = (split) => {
    const feature = featureNamed(version, split.feature);
    const ends = split.threshold_range?.map((end) => featureValue(feature, end, 6));
    const rivals = Object.entries(split.rivals).sort((a, b) => b[1] - a[1]);
    return {
      label: `${split.feature} ${split.branch}`,
      value: split.survival,
      text: percent(split.survival),
      remark: [
        `Depth ${split.depth}`,
        ends && `cut at ${[...new Set(ends)].join(" to ")}`,
        rivals.length && `${rivals[0][0]} instead in ${percent(rivals[0][1])}`,
      ]
        .filter(Boolean)
        .join(" · "),
    };
  };
  return [
    note(
      `How often each top split keeps its feature, in ${resamples} trees grown on random halves.`,
    ),
    bars(stability.map(entry), 1),
  ];
}
