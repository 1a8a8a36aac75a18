// What tells one version from another, in a list or a heading.

import { html } from "../kit/dom.js";
import { counted, exact, leaves } from "../kit/format.js";
import { cutoffOf, hasLeaves, hasPoints, kindName, ofFirstTarget } from "../kit/kinds.js";
import { SCORES, isFigure, mainScores } from "./scores.js";

const BRIEFEST = ["auc", "accuracy", "concordance", "deviance_explained", "r2"];

export function shapeOf(each) {
  if (hasLeaves(each)) return leaves(each.leaves);
  const hasLines = hasPoints(each) && each.leaves > 1;
  return hasLines ? `${kindName(each)} of ${counted(each.leaves, "line")}` : kindName(each);
}

export const editsOf = ({ edited }) => edited > 0 && `${counted(edited, "edit")} by hand`;

export function cutoffText({ cutoff }) {
  const [label, probability] = cutoffOf({ cutoff });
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
