// The row that is being worked on. It outlasts a reload, a tab and a version, but not the browser's
// tab, and is never in the address.

import { keep, recalled } from "../kit/memory.js";

const BLANK = {
  cells: [], // [name, value], as they would be sent.
  typed: [], // The names whose text was typed, and is not yet read.
  reading: {}, // The options that say how text is read.
  isExplained: false,
  madeUp: [], // The names whose values the console supplied.
  real: null, // How things stood before a counterfactual was tried.
  pasted: null,
  subject: "",
  recorded: null, // The id and version of the decision that these very cells were recorded as.
};

// One for each model, so that an answer that comes after its page has gone still reaches it.
const drafts = new Map();

export function rowDraft({ model }) {
  if (!drafts.has(model)) {
    const draft = { ...BLANK, ...recalled(`row/${model}`) };
    draft.change = (changes) => keep(`row/${model}`, Object.assign(draft, changes));
    drafts.set(model, draft);
  }
  return drafts.get(model);
}
