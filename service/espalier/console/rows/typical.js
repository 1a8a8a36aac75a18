// A middling row. The API gives no medians, so each feature is narrowed down by its own splits,
// from the fullest, always to the side that has more rows. An ensemble shows no splits, so its row
// has the middle of each range and each first level.

import { get, versionPath } from "../kit/api.js";

const MOST_ROWS = 50_000; // Beyond this the grown tree is too large to fetch for the purpose.

export const asNumber = (feature, value) =>
  feature.type === "date" ? Date.parse(/T[\d:.]+$/.test(value) ? `${value}Z` : value) : value;

export const asDay = (milliseconds) => new Date(milliseconds).toISOString().slice(0, 10);

export async function typicalRow(version, ownNodes) {
  const wantsGrown = version.pruning && version.rows <= MOST_ROWS;
  const nodes = wantsGrown
    ? (await get(`${versionPath(version)}/tree`, { alpha: 0 })).nodes
    : (ownNodes ?? []);
  const samples = new Map(nodes.map((node) => [node.id, node.samples]));
  const splits = new Map(version.features.map(({ name }) => [name, []]));
  for (const node of [...nodes].sort((a, b) => b.samples - a.samples)) {
    const isLeftFuller = samples.get(node.left) >= samples.get(node.right);
    splits.get(node.feature)?.push({ ...node, isLeftFuller });
  }
  return new Map(
    version.features.map((feature) => [
      feature.name,
      (feature.levels ? usualLevel : middle)(feature, splits.get(feature.name)),
    ]),
  );
}

function usualLevel({ levels }, splits) {
  for (const split of splits) {
    const left = new Set(split.levels);
    const remaining = levels.filter((level) => left.has(level) === split.isLeftFuller);
    if (remaining.length) levels = remaining;
  }
  return levels[0];
}

function middle(feature, splits) {
  if (!feature.range) return null;
  let [low, high] = feature.range.map((end) => asNumber(feature, end));
  const isWhole = Number.isInteger(low) && Number.isInteger(high);
  for (const { threshold, isLeftFuller } of splits.filter((each) => each.threshold !== null)) {
    const cut = asNumber(feature, threshold);
    if (cut > low && cut < high) [low, high] = isLeftFuller ? [low, cut] : [cut, high];
  }
  const centre = (low + high) / 2;
  const [plain, exact] =
    feature.type === "date"
      ? [[asDay(centre)], new Date(centre).toISOString()]
      : [
          [
            isWhole ? Math.round(centre) : NaN,
            ...[3, 4, 5, 6].map((digits) => Number(centre.toPrecision(digits))),
          ],
          centre,
        ];
  return (
    plain.find((each) => asNumber(feature, each) >= low && asNumber(feature, each) <= high) ?? exact
  );
}
