// The kinds of model: one tree, a scorecard, or an ensemble of many trees.

import { counted, leaves } from "./format.js";

export const KINDS = new Map([
  ["tree", "One tree"],
  ["scorecard", "Scorecard"],
  ["forest", "Random forest"],
  ["extra_trees", "Extra trees"],
  ["boosting", "Boosting"],
]);

export const kindName = ({ kind }) => KINDS.get(kind) ?? kind;
export const isSurvival = ({ task }) => task === "survival";
/** A version's summary in a list has no options, and so does not say. */
export const exposureOf = ({ options }) => options?.exposure ?? null;
export const isRate = (version) => isSurvival(version) || exposureOf(version) !== null;

/** What a version predicts, in full. */
export function targetName(version) {
  const name = [version.target].flat().join(", ");
  if (isSurvival(version)) return `relative risk over ${name}`;
  return isRate(version) ? `${name} per ${exposureOf(version)}` : name;
}

/** What a prediction for the target `name` is, in brief. */
export const predictedName = (version, name) =>
  isSurvival(version) ? "Relative risk" : isRate(version) ? targetName(version) : name;

/** What the figure of several rows is, where they have no classes. */
export const averageName = (version) =>
  isSurvival(version) ? "relative risk" : isRate(version) ? "rate" : "mean";

/** The columns that an outcome is read from. */
export const outcomeColumns = ({ target, options: { exposure, event } }) =>
  [target, exposure, event?.column ?? event].flat().filter(Boolean);

export const hasLeaves = ({ kind }) => kind === "tree";
export const hasPoints = ({ kind }) => kind === "scorecard";
/** Whether a person can read the whole of it. */
export const isReadable = (version) => hasLeaves(version) || hasPoints(version);
export const hasCounterfactuals = (version) => isReadable(version) && !version.imported_from;
export const hasTwoClasses = ({ target, classes }) =>
  !Array.isArray(target) && classes?.length === 2;

/** The class that has a cutoff and its least probability, or neither. Takes options or a summary. */
export const cutoffOf = ({ cutoff }) => Object.entries(cutoff ?? {})[0] ?? [];

export const featureNamed = ({ features }, name) => features.find((each) => each.name === name);

/** A card with no splits is stored as one leaf, which is no term. */
export const cardSize = ({ trees, leaves: lines }) =>
  lines > trees ? { terms: trees, lines } : { terms: 0, lines: 0 };

export function sizeOf(version) {
  if (hasPoints(version)) return counted(cardSize(version).terms, "term");
  return hasLeaves(version) ? leaves(version.leaves) : counted(version.trees, "tree");
}

export function oneTreeOnly(what, version) {
  const kind = hasPoints(version) ? "a scorecard" : "an ensemble";
  return `${what} to one tree only, and this version is ${kind}.`;
}

/** With several targets, the first's part of an answer that is keyed by target. */
export const ofFirstTarget = ({ target }, metrics) =>
  (Array.isArray(target) ? metrics?.[target[0]] : metrics) ?? {};

/** The first target's classes as text, or undefined for a regression. */
export const classLabels = ({ target, classes }) =>
  (Array.isArray(target) ? classes?.[0] : classes)?.map(String);

/** The class that a reader watches: the rarest in training, of those that are not favourable. */
export function watchedClass(version) {
  const matrix = ofFirstTarget(version, version.metrics.training).confusion_matrix;
  const sized = classLabels(version).map((label, at) => ({
    label,
    size: matrix?.[at].reduce((a, b) => a + b) ?? -at,
  }));
  const others = sized.filter(({ label }) => label !== String(version.options.favourable));
  return others.sort((a, b) => a.size - b.size)[0]?.label;
}
