// A version's scores on each sample, side by side.

import { folded, html, note, table } from "../kit/dom.js";
import { counted, figure } from "../kit/format.js";
import { ofFirstTarget } from "../kit/kinds.js";
import { everyScore, scoreCell } from "./scores.js";

const PARTS = {
  training: "Training",
  validation: "Validation",
  forward: "Forward",
  holdout: "Held out",
};

export const sampleText = ({ rows, from, until }) =>
  counted(rows, "row") + (from === null ? "" : `, from ${figure(from)} to ${figure(until)}`);

export function samplesView(version) {
  const parts = Object.entries(PARTS)
    .filter(([name]) => version.metrics[name])
    .map(([name, title]) => [title, ofFirstTarget(version, version.metrics[name])]);
  if (parts.length < 2) return null;
  const { training, holdout } = version.samples ?? {};
  const cells = (score) => [score.label, ...parts.map(([, scores]) => scoreCell(score, scores))];
  return folded(
    "Scores on each sample",
    html(
      "div",
      { class: "measure scores" },
      table(["Score", ...parts.map(([title]) => `#${title}`)], everyScore(parts[0][1]).map(cells)),
      holdout &&
        note(`Training had ${sampleText(training)}. Held out were ${sampleText(holdout)}.`),
    ),
  );
}
