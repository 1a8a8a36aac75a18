// A tree's nodes linked to one another, with a place for each box.

export const BOX = { width: 200, height: 64, across: 26, down: 11 };

/** By id. The API lists parents before their children. */
export function link(nodes) {
  const byId = new Map(nodes.map((node) => [node.id, { ...node, depth: 0, children: [] }]));
  for (const node of byId.values()) {
    if (node.left === null) continue;
    node.children = ["left", "right"].map((side) =>
      Object.assign(byId.get(node[side]), { parent: node, side, depth: node.depth + 1 }),
    );
  }
  for (const node of [...byId.values()].reverse()) {
    node.leaves = node.children.reduce((sum, child) => sum + child.leaves, 0) || 1;
  }
  return byId;
}

export function lineage(node) {
  const line = [];
  for (let each = node; each; each = each.parent) line.push(each);
  return line.reverse();
}

/** A node and all that lie below it, parents first. */
function subtree(node) {
  const found = [node];
  for (const each of found) found.push(...each.children);
  return found;
}

/** The splits to open so that about `ends` boxes end a subtree, the fullest first. */
export function fullest(top, ends) {
  const splits = subtree(top).filter((node) => node.children.length);
  // The sort is stable and no child is fuller than its parent, so parents come first.
  return new Set(
    splits
      .sort((a, b) => b.samples - a.samples)
      .slice(0, ends - 1)
      .map((n) => n.id),
  );
}

/**
 * Gives each visible node `x` and `y`, and lists them in reading order. Siblings sit as close as
 * their subtrees allow at every depth. There is no recursion, since a tree can be too deep for it.
 */
export function arrange(root, open) {
  const visible = [];
  for (const waiting = [root]; waiting.length;) {
    const node = waiting.pop();
    visible.push(node);
    if (open.has(node.id)) waiting.push(node.children[1], node.children[0]);
  }
  const outlines = new Map(); // For each depth below a node, its [top, bottom] from that node.
  for (const node of [...visible].reverse()) {
    const [upper, lower] = open.has(node.id) ? node.children.map((n) => outlines.get(n)) : [[], []];
    const overlaps = upper.slice(0, lower.length).map(([, bottom], at) => bottom - lower[at][0]);
    const half = (node.spread = (Math.max(0, ...overlaps) + BOX.height + BOX.down) / 2);
    const below = (upper.length > lower.length ? upper : lower).map((_, at) => [
      upper[at] ? upper[at][0] - half : lower[at][0] + half,
      lower[at] ? lower[at][1] + half : upper[at][1] - half,
    ]);
    outlines.set(node, [[0, 0], ...below]);
  }
  const top = Math.min(...outlines.get(root).map(([each]) => each));
  for (const node of visible) {
    const { parent, side, depth } = node;
    node.x = depth * (BOX.width + BOX.across);
    node.y = parent ? parent.y + (side === "left" ? -parent.spread : parent.spread) : -top;
  }
  return visible;
}
