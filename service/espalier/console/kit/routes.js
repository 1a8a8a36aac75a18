// Addresses are hashes, so that the server has one page to serve under any prefix.

let message = null;

export const versionLink = ({ model, version }, tab = "tree") =>
  `#/models/${model}/${version}/${tab}`;

/** A page's choices follow a ? in its address, so that a reload or a link keeps them. */
export const choices = () =>
  Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));
export const pagePath = () => location.hash.split("?")[0];

export function withChoices(hash, chosen) {
  const query = String(new URLSearchParams(Object.entries(chosen).filter(([, value]) => value)));
  return query ? `${hash}?${query}` : hash;
}

/** Puts choices in the address without drawing the page again. An empty one is taken out. */
export const remember = (chosen) =>
  history.replaceState(null, "", withChoices(pagePath(), { ...choices(), ...chosen }));

/** Goes there and says `words`, unless the reader has left `origin` in the meantime. */
export function go(hash, words, origin) {
  if (origin && !origin.isConnected) return;
  message = words;
  if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}

export function takeMessage() {
  const taken = message;
  message = null;
  return taken;
}
