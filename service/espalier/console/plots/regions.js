// What a version predicts over two features, from the grid that the server scores.

import { outcomeOf } from "../drawing/outcome.js";
import { plot } from "../drawing/plot.js";
import { post } from "../kit/api.js";
import { empty, field, folded, html, note, row, select, svg, table } from "../kit/dom.js";
import { attempt, slot, warnings } from "../kit/feedback.js";
import { chance, featureValue } from "../kit/format.js";
import { cutoffOf, featureNamed } from "../kit/kinds.js";
import { choices, remember } from "../kit/routes.js";
import { rowDraft } from "../rows/draft.js";

const LONGEST_LEVEL = 24;

/** A number that the tree uses makes a better first picture than a category. */
const worth = ({ importance, range }) => importance + (importance && range ? 1 : 0);

export function regions(version) {
  const names = version.features
    .filter(({ levels, range }) => levels || range)
    .sort((a, b) => worth(b) - worth(a))
    .map(({ name }) => name);
  if (version.imported_from) {
    return empty("Regions need the training ranges, which an imported model lacks.");
  }
  if (names.length < 2) return empty("Regions need two features, and this model has fewer.");
  const [chosen, draft, result] = [choices(), rowDraft(version), slot()];
  const [across, up] = [chosen.across, chosen.up].map((name, at) =>
    select(names, names.includes(name) ? name : names[at], { onchange }),
  );
  const holdings = [["", "Typical values"], draft.isExplained && ["row", "The row in Explain"]];
  const held = select(holdings.filter(Boolean), chosen.held, { onchange });

  function onchange() {
    remember({ across: across.value, up: up.value, held: held.value });
    draw();
  }

  function draw() {
    const json = { model: version.model, version: version.version };
    Object.assign(json, { across: across.value, up: up.value });
    if (held.value) json.row = Object.fromEntries([...names.map((n) => [n, null]), ...draft.cells]);
    attempt(result, "Scoring the grid", async () =>
      json.across === json.up
        ? empty("Choose two different features.")
        : regionPlot(version, await post("regions", json), !json.row),
    );
  }

  draw();
  return [row(field("Across", across), field("Up", up), field("Hold the others at", held)), result];
}

const valueText = (version, name, value) => featureValue(featureNamed(version, name), value, 6);

function axisOf(version, { feature, scale, values, ticks }) {
  function label(value) {
    if (scale !== "levels") return valueText(version, feature, value).replace(/T00:00:00Z$/, "");
    return value.length > LONGEST_LEVEL ? `${value.slice(0, LONGEST_LEVEL - 1)}…` : value;
  }
  const labelled = ticks.map((at) => [(at + 0.5) / values.length, label(values[at])]);
  const letters = Math.max(0, ...labelled.map(([, text]) => text.length)) * ticks.length;
  return {
    title: scale === "deciles" ? `${feature} (stretched)` : feature,
    ticks: labelled,
    isUpright: scale === "levels" && letters > 30,
  };
}

/** Each cell's prediction, how sure that is, and its caption. */
function cellsOf({ predictions, probabilities, leaf_ids: leaves }, outcome) {
  return predictions.map(outcome.own).map((prediction, at) => {
    const shares = outcome.classes && outcome.own(probabilities[at]);
    const sureness = shares ? shares[outcome.classes.indexOf(prediction)] : 1;
    const words = [outcome.text(prediction), shares && chance(sureness, 0)];
    const caption = [...words, leaves && `leaf ${leaves[at]}`].filter(Boolean).join(", ");
    return { prediction, sureness, caption };
  });
}

function regionPlot(version, answer, isTypical) {
  const { across, up } = answer;
  const outcome = outcomeOf(
    version,
    answer.predictions.map((prediction) => ({ prediction })),
  );
  const cells = cellsOf(answer, outcome);
  const [columns, lines] = [across.values.length, up.values.length];

  function patch(to, start, end) {
    const [{ prediction, sureness, caption }, line] = [cells[start], Math.floor(start / columns)];
    const [left, top] = [to.across((start % columns) / columns), to.up((line + 1) / lines)];
    const strength = 25 + 75 * sureness ** 2;
    return svg(
      "rect",
      {
        class: "region",
        x: left,
        y: top,
        width: to.across(((start % columns) + end - start) / columns) - left,
        height: to.up(line / lines) - top,
        fill: `color-mix(in srgb, ${outcome.colour(prediction)} ${strength}%, white)`,
      },
      svg("title", {}, caption),
    );
  }

  // Neighbours that read the same share a patch.
  const starts = [...cells.keys()].filter(
    (at) => at % columns === 0 || cells[at].caption !== cells[at - 1].caption,
  );
  const marks = (to) => starts.map((start, at) => patch(to, start, starts[at + 1] ?? cells.length));
  const title = `${outcome.title} over ${across.feature} and ${up.feature}`;
  const height = Math.max(380, 48 + 14 * up.ticks.length);
  const shown = outcome.classes?.filter((each) => cells.some((cell) => cell.prediction === each));
  const [label, least] = cutoffOf(version.options);
  const held = Object.entries(answer.held).map(([name, cell]) => [
    name,
    valueText(version, name, cell),
  ]);
  return html(
    "div",
    { class: "regions" },
    warnings(answer.warnings),
    html("div", { class: "legend" }, html("b", {}, outcome.title), outcome.legend(shown)),
    html(
      "div",
      { class: "scrolls" },
      plot({ title, x: axisOf(version, across), y: axisOf(version, up), marks, height }),
    ),
    note(
      outcome.classes && "Paler is less sure. ",
      label !== undefined && `This version predicts ${label} from its cutoff of ${least} up. `,
      [across, up].some(({ scale }) => scale === "deciles") &&
        "A stretched axis is marked at training's deciles, to give room to where the rows are. ",
      shown?.length === 1 && `With the others held there, every cell is ${shown[0]}.`,
    ),
    held.length > 0 &&
      folded(
        "Where the other features are held",
        isTypical && note("Each is at its median in training, or its commonest level."),
        table(["Feature", "Value"], held),
      ),
  );
}
