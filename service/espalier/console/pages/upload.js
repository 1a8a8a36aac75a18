// Sending a file, and saying how to read it when the server cannot tell.

import { Problem, runJob } from "../api.js";
import { field, fill, folded, form, html, input, row, select } from "../dom.js";
import { attempt, slot } from "../feedback.js";
import { trainingForm } from "./training.js";

const TEXT = ["header_line", "keep_all", "encoding"];
// By extension: the media type, and the reading options that fit it.
const FORMATS = new Map(
  Object.entries({
    csv: ["text/csv", ["separator", ...TEXT]],
    txt: ["text/csv", ["separator", ...TEXT]],
    tsv: ["text/tab-separated-values", TEXT],
    xlsx: [
      "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
      ["sheet", "header_line", "keep_all"],
    ],
    jsonl: ["application/jsonl", ["encoding"]],
    ndjson: ["application/jsonl", ["encoding"]],
    parquet: ["application/vnd.apache.parquet", []],
    arrow: ["application/vnd.apache.arrow.file", []],
    feather: ["application/vnd.apache.arrow.file", []],
    arrows: ["application/vnd.apache.arrow.stream", []],
    sas7bdat: ["application/x-sas-data", []],
    xpt: ["application/x-sas-xport", []],
    dta: ["application/x-stata-dta", []],
    sav: ["application/x-spss-sav", []],
  }),
);
const KINDS = "CSV, TSV, Excel (.xlsx), JSON Lines, Parquet, Arrow, SAS, Stata or SPSS";
const SEPARATORS = [
  ["", "Automatic"],
  [",", "Comma"],
  [";", "Semicolon"],
  ["\t", "Tab"],
  ["|", "Bar"],
  [" ", "Spaces"],
];
const KEEPING = [
  ["", "Leave out"],
  ["true", "Read as rows"],
];
const READING = {
  sheet: ["Sheet", () => input({ placeholder: "Name or number" })],
  header_line: [
    "Line of the column names, or 0",
    () => input({ type: "number", min: 0, placeholder: "Automatic" }),
  ],
  keep_all: ["Totals and notes", () => select(KEEPING)],
  separator: ["Separator", () => select(SEPARATORS)],
  encoding: ["Encoding", () => input({ placeholder: "Automatic" })],
};

export function upload(modelNames) {
  const [reading, result] = [slot(), slot()];
  const accept = [...FORMATS.keys()].map((each) => `.${each}`).join();
  const picker = input({
    type: "file",
    accept,
    class: "unseen",
    onchange: () => take(picker.files[0]),
  });
  const title = html("b", {}, "Drop a file here, or choose one");
  const zone = html(
    "label",
    {
      class: "drop",
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: (event) => take(event.dataTransfer.files[0]),
    },
    picker,
    title,
    html("span", {}, `${KINDS}, with one row for each case and names on top.`),
  );

  function take(file) {
    zone.classList.remove("over");
    if (!file) return;
    picker.value = ""; // So that the same file, once mended, can be chosen again.
    zone.classList.add("filled");
    fill(title, `${file.name}. Drop or choose another file to replace it`);
    const [type, options = []] = FORMATS.get(file.name.split(".").pop().toLowerCase()) ?? [];
    const controls = options.map((name) => [name, READING[name][1]()]);
    const read = () =>
      attempt(result, "Reading the file", async (progress) => {
        if (!type)
          throw new Problem({
            code: "unknown_format",
            detail: `${file.name} cannot be read. Save it as ${KINDS}.`,
          });
        const query = Object.fromEntries(
          controls.map(([name, { value }]) => [name, value || undefined]),
        );
        const request = { query, body: file, headers: { "Content-Type": type } };
        const preview = { ...request, query: { ...query, publish: false } };
        const dataset = await runJob("datasets", preview, progress).catch((problem) => {
          panel.open = problem.code !== "job_cancelled";
          if (problem.code === "several_sheets") controls[0][1].focus();
          throw problem;
        });
        return trainingForm(dataset, request, modelNames);
      });
    const fields = controls.map(([name, control]) => field(READING[name][0], control));
    const panel = folded(
      "How the file is read",
      form(read, row(fields, html("button", {}, "Read again"))),
    );
    fill(reading, options.length > 0 && panel);
    read();
  }

  return [zone, reading, result];
}
