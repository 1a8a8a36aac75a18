// The panel beside the tree: a chosen node's details and what can be done to it, or else the edits.

import { lineage } from "../drawing/branches.js";
import { nodeDetails, nodeName } from "../drawing/node.js";
import { HINT } from "../drawing/tree.js";
import { leafEvidence } from "../evidence/leaf.js";
import { fill, html, linkButton, note } from "../kit/dom.js";
import { slot } from "../kit/feedback.js";
import { versionLink } from "../kit/routes.js";
import { editAt, editList } from "./edits.js";
import { nodeForm } from "./nodeform.js";

const GAP = 8; // Pixels between the panel and the edge of the window.

/** The same for two nodes just if the same splits lead to them, and so the same rows. */
const placeOf = (node) =>
  JSON.stringify(
    lineage(node).map(({ id, side, parent: { feature, threshold, levels, missing } = {} }) => [
      [id, side],
      [feature, threshold, levels, missing],
    ]),
  );

function lackOf({ imported_from, dataset }) {
  if (imported_from) return "An imported tree has no training table, so it is not edited here.";
  return dataset ? null : "To edit the tree, train again and let the server keep the table.";
}

export class Inspector {
  #version;
  #draft;
  #acts;
  #evidence;
  #form = null;
  #about = html("div", { class: "about", "aria-live": "polite" });
  #controls = html("div", { class: "controls" });
  status = slot();

  /** `acts` are `edit`, `reveal` and `dismiss`. */
  constructor(version, draft, acts) {
    [this.#version, this.#draft, this.#acts] = [version, draft, acts];
    this.#evidence = leafEvidence(version);
    const onkeydown = ({ key }) => key === "Escape" && acts.dismiss();
    this.element = html(
      "aside",
      { class: "inspector details", "aria-label": "The chosen node", onkeydown },
      this.#about,
      this.#controls,
    );
    keepInSight(this.element);
  }

  show(node, scale) {
    this.element.classList.toggle("has-node", Boolean(node));
    fill(this.#about, node ? this.#details(node, scale) : this.#welcome(scale));
    if (!node || lackOf(this.#version)) {
      this.#form = null;
      return fill(this.#controls, node && note(lackOf(this.#version)));
    }
    // An edit at a node leaves its rows as they were, so the form and its candidates stand.
    const place = placeOf(node);
    if (this.#form?.place !== place) {
      const form = nodeForm(this.#version, this.#draft, this.#acts.edit, this.status);
      this.#form = { ...form, place };
      if (!this.status.querySelector(".working")) fill(this.status);
      fill(this.#controls, form.element);
      this.element.scrollTop = 0;
    }
    this.#form.follow(node, scale);
  }

  #details(node, scale) {
    const { now, length } = this.#draft;
    return [
      html(
        "header",
        {},
        html(
          "h2",
          {},
          nodeName(node),
          node.by_hand && [" ", html("span", { class: "by-hand" }, "by hand")],
        ),
        linkButton("Close", this.#acts.dismiss),
      ),
      nodeDetails(node, scale, now),
      !node.children.length && !length && this.#evidence(node, scale),
      node.by_hand && editAt(node, this.#edits()),
    ];
  }

  #welcome({ labels, name }) {
    const [version, edits] = [this.#version, this.#edits()];
    const rules = `${versionLink(version, "rules")}?${new URLSearchParams(labels && { class: name })}`;
    return [
      html("h2", {}, lackOf(version) ? "Read the tree" : "Read and shape the tree"),
      html("p", {}, HINT),
      html(
        "p",
        {},
        lackOf(version) ??
          "At any box you can set the split, grow from there or snip. Nothing is saved until you publish.",
      ),
      !this.#draft.length &&
        html(
          "p",
          {},
          html(
            "a",
            { href: rules },
            `Rank the leaves by ${labels ? `their rate of ${name}` : name}`,
          ),
          ", with intervals.",
        ),
      edits.length > 0 && [
        html("h2", {}, "Edits"),
        editList(edits, this.#draft.now.nodes, this.#acts.reveal),
      ],
    ];
  }

  /** Those that are published, and then the draft's, whose notes may have changed since. */
  #edits() {
    const { edits, texts } = this.#draft;
    const own = edits.map((edit, at) => ({ ...edit, text: texts[at] }));
    return [...this.#version.edits, ...own];
  }
}

/** Ends the panel at the foot of the window, wherever its top lies, so its buttons are in sight. */
function keepInSight(panel) {
  const watching = new AbortController();
  function fit() {
    if (!panel.isConnected) return watching.abort();
    const { top, bottom } = panel.parentElement.getBoundingClientRect();
    const room = Math.min(bottom, innerHeight - GAP) - Math.max(top, GAP);
    panel.style.setProperty("--room", `${room}px`);
  }
  for (const name of ["scroll", "resize"]) addEventListener(name, fit, { signal: watching.signal });
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(panel);
}
