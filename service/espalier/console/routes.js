// Addresses are hashes, so that the server has one page to serve under any prefix.

let message = null;

export const versionLink = ({ model, version }, tab = "tree") =>
  `#/models/${model}/${version}/${tab}`;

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
