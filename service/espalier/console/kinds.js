// The kinds of model: one tree, or an ensemble of many.

import { counted, leaves } from "./format.js";

export const KINDS = new Map([
  ["tree", "One tree"],
  ["forest", "Random forest"],
  ["extra_trees", "Extra trees"],
  ["boosting", "Boosting"],
]);

export const kindName = ({ kind }) => KINDS.get(kind) ?? kind;
export const isEnsemble = ({ kind }) => kind !== "tree";
export const hasCounterfactuals = (version) => !isEnsemble(version) && !version.imported_from;
export const hasTwoClasses = ({ target, classes }) =>
  !Array.isArray(target) && classes?.length === 2;
export const sizeOf = (version) =>
  isEnsemble(version) ? counted(version.trees, "tree") : leaves(version.leaves);
export const oneTreeOnly = (what) => `${what} to one tree only, and this version is an ensemble.`;
