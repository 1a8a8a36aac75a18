// What the subject wants. It has no default, since a wrong guess would reverse every reason.

import { field, folded, input, select, ticked } from "../kit/dom.js";
import { capital } from "../kit/format.js";
import { averageName, hasCounterfactuals, isRate } from "../kit/kinds.js";
import { sets } from "../kit/remedies.js";
import { choices, remember } from "../kit/routes.js";

const namesIn = (text) => [...new URLSearchParams(text).keys()];
const asText = (names) => String(new URLSearchParams(names.map((name) => [name, ""])));

/**
 * The choices are in the address. Where that has none they are those of `usual`, which is in the
 * shape of `options()`. `hint` goes below the favourable outcome.
 */
export function wishForm(version, usual, onwish, hint = "What the subject wants.") {
  if (Array.isArray(version.target)) {
    const lack = "A model with several targets has no one favourable outcome.";
    return {
      options: () => ({ include: ["contributions"] }),
      lacks: () => ({ reasons: lack, counterfactuals: lack }),
    };
  }
  const chosen = choices();
  const outcomes = version.classes ?? ["high", "low"];
  const worded = (end) => [end, isRate(version) ? `A ${end} ${averageName(version)}` : end];
  const start = chosen.favourable ?? usual.favourable ?? "";
  const choice = select([["", "Not chosen"], ...outcomes.map(worded)], start, { onchange });
  const favourable = () => outcomes[choice.selectedIndex - 1];
  const value = chosen.goal ?? usual.desired?.find((end) => end !== null);
  const goal = input({ type: "number", step: "any", value, onchange });
  const isPolicy = (name) => version.options.fixed.includes(name);
  const wasFixed = chosen.fixed ? namesIn(chosen.fixed) : (usual.fixed ?? []);
  const boxes = version.features
    .filter(({ required }) => required)
    .map(({ name }) => [
      name,
      input({
        type: "checkbox",
        "aria-label": `Keep ${name} fixed`,
        checked: isPolicy(name) || wasFixed.includes(name),
        disabled: isPolicy(name),
        onchange,
      }),
    ]);
  const fixed = () => boxes.filter(([, box]) => box.checked && !box.disabled).map(([name]) => name);
  const hasGoal = () => version.classes !== null || goal.value !== "";
  const canAdvise = hasCounterfactuals(version);

  function onchange() {
    remember({ favourable: choice.value, goal: goal.value, fixed: asText(fixed()) });
    onwish();
  }

  function options() {
    if (favourable() === undefined) return { include: ["contributions"] };
    const wish = { include: ["contributions", "reasons"], favourable: favourable() };
    if (!hasGoal()) return wish;
    if (!version.classes) {
      const least = goal.valueAsNumber;
      wish.desired = favourable() === "high" ? [least, null] : [null, least];
    }
    if (!canAdvise) return wish;
    return { ...wish, include: [...wish.include, "counterfactuals"], fixed: fixed() };
  }

  function lacks({ warnings }) {
    const isWarned = (code) => warnings.some((each) => each.code === code);
    const why = (code, words) => {
      if (favourable() === undefined) return "Choose the favourable outcome to see these.";
      return isWarned(code) ? words : "None: this row has the favourable outcome.";
    };
    return {
      reasons: why("no_reasons", "No feature that was consulted counts against this row."),
      counterfactuals: version.imported_from
        ? "These need the training values, which an imported model lacks."
        : favourable() !== undefined && !hasGoal()
          ? "Give a value to reach, to see these."
          : isWarned("search_cut_short")
            ? "The search ended early with none, though one may exist."
            : why("no_counterfactual", "No allowed change gives the favourable outcome."),
    };
  }

  const ticks = folded(
    "What cannot be changed",
    boxes.map(([name, box]) => ticked(name, box)),
  );
  ticks.open = fixed().length > 0;
  const element = [
    field("Favourable outcome", sets("favourable", choice), hint),
    !version.classes &&
      field(
        `${isRate(version) ? capital(averageName(version)) : "Value"} to reach`,
        sets("desired", goal),
      ),
    canAdvise && ticks,
  ];
  return { element, options, lacks, favourable };
}
