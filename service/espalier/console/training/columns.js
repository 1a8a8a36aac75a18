// The columns as training will read them, and the corrections that it takes.

import { badge, cards, fill, html, input, listIn, select, table } from "../kit/dom.js";
import { counted } from "../kit/format.js";
import { holds, inScreenWords } from "../kit/remedies.js";

const TYPES = { number: "Number", date: "Date", category: "Category" };
const STEP = "Cut this column only at multiples of a step, such as 5 or 1000";
const ROLES = {
  target: "target",
  exposure: "time at risk",
  event: "event",
  weight: "row weights",
  group: "keeps rows together",
  time: "orders rows",
  holdout: "holds out rows",
};
const OF_OUTCOME = ["target", "exposure", "event"];

function column({ name, cells }, draft) {
  const bound = (label, control) => {
    control.setAttribute("aria-label", `${label} ${name}`);
    return draft.bind(`${label} ${name}`, control);
  };
  const use = bound("Use", input({ type: "checkbox" }));
  const protect = bound("Protect", input({ type: "checkbox" }));
  const kinds = [
    ["", "Automatic"],
    ["category", "Category"],
    ["ordered", "Ordered category"],
  ];
  const kind = bound("Type of", select(kinds, ""));
  const levels = bound(
    "Levels in order of",
    input({
      required: true,
      placeholder: "low; middle; high",
      pattern: String.raw`.*[^;\s].*;.*[^;\s].*`,
      title: "Two levels or more, from the lowest, with semicolons between",
    }),
  );
  const step = bound(
    "Step of",
    input({ type: "number", min: 0, step: "any", placeholder: "Step, if any", title: STEP }),
  );
  const gaps = holds(name, bound("Missing values of", input()));
  const [tag, count, remarks] = [badge(), html("span"), html("div")];
  const sample = html("small", { class: "cells" }, cells.join(" · ") || "Empty at the top", count);
  let [isLeftOut, isNumber, role] = [false, false, undefined];

  const choice = () => draft.get(`Use ${name}`);
  const isFree = () => !role && !protect.checked;
  const isUsed = () => isFree() && (choice() ?? !isLeftOut);

  /** Shows the choices that are left to a column with this role, or with none. */
  function suit(given) {
    role = given;
    Object.assign(tag, { hidden: !role, textContent: ROLES[role] ?? "" });
    Object.assign(use, { hidden: Boolean(role), checked: isUsed(), disabled: protect.checked });
    protect.hidden = OF_OUTCOME.includes(role);
    kind.hidden = !isUsed() && role !== "target";
    kind.options[2].hidden = role === "target";
    levels.hidden = levels.disabled = !isUsed() || kind.value !== "ordered";
    step.hidden = step.disabled = !isUsed() || !isNumber || Boolean(kind.value);
  }

  function show(found, problems, notices, areNamed) {
    // A list of features leaves nothing out, so its answer does not say what would be.
    if (!areNamed && ["feature", "refused", "left_out"].includes(found.role)) {
      isLeftOut = found.role === "left_out";
    }
    if (!kind.value) {
      kind.options[0].text = TYPES[found.type] ?? (problems.length ? "Unclear" : "Automatic");
      kind.options[1].hidden = found.type === "category";
    }
    isNumber = found.type === "number";
    const nouns = found.role === "target" ? ["class", "classes"] : ["level"];
    fill(count, found.levels && ` (${counted(found.levels, ...nouns)})`);
    const said = (tone) => (each) => html("small", { class: tone }, inScreenWords(each.message));
    fill(remarks, problems.map(said("remedy")), notices.map(said("remark")));
    suit(role);
  }

  return {
    name,
    suit,
    show,
    visit: () => gaps.focus(),
    isUsed,
    isForced: () => isUsed() && isLeftOut,
    isIgnored: () => isFree() && choice() === false,
    isProtected: () => !OF_OUTCOME.includes(role) && protect.checked,
    isCategory: () => (role === "target" ? kind.value : isUsed() && kind.value === "category"),
    order: () => (!levels.disabled && levels.validity.valid ? listIn(levels) : []),
    gaps: () => listIn(gaps),
    step: () => !step.disabled && Number(step.value),
    cells: [
      [html("b", {}, name), " ", tag, sample, remarks],
      use,
      protect,
      [kind, levels, step],
      gaps,
    ],
  };
}

export function columnTable(first, draft) {
  const columns = first.columns.map((each) => column(each, draft));
  const element = cards(
    table(
      ["Column", "Use", "Protect", "Read as", "Also means missing"],
      columns.map((each) => each.cells),
    ),
  );
  element.classList.add("columns");

  const named = (test) => columns.filter((each) => each[test]()).map(({ name }) => name);
  const lists = (part) =>
    Object.fromEntries(
      columns.map((each) => [each.name, each[part]()]).filter(([, list]) => list.length),
    );

  return {
    element,
    names: columns.map(({ name }) => name),
    visit: (wanted) => columns.find(({ name }) => name === wanted).visit(),

    /** `roles` gives the column that has each role, where one has. */
    suit(roles) {
      for (const each of columns) {
        each.suit(Object.keys(roles).find((role) => roles[role] === each.name));
      }
    },

    /** Shows an inspection, which was `asked` with these options. */
    show({ columns: found, problems, warnings }, asked) {
      const byName = new Map(found.map((each) => [each.name, each]));
      for (const { name, show } of columns.filter((each) => byName.has(each.name))) {
        const own = (notices) => notices.filter((notice) => notice.column === name);
        show(byName.get(name), own(problems), own(warnings), Boolean(asked.features));
      }
    },

    options: () => ({
      // Only a list of features keeps a column that the server would leave out.
      ...(named("isForced").length
        ? { features: named("isUsed") }
        : { ignore: named("isIgnored") }),
      protected: named("isProtected"),
      categorical: named("isCategory"),
      ordered: lists("order"),
      missing_values: lists("gaps"),
      steps: Object.fromEntries(
        columns.filter((each) => each.step()).map((each) => [each.name, each.step()]),
      ),
    }),
  };
}
