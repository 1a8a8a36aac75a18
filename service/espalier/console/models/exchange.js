// Taking a version out as a file, and bringing a model in from one.

import { download } from "../kit/api.js";
import { button, field, folded, form, html, input, row, select } from "../kit/dom.js";
import { attemptOnce, slot } from "../kit/feedback.js";
import { runJob } from "../kit/jobs.js";
import { hasLeaves, isReadable } from "../kit/kinds.js";
import { draftOf, forget } from "../kit/memory.js";
import { DIALECTS } from "../kit/options.js";
import { sets } from "../kit/remedies.js";
import { go, versionLink } from "../kit/routes.js";
import { withOptions } from "../rows/file.js";
import { nameChoice } from "./naming.js";

const OF_ANY_MODEL = [
  ["espalier", "Espalier file"],
  ["onnx", "ONNX"],
];
const AS_CODE = [
  ["python", "Python"],
  ...DIALECTS.map(([dialect, name]) => [`sql ${dialect}`, `SQL, ${name}`]),
];
const DRAWN = [
  ["svg", "SVG drawing"],
  ["dot", "Graphviz"],
];
const SOURCES = [
  ["xgboost", "XGBoost JSON"],
  ["lightgbm", "LightGBM text"],
  ["catboost", "CatBoost JSON"],
  ["espalier", "Espalier file"],
];

/** Each file has its own line in `status`, so that one under way does not keep another out. */
export function downloads(version, status) {
  const places = new Map();
  function start(label, part, query, ending) {
    const key = JSON.stringify([part, query]);
    if (!places.has(key)) places.set(key, status.appendChild(slot()));
    attemptOnce(places.get(key), label, () => download(version, part, ending, { query }));
  }

  const formats = [
    ...(isReadable(version) ? AS_CODE : []),
    ...(hasLeaves(version) ? DRAWN : []),
    ...OF_ANY_MODEL,
  ];
  const choice = select(formats, formats[0][0], { "aria-label": "Export as" });
  draftOf("export").bind("format", choice);
  function save() {
    const [format, dialect] = choice.value.split(" ");
    start("Exporting", "export", { format, dialect }, `.${format.replace("python", "py")}`);
  }
  return html(
    "div",
    { class: "downloads" },
    button("Download report", () => start("Writing the report", "report", {}, "-report.html")),
    html("div", {}, choice, " ", button("Export", save)),
  );
}

export function importForm(models) {
  const [status, draft] = [slot(), draftOf("import")];
  const bound = (option, control) => sets(option, draft.bind(option, control));
  const file = input({ type: "file", required: true });
  const format = bound("format", select(SOURCES, "xgboost"));
  const name = nameChoice("Publish as", "", models, draft);
  const [target, classes] = [bound("target", input()), bound("classes", input())];
  const gap = draft.bind("gap", input({ type: "number", step: "any" }));
  function publish() {
    const options = {
      format: format.value,
      target: target.value.trim() || undefined,
      classes: classes.value.trim() ? classes.value.split(",").map((c) => c.trim()) : undefined,
      missing_values: gap.value ? [gap.valueAsNumber] : undefined,
    };
    const body = file.files[0];
    name.publish(status, "Importing", options.target, async (model, progress) => {
      const made = await runJob("import", withOptions({ body }, { model, ...options }), progress);
      forget("import");
      go(versionLink(made), `Version ${made.version} is imported.`, status);
    });
  }
  const fields = [
    field("Saved model", file),
    field("Saved by", format),
    name.element,
    field("What it predicts", target, "The column's name. Optional."),
    field("Classes", classes, "In the library's order, with commas. Optional."),
    field("Number that means a gap", gap, "XGBoost's missing, if you set it."),
  ];
  const made = folded(
    "Import a model that you have",
    form(publish, html("div", { class: "trio" }, fields), row(html("button", {}, "Import"))),
    status,
  );
  made.open = Boolean(draft.get("model"));
  return made;
}
