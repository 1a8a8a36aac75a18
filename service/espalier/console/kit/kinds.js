// The kinds of model: one tree, or an ensemble of many.

import { counted, leaves } from "./format.js";

export const KINDS = new Map([
  ["tree", "One tree"],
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

export const isEnsemble = ({ kind }) => kind !== "tree";
export const hasCounterfactuals = (version) => !isEnsemble(version) && !version.imported_from;
export const hasTwoClasses = ({ target, classes }) =>
  !Array.isArray(target) && classes?.length === 2;
export const sizeOf = (version) =>
  isEnsemble(version) ? counted(version.trees, "tree") : leaves(version.leaves);
export const oneTreeOnly = (what) => `${what} to one tree only, and this version is an ensemble.`;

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
