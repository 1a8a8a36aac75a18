// The columns as the server inferred them, and the corrections that training takes.

import { html, input, listIn, select, table } from "../kit/dom.js";

const TYPES = { number: "Number", date: "Date", category: "Category" };

function column({ name, type }, notices) {
  const named = (label) => ({ "aria-label": `${label} ${name}` });
  const use = input({ type: "checkbox", checked: true, ...named("Use") });
  const protect = input({
    type: "checkbox",
    onchange: () => Object.assign(use, { checked: !protect.checked, disabled: protect.checked }),
    ...named("Protect"),
  });
  const levels = input({
    hidden: true,
    placeholder: "low; middle; high",
    ...named("Levels in order of"),
  });
  const choices = [
    ["", TYPES[type] ?? "Unclear"],
    type !== "category" && ["category", "Category"],
    ["ordered", "Ordered category"],
  ];
  const onchange = () => {
    levels.hidden = kind.value !== "ordered";
    levels.required = !levels.hidden;
  };
  const kind = select(choices.filter(Boolean), "", { onchange, ...named("Type of") });
  const gaps = input(named("Missing values of"));
  const badge = html("span", { class: "badge", hidden: true }, "target");
  const remarks = notices.map(({ message }) => html("small", { class: "remark" }, message));
  const cells = [use, [html("b", {}, name), " ", badge, remarks], protect, [kind, levels], gaps];
  return { name, use, protect, kind, levels, gaps, badge, cells };
}

export function columnTable(dataset) {
  const columns = dataset.columns.map((each) =>
    column(
      each,
      dataset.warnings.filter((notice) => notice.column === each.name),
    ),
  );
  const element = table(
    ["Use", "Column", "Protect", "Read as", "Also means missing"],
    columns.map((each) => each.cells),
  );
  element.classList.add("columns");

  function markTarget(target) {
    for (const { name, use, protect, badge } of columns) {
      use.hidden = protect.hidden = name === target;
      badge.hidden = name !== target;
    }
  }

  /** `others` are the columns that have another role, and so are not features. */
  function options(target, others, keepsIds) {
    const candidates = columns.filter(({ name }) => name !== target);
    const free = candidates.filter(
      ({ name, protect }) => !protect.checked && !others.includes(name),
    );
    const used = free.filter(({ use }) => use.checked);
    const names = (some) => some.map(({ name }) => name);
    const ofKind = (wanted) => used.filter(({ kind }) => kind.value === wanted);
    const lists = (some, part) =>
      Object.fromEntries(
        some.map((each) => [each.name, listIn(each[part])]).filter(([, list]) => list.length),
      );
    const asClasses = columns.find(({ name }) => name === target).kind.value !== "";
    return {
      // Only a list of features keeps a column that the server would leave out.
      ...(keepsIds
        ? { features: names(used) }
        : { ignore: names(free.filter(({ use }) => !use.checked)) }),
      protected: names(candidates.filter(({ protect }) => protect.checked)),
      categorical: names(ofKind("category")),
      ordered: lists(ofKind("ordered"), "levels"),
      missing_values: lists(columns, "gaps"),
      task: asClasses ? "classification" : undefined,
    };
  }

  return { element, markTarget, options };
}
