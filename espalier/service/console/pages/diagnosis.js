// A diagnosis is slow and a version never changes, so each is asked for once.

import { runJob } from "../api.js";

const known = new Map();

export async function diagnosis({ model, version }, progress) {
  const key = `${model}/${version}`;
  if (!known.has(key))
    known.set(key, await runJob("diagnose", { json: { model, version } }, progress));
  return known.get(key);
}
