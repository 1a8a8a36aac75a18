// Taking a version out as a file, and bringing a model in from one.

import { runJob, send, versionPath } from "../kit/api.js";
import { button, field, folded, form, html, input, row, saveFile, select } from "../kit/dom.js";
import { attemptOnce, slot } from "../kit/feedback.js";
import { go, versionLink } from "../kit/routes.js";

const OF_ANY_MODEL = [
  ["espalier", "Espalier file"],
  ["onnx", "ONNX"],
];
const OF_ONE_TREE = [
  ["python", "Python"],
  ["sql standard", "SQL, standard"],
  ["sql postgresql", "SQL, PostgreSQL"],
  ["sql sqlite", "SQL, SQLite"],
  ["sql duckdb", "SQL, DuckDB"],
  ["sql mysql", "SQL, MySQL"],
  ["svg", "SVG drawing"],
  ["dot", "Graphviz"],
];
const SOURCES = [
  ["xgboost", "XGBoost JSON"],
  ["lightgbm", "LightGBM text"],
  ["catboost", "CatBoost JSON"],
  ["espalier", "Espalier file"],
];

export function exportControls(version, status) {
  const formats = [...(version.kind === "tree" ? OF_ONE_TREE : []), ...OF_ANY_MODEL];
  const choice = select(formats, formats[0][0], { "aria-label": "Export as" });
  const save = () =>
    attemptOnce(status, "Exporting", async () => {
      const [format, dialect] = choice.value.split(" ");
      const query = { format, dialect };
      const response = await send("GET", `${versionPath(version)}/export`, { query });
      const ending = format.replace("python", "py");
      saveFile(await response.blob(), `${version.model}-${version.version}.${ending}`);
    });
  return [choice, button("Export", save)];
}

export function importForm() {
  const status = slot();
  const file = input({ type: "file", required: true });
  const format = select(SOURCES, "xgboost");
  const [name, target, classes] = [input({ required: true }), input(), input()];
  const gap = input({ type: "number", step: "any" });
  const publish = () =>
    attemptOnce(status, "Importing", async (progress) => {
      const labels = classes.value.split(",").map((each) => each.trim());
      const query = {
        model: JSON.stringify(name.value.trim()),
        format: format.value,
        target: target.value.trim() ? JSON.stringify(target.value.trim()) : undefined,
        classes: classes.value.trim() ? JSON.stringify(labels) : undefined,
        missing_values: gap.value ? JSON.stringify([gap.valueAsNumber]) : undefined,
      };
      const made = await runJob("import", { query, body: file.files[0] }, progress);
      go(versionLink(made), `Version ${made.version} is imported.`, status);
    });
  const fields = [
    field("Saved model", file),
    field("Saved by", format),
    field("Publish as", name),
    field("What it predicts", target, "The column's name. Optional."),
    field("Classes", classes, "In the library's order, with commas. Optional."),
    field("Number that means a gap", gap, "XGBoost's missing, if you set it."),
  ];
  return folded(
    "Import a model that you have",
    form(publish, html("div", { class: "fields" }, fields), row(html("button", {}, "Import"))),
    status,
  );
}
