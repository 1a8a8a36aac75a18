// A file as a request, and saying how to read it when the server cannot tell.

import { Problem } from "../kit/api.js";
import { field, fill, folded, html, input, row, select, valuesOf } from "../kit/dom.js";
import { LABELS } from "../kit/options.js";
import { sets } from "../kit/remedies.js";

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
export const FORMAT_NAMES =
  "CSV, TSV, Excel (.xlsx), JSON Lines, Parquet, Arrow, SAS, Stata or SPSS";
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
const CONTROLS = {
  sheet: () => input({ placeholder: "Name or number" }),
  header_line: () => input({ type: "number", min: 0, placeholder: "Automatic" }),
  keep_all: () => select(KEEPING),
  separator: () => select(SEPARATORS),
  encoding: () => input({ placeholder: "Automatic" }),
};

export const filePicker = (attributes) =>
  input({
    type: "file",
    accept: [...FORMATS.keys()].map((each) => `.${each}`).join(),
    ...attributes,
  });

/** The `fields` that say how to read this file, and the `request` that sends it as they say. */
export function readingOf(file) {
  const [type, options = []] = FORMATS.get(file.name.split(".").pop().toLowerCase()) ?? [];
  const controls = Object.fromEntries(options.map((name) => [name, sets(name, CONTROLS[name]())]));
  function request() {
    if (!type) {
      const detail = `${file.name} cannot be read. Save it as ${FORMAT_NAMES}.`;
      throw new Problem({ code: "unknown_format", detail });
    }
    return { query: valuesOf(controls), body: file, headers: { "Content-Type": type } };
  }
  return { fields: options.map((name) => field(LABELS[name], controls[name])), request };
}

/** A form's file: its `picker`, the `panel` of how it is read, and its `request` with `options`. */
export function fileChoice() {
  const panel = html("div");
  let reading = null;
  const picker = filePicker({
    required: true,
    onchange() {
      reading = picker.files[0] && readingOf(picker.files[0]);
      fill(
        panel,
        reading?.fields.length > 0 && folded("How the file is read", row(reading.fields)),
      );
    },
  });
  return { picker, panel, request: (options) => withOptions(reading.request(), options) };
}

/** Each goes in the query as JSON, so that a column called 2024 stays a name. */
export function withOptions(request, options) {
  const texts = Object.entries(options).map(([name, value]) => [name, JSON.stringify(value)]);
  return { ...request, query: { ...request.query, ...Object.fromEntries(texts) } };
}
