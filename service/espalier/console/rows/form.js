// The fields of one row, and how their text is read.

import { field, folded, html, input, offer, select, valuesOf } from "../kit/dom.js";
import { featureValue } from "../kit/format.js";
import { DATE_ORDERS, DECIMAL_MARKS, LABELS } from "../kit/options.js";
import { holds, sets } from "../kit/remedies.js";

const MOST_SUGGESTIONS = 500;
const PLAIN = /^-?\d{1,15}(\.\d+)?$/;
const GROUPED = /^-?[1-9]\d{0,2}(,\d{3}){1,4}(\.\d+)?$/;
const AS_TRAINED = ["", "As in training"];

/** `onedit` gets the name of a feature that was typed in, or nothing if the reading changed. */
export function rowForm(version, draft, onedit) {
  const controls = new Map(
    version.features.map(({ name }) => [
      name,
      holds(name, input({ placeholder: "missing", oninput: () => edit(name) })),
    ]),
  );
  const how = readingForm(version, draft.reading, () => {
    draft.change({ reading: how.options() });
    onedit();
  });

  function edit(name) {
    const cells = [...new Map(draft.cells).set(name, controls.get(name).value)];
    draft.change({ cells, typed: [...new Set([...draft.typed, name])] });
    onedit(name);
  }

  function fieldOf(feature) {
    const { name, levels, range } = feature;
    const [control, ends] = [controls.get(name), range?.map((n) => featureValue(feature, n, 6))];
    const made = field(name, control, feature.hint ?? ends?.join(" to "));
    if (levels) {
      control.setAttribute("list", `${control.id}-levels`);
      const options = levels.slice(0, MOST_SUGGESTIONS).map((value) => html("option", { value }));
      made.append(html("datalist", { id: `${control.id}-levels` }, options));
    }
    return made;
  }

  function show() {
    const cells = new Map(draft.cells);
    for (const feature of version.features) {
      const cell = cells.get(feature.name) ?? "";
      controls.get(feature.name).value = feature.clock ? featureValue(feature, cell) : String(cell);
    }
  }

  /** Replaces the whole row. */
  function set(pairs) {
    draft.change({ cells: [...pairs].filter(([name]) => name !== undefined), typed: [] });
    show();
  }

  /**
   * A number that is typed as this page writes them means just that, however the training file
   * spelled its own. Any other text is for the server to read.
   */
  function cellOf({ name, type, range }, cell = null) {
    if (typeof cell !== "string") return cell;
    const text = cell.trim();
    const isOurs = type === "number" && draft.typed.includes(name) && !draft.reading.decimal;
    const hasThousands = range?.some((end) => Math.abs(end) >= 1000);
    if (isOurs && (PLAIN.test(text) || (hasThousands && GROUPED.test(text)))) {
      return Number(text.replaceAll(",", ""));
    }
    return text ? cell : null;
  }

  function row() {
    const cells = new Map(draft.cells);
    return Object.fromEntries(
      version.features.map((each) => [each.name, cellOf(each, cells.get(each.name))]),
    );
  }

  const ranked = [...version.features].sort((a, b) => b.importance - a.importance);
  const fields = (required) =>
    html(
      "div",
      { class: "fields" },
      ranked.filter((each) => each.required === required).map(fieldOf),
    );
  const unused = version.features.filter(({ required }) => !required).length;
  const element = html(
    "div",
    {},
    fields(true),
    unused > 0 && folded(`Unused by this model (${unused})`, fields(false)),
    how.element,
  );
  show();
  return { element, set, row };
}

function readingForm({ features }, chosen, onchange) {
  const controls = {
    decimal: select([AS_TRAINED, ...DECIMAL_MARKS], chosen.decimal, { onchange }),
    date_order: select([AS_TRAINED, ...DATE_ORDERS], chosen.date_order, { onchange }),
    last_year: input({ type: "number", min: 1100, max: 9999, value: chosen.last_year, onchange }),
  };
  for (const [option, control] of Object.entries(controls)) sets(option, control);
  const element = folded(
    "How cells are read",
    field(LABELS.decimal, controls.decimal, "Unless you choose one, a typed 1.234 has a point."),
    field(LABELS.date_order, controls.date_order),
    field(LABELS.last_year, controls.last_year),
  );
  const hasDates = features.some(({ type }) => type === "date");
  for (const control of [controls.date_order, controls.last_year]) offer(control, hasDates);
  element.open = Object.keys(chosen).length > 0;
  function options() {
    const { last_year: year, ...rest } = valuesOf(controls);
    return { ...rest, last_year: year && Number(year) };
  }
  return { element, options };
}
