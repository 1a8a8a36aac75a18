// What an evaluation found: the scores beside another version's, who is swapped, and each group.

import { totalCells, totalHeadings } from "../drawing/scale.js";
import { cards, empty, headline, html, note, section, table } from "../kit/dom.js";
import { warnings } from "../kit/feedback.js";
import { capital, count, figure, percent, signed } from "../kit/format.js";
import { averageName, isRate, ofFirstTarget } from "../kit/kinds.js";
import { everyScore, hasEnds, scoreCell, share, withRange } from "../models/scores.js";
import { groupsView } from "./groups.js";

const UNLABELLED = "No outcome of these rows is known, so there are no scores.";

const isSelective = ({ code }) => code === "selective_outcomes";

export function evaluationView(version, found, by) {
  const { comparison, coverage, metrics } = found;
  return [
    headline([
      ["Rows", count(found.rows)],
      comparison && [
        `${version.classes ? "Decided" : "Predicted"} differently`,
        count(comparison.changed),
      ],
    ]),
    metrics &&
      note(
        `Figures about outcomes rest on ${coverageText(version, coverage)}. `,
        "Ranges are 95% intervals. ",
        Array.isArray(version.target) && `They are for ${version.target[0]}.`,
      ),
    // Apart from the rest, which may be folded away, since it bears on every verdict below.
    warnings(found.warnings.filter(isSelective)),
    warnings(found.warnings.filter((each) => !isSelective(each))),
    html(
      "div",
      { class: !isRate(version) && "wide-pair" },
      section("Scores", metrics ? scoreTable(version, found) : empty(UNLABELLED)),
      comparison && section("Swaps", swapTable(version, found)),
    ),
    found.groups && section(`Groups by ${by}`, groupsView(version, found)),
  ];
}

function coverageText({ classes, version }, coverage) {
  const whom = (label) =>
    classes ? `those that version ${version} predicts ${label}` : "the rows";
  return Object.entries(coverage)
    .filter(([, value]) => value !== null)
    .map(([label, value]) => `${percent(value)} of ${whom(label)}`)
    .join(", ");
}

function scoreTable(version, { metrics, comparison }) {
  const own = ofFirstTarget(version, metrics);
  const headings = ["Score", `#Version ${version.version}`];
  const rows = everyScore(own).map((score) => [score.label, scoreCell(score, own)]);
  if (!comparison) return html("div", { class: "measure scores" }, table(headings, rows));
  const [other, differences] = [comparison.metrics, comparison.differences].map((each) =>
    ofFirstTarget(version, each),
  );
  everyScore(own).forEach((score, at) =>
    rows[at].push(scoreCell(score, other), ...differenceCells(score, score.of(differences))),
  );
  headings.push(`#Version ${comparison.against}`, "#Difference", `Version ${version.version} is`);
  return html(
    "div",
    { class: "measure scores" },
    cards(table(headings, rows)),
    note(
      "Each difference is paired row by row, so it can be clear where the two intervals overlap.",
    ),
  );
}

function differenceCells({ shown, sign }, { difference, interval } = {}) {
  const cell = withRange(difference, interval, (value) => signed(value, shown));
  if (!hasEnds(interval)) return [cell, ""];
  const [low, high] = interval;
  if (low <= 0 && high >= 0) return [cell, low === high ? "The same" : "Not clearly different"];
  const isBetter = sign * low > 0;
  return [cell, html("b", { class: isBetter ? "better" : "worse" }, isBetter ? "Better" : "Worse")];
}

function swapTable(version, { comparison: { against, swaps } }) {
  if (!swaps.length) return empty("The two versions answer every one of these rows alike.");
  const isNumber = !version.classes;
  const labels = Object.keys(swaps.find(({ observed }) => observed)?.observed ?? {});
  const cells = (each) => [
    ...(isNumber
      ? [each.direction === "up" ? "Higher" : "Lower", figure(each.from), figure(each.to)]
      : [String(each.from), String(each.to)]),
    [count(each.rows), html("span", { class: "range" }, ` ${share(each.share)}`)],
    count(each.outcomes),
    ...totalCells(version, each),
    ...labels.map((label) =>
      withRange(each.observed?.[label], each.interval?.[label], isNumber ? figure : share),
    ),
  ];
  const average = capital(averageName(version));
  const observed = isRate(version) ? `#Observed ${averageName(version)}` : "#Mean outcome";
  const [old, own] = [against, version.version];
  const headings = [
    ...(isNumber
      ? [
          `Version ${own} predicts`,
          `#${average} by version ${old}`,
          `#${average} by version ${own}`,
        ]
      : [`Version ${old} says`, `Version ${own} says`]),
    "#Rows",
    "#With an outcome",
    ...totalHeadings(version),
    ...labels.map((label) => (isNumber ? observed : `#Were ${label}`)),
  ];
  return html(
    "div",
    { class: "measure swaps" },
    note(
      isNumber
        ? `The rows for which version ${own} predicts more than version ${old}, and those for which it predicts less, by however little.`
        : "The rows that the two versions decide differently, and what came of them.",
    ),
    cards(table(headings, swaps.map(cells))),
  );
}
