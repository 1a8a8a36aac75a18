// The box that takes pasted rows, and the choice among them when there are several.

import { get } from "../kit/api.js";
import { button, field, fill, html, note, row, select } from "../kit/dom.js";
import { attempt, slot, warnings } from "../kit/feedback.js";
import { count } from "../kit/format.js";
import { inOrder, readPasted, refuse } from "./pasted.js";

const MOST_ROWS = 200;

/**
 * `onrow` gets a row's [name, value] pairs. It gets none at first, so that nothing of the last row
 * is left if the paste is refused. `actions` are further buttons.
 */
export function pasteBox(version, draft, onrow, actions) {
  const names = version.features.map(({ name }) => name);
  const folds = new Map(names.map((name) => [name.toLowerCase(), name]));
  const featureOf = (name) => (names.includes(name) ? name : folds.get(name.toLowerCase()));
  const status = slot();
  const box = html("textarea", {
    rows: 2,
    placeholder: "Cells from a spreadsheet, or JSON",
    onpaste(event) {
      event.preventDefault();
      box.value = event.clipboardData.getData("text");
      read();
    },
  });

  function read() {
    const text = box.value;
    if (!text.trim()) return fill(status, note("Paste a row first."));
    draft.change({ pasted: null });
    onrow([]);
    attempt(status, "Reading the row", async (progress) => {
      const { rows: named, lines } = readPasted(text, featureOf);
      const rows = named ?? inOrder(lines, await ordersOf(version));
      if (!progress.isWanted()) return null;
      const kept = rows.slice(0, MOST_ROWS).map(checked);
      draft.change({ pasted: { rows: kept, at: 0, total: rows.length, isBare: !named } });
      return take(0);
    });
  }

  function checked(pairs) {
    const found = pairs.map(([name]) => featureOf(name)).filter(Boolean);
    const twice = found.find((name, at) => found.indexOf(name) !== at);
    if (twice) throw refuse(`${twice} is named twice. Paste it once for each row.`);
    if (found.length) return pairs;
    throw refuse(`None of those names is a feature. The features include ${names[0]}.`);
  }

  function take(at) {
    draft.change({ pasted: { ...draft.pasted, at } });
    onrow(draft.pasted.rows[at].map(([name, value]) => [featureOf(name), value]));
    return described();
  }

  function described() {
    const { rows, at, total, isBare } = draft.pasted;
    const given = rows[at].map(([name]) => name);
    const absent = version.features
      .filter(({ required, isExposure }) => required && !isExposure)
      .filter(({ name }) => !given.map(featureOf).includes(name))
      .map(({ name }) => name);
    const unknown = given.filter((name) => !featureOf(name));
    const messages = [
      total > rows.length && `Only the first ${rows.length} of ${count(total)} rows were taken.`,
      absent.length > 0 && `Not in that row, so taken as missing: ${absent.join(", ")}.`,
    ];
    const onchange = ({ target }) =>
      fill(status, take(target.selectedIndex)).querySelector("select").focus();
    const places = rows.map((_, place) => [place, `Row ${place + 1} of ${rows.length}`]);
    return [
      rows.length > 1 && field("Pasted row", select(places, at, { onchange })),
      warnings(messages.filter(Boolean).map((message) => ({ message }))),
      isBare && note(`The cells had no names, so they were taken as ${given.join(", ")}.`),
      !isBare && unknown.length > 0 && note(`Not features, so left out: ${unknown.join(", ")}.`),
    ];
  }

  function clear() {
    box.value = "";
    draft.change({ pasted: null });
    attempt(status, "Clearing", async () => null);
  }

  if (draft.pasted) fill(status, described());
  const element = [field("Paste a row", box), row(button("Read it", read), actions), status];
  return { element, clear };
}

/** A row copied from the training file has all its columns, the target too. */
async function ordersOf({ dataset, features }) {
  const table = dataset && (await get(`datasets/${dataset}`).catch(() => null));
  const own = features.filter(({ isExposure }) => !isExposure);
  const orders = [table?.columns, own, own.length < features.length && features];
  return orders.filter(Boolean).map((columns) => columns.map(({ name }) => name));
}
