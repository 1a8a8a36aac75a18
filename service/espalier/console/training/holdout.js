// Which rows training sets aside, to be scored once the model is made.

import { field, html, input, listIn, offer, row, select } from "../kit/dom.js";
import { sets } from "../kit/remedies.js";

const WAYS = [
  ["", "No rows"],
  ["share", "A share of the rows"],
  ["from", "Rows from a date on"],
  ["levels", "Rows with certain values"],
];

export function holdoutChoice(columns, draft) {
  const required = true;
  const way = sets("holdout", select(WAYS, "", { onchange: showWay }));
  const share = input({ type: "number", min: 1, max: 99, step: "any", value: 25, required });
  const dated = columns.find(({ type }) => type === "date")?.name;
  const column = select([["", "Choose"], ...columns.map(({ name }) => name)], dated, { required });
  const from = input({ placeholder: "2024-07-01", required });
  const levels = input({ placeholder: "test; later", required, pattern: String.raw`.*[^;\s].*` });
  for (const [name, control] of Object.entries({ way, share, column, from, levels })) {
    draft.bind(`holdout ${name}`, control);
  }
  const element = [
    field("Hold out", way, "These rows shape nothing, and so give a fair score."),
    row(
      field("Per cent held out", share),
      field("By the column", column),
      field("First held out", from),
      field("Values held out", levels),
    ),
  ];

  function showWay() {
    offer(share, way.value === "share");
    offer(column, ["from", "levels"].includes(way.value));
    offer(from, way.value === "from");
    offer(levels, way.value === "levels");
  }

  /** Undefined while it is incomplete, which the form does not let be sent. */
  function option() {
    const parts = [share, column, from, levels];
    if (parts.some(({ disabled, validity }) => !disabled && !validity.valid)) return undefined;
    return {
      share: share.valueAsNumber / 100,
      from: { column: column.value, from: from.value.trim() },
      levels: { column: column.value, levels: listIn(levels) },
    }[way.value];
  }

  showWay();
  return { element: html("div", {}, element), option };
}
