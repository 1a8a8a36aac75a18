// The fields of one row. Text goes to the server as typed, to be read as training read it.

import { Problem, get } from "../kit/api.js";
import { field, folded, html, input } from "../kit/dom.js";
import { figure } from "../kit/format.js";
import { readPasted } from "./pasted.js";

const MOST_SUGGESTIONS = 500;

/** The row last explained, by model. It outlives a tab or a version, but is never stored. */
export const lastRows = new Map();

export function rowForm(version) {
  const controls = new Map(
    version.features.map(({ name }) => [name, input({ placeholder: "missing" })]),
  );
  // A number that was not typed stays a number: as text, 1.250 could be read as 1250.
  const given = new Map();

  function fieldOf({ name, levels, range }) {
    const control = controls.get(name);
    const made = field(name, control, range?.map((end) => figure(end, 6)).join(" to "));
    if (levels) {
      control.setAttribute("list", `${control.id}-levels`);
      const options = levels.slice(0, MOST_SUGGESTIONS).map((value) => html("option", { value }));
      made.append(html("datalist", { id: `${control.id}-levels` }, options));
    }
    return made;
  }

  function set(pairs) {
    for (const [name, value] of pairs) {
      if (!controls.has(name)) continue;
      controls.get(name).value = String(value ?? "");
      given.set(name, value);
    }
  }

  const values = () =>
    new Map(
      [...controls].map(([name, { value }]) => [
        name,
        !value.trim() ? null : value === String(given.get(name)) ? given.get(name) : value,
      ]),
    );

  async function paste(text) {
    const names = [...controls.keys()];
    const folds = new Map(names.map((name) => [name.toLowerCase(), name]));
    const pairs = readPasted(text, [await tableOrder(version), names].filter(Boolean))
      .map(([name, value]) => [controls.has(name) ? name : folds.get(name.toLowerCase()), value])
      .filter(([name]) => name !== undefined);
    if (!pairs.length) {
      const detail = `None of those names is a feature. Paste one row, or one below names such as ${names[0]}.`;
      throw new Problem({ code: "unreadable_row", detail });
    }
    set([...names.map((name) => [name, null]), ...pairs]);
    const pasted = new Set(pairs.map(([name]) => name));
    return version.features
      .filter(({ name, required }) => required && !pasted.has(name))
      .map(({ name }) => name);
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
  );
  return { element, set, values, paste };
}

/** A row copied from the training file has all its columns, the target too. */
async function tableOrder({ dataset }) {
  const table = dataset && (await get(`datasets/${dataset}`).catch(() => null));
  return table?.columns.map(({ name }) => name);
}
