// The edits that shaped a tree: what was done, why, by whom and when.

import { html, linkButton } from "../kit/dom.js";
import { time } from "../kit/format.js";

function entry({ text, note, caller, version, time: made }) {
  const whence = made
    ? [caller && `By ${caller}`, `On version ${version}`, time(made)].filter(Boolean).join(" · ")
    : "Not published";
  return [text, " ", note && html("q", {}, note), " ", html("small", {}, whence)];
}

/** The edit that left a node as it is, since a later one at the same node undoes an earlier. */
const lastAt = (id, edits) => edits.findLast(({ node }) => node === id);

export function editAt({ id }, edits) {
  const edit = lastAt(id, edits);
  return edit && html("p", { class: "edit" }, entry(edit));
}

export function editList(edits, nodes, reveal) {
  const byHand = new Set(nodes.filter((node) => node.by_hand).map(({ id }) => id));
  const item = (edit) =>
    html(
      "li",
      { class: "edit" },
      entry(edit),
      byHand.has(edit.node) &&
        lastAt(edit.node, edits) === edit &&
        linkButton(`Show node ${edit.node}`, () => reveal(edit.node)),
    );
  return html("ol", { class: "edits" }, edits.map(item));
}
