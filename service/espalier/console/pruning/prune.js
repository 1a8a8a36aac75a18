// The Prune tab: a size and a cutoff, and which tree the page is showing.

import { TreeView } from "../drawing/tree.js";
import { empty, fill, html, linkButton, note, section } from "../kit/dom.js";
import { loaded } from "../kit/feedback.js";
import { leaves } from "../kit/format.js";
import { hasLeaves, hasPoints, hasTwoClasses, oneTreeOnly } from "../kit/kinds.js";
import { cutoffChoice } from "./cutoff.js";
import { sizeChoice } from "./size.js";

export async function pruneTab({ version, nodes: load }) {
  const cutoff =
    hasTwoClasses(version) &&
    html(
      "fieldset",
      {},
      loaded("Scoring each cutoff", () => cutoffChoice(version)),
    );
  if (!hasLeaves(version)) {
    const remedy = hasPoints(version) ? "train with fewer splits" : "train fewer trees";
    const lack = [oneTreeOnly("Pruning applies", version), ` For a smaller one, ${remedy}.`];
    if (!cutoff) return empty(lack);
    return html("div", { class: "measure pruning" }, section("Cutoff", cutoff), note(lack));
  }
  const nodes = await load();
  // Here the shape matters more than the words, so more is shown, and smaller.
  const tree = new TreeView(version, nodes, { ends: 32, least: 0.5 });
  const showing = html("p", { class: "showing", role: "status" });
  const waits = html("div");
  const saved = `version ${version.version} as it is saved, with ${leaves(version.leaves)}`;

  /** `step` is null for the saved tree, to which `goBack` returns. */
  function onpreview(step, goBack) {
    showing.classList.toggle("warning", step !== null);
    if (cutoff) cutoff.disabled = step !== null;
    fill(waits, step && html("p", {}, "Save this size first: a cutoff is for a saved tree."));
    if (!step) return fill(showing, `This is ${saved}. Move the slider to try another size.`);
    fill(
      showing,
      html("b", {}, `Only a preview of ${leaves(step.leaves)}. `),
      `Export, the report and the other tabs still give ${saved}. `,
      linkButton("Back to that", goBack),
    );
  }

  onpreview(null);
  const size = loaded("Scoring each size", (progress) =>
    sizeChoice(version, progress, { tree, nodes, onpreview }),
  );
  return [
    showing,
    html(
      "div",
      { class: "beside pruning" },
      section("Size", size),
      html("div", { class: "stays" }, tree.element),
      cutoff && section("Cutoff", waits, cutoff),
    ),
  ];
}
