// One row on a scorecard: the lines that hold, and their sum.

import { html, note } from "../kit/dom.js";
import { featureValue } from "../kit/format.js";
import { featureNamed } from "../kit/kinds.js";
import { pointsWriter, termsView } from "./card.js";

export function sumView(card, { base, lines, score }) {
  const written = pointsWriter(card);
  const parts = [`${written(base)} (the base)`, ...lines.map(({ points }) => written(points))];
  const total = html("b", {}, written(score));
  return [
    html("p", { class: "rule sum" }, "Score ", total, ` = ${parts.join(" + ")}`),
    note(card.scale.text),
  ];
}

export function litCard(version, card, { lines }) {
  const cell = (name, value, unseen) =>
    unseen === undefined
      ? featureValue(featureNamed(version, name), value)
      : `${unseen}, which training never saw`;
  const held = lines.map(({ line, observed, unseen }) => ({
    line,
    cells: Object.entries(observed)
      .map(([name, value]) => `${name}: ${cell(name, value, unseen?.[name])}`)
      .join("; "),
  }));
  return termsView(card, held);
}
