// What a page keeps across a reload but must not put in its address: rows, subjects and drafts.
// It ends with the tab, so the next person at this browser finds nothing.

export const recalled = (name) => JSON.parse(sessionStorage.getItem(`espalier/${name}`));
export const keep = (name, value) =>
  sessionStorage.setItem(`espalier/${name}`, JSON.stringify(value));
export const forget = (name) => sessionStorage.removeItem(`espalier/${name}`);
