// A scorecard as it is on paper: its base, its terms' lines, and what a score stands for.

import { html } from "../kit/dom.js";
import { chance, count } from "../kit/format.js";
import { targetName } from "../kit/kinds.js";

/** Writes the card's points and scores, all to the same decimal place. */
export function pointsWriter({ scale: { decimals } }) {
  const places = Math.min(Math.max(decimals, 0), 100);
  const format = { minimumFractionDigits: places, maximumFractionDigits: places };
  return (value) => value.toLocaleString("en", format).replace("-", "−");
}

function scaleTable({ class: label, table }, written) {
  const step = (first, second) => html("div", {}, html("b", {}, first), second);
  return (
    table.length > 0 &&
    html(
      "div",
      { class: "score-scale" },
      step("Score", `Probability of ${label}`),
      table.map(({ score, probability }) => step(written(score), chance(probability))),
    )
  );
}

/** `held` has, for each term, the `line` that holds for a row, and the `cells` that it tests. */
export function termsView(card, held) {
  const written = pointsWriter(card);
  const most = Math.max(...card.terms.flatMap(({ lines }) => lines.map(({ points }) => points)));
  const widthOf = (points) => `${(100 * points) / (most || 1)}%`;
  const number = (words, kind = "") => html("td", { class: `number ${kind}` }, words);
  const head = (words, kind) => html("th", { class: kind, scope: "col" }, words);
  const lineRow = ({ text, points, support }, holds) =>
    html(
      "tr",
      { class: holds && "held", "aria-current": holds && "true" },
      html("td", {}, text, holds && html("small", {}, holds.cells)),
      number(written(points), "points"),
      html("td", { class: "bar" }, html("i", { style: { width: widthOf(points) } })),
      number(count(support), "rows"),
    );
  const termTable = (term, at) =>
    html(
      "table",
      { class: "term" },
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          head(`${at + 1}. ${term.features.join(", ")}`),
          head("Points", "number"),
          head("", "bar"),
          head("Rows", "number"),
        ),
      ),
      html(
        "tbody",
        {},
        term.lines.map((line, place) => lineRow(line, held?.[at].line === place && held[at])),
      ),
    );
  return html("div", { class: held ? "terms lit" : "terms" }, card.terms.map(termTable));
}

export function cardView(version, card) {
  const written = pointsWriter(card);
  return html(
    "div",
    { class: "scorecard" },
    html(
      "p",
      { class: "on-paper" },
      html("b", {}, `${version.model}, version ${version.version}`),
      `: a scorecard for ${targetName(version)}. Digest ${version.digest.slice(7, 19)}.`,
    ),
    html(
      "p",
      { class: "base" },
      "Start from ",
      html("b", {}, written(card.base)),
      card.terms.length
        ? ". Exactly one line of each term holds: add its points. " +
            "A level that training never saw counts as missing."
        : ". The card has no splits, so that is every row's score.",
    ),
    termsView(card),
    html("p", { class: "reading" }, card.scale.text),
    scaleTable(card.scale, written),
  );
}
