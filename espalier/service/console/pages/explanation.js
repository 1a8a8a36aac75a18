// One explained decision: the outcome, its rule, its reasons and what would change it.

import { button, html, note } from "../dom.js";
import { bars } from "../drawing/plot.js";
import { counted, figure, percent } from "../format.js";

const MOST_CONTRIBUTIONS = 8;

function verdict(version, { prediction, probabilities, leaf, support }) {
  const hasSeveral = Array.isArray(version.target);
  const lines = [version.target].flat().map((name, at) => {
    const own = (each) => (hasSeveral ? each[at] : each);
    const share =
      probabilities && own(probabilities)[own(version.classes).indexOf(own(prediction))];
    return html(
      "p",
      { class: "verdict" },
      `${name}: `,
      html("b", {}, probabilities ? String(own(prediction)) : figure(own(prediction), 6)),
      probabilities && html("span", {}, ` probability ${percent(share, 1)}`),
    );
  });
  return [lines, note(`From leaf ${leaf}, which holds ${counted(support, "training row")}.`)];
}

function contributionBars({ class: label, base, output, values }) {
  const entries = Object.entries(values)
    .filter(([, value]) => value)
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))
    .slice(0, MOST_CONTRIBUTIONS);
  const shown = (value) => (label === null ? figure(value) : percent(value, 1));
  return [
    note(
      `${label === null ? "The prediction" : `The probability of ${label}`} moves from an average of ${shown(base)} to ${shown(output)}.`,
    ),
    bars(
      entries.map(([name, value]) => ({
        label: name,
        value,
        text: `${value > 0 ? "+" : "−"}${shown(Math.abs(value))}`,
      })),
    ),
  ];
}

/** `lacks` says why there are no reasons or counterfactuals. `onTry` takes a counterfactual's changes. */
export function explanationView(version, explanation, lacks, onTry) {
  const { rule, path, reasons, counterfactuals, contributions } = explanation;
  const part = (name, title, ...body) => html("div", { class: name }, html("h3", {}, title), body);
  const list = (entries, item) =>
    html(
      "ol",
      {},
      entries.map((each) => html("li", {}, item(each))),
    );
  const change = ({ text, changes }) => [
    text,
    " ",
    onTry && button("Try it", () => onTry(changes), { class: "link" }),
  ];
  return html(
    "div",
    { class: "explanation" },
    verdict(version, explanation),
    html("p", { class: "rule" }, rule),
    html(
      "div",
      { class: "pair" },
      part(
        "reasons",
        "Reasons",
        reasons?.length
          ? list(reasons, ({ code, text }) => (code ? `${code}: ${text}` : text))
          : note(lacks.reasons),
      ),
      part(
        "counterfactuals",
        "What would change it",
        counterfactuals?.length ? list(counterfactuals, change) : note(lacks.counterfactuals),
      ),
      path.length > 0 &&
        part(
          "path",
          "Path",
          list(path, ({ text }) => text),
        ),
      contributions &&
        part("contributions", "Contributions", [contributions].flat().map(contributionBars)),
    ),
  );
}
