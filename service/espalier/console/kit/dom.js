// Elements are made here and nowhere from markup, so a name or a cell can only ever be text.

export const html = (tag, ...rest) => build(document.createElement(tag), ...rest);
export const svg = (tag, ...rest) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

const isShown = (each) => each !== null && each !== undefined && each !== false;

function build(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (!isShown(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The policy refuses a style attribute, but allows its properties.
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity).filter(isShown)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

export const note = (...words) => html("p", { class: "note" }, words);
export const empty = (...words) => html("p", { class: "empty" }, words);
export const warning = (...words) => html("p", { class: "warning" }, words);
export const badge = (words) => html("span", { class: "badge" }, words);
export const row = (...parts) => html("div", { class: "row" }, parts);
export const section = (title, ...parts) => html("section", {}, html("h2", {}, title), parts);
export const folded = (title, ...parts) => html("details", {}, html("summary", {}, title), parts);
export const input = (attributes) => html("input", { autocomplete: "off", ...attributes });
export const button = (label, onclick, attributes) =>
  html("button", { type: "button", onclick, ...attributes }, label);
export const linkButton = (label, onclick) => button(label, onclick, { class: "link" });
export const submit = (label) => html("button", { class: "primary" }, label);

export function form(act, ...parts) {
  const onsubmit = (event) => {
    event.preventDefault();
    act();
  };
  const made = html("form", { onsubmit }, parts);
  // The browser cannot point at a wrong field that is folded away.
  made.addEventListener(
    "invalid",
    ({ target }) => target.closest("details")?.setAttribute("open", ""),
    true,
  );
  return made;
}

let fields = 0;

export function field(label, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return html(
    "div",
    { class: "field" },
    html("label", { for: control.id }, label),
    control,
    hint && html("small", { id: `${control.id}-hint` }, hint),
  );
}

/** What a control holds between semicolons. */
export const listIn = (control) =>
  control.value
    .split(";")
    .map((each) => each.trim())
    .filter(Boolean);

/** What each of these controls holds, by name. One that is empty or disabled gives undefined. */
export const valuesOf = (controls) =>
  Object.fromEntries(
    Object.entries(controls).map(([name, { value, disabled }]) => [
      name,
      (!disabled && value) || undefined,
    ]),
  );

/** Shows a control with its field, or takes both out of the form. */
export function offer(control, isOffered) {
  control.disabled = control.parentElement.hidden = !isOffered;
}

export const ticked = (label, box) => html("label", { class: "ticked" }, box, label);

/** Each choice is a value, or a value and its label. */
export function select(choices, chosen, attributes) {
  const options = choices.map((choice) => {
    const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
    const selected = String(value) === String(chosen);
    return html("option", { value: String(value), selected }, String(label));
  });
  return html("select", attributes, options);
}

/** A heading that starts with # is of a column of numbers. */
export function table(headings, rows) {
  const kinds = headings.map((heading) => ({ class: heading.startsWith("#") && "number" }));
  const heads = headings.map((heading, at) => html("th", kinds[at], heading.replace(/^#/, "")));
  const line = (cells) =>
    html(
      "tr",
      {},
      cells.map((cell, at) => html("td", kinds[at], cell)),
    );
  return html(
    "div",
    { class: "scrolls" },
    html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, rows.map(line))),
  );
}

/** On a phone, shows each row of a `table` as a card, with its headings beside the cells. */
export function cards(made) {
  const headings = [...made.querySelectorAll("th")].map(({ textContent }) => textContent);
  for (const cell of made.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
  made.classList.add("cards");
  return made;
}

/** Large figures, each a label and a value. */
export const headline = (figures) =>
  html(
    "div",
    { class: "headline" },
    figures.filter(Boolean).map(([label, value]) => html("div", {}, html("b", {}, value), label)),
  );

export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
