// Reading rows from the clipboard: JSON, cells with or without their names above them, or names
// with their values beside them.

import { Problem } from "../kit/api.js";
import { counted } from "../kit/format.js";

const NAMED_VALUE = /^([^\t:=]+)[:=](.*)$/;

export const refuse = (detail) => new Problem({ code: "unreadable_row", detail });
const paired = (names, lines) => lines.map((cells) => names.map((name, at) => [name, cells[at]]));

/**
 * Gives `rows` of [name, value] pairs, or for cells that came without names only their `lines`.
 * `isName` says whether a text is the name of a feature.
 */
export function readPasted(text, isName) {
  if (/^\s*(\[\s*)?\{/.test(text)) return { rows: fromJson(text) };
  const listed = text.split(/[\r\n]+/).filter((line) => line.trim());
  const matches = listed.map((line) => line.match(NAMED_VALUE));
  if (matches.every(Boolean) && matches.some(([, name]) => isName(name.trim()))) {
    return { rows: [matches.map(([, name, value]) => [name.trim(), value.trim()])] };
  }
  const lines = linesOf(text);
  const [first = []] = lines;
  const column = lines.map(([cell]) => cell);
  const [above, beside] = [first, column].map((cells) => cells.filter(isName).length);
  const isPair = lines.length === 1 && first.length === 2 && above === 1 && beside === 1;
  const isSideways = beside > above || isPair;
  // Beside a name, a missing value is often no cell at all.
  const odd = lines.findIndex(
    ({ length }) => length !== first.length && !(isSideways && length === 1),
  );
  if (odd >= 0) {
    const [theirs, own] = [first, lines[odd]].map(({ length }) => counted(length, "cell"));
    throw refuse(`Line 1 has ${theirs}, but line ${odd + 1} has ${own}.`);
  }
  if (!above && !beside) return { lines };
  const rows = isSideways
    ? paired(
        column,
        first.slice(1).map((_, at) => lines.map((line) => line[at + 1] ?? "")),
      )
    : paired(first, lines.slice(1));
  if (!rows.length) throw refuse("Those are only names. Paste their values with them.");
  return { rows };
}

/** Names bare cells by the first of `orders` that has a name for each. */
export function inOrder(lines, orders) {
  const width = lines[0]?.length ?? 0;
  const names = orders.find((order) => order.length === width);
  if (names) return paired(names, lines);
  const wanted = [...new Set(orders.map((order) => order.length))].join(" or ");
  throw refuse(
    `That is ${counted(width, "cell")} with no feature's name, and ${wanted} are needed. ` +
      "Paste the line of column names above them.",
  );
}

function fromJson(text) {
  let rows;
  try {
    rows = [JSON.parse(text)].flat();
  } catch (error) {
    try {
      rows = text
        .trim()
        .split(/\s*\n\s*/)
        .map((line) => JSON.parse(line));
    } catch {
      throw refuse(`That is not valid JSON: ${error.message}`);
    }
  }
  if (rows.some((each) => each?.constructor !== Object)) {
    throw refuse('Each row of JSON must be an object, as in {"name": 1}.');
  }
  return rows.map(Object.entries);
}

function linesOf(text) {
  const head =
    text
      .replace(/"[^"]*"/g, "")
      .split("\n")
      .find((line) => line.trim()) ?? "";
  const separator = head.includes("\t") ? "\t" : head.includes(";") ? ";" : ",";
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\n]*))(${separator}|\\n|$)`, "g");
  const lines = [[]];
  for (const [, quoted, plain, end] of text.replaceAll("\r", "").matchAll(cell)) {
    lines.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).trim());
    if (!end) break;
    if (end === "\n") lines.push([]);
  }
  return lines.filter((line) => line.some(Boolean));
}
