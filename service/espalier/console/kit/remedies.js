// The server words its remedies for a program: "set header_line". Here they are put in the
// screen's words, and beside the control that they mean. A room only says which control `sets`
// which option, and `attempt` and `warnings` do the rest.

import { html } from "./dom.js";
import { LABELS } from "./options.js";

/** Marks a control as the one for an option of the API, and returns it. */
export function sets(option, control) {
  control.dataset.option = option;
  return control;
}

/** Marks a control as the one that mends a column's cells, and returns it. */
export function holds(column, control) {
  control.dataset.column = column;
  return control;
}

// Each is the server's phrase and the screen's, in which {option} stands for a control's label.
const PHRASES = [
  [/ ?If you sent a file with curl.*?line ends\./, ""],
  [/ ?In a query string, give a list by repeating the option\./, ""],
  [/ ?GET \/\S* lists [\w ]+\./, ""],
  [/ ?\(ESPALIER_\w+\)/, ""],
  [/Send the request again( after Retry-After seconds)?/, "Try again"],
  [/([Ss]et) header_line=(\d+)/, "$1 {header_line} to $2"],
  [/([Ss]et) keep_all/, "$1 {keep_all} to “Read as rows”"],
  [/header_line or separator/, "{header_line} or {separator}"],
  [/name its encoding, as in encoding=/, "set {encoding}, such as to "],
  [/([Ss]et) (encoding|decimal|task)(?=[.,]| to )/, "$1 {$2}"],
  [/(\{task\} to|or to) classification/, "$1 “A class”"],
  [/\{task\} to regression/, "{task} to “A number”"],
  [/Name one in sheet/, "Name one in {sheet}"],
  [/Name that date in time/, "Choose that date in {time}"],
  [/name (it|the column) in ignore/, "untick it"],
  [/name it in features/, "tick it"],
  [/name (it|the column|the target) in categorical/, "read $1 as a category"],
  [/Codes belong in categorical/, "If these are codes, read the column as a category"],
  [/the levels in ordered/, "the column's levels"],
  [/\/prune finds/, "The Prune tab finds"],
  [/Set a cutoff with \/revise/, "Set a cutoff on the Prune or Cutoff tab"],
  [/ Read it again before you move it/, " Reload to see where it stands"],
  [/Move or remove the alias first/, "First remove that alias, on the Versions tab"],
  [/is in both (\w+) and (\w+)/, "is in both {$1} and {$2}"],
  [/^holdout: from is/, "{holdout}: the first held out is"],
  [/metrics\.holdout/, "the held-out scores"],
  [/('s|the| and) protected(?=\.| and | of | for )/, "$1 protected columns"],
  [/ To change any, give it, or null\./, ""],
  [/only the decisions, use cutoff/, "only the decisions, set a cutoff instead"],
  [/Train again with keep_data/, "Train again, and let the server keep the columns"],
  [/Check the route, or use another key/, "Use another key"],
  [/a valid integer/, "a whole number"],
  [/a valid number/, "a number"],
  [/greater than or equal to/, "at least"],
  [/less than or equal to/, "at most"],
  [/The body is/, "The file is"],
  // The API counts rows from 0, and a reader from 1.
  [/\b([Rr]ow) (\d+)(?=:| has| lacks)/, (_, word, number) => `${word} ${Number(number) + 1}`],
  [/Give a depth to grow it even so/, "Fill in {grow} to split it even so"],
  [/class_weight or loss/, "{class_weight}"],
  [/,? or send null for a gap|, or null for a gap/, ", or leave it empty"],
  [/Send a number/, "Write a number"],
  [/Send null for a missing value/, "Leave a missing value empty"],
  [/Give it here, or set it with \/revise/, "Choose it in {favourable}"],
  [/Score with record set to true/, "Record some on the Explain tab, or through the API"],
  // An option that opens a sentence about its value, or whose name is no English word.
  [/^([a-z]+)(?=: | is ["\d[{-])/, "{$1}"],
  [/(?<![{\w])([a-z]+(?:_[a-z]+)+)(?![}\w])/, "{$1}"],
].map(([phrase, words]) => [new RegExp(phrase, "g"), words]);

const NOT_OFFERED = /, or set absent to "missing"( or "zero")?| A (body|query) that works: .*/;
const QUOTED = /"(?:[^"\\]|\\.)*"/g;
const OPTION = /\{([a-z_]+)\}/g;

/** The nearest to `place` of the controls that are on offer. */
function controlWith(key, value, place = document.body) {
  const selector = `[data-${key}="${CSS.escape(value)}"]:not(:disabled)`;
  for (let around = place; around; around = around.parentElement) {
    const found = around.querySelector(selector);
    if (found) return found;
  }
  return null;
}

function labelOf(option) {
  const label = LABELS[option] ?? controlWith("option", option)?.labels?.[0]?.textContent;
  return label ? `“${label}”` : option;
}

/** Each sentence's text, and the options that it names. What it quotes is the user's, and stays. */
function sentencesOf(message) {
  message = withChoicesNamed(message.replace(NOT_OFFERED, ""));
  const quoted = message.match(QUOTED) ?? [];
  let text = message.replace(QUOTED, '""');
  for (const [phrase, words] of PHRASES) text = text.replace(phrase, words);
  return text.split(/(?<=[.?]) (?=[A-Z"{])/).map((sentence) => ({
    options: [...sentence.matchAll(OPTION)].map(([, option]) => option),
    text: sentence.replace(OPTION, (_, name) => labelOf(name)).replace(/""/g, () => quoted.shift()),
  }));
}

/** The choices of how to read a cell, as their lists show them. */
function withChoicesNamed(message) {
  return message.replace(/Set (decimal|date_order) to .*/, (remedy, option) => {
    const choices = [...(controlWith("option", option)?.options ?? [])];
    return remedy.replace(/"([^"]+)"/g, (quoted, own) => {
      const choice = choices.find(({ value }) => value === own);
      return choice ? `“${choice.text}”` : quoted;
    });
  });
}

const joined = (sentences) => sentences.map(({ text }) => text).join(" ");
export const inScreenWords = (message) => joined(sentencesOf(message));

let remedies = 0;

/** Writes each remedy beside its control, and returns a function that takes them away. */
export function pointAtControls({ message, errors = [] }, place) {
  const said = new Map();
  const say = (control, text) => control && !said.has(control) && said.set(control, text);
  for (const { option, column, message: fault } of errors) {
    if (option) say(controlWith("option", option, place), inScreenWords(fault));
    else if (column) say(controlWith("column", column, place), inScreenWords(fault));
  }
  const sentences = sentencesOf(message);
  for (const option of sentences.flatMap(({ options }) => options)) {
    const text = joined(sentences.filter(({ options }) => options.includes(option)));
    say(controlWith("option", option, place), text);
  }
  const unmarks = [...said].map(([control, text]) => mark(control, text));
  // Whoever is typing or choosing keeps their place.
  const [first] = said.keys();
  if (!document.activeElement?.matches("select, textarea, input:not([type=file])")) first?.focus();
  return () => unmarks.forEach((unmark) => unmark());
}

function mark(control, text) {
  const remedy = html("small", { class: "remedy", id: `remedy-${++remedies}` }, text);
  control.closest("details")?.setAttribute("open", "");
  (control.closest("label") ?? control).after(remedy);
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-errormessage", remedy.id);
  function unmark() {
    remedy.remove();
    if (control.getAttribute("aria-errormessage") !== remedy.id) return;
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-errormessage");
  }
  control.addEventListener("input", unmark, { once: true });
  return unmark;
}
