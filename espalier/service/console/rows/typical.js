// A middling row. The API gives no medians, but a tree's splits fall where its rows are.

import { get, versionPath } from "../api.js";

const MOST_ROWS = 50_000; // Beyond this the grown tree is too large to fetch for the purpose.

export const asNumber = (feature, value) =>
  feature.type === "date" ? Date.parse(/T[\d:.]+$/.test(value) ? `${value}Z` : value) : value;

export const asDay = (milliseconds) => new Date(milliseconds).toISOString().slice(0, 10);

export async function typicalRow(version, ownNodes) {
  const wantsGrown = version.pruning && version.rows <= MOST_ROWS;
  const nodes = wantsGrown ? (await get(`${versionPath(version)}/tree`, { alpha: 0 })).nodes : ownNodes;
  const samples = new Map(nodes.map((node) => [node.id, node.samples]));
  const splits = new Map(version.features.map(({ name }) => [name, []]));
  for (const node of nodes) splits.get(node.feature)?.push(node);
  return new Map(version.features.map((feature) => {
    const own = splits.get(feature.name);
    return [feature.name, feature.levels ? busiestLevel(feature, own[0], samples) : middle(feature, own)];
  }));
}

/** From the side of its highest split that has the most rows for each level. */
function busiestLevel({ levels }, split, samples) {
  if (!split?.levels) return levels[0];
  const left = new Set(split.levels);
  const right = levels.filter((level) => !left.has(level));
  const isLeft = samples.get(split.left) * right.length >= samples.get(split.right) * left.size;
  return (isLeft ? split.levels : right)[0] ?? levels[0];
}

/** The median of its thresholds, each counting for the rows that meet it. */
function middle(feature, splits) {
  if (!feature.range) return null;
  const [low, high] = feature.range.map((end) => asNumber(feature, end));
  const cuts = splits.filter(({ threshold }) => threshold !== null)
    .map(({ threshold, samples }) => [asNumber(feature, threshold), samples])
    .sort((a, b) => a[0] - b[0]);
  let ahead = cuts.reduce((sum, [, rows]) => sum + rows, 0) / 2;
  const [value] = cuts.find(([, rows]) => (ahead -= rows) <= 0) ?? [(low + high) / 2];
  if (feature.type === "date") return value - low < 86_400_000 ? feature.range[0] : asDay(value);
  const isWhole = Number.isInteger(low) && Number.isInteger(high) && high - low > 1;
  return Math.min(high, Math.max(low, isWhole ? Math.round(value) : Number(value.toPrecision(3))));
}
