// The tree, from left to right. Each box says which branch leads to it, so edges need no labels.

import { button, fill, html, note, select, svg } from "../kit/dom.js";
import { leaves } from "../kit/format.js";
import { BOX, arrange, fullest, lineage, link } from "./branches.js";
import { nodeDetails, nodeFace } from "./node.js";
import { outcomeOf } from "./outcome.js";
import { viewport } from "./viewport.js";

const MOST_ENDS = 800; // More boxes make the page slow. Any node can still be opened by hand.
const HINT =
  "Choose a box for its details. Arrow keys move through the tree, and Enter folds a branch.";

export class TreeView {
  #version;
  #nodes;
  #byId;
  #root;
  #open;
  #chosen;
  #outcome;
  #ends;
  #viewport;
  #target = 0;
  #lit = new Set();
  #boxes = new Map();
  #drawing = html("div", { class: "drawing", role: "tree", "aria-label": "Decision tree" });
  #legend = html("div", { class: "legend" });
  #shown = html("span", { class: "note" });
  #details = html("div", { class: "details", "aria-live": "polite" });

  /** It starts folded to about `ends` boxes, and shrinks to fit as far as the scale `least`. */
  constructor(version, nodes, { ends = 12, least = 0.75 } = {}) {
    this.#viewport = viewport(this.#drawing, least);
    this.#version = version;
    this.#ends = ends;
    this.#drawing.addEventListener("keydown", (event) => this.#onKey(event));
    const tools = html(
      "div",
      { class: "tools" },
      this.#shown,
      this.#targetChoice(),
      button("Fold", () => this.#unfoldTo(Math.ceil((this.#open.size + 1) / 2))),
      button("Unfold", () => this.#unfoldTo(2 * (this.#open.size + 1))),
      this.#viewport.controls,
    );
    this.element = html(
      "div",
      { class: "tree" },
      html("div", { class: "toolbar" }, this.#legend, tools),
      this.#viewport.element,
      this.#details,
    );
    this.show(nodes);
    this.#frameOnceLaidOut();
  }

  show(nodes) {
    this.#nodes = nodes;
    this.#byId = link(nodes);
    this.#root = this.#chosen = this.#byId.get(nodes[0].id);
    fill(this.#details, note(HINT));
    this.#unfoldTo(this.#ends);
  }

  /** Lights the path to a leaf, or with null puts it out. */
  light(leaf) {
    this.#chosen = this.#byId.get(leaf) ?? this.#root;
    this.#lit = new Set(leaf === null ? [] : lineage(this.#chosen).map((node) => node.id));
    this.#unfoldTo(this.#ends);
  }

  #frameOnceLaidOut() {
    let width = 0;
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width === width) return;
      width = contentRect.width;
      requestAnimationFrame(() => this.#frame());
    }).observe(this.element);
  }

  #frame() {
    this.#viewport.resize();
    this.#viewport.centre(this.#chosen.x + BOX.width / 2, this.#chosen.y + BOX.height / 2);
  }

  #targetChoice() {
    const { target } = this.#version;
    const onchange = (event) => {
      this.#target = event.target.selectedIndex;
      this.#draw();
    };
    return (
      Array.isArray(target) && select(target, target[0], { onchange, "aria-label": "Target shown" })
    );
  }

  #unfoldTo(ends) {
    this.#open = fullest(this.#byId, Math.min(ends, MOST_ENDS));
    for (const id of this.#lit) if (this.#byId.get(id).children.length) this.#open.add(id);
    this.#draw();
    this.#frame();
  }

  #draw() {
    this.#outcome = outcomeOf(this.#version, this.#nodes, this.#target);
    const visible = arrange(this.#root, this.#open);
    if (!visible.includes(this.#chosen)) this.#chosen = this.#root;
    const width = Math.max(...visible.map(({ x }) => x)) + BOX.width + 24;
    const height = Math.max(...visible.map(({ y }) => y)) + BOX.height;
    this.#boxes = new Map(visible.map((node) => [node, this.#box(node)]));
    this.#drawing.classList.toggle("has-path", this.#lit.size > 0);
    fill(
      this.#drawing,
      svg(
        "svg",
        { width, height, "aria-hidden": "true" },
        visible.slice(1).map((n) => this.#edge(n)),
      ),
      [...this.#boxes.values()],
    );
    fill(this.#legend, html("b", {}, this.#outcome.name), this.#outcome.legend());
    fill(
      this.#shown,
      leaves(this.#root.leaves),
      visible.length < this.#byId.size && ", some folded",
    );
    this.#viewport.resize(width, height);
  }

  #edge(node) {
    const [x, y] = [node.parent.x + BOX.width, node.parent.y + BOX.height / 2];
    const [bend, end] = [x + BOX.across / 2, node.y + BOX.height / 2];
    return svg("path", {
      class: this.#lit.has(node.id) ? "edge lit" : "edge",
      d: `M${x} ${y}C${bend} ${y} ${bend} ${end} ${node.x} ${end}`,
      "stroke-width": 1.25 + (7 * node.samples) / this.#root.samples,
    });
  }

  #box(node) {
    const [isSplit, isOpen, isLit] = [
      node.children.length > 0,
      this.#open.has(node.id),
      this.#lit.has(node.id),
    ];
    const fold = html(
      "span",
      { class: "fold", "aria-hidden": "true" },
      isOpen ? "−" : `+${node.leaves}`,
    );
    return html(
      "div",
      {
        class: `node ${isSplit ? "split" : "leaf"}${isLit ? " lit" : ""}`,
        role: "treeitem",
        tabindex: node === this.#chosen ? 0 : -1,
        "data-node": node.id,
        "aria-level": node.depth + 1,
        "aria-expanded": isSplit && String(isOpen),
        "aria-current": isLit && "true",
        style: {
          left: `${node.x}px`,
          top: `${node.y}px`,
          width: `${BOX.width}px`,
          height: `${BOX.height}px`,
        },
        onclick: (event) => (event.target === fold ? this.#toggle(node) : this.#choose(node)),
      },
      nodeFace(node, this.#outcome),
      isSplit && fold,
    );
  }

  #choose(node) {
    if (!node) return;
    this.#boxes.get(this.#chosen)?.setAttribute("tabindex", -1);
    this.#chosen = node;
    this.#boxes.get(node).setAttribute("tabindex", 0);
    this.#boxes.get(node).focus();
    fill(this.#details, nodeDetails(node, this.#outcome));
  }

  #toggle(node) {
    if (!node.children.length) return this.#choose(node);
    if (!this.#open.delete(node.id)) this.#open.add(node.id);
    this.#draw();
    this.#choose(node);
  }

  /** The keys of any tree view, as the ARIA practices give them. */
  #onKey(event) {
    const [node, order] = [this.#chosen, [...this.#boxes.keys()]];
    const isOpen = this.#open.has(node.id);
    const act = {
      ArrowDown: () => this.#choose(order[order.indexOf(node) + 1]),
      ArrowUp: () => this.#choose(order[order.indexOf(node) - 1]),
      ArrowRight: () => (isOpen ? this.#choose(node.children[0]) : this.#toggle(node)),
      ArrowLeft: () => (isOpen ? this.#toggle(node) : this.#choose(node.parent)),
      Home: () => this.#choose(order[0]),
      End: () => this.#choose(order.at(-1)),
      Enter: () => this.#toggle(node),
      " ": () => this.#toggle(node),
    }[event.key];
    if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act();
  }
}
