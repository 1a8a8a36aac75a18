// What a version predicts over two features, found by scoring a grid of rows.

import { outcomeOf } from "../drawing/outcome.js";
import { linearAxis, plot } from "../drawing/plot.js";
import { post } from "../kit/api.js";
import { empty, field, folded, form, html, note, row, select, submit, svg, table } from "../kit/dom.js";
import { attempt, slot } from "../kit/feedback.js";
import { figure, percent } from "../kit/format.js";
import { lastRows } from "../rows/form.js";
import { asDay, asNumber, typicalRow } from "../rows/typical.js";

const CELLS = 60;
const MOST_LEVELS = 24;

/** A number that the tree uses makes a better first picture than a category. */
const worth = ({ importance, range }) => importance + (importance && range ? 1 : 0);

export function regions(version, nodes) {
  const usable = version.features
    .filter(({ levels, range }) => levels || range)
    .sort((a, b) => worth(b) - worth(a));
  if (version.imported_from)
    return empty("Regions need the training ranges, which an imported model lacks.");
  if (usable.length < 2) return empty("Regions need two features, and this model has fewer.");
  const [across, up] = [0, 1].map((at) =>
    select(
      usable.map(({ name }) => name),
      usable[at].name,
    ),
  );
  const typed = lastRows.get(version.model);
  const others = select(
    [
      typed && ["typed", "Your last row"],
      ["typical", nodes ? "Typical values" : "Mid-range values"],
    ].filter(Boolean),
  );
  const result = slot();
  const draw = () =>
    attempt(result, "Scoring the grid", async () => {
      if (across.value === up.value) return empty("Choose two different features.");
      const held = others.value === "typed" ? typed : await typicalRow(version, nodes);
      return regionPlot(
        version,
        nodes,
        usable[across.selectedIndex],
        usable[up.selectedIndex],
        held,
      );
    });
  return [
    // It waits to be asked, since the grid could otherwise fill a log unbidden.
    note("Scores a grid of made-up rows. A server that records every decision records these too."),
    form(
      draw,
      row(
        field("Across", across),
        field("Up", up),
        field("Hold the others at", others),
        submit("Draw"),
      ),
    ),
    result,
  ];
}

/** An axis, and the value at the middle of each of its cells. */
function gridOf(feature) {
  if (feature.levels) {
    const values = feature.levels.slice(0, MOST_LEVELS);
    const short = (level) => (level.length > 14 ? `${level.slice(0, 13)}…` : level);
    const title =
      feature.name +
      (values.length < feature.levels.length ? ` (first ${MOST_LEVELS} levels)` : "");
    return {
      values,
      axis: { title, ticks: values.map((level, at) => [(at + 0.5) / values.length, short(level)]) },
    };
  }
  const [low, high] = feature.range.map((end) => asNumber(feature, end));
  const middles = Array.from(
    { length: CELLS },
    (_, at) => low + ((at + 0.5) * (high - low)) / CELLS,
  );
  if (feature.type !== "date")
    return { values: middles, axis: linearAxis(feature.name, low, high) };
  const values = middles.map((each) => new Date(each).toISOString());
  return { values, axis: linearAxis(feature.name, low, high, { label: asDay }) };
}

async function regionPlot(version, nodes, first, second, held) {
  const [x, y] = [first, second].map(gridOf);
  const rest = version.features
    .filter((each) => each.required && each !== first && each !== second)
    .map(({ name }) => [name, held.get(name) ?? null]);
  const answer = await post("predict", {
    model: version.model,
    version: version.version,
    absent: "missing", // A feature may be held empty throughout.
    columns: [first.name, second.name, ...rest.map(([name]) => name)],
    rows: y.values.flatMap((up) =>
      x.values.map((across) => [across, up, ...rest.map(([, value]) => value)]),
    ),
  });
  const outcome = outcomeOf(
    version,
    answer.predictions.map((prediction) => ({ prediction })),
  );
  const predictions = answer.predictions.map(outcome.own);
  const [columns, lines] = [x.values.length, y.values.length];
  const sureness = predictions.map((prediction, at) =>
    outcome.classes
      ? outcome.own(answer.probabilities[at])[outcome.classes.indexOf(prediction)]
      : 1,
  );
  const captions = predictions.map((prediction, at) =>
    [
      outcome.text(prediction),
      answer.leaf_ids ? `leaf ${answer.leaf_ids[at]}` : outcome.classes && percent(sureness[at]),
    ]
      .filter(Boolean)
      .join(", "),
  );

  function patch(to, start, end) {
    const [prediction, line] = [predictions[start], Math.floor(start / columns)];
    const [left, top] = [to.across((start % columns) / columns), to.up((line + 1) / lines)];
    return svg(
      "rect",
      {
        class: "region",
        x: left,
        y: top,
        width: to.across(((start % columns) + end - start) / columns) - left,
        height: to.up(line / lines) - top,
        fill: `color-mix(in srgb, ${outcome.colour(prediction)} ${25 + 75 * sureness[start] ** 2}%, white)`,
      },
      svg("title", {}, captions[start]),
    );
  }

  // Neighbours that read the same share a patch.
  const starts = [...predictions.keys()].filter(
    (at) =>
      at % columns === 0 ||
      predictions[at] !== predictions[at - 1] ||
      captions[at] !== captions[at - 1],
  );
  const marks = (to) =>
    starts.map((start, at) => patch(to, start, starts[at + 1] ?? predictions.length));
  const title = `${outcome.name} over ${first.name} and ${second.name}`;
  const heldTable = table(
    ["Feature", "Value"],
    rest.map(([name, value]) => [name, figure(value ?? "missing", 6)]),
  );
  return html(
    "div",
    { class: "regions" },
    html(
      "div",
      { class: "legend" },
      html("b", {}, outcome.name),
      outcome.legend(outcome.classes?.filter((each) => predictions.includes(each))),
    ),
    plot({ title, x: x.axis, y: y.axis, marks, height: 380 }),
    outcome.classes && note("Paler is less sure."),
    rest.length > 0 &&
      folded(
        "Where the other features are held",
        note(
          nodes
            ? "Typical values are estimated from the tree's splits."
            : "Mid-range values are the middle of each range, and each category's first level.",
        ),
        heldTable,
      ),
  );
}
