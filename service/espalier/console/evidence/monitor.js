// How a model's recorded decisions have gone, period by period.

import { totalCells, totalHeadings } from "../drawing/scale.js";
import { periodName } from "../drawing/timeline.js";
import { get, modelPath } from "../kit/api.js";
import {
  cards,
  empty,
  field,
  fill,
  folded,
  form,
  html,
  input,
  note,
  row,
  section,
  select,
  table,
  valuesOf,
} from "../kit/dom.js";
import { attempt, slot, warnings } from "../kit/feedback.js";
import { count, counted, figure, percent } from "../kit/format.js";
import { classLabels, exposureOf, ofFirstTarget, watchedClass } from "../kit/kinds.js";
import { choices, remember, versionLink } from "../kit/routes.js";
import { SCORES, isFigure, scoresOfNumbers, share, withRange } from "../models/scores.js";
import { outcomesForm } from "./outcomes.js";
import { trends, worstFeature } from "./trends.js";

const PERIODS = [
  ["month", "Month"],
  ["week", "Week"],
  ["day", "Day"],
];
const MOST_ALERTS = 4;

export function monitorTab({ version, history }) {
  const chosen = choices();
  const labels = classLabels(version);
  const scores = labels ? ["auc", "accuracy", "brier", "log_loss"] : scoresOfNumbers(version);
  const versions = history.versions.map((each) => [each.version, `Version ${each.version}`]);
  const subject = ({ task, target }) => JSON.stringify([task, target]);
  const unlike = history.versions
    .filter((each) => subject(each) !== subject(version))
    .map((each) => each.version);
  // The server is asked again for the first three. The rest pick from what it has answered.
  const asked = {
    period: select(PERIODS, chosen.period, { onchange: load }),
    since: input({ type: "date", value: chosen.since }),
    until: input({ type: "date", value: chosen.until }),
  };
  const picked = {
    only: select([["", "All"], ...versions.reverse()], chosen.only, { onchange: show }),
    score: select(
      scores.map((name) => [name, SCORES.get(name).label]),
      chosen.score ?? (exposureOf(version) && "gini"), // The alerts watch it too.
      { onchange: show },
    ),
    ...(labels && {
      class: select(labels, chosen.class ?? watchedClass(version), { onchange: show }),
    }),
  };
  const [result, body] = [slot(), html("div")];
  let answer = null;

  function show() {
    const { only, score, class: label = "mean" } = valuesOf(picked);
    if (!answer) return;
    const wanted = answer.periods.filter((each) => !only || String(each.version) === only);
    const periods = wanted.filter((each) => !unlike.includes(each.version));
    const isNarrowed = only || asked.since.value || asked.until.value;
    fill(
      body,
      periods.length < wanted.length &&
        note(
          "Versions that predict something else are left out. Choose one of them in the heading to see them.",
        ),
      periods.length
        ? monitorView(version, { ...answer, periods }, { label, score })
        : noDecisions(version, isNarrowed),
    );
  }

  function load() {
    attempt(result, "Reading the log", async (progress) => {
      const found = await get(`${modelPath(version.model)}/monitor`, valuesOf(asked));
      if (!progress.isWanted()) return null;
      answer = found;
      show();
      return body;
    });
  }

  const controls = form(
    load,
    row(
      field("Period", asked.period),
      field("From (UTC)", asked.since),
      field("To (UTC)", asked.until),
      field("Decisions of", picked.only),
      field("Score", picked.score),
      labels && field("Class", picked.class),
      html("button", {}, "Show"),
    ),
  );
  controls.addEventListener("change", () => remember(valuesOf({ ...asked, ...picked })));
  load();
  return [controls, result, section("Add outcomes", outcomesForm(version, load))];
}

function noDecisions(version, isNarrowed) {
  if (isNarrowed)
    return empty("No recorded decisions match. Widen the dates, or choose all versions.");
  return empty(
    "No decisions of this model are recorded yet. Have its callers send ",
    html("code", {}, "record: true"),
    " with a ",
    html("code", {}, "subject"),
    ", or record one under ",
    html("a", { href: versionLink(version, "explain") }, "its Explain tab"),
    ".",
  );
}

const monitorView = (version, answer, chosen) => [
  warnings(answer.warnings),
  section("Alerts", alertList(answer)),
  trends(version, answer, chosen),
  section("Periods", periodTable(version, answer, chosen)),
];

function alertList({ period, periods }) {
  const boxes = periods
    .toReversed()
    .flatMap(({ start, version, alerts }) =>
      alerts.map(({ message }) =>
        html(
          "p",
          { class: "warning alert" },
          html("b", {}, `${periodName(period, start)}, version ${version}. `),
          message,
        ),
      ),
    );
  if (!boxes.length) {
    const isBlind = !periods.some(({ outcomes }) => outcomes);
    return note(
      "None in these periods. ",
      isBlind && "Without outcomes, only drift can raise one.",
    );
  }
  const earlier = boxes.splice(MOST_ALERTS);
  return [boxes, earlier.length > 0 && folded(counted(earlier.length, "more alert"), earlier)];
}

function periodTable(version, { period, periods }, { label, score }) {
  const kind = SCORES.get(score);
  const [shown, about] = version.classes ? [share, ` ${label}`] : [figure, ""];
  const cells = (each) => {
    const [scores, worst] = [ofFirstTarget(version, each.metrics), worstFeature(each)];
    return [
      html("span", { class: "number" }, periodName(period, each.start)),
      each.version,
      count(each.decisions),
      count(each.outcomes),
      ...totalCells(version, each.totals),
      Object.entries(each.coverage)
        .filter(([, value]) => isFigure(value))
        .map(([name, value]) => html("div", {}, percent(value), version.classes && ` of ${name} `)),
      shown(each.predicted[label]),
      shown(each.expected?.[label]),
      withRange(each.observed?.[label], each.intervals?.[label], shown),
      withRange(scores[score], scores.intervals?.[score], kind.shown),
      withRange(ofFirstTarget(version, each.baseline)[score], null, kind.shown),
      worst ? `${worst.feature} ${worst.psi.toFixed(2)}` : "–",
      [...new Set(each.alerts.map(({ code }) => code))].join(", "),
    ];
  };
  const headings = ["Period", "#Version", "#Decisions", "#Outcomes"];
  headings.push(...totalHeadings(version), "Known, by prediction");
  headings.push(`#Predicted${about}`, "#Expected", "#Observed", `#${kind.label}`, "#Baseline");
  return html(
    "div",
    { class: "periods" },
    cards(table([...headings, "Largest PSI", "Alerts"], periods.toReversed().map(cells))),
  );
}
