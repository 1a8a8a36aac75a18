// What a size would be if it were saved: its tree at once, and then the server's whole preview.

import { get, versionPath } from "../kit/api.js";
import { button, fill, html, note, table, warning } from "../kit/dom.js";
import { attempt, problemBox, slot } from "../kit/feedback.js";
import { leaves } from "../kit/format.js";
import { runJob } from "../kit/jobs.js";
import { cutoffOf, hasTwoClasses, ofFirstTarget, watchedClass } from "../kit/kinds.js";
import { everyScore, scoreCell } from "../models/scores.js";

const MOST_ROWS = 20_000; // Beyond this, validating a size waits to be asked for.
const REST_MILLISECONDS = 200;

/** The request that both previews and saves a step, so that the two cannot differ. */
export const pruningAt = ({ model, version }, cost, { alpha }) => ({ model, version, alpha, cost });

/** Keeps one call of `work` in flight however often it is asked, and ends on the latest wish. */
function oneAtATime(work) {
  let [isBusy, isDue] = [false, false];
  return async () => {
    isDue = true;
    if (isBusy) return;
    for (isBusy = true; isDue;) {
      isDue = false;
      await work();
    }
    isBusy = false;
  };
}

/** Its `show` takes a step of the path, or null for the saved tree, whose nodes are `saved`. */
export function previewOf(version, cost, tree, saved) {
  let [step, timer, mayTrain] = [null, null, true];
  const [scores, trouble] = [slot(), slot()];
  const say = (words) => attempt(scores, "Scoring this size", async () => words);

  const draw = oneAtATime(async () => {
    const query = step && { alpha: step.alpha, cost };
    try {
      tree.show(query ? (await get(`${versionPath(version)}/tree`, query)).nodes : saved);
      fill(trouble);
    } catch (problem) {
      return fill(trouble, problemBox(problem, draw));
    }
    if (!step || !version.dataset || !mayTrain) return;
    if (version.rows > MOST_ROWS) return say(button("Score this size", score));
    clearTimeout(timer);
    timer = setTimeout(score, REST_MILLISECONDS);
  });

  const score = oneAtATime(() => {
    if (!step || !scores.isConnected) return null;
    const json = { ...pruningAt(version, cost, step), publish: false };
    return attempt(scores, "Scoring this size", async (progress) => {
      try {
        const made = await runJob("prune", { json }, progress);
        // Shrinkage is chosen again for each size, so its probabilities are known only now.
        if (progress.isWanted()) tree.show(made.nodes);
        return scoresBeside(version, made);
      } catch (problem) {
        if (problem.code !== "forbidden") throw problem;
        mayTrain = false;
        return note("Scoring a size, like saving it, needs a key that may train.");
      }
    });
  });

  function show(wanted) {
    step = wanted;
    clearTimeout(timer);
    say(null);
    draw();
  }

  const [label, least] = cutoffOf(version.options);
  const kept = `Every size keeps the cutoff of ${least} for ${label}, but its recall may differ.`;
  const element = [trouble, label !== undefined && warning(kept), scores];
  return { element, show };
}

function scoresBeside(version, made) {
  const both = [version, made].map((each) => ofFirstTarget(each, each.metrics.validation));
  const [cutoffClass] = cutoffOf(version.options);
  const watched = hasTwoClasses(version) && (cutoffClass ?? watchedClass(version));
  const wanted = watched ? [`Recall of ${watched}`, `Precision of ${watched}`] : [];
  const rows = everyScore(both[1])
    .filter(({ isMain, label }) => isMain || wanted.includes(label))
    .map((score) => [score.label, ...both.map((scores) => scoreCell(score, scores))]);
  const headings = ["In validation", "#As saved", `#${leaves(made.leaves)}`];
  return rows.length > 0 && html("div", { class: "size-scores" }, table(headings, rows));
}
