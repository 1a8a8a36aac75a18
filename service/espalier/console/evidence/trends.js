// The monitor's plots, each with the words that say how to read it.

import { colourAt } from "../drawing/outcome.js";
import { AMBER, BLUE, GREY, axisAround, legend, linearAxis } from "../drawing/plot.js";
import { timeline } from "../drawing/timeline.js";
import { empty, html, note, section } from "../kit/dom.js";
import { capital, count, figure, percent } from "../kit/format.js";
import { averageName, isRate, ofFirstTarget } from "../kit/kinds.js";
import { SCORES, hasEnds, isFigure, share, shareLabel } from "../models/scores.js";

const PALE = "#c2ccd4";
const MOST_CLASSES = 8;
const NO_OUTCOMES = "No outcomes are known for these decisions yet. Add them below.";

const figuresOf = (periods, ...ofs) =>
  ofs.flatMap((of) => periods.flatMap((each) => of(each))).filter(isFigure);
const fromZero = (title, values, options) =>
  linearAxis(title, 0, 1.05 * values.reduce((a, b) => Math.max(a, b), 0) || 1, options);

const averageAxis = (version, values) => axisAround(capital(averageName(version)), values);

export const worstFeature = ({ drift }) => drift?.features[0];

/** `label` is the class to watch, or "mean" for a regression. `score` is a name in SCORES. */
export function trends(version, { period, periods }, { label, score }) {
  const view = { version, periods, label, score, draw: timeline(period, periods) };
  const plots = [
    ["Volume", volume],
    [
      version.classes
        ? "Predicted shares"
        : isRate(version)
          ? `Predicted ${averageName(version)}`
          : "Mean prediction",
      predicted,
    ],
    ["Drift", drift],
    ["Expected against observed", calibration],
    [`${SCORES.get(score).label} against the baseline`, performance],
    ["Outcomes known", coverage],
  ];
  return html(
    "div",
    { class: "trio trends" },
    plots.map(([title, make]) => section(title, make(title, view))),
  );
}

function volume(title, { periods, draw }) {
  const [made, known] = [({ decisions }) => decisions, ({ outcomes }) => outcomes];
  return [
    legend([PALE, "Decisions"], [BLUE, "With an outcome"]),
    draw(title, fromZero("Decisions", figuresOf(periods, made), { isWhole: true }), (pen) => [
      pen.bars(made, PALE, (value) => `${count(value)} decided`),
      pen.bars(known, BLUE, (value) => `${count(value)} with an outcome`),
    ]),
    note("Recorded decisions, by when they were made."),
  ];
}

/** A line for each class in a part of the periods. Of many classes, the watched one is kept. */
function byClass(title, { version, periods, label, draw }, part, axis, shown) {
  const labels = [...new Set(periods.flatMap((each) => Object.keys(each[part])))];
  const lines = labels
    .map((name, at) => ({ name, colour: colourAt(at), of: (each) => each[part][name] }))
    .filter(({ name }, at) => at < MOST_CLASSES || name === label);
  const says = (name) => (value) => (version.classes ? `${shown(value)} ${name}` : shown(value));
  return [
    legend(
      ...lines.map(({ name, colour }) => [
        colour,
        version.classes ? `Predicted ${name}` : "All rows",
      ]),
    ),
    draw(title, axis, (pen) =>
      lines.map(({ name, colour, of }) => pen.line(of, colour, says(name))),
    ),
  ];
}

function predicted(title, view) {
  const values = figuresOf(view.periods, (each) => Object.values(each.predicted));
  if (!view.version.classes) {
    return [
      byClass(title, view, "predicted", averageAxis(view.version, values), figure),
      note(`The ${isRate(view.version) ? "average" : "mean"} of what was answered.`),
    ];
  }
  return [
    byClass(
      title,
      view,
      "predicted",
      fromZero("Of decisions", values, { label: shareLabel }),
      share,
    ),
    note("The share of decisions that gave each class."),
  ];
}

function coverage(title, view) {
  const axis = fromZero("With an outcome", [1], { label: shareLabel });
  return [
    byClass(title, view, "coverage", axis, percent),
    note(
      view.version.classes
        ? "The share of each predicted class that the outcome figures rest on. Where one class is seldom known, as with those declined, they say little about it."
        : "The share of decisions that the outcome figures rest on.",
    ),
  ];
}

function drift(title, { periods, draw }) {
  const [leaves, feature] = [(each) => each.drift?.leaves?.psi, (each) => worstFeature(each)?.psi];
  const values = figuresOf(periods, leaves, feature);
  if (!values.length)
    return empty("This version keeps no counts of its training rows to compare with.");
  const says = (value) => `PSI ${figure(value, 3)}`;
  const either = (each) => figuresOf([each], leaves, feature).sort((a, b) => b - a)[0];
  const hasLeaves = figuresOf(periods, leaves).length > 0;
  return [
    legend([AMBER, "The feature that moved most"], ...(hasLeaves ? [[BLUE, "Leaves"]] : [])),
    draw(title, fromZero("PSI", [...values, 0.1]), (pen) => [
      pen.line(feature, AMBER, says),
      pen.line(leaves, BLUE, says),
      pen.rings(either, "drift"),
    ]),
    note(
      "The population stability index against training. Few rows raise it by chance, so a ring marks an alert.",
    ),
  ];
}

function calibration(title, { version, periods, label, draw }) {
  const [expected, observed] = ["expected", "observed"].map(
    (part) => (each) => each[part]?.[label],
  );
  const interval = (each) => (hasEnds(each.intervals?.[label]) ? each.intervals[label] : null);
  const values = figuresOf(periods, expected, observed, interval);
  if (!values.length) return empty(NO_OUTCOMES);
  const [axis, shown] = version.classes
    ? [fromZero(`Share of ${label}`, values, { label: shareLabel }), share]
    : [averageAxis(version, values), figure];
  return [
    legend([GREY, "Expected"], [BLUE, "Observed, with its 95% interval"]),
    draw(title, axis, (pen) => [
      pen.line(expected, GREY, (value) => `${shown(value)} expected`),
      pen.whiskers(interval, BLUE),
      pen.line(observed, BLUE, (value) => `${shown(value)} observed`),
      pen.rings(observed, "calibration"),
    ]),
    note("What the model expected of the decisions whose outcome is known, and what happened."),
  ];
}

function performance(title, { version, periods, score, draw }) {
  const { label, shown } = SCORES.get(score);
  const value = (each) => ofFirstTarget(version, each.metrics)[score];
  const baseline = (each) => ofFirstTarget(version, each.baseline)[score];
  function interval(each) {
    const ends = ofFirstTarget(version, each.metrics).intervals?.[score];
    return hasEnds(ends) ? ends : null;
  }
  if (!periods.some(({ outcomes }) => outcomes)) return empty(NO_OUTCOMES);
  if (!figuresOf(periods, value).length) {
    return empty(`These outcomes give no ${label}. Choose a longer period, or another score.`);
  }
  const axis = axisAround(label, figuresOf(periods, value, baseline, interval), {
    label: shown(0).endsWith("%") ? shareLabel : figure,
  });
  return [
    legend([BLUE, `${label}, with its 95% interval`], [GREY, "Baseline"]),
    draw(title, axis, (pen) => [
      pen.level(baseline, GREY),
      pen.whiskers(interval, BLUE),
      pen.line(value, BLUE, shown),
      pen.rings(value, "performance"),
    ]),
    note(
      "The baseline is the version's score when it was made. It does not compare where outcomes are known mainly for one predicted class.",
    ),
  ];
}
