// What tells one version from another, in a list or a heading.

import { html } from "../kit/dom.js";
import { counted, exact, leaves } from "../kit/format.js";
import { hasLeaves, kindName, ofFirstTarget } from "../kit/kinds.js";
import { SCORES, isFigure, mainScores } from "./scores.js";

const BRIEFEST = ["auc", "accuracy", "concordance", "deviance_explained", "r2"];

export const shapeOf = (each) => (hasLeaves(each) ? leaves(each.leaves) : kindName(each));

export const editsOf = ({ edited }) => edited > 0 && `${counted(edited, "edit")} by hand`;

export function cutoffOf({ cutoff }) {
  const [label, probability] = Object.entries(cutoff ?? {})[0] ?? [];
  return cutoff && `${label} from ${exact(probability)}`;
}

export function briefScore(each) {
  const scores = ofFirstTarget(each, each.scores);
  const name = BRIEFEST.find((score) => isFigure(scores[score]));
  return name && `${SCORES.get(name).label} ${SCORES.get(name).shown(scores[name])}`;
}

export const scoresOf = (each) => [
  mainScores(each, each.scores ?? {})
    .slice(0, 2)
    .map(([label, shown]) => html("div", { class: "score" }, label, " ", shown)),
  each.scores ? html("small", {}, each.scores.method) : "–",
];
