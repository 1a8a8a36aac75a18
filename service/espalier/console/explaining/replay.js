// A recorded decision explained again, for any favourable outcome.

import { TreeView } from "../drawing/tree.js";
import { cardOf, get, nodesOf, versionPath } from "../kit/api.js";
import { html, note } from "../kit/dom.js";
import { attempt, slot } from "../kit/feedback.js";
import { exposureOf, isRate } from "../kit/kinds.js";
import { choices } from "../kit/routes.js";
import { withOptions } from "../rows/file.js";
import { explanationView } from "./explanation.js";
import { riskView } from "./risk.js";
import { wishForm } from "./wish.js";

export async function replayView(decision) {
  const version = await get(versionPath(decision));
  const [nodes, card] = [await nodesOf(version), await cardOf(version)];
  const tree = nodes && new TreeView(version, nodes, { ends: 6 });
  const favourable = decision.options.favourable ?? version.options.favourable;
  const wish = wishForm(version, { ...decision.options, favourable }, () => show(false));
  const result = slot();

  const show = (isAsTold) =>
    attempt(result, "Replaying", async () => {
      const { query } = withOptions({}, wish.options());
      const answer = isAsTold ? decision : await get(`decisions/${decision.id}`, query);
      const lacks = wish.lacks(answer);
      if (isAsTold && !answer.explanation.counterfactuals) {
        lacks.counterfactuals = "The caller did not ask for these.";
      }
      const given = { times: decision.options.times, exposure: decision.row[exposureOf(version)] };
      const risk = isRate(version) && riskView(version, answer.explanation, nodes, given);
      return [
        explanationView(version, answer.explanation, lacks, { risk, card }),
        note(
          isAsTold
            ? "These are the reasons that the caller was given."
            : "This account is worked out now, and is not a record of what the caller was told.",
        ),
      ];
    });

  // Where the caller was given reasons, those come first.
  show(Boolean(decision.answer.reasons) && !choices().favourable);
  tree?.light(decision.explanation.leaf);
  return [html("div", { class: "wish" }, wish.element), result, tree?.element];
}
