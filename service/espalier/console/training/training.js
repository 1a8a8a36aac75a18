// From a file to a first version.

import { get, runJob } from "../kit/api.js";
import {
  field,
  folded,
  form,
  html,
  input,
  note,
  offer,
  row,
  section,
  select,
  submit,
  ticked,
} from "../kit/dom.js";
import { attemptOnce, slot, warnings } from "../kit/feedback.js";
import { counted } from "../kit/format.js";
import { KINDS, sizeOf } from "../kit/kinds.js";
import { go, versionLink } from "../kit/routes.js";
import { withOptions } from "../rows/file.js";
import { columnTable } from "./columns.js";
import { holdoutChoice } from "./holdout.js";

const AUTOMATIC = ["", "Automatic"];
const ABOUT = {
  tree: "Can be read whole, as rules.",
  forest: "Averages many trees. Often more accurate, but has no rules to read.",
  extra_trees: "A forest whose cuts are drawn at random. It has no rules to read.",
  boosting: "Each tree corrects those before. Often the most accurate, but has no rules to read.",
};
const SIZING = ["max_depth", "max_leaf_nodes"];

/** Each is an option of /train, its label and its control. An empty control leaves the default. */
function settings(names) {
  const size = (placeholder) => input({ type: "number", min: 1, placeholder });
  const aColumn = () => select([["", "None"], ...names]);
  return [
    [
      "task",
      "Predict",
      select([AUTOMATIC, ["classification", "A class"], ["regression", "A number"]]),
    ],
    [
      "learning_rate",
      "Learning rate",
      input({ type: "number", min: 0, max: 1, step: "any", placeholder: "0.1" }),
    ],
    ["max_depth", "Greatest depth", size("No limit")],
    ["max_leaf_nodes", "Most leaves", size("No limit")],
    [
      "min_samples_leaf",
      "Fewest rows in a leaf, or a share",
      input({ type: "number", min: 0, step: "any", placeholder: "1" }),
    ],
    [
      "missing",
      "Missing values",
      select([
        ["", "Learn their side"],
        ["surrogate", "Use surrogates"],
      ]),
    ],
    [
      "thresholds",
      "Thresholds",
      select([
        ["", "Midpoints"],
        ["round", "Round numbers"],
      ]),
    ],
    [
      "class_weight",
      "Class weights",
      select([
        ["", "None"],
        ["balanced", "Balanced"],
      ]),
    ],
    ["weight", "Column of row weights", aColumn()],
    ["group", "Keep together in validation", aColumn()],
    ["time", "When each row happened", aColumn()],
  ];
}

const spellings = () => [
  [
    "decimal",
    "Decimal mark",
    select([AUTOMATIC, [".", "Point: 1,234.5"], [",", "Comma: 1.234,5"]]),
  ],
  [
    "date_order",
    "Order of dates",
    select([
      AUTOMATIC,
      ["dmy", "Day, month, year"],
      ["mdy", "Month, day, year"],
      ["ymd", "Year, month, day"],
    ]),
  ],
  ["last_year", "Latest year of two digits", input({ type: "number", placeholder: "2029" })],
];

const fieldsOf = (some) => row(some.map(([, label, control]) => field(label, control)));
const valueOf = ({ type, value, checked }) =>
  type === "checkbox" ? checked : type === "number" ? Number(value) : value;
const optionsOf = (some) =>
  Object.fromEntries(
    some
      .filter(([, , { value, disabled }]) => value && !disabled)
      .map(([name, , control]) => [name, valueOf(control)]),
  );

/** Leaves only the controls that the chosen kind takes. Each is a name, a label and a control. */
function suitKind(kind, controls, declared) {
  for (const [name, , control] of controls) {
    const applies = declared[name]["x-applies"];
    offer(control, applies?.kinds.includes(kind) ?? true);
    if (applies?.boosting_default) {
      control.dataset.usual ??= control.placeholder;
      control.placeholder = kind === "boosting" ? applies.boosting_default : control.dataset.usual;
    }
  }
}

/** A name that is taken would add a version to someone's model, so it is never the default. */
function freeName(fileName, taken) {
  const stem = fileName
    .replace(/\.\w+$/, "")
    .toLowerCase()
    .replace(/[^a-z0-9._-]+/g, "-");
  const base = stem.replace(/^[._-]+|-+$/g, "").slice(0, 56) || "model";
  let name = base;
  for (let number = 2; taken.has(name); number++) name = `${base}-${number}`;
  return name;
}

/** `request` sends the file, so that only the columns which the version uses are ever stored. */
export async function trainingForm(dataset, request, modelNames) {
  const declared = (await get("openapi.json")).components.schemas.VersionOptions.properties;
  const names = dataset.columns.map(({ name }) => name);
  const [columns, holdout] = [columnTable(dataset), holdoutChoice(dataset.columns)];
  const onchange = () => columns.markTarget(target.value);
  const target = select([["", "Choose a column"], ...names], "", { required: true, onchange });
  const model = input({
    value: freeName(request.body.name, modelNames),
    required: true,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}",
    title: "Up to 64 letters, digits, dots, dashes and underscores",
  });
  const [prune, stops, ids] = [true, false, false].map((checked) =>
    input({ type: "checkbox", checked }),
  );
  const [kind, about] = [select([...KINDS], "tree", { onchange: showKind }), html("span")];
  const trees = input({ type: "number", min: 1, max: 10_000, placeholder: "100" });
  const ofKind = [
    ["n_estimators", "Trees", trees],
    ["prune", "Prune by cross-validation", prune],
    ["early_stopping", "Stop when more trees do not help", stops],
  ];
  const [more, spelling, status] = [settings(names), spellings(), slot()];
  const isUnclear = dataset.warnings.some(({ code }) => code === "ambiguous_spelling");

  // Until it is clicked, the box shows the server's default: no pruning for a tree that is sized.
  const sizes = more.filter(([name]) => SIZING.includes(name)).map(([, , control]) => control);
  let isPruneChosen = false;
  prune.addEventListener("click", () => (isPruneChosen = true));
  for (const control of sizes) {
    control.addEventListener("input", () => {
      if (!isPruneChosen) prune.checked = sizes.every(({ value }) => !value);
    });
  }

  function showKind() {
    about.textContent = ABOUT[kind.value];
    suitKind(kind.value, [...ofKind, ...more], declared);
  }

  const train = () =>
    attemptOnce(status, "Training", async (progress) => {
      const chosen = optionsOf([...ofKind, ...more, ...spelling]);
      const others = [chosen.weight, chosen.group, chosen.time, holdout.option()?.column];
      const options = {
        model: model.value,
        target: target.value,
        kind: kind.value,
        holdout: holdout.option(),
        ...columns.options(target.value, others, ids.checked),
        ...chosen,
      };
      if (!isPruneChosen) delete options.prune;
      const version = await runJob("train", withOptions(request, options), progress);
      const size = `${version.pruning ? "and pruned to" : "with"} ${sizeOf(version)}`;
      go(versionLink(version), `Version ${version.version} is trained, ${size}.`, status);
    });

  const made = form(
    train,
    html(
      "div",
      { class: "beside wide-first" },
      section(
        "1. Check the columns",
        note(
          `${counted(dataset.rows, "row")} and ${counted(names.length, "column")}. Untick what the model must not use. `,
          "A protected column is never used either, and the report compares outcomes by it. ",
          "Separate several missing values with semicolons, as in “unknown; -999”.",
        ),
        warnings(dataset.warnings.filter(({ column }) => !names.includes(column))),
        isUnclear && [
          html(
            "p",
            { class: "warning" },
            "Some numbers or dates can be read in two ways. Say which:",
          ),
          fieldsOf(spelling),
        ],
        columns.element,
      ),
      section(
        "2. Train",
        field("Target", target, "The column to predict."),
        field("Model name", model, "An existing name gets a new version, with its policy."),
        field("Kind", kind, about),
        ofKind.map(([, label, control]) => (control === trees ? field : ticked)(label, control)),
        holdout.element,
        folded(
          "More options",
          fieldsOf(isUnclear ? more : [...more, ...spelling]),
          ticked("Use columns that look like ids", ids),
        ),
        row(submit("Train")),
        status,
      ),
    ),
  );
  showKind();
  return made;
}
