// The tree, from left to right. Each box says which branch leads to it, so edges need no labels.

import { button, fill, html, linkButton, note, select, svg } from "../kit/dom.js";
import { leaves } from "../kit/format.js";
import { choices, remember } from "../kit/routes.js";
import { BOX, arrange, fullest, lineage, link } from "./branches.js";
import { nodeDetails, nodeFace, nodeName } from "./node.js";
import { decisionText, scaleOf } from "./scale.js";
import { viewport } from "./viewport.js";

const MOST_ENDS = 800; // More boxes make the page slow. Any node can still be opened by hand.
const CHANGED_ENDS = 6;
export const HINT =
  "Choose a box for its details. Arrow keys move through the tree, and Enter folds a branch.";

const middle = (node) => [node.x + BOX.width / 2, node.y + BOX.height / 2];

export class TreeView {
  #version;
  #nodes;
  #byId;
  #root;
  #open;
  #current; // The box that Tab reaches.
  #isChosen = false; // Whether its details are shown.
  #onChoose;
  #scale;
  #ends;
  #viewport;
  #target = 0;
  #lit = new Set();
  #boxes = new Map();
  #drawing = html("div", { class: "drawing", role: "tree", "aria-label": "Decision tree" });
  #edges = svg("svg", { preserveAspectRatio: "none", "aria-hidden": "true" });
  #classChoice = html("span");
  #legend = html("span", { class: "legend" });
  #shown = html("span", { class: "note" });
  #details = html("div", { class: "details", "aria-live": "polite" });

  /**
   * It starts folded to about `ends` boxes, and shrinks to fit as far as the scale `least`. With
   * `onChoose`, the caller shows the details: it gets a node, or null, and the scale.
   */
  constructor(version, nodes, { ends = 12, least = 0.75, onChoose } = {}) {
    this.#viewport = viewport(this.#drawing, this.#edges, least);
    this.#ends = ends;
    this.#onChoose = onChoose ?? ((node) => this.#showDetails(node));
    this.#drawing.addEventListener("keydown", (event) => this.#onKey(event));
    const tools = html(
      "div",
      { class: "tools" },
      this.#shown,
      button("Fold", () => this.#unfoldTo(Math.ceil((this.#open.size + 1) / 2))),
      button("Unfold", () => this.#unfoldTo(2 * (this.#open.size + 1))),
      this.#viewport.controls,
    );
    const key = [this.#targetChoice(version), this.#classChoice, this.#legend];
    this.element = html(
      "div",
      { class: "tree" },
      html("div", { class: "toolbar" }, html("div", { class: "legend" }, key), tools),
      this.#viewport.element,
      !onChoose && this.#details,
    );
    this.show(nodes, version);
    this.#frameOnceLaidOut();
  }

  /** Draws another tree afresh. A preview gives its own `version`, whose cutoff may differ. */
  show(nodes, version = this.#version) {
    this.#take(nodes, version);
    [this.#current, this.#isChosen] = [this.#root, false];
    this.#unfoldTo(this.#ends);
    this.#announce();
  }

  /** Draws the tree after a change at one node, which it chooses. The other folds stay. */
  change(nodes, version, id) {
    const hadFocus = this.#drawing.contains(document.activeElement);
    this.#take(nodes, version);
    const node = this.#byId.get(id) ?? this.#root;
    const kept = [...this.#open].filter((each) => this.#byId.get(each)?.children.length);
    this.#open = new Set([...kept, ...fullest(node, node.parent ? CHANGED_ENDS : this.#ends)]);
    this.reveal(node.id, hadFocus);
  }

  /** Unfolds the way to a node, and chooses it. */
  reveal(id, takesFocus = true) {
    const node = this.#byId.get(id);
    if (!node) return;
    for (const above of lineage(node).slice(0, -1)) this.#open.add(above.id);
    [this.#current, this.#isChosen] = [node, true];
    this.#draw();
    this.#frame();
    this.#announce();
    if (takesFocus) this.focus();
    this.#bringIntoSight();
  }

  /** Lights the path to a leaf, or with null puts it out. */
  light(leaf) {
    [this.#current, this.#isChosen] = [this.#byId.get(leaf) ?? this.#root, false];
    this.#lit = new Set(leaf === null ? [] : lineage(this.#current).map((node) => node.id));
    this.#unfoldTo(this.#ends);
    this.#announce();
  }

  focus() {
    this.#boxes.get(this.#current).focus();
  }

  /** Puts the details away. */
  dismiss() {
    this.#isChosen = false;
    this.#mark(this.#current);
    this.#announce();
    this.focus();
  }

  #take(nodes, version) {
    [this.#nodes, this.#version, this.#byId] = [nodes, version, link(nodes)];
    this.#root = this.#byId.get(nodes[0].id);
  }

  #announce() {
    this.#onChoose(this.#isChosen ? this.#current : null, this.#scale);
  }

  #showDetails(node) {
    this.#details.classList.toggle("is-open", Boolean(node));
    if (!node) return fill(this.#details, note(HINT));
    const close = linkButton("Close", () => this.dismiss());
    fill(
      this.#details,
      html("header", {}, html("b", {}, nodeName(node)), close),
      nodeDetails(node, this.#scale, this.#version),
    );
  }

  #frameOnceLaidOut() {
    let width = 0;
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width === width) return;
      const isFirst = !width;
      width = contentRect.width;
      requestAnimationFrame(() => {
        this.#frame();
        if (isFirst && this.#isChosen) this.#bringIntoSight();
      });
    }).observe(this.element);
  }

  #frame() {
    this.#viewport.resize();
    const [x, y] = middle(this.#current);
    // A chosen node's split is read in the boxes after it, so they are framed with it.
    const hasSplit = this.#isChosen && this.#open.has(this.#current.id);
    this.#viewport.centre(x + (hasSplit ? (BOX.width + BOX.across) / 2 : 0), y);
  }

  #targetChoice({ target }) {
    const onchange = (event) => {
      this.#target = event.target.selectedIndex;
      this.#rescale();
    };
    return (
      Array.isArray(target) && select(target, target[0], { onchange, "aria-label": "Target shown" })
    );
  }

  #offerClasses() {
    const { labels, name, outcome } = this.#scale;
    const old = this.#classChoice.querySelector("select");
    if (old?.dataset.target === outcome.name) return void (old.value = name);
    const onchange = ({ target }) => (remember({ class: target.value }), this.#rescale());
    const choice =
      labels &&
      select(labels, name, { onchange, "aria-label": "Class shown", "data-target": outcome.name });
    fill(this.#classChoice, html("b", {}, outcome.title), choice && [": probability of ", choice]);
  }

  #rescale() {
    this.#draw();
    this.#announce();
  }

  #unfoldTo(ends) {
    this.#open = fullest(this.#root, Math.min(ends, MOST_ENDS));
    for (const id of this.#lit) if (this.#byId.get(id).children.length) this.#open.add(id);
    this.#draw();
    this.#frame();
  }

  #draw() {
    const scale = scaleOf(this.#version, this.#nodes, this.#target, choices().class);
    this.#scale = scale;
    this.#offerClasses();
    const visible = arrange(this.#root, this.#open);
    const width = Math.max(...visible.map(({ x }) => x)) + BOX.width + 24;
    const height = Math.max(...visible.map(({ y }) => y)) + BOX.height;
    this.#boxes = new Map(visible.map((node) => [node, this.#box(node)]));
    if (!this.#boxes.has(this.#current)) {
      this.#current = lineage(this.#current).findLast((node) => this.#boxes.has(node));
      this.#announce();
    }
    this.#mark(this.#current);
    this.element.classList.toggle("has-path", this.#lit.size > 0);
    fill(this.#drawing, [...this.#boxes.values()]);
    fill(
      this.#edges,
      visible.slice(1).map((node) => this.#edge(node)),
      visible.map((node) => this.#block(node)),
    );
    const decision = decisionText(this.#version);
    fill(
      this.#legend,
      scale.legend(),
      scale.labels?.length > 2 && scale.outcome.legend(),
      decision && html("b", { class: "decides" }, decision),
    );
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

  /** Stands in for a box from far off, where a browser leaves most of a tall drawing unpainted. */
  #block(node) {
    const [{ x, y }, { width, height }, colour] = [node, BOX, this.#scale.colour(node)];
    return svg("rect", { class: "block", x, y, width, height, fill: colour, stroke: colour });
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
    const onclick = (event) => {
      if (event.target === fold) return this.#toggle(node);
      this.#viewport.approach(...middle(node));
      this.#choose(node);
    };
    return html(
      "div",
      {
        class: ["node", isSplit ? "split" : "leaf", isLit && "lit", node.by_hand && "edited"]
          .filter(Boolean)
          .join(" "),
        role: "treeitem",
        tabindex: -1,
        "data-node": node.id,
        "aria-level": node.depth + 1,
        "aria-expanded": isSplit && String(isOpen),
        "aria-current": isLit && "true",
        style: {
          left: `${node.x}px`,
          top: `${node.y}px`,
          width: `${BOX.width}px`,
          height: `${BOX.height}px`,
          backgroundColor: this.#scale.colour(node),
        },
        onclick,
      },
      nodeFace(node, this.#scale),
      isSplit && fold,
    );
  }

  #mark(node) {
    const box = this.#boxes.get(node);
    box.setAttribute("tabindex", node === this.#current ? 0 : -1);
    box.setAttribute("aria-selected", node === this.#current && this.#isChosen);
  }

  #choose(node) {
    if (!node) return;
    const before = this.#current;
    [this.#current, this.#isChosen] = [node, true];
    for (const each of [before, node]) this.#mark(each);
    this.#announce();
    this.focus();
    this.#bringIntoSight();
  }

  #bringIntoSight() {
    this.#boxes.get(this.#current).scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #toggle(node) {
    if (!node.children.length) return this.#choose(node);
    if (!this.#open.delete(node.id)) this.#open.add(node.id);
    this.#current = node;
    this.#draw();
    this.#choose(node);
  }

  /** The keys of any tree view, as the ARIA practices give them. */
  #onKey(event) {
    const [node, order] = [this.#current, [...this.#boxes.keys()]];
    const isOpen = this.#open.has(node.id);
    const act = {
      ArrowDown: () => this.#choose(order[order.indexOf(node) + 1]),
      ArrowUp: () => this.#choose(order[order.indexOf(node) - 1]),
      ArrowRight: () => (isOpen ? this.#choose(node.children[0]) : this.#toggle(node)),
      ArrowLeft: () => (isOpen ? this.#toggle(node) : this.#choose(node.parent)),
      Home: () => this.#choose(order[0]),
      End: () => this.#choose(order.at(-1)),
      Enter: () => this.#toggle(node),
      " ": () => this.#choose(node),
      Escape: () => this.dismiss(),
    }[event.key];
    if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act();
  }
}
