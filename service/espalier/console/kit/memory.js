// What a page keeps across a reload but must not put in its address: rows, subjects and drafts.
// It ends with the tab, so the next person at this browser finds nothing.

// Two services may share a host under different prefixes.
const PREFIX = `espalier${new URL("../..", import.meta.url).pathname}`;

export const recalled = (name) => JSON.parse(sessionStorage.getItem(PREFIX + name));
export const forget = (name) => sessionStorage.removeItem(PREFIX + name);

/** Returns whether there was room. If not, nothing older stays in its place. */
export function keep(name, value) {
  try {
    sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
    return true;
  } catch {
    forget(name);
    return false;
  }
}

export function forgetAll() {
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  }
}

/** A form's choices. Only a control that was touched has an entry, so a default stays one. */
export function draftOf(name) {
  const values = new Map(recalled(name));
  const set = (key, value) => keep(name, [...values.set(key, value)]);

  /** Gives a control what it last held, keeps what it is given, and returns it. */
  function bind(key, control) {
    const part = control.type === "checkbox" ? "checked" : "value";
    const isOffered = [...(control.options ?? [])].some(({ value }) => value === values.get(key));
    if (values.has(key) && (isOffered || !control.options)) control[part] = values.get(key);
    control.addEventListener("input", () => set(key, control[part]));
    return control;
  }

  return { bind, set, get: (key) => values.get(key) };
}
