// What can be done at one node: choose a feature and a cut and set them, or grow, or snip.

import { button, field, fill, form, html, input, note, select, submit } from "../kit/dom.js";
import { attempt, slot, warnings } from "../kit/feedback.js";
import { figure } from "../kit/format.js";
import { featureNamed } from "../kit/kinds.js";
import { sets } from "../kit/remedies.js";
import { cutChoice } from "./cuts.js";

const BELOW = [
  ["grow", "Grow"],
  ["keep", "Keep"],
  ["none", "None"],
];

/** `follow` gives it the node, at first and again after each change that leaves it its rows. */
export function nodeForm(version, draft, edit, status) {
  const [features, cuts] = [slot(), slot()];
  let [node, scale, cut] = [null, null, null];
  const below = select(BELOW);
  const depth = sets("grow", input({ type: "number", min: 1, placeholder: "As trained" }));
  const reason = input({ placeholder: "Why this edit" });
  const levels = () => (depth.value ? { max_depth: depth.valueAsNumber } : {});
  const send = (act) =>
    edit(
      { node: node.id, ...act, note: reason.value.trim() || undefined },
      () => (reason.value = ""),
    );
  const growing = () => below.value === "grow" && levels();
  const set = () => cut && send({ split: cut.split(), below: below.value, ...growing() });
  const grow = button("Grow from here", () => depth.reportValidity() && send({ grow: levels() }));
  const snip = button("Snip", () => node.children.length > 0 && send({ snip: true }));
  const setter = submit("Set this split");
  const element = form(
    set,
    features,
    cuts,
    html(
      "footer",
      {},
      html(
        "div",
        { class: "settings" },
        field("Splits below", below),
        field("Levels to grow", depth),
        field("Note", reason),
      ),
      html("div", { class: "tools" }, setter, grow, snip),
      status,
    ),
  );

  // It may be in the panel before the panel is on the page.
  const isShown = () => Boolean(element.parentElement);

  function use(chosen) {
    cut = chosen;
    setter.ariaDisabled = String(!cut);
  }

  function showCuts(name) {
    use(null);
    attempt(cuts, `Trying the cuts of ${name}`, async (progress) => {
      const isWanted = () => progress.isWanted() && isShown();
      const found = await draft.candidates(node.id, name, isWanted);
      if (!found) return null;
      const feature = featureNamed(version, name);
      use(cutChoice(version, feature, found, node, scale));
      return cut.element;
    });
  }

  function showFeatures() {
    use(null);
    attempt(features, "Finding each feature's best split", async () => {
      const found = await draft.candidates(node.id, undefined, isShown);
      if (!found) return null;
      const chosen = node.feature ?? found.candidates[0]?.feature;
      if (chosen) showCuts(chosen);
      else fill(cuts, note("Training would not split here. Choose a feature to do so by hand."));
      return [warnings(found.warnings), featureList(version, found, chosen, showCuts)];
    });
  }

  function follow(given, givenScale) {
    const isFirst = !node;
    [node, scale] = [given, givenScale];
    const isLeaf = !node.children.length;
    snip.ariaDisabled = String(isLeaf);
    below.querySelector("[value=keep]").disabled = isLeaf;
    if (isLeaf && (isFirst || below.value === "keep")) below.value = "none";
    if (isFirst) showFeatures();
    cut?.rescale(scale);
  }

  return { element, follow };
}

/** Every feature, best first. One that training would not split here can still be split by hand. */
function featureList(version, { candidates, warnings: notices }, chosen, choose) {
  const found = new Set(candidates.map(({ feature }) => feature));
  const others = version.features.filter(({ name }) => !found.has(name));
  const most = candidates[0]?.gain || 1;
  const lack = notices.some(({ code }) => code === "truncated") ? "" : "has no split to suggest";
  // Gains are compared down the column, so small ones all have the places of the best.
  const places = 2 - Math.floor(Math.log10(most));
  const shown = (gain) =>
    gain >= 0 && places > 0 && places < 8 ? gain.toFixed(places) : figure(gain, 3);
  const item = ({ feature, gain, left }) =>
    html(
      "label",
      { title: left && `${feature} ${left.branch}` },
      input({
        type: "radio",
        name: "feature",
        value: feature,
        checked: feature === chosen,
        onchange: () => choose(feature),
      }),
      html("span", {}, html("b", {}, feature), " ", left?.branch ?? lack),
      " ",
      html(
        "span",
        { class: "track" },
        left && html("i", { style: { width: `${(100 * gain) / most}%` } }),
      ),
      html("span", { class: "number" }, shown(gain)),
    );
  const list = html(
    "div",
    {},
    [...candidates, ...others.map(({ name }) => ({ feature: name }))].map(item),
  );
  requestAnimationFrame(() => {
    const checked = list.querySelector(":checked")?.parentElement;
    if (checked) list.scrollTop = checked.offsetTop + checked.offsetHeight - list.clientHeight;
  });
  return html(
    "fieldset",
    { class: "candidates" },
    html("legend", {}, "Each feature's best split, and its gain"),
    list,
  );
}
