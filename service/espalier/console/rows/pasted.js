// Reading a row from the clipboard: JSON, or cells with or without their names above them.

import { Problem } from "../kit/api.js";
import { counted } from "../kit/format.js";

const refuse = (detail) => new Problem({ code: "unreadable_row", detail });

/** `orders` are the lists of names that bare cells may stand for. Gives [name, value] pairs. */
export function readPasted(text, orders) {
  if (/^\s*(\[\s*)?\{/.test(text)) return fromJson(text);
  const [first = [], second] = linesOf(text);
  const names = second ? first : orders.find((order) => order.length === first.length);
  if (!names) {
    const wanted = [...new Set(orders.map((order) => order.length))].join(" or ");
    throw refuse(
      `That is ${counted(first.length, "cell")}, and ${wanted} are needed. Paste the line of column names above it.`,
    );
  }
  if (second && second.length !== first.length) {
    throw refuse(
      `There are ${counted(first.length, "name")} but ${counted(second.length, "cell")}.`,
    );
  }
  return names.map((name, at) => [name, (second ?? first)[at]]);
}

function fromJson(text) {
  try {
    return Object.entries([JSON.parse(text)].flat()[0]);
  } catch (error) {
    throw refuse(`That is not valid JSON: ${error.message}`);
  }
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
