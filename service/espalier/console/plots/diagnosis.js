// A diagnosis is slow and a version never changes, so each is asked for once.

import { runJob } from "../kit/jobs.js";

const known = new Map();

/** `compare` also fits the alternatives, which takes longer. */
export async function diagnosis({ model, version }, progress, { compare }) {
  const key = `${model}/${version}`;
  if (!known.has(key) || (compare && !known.get(key).alternatives))
    known.set(key, await runJob("diagnose", { json: { model, version, compare } }, progress));
  return known.get(key);
}
