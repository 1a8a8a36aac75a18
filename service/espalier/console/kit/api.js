// Every request that the console makes.

import { askForKey, currentKey } from "./key.js";
import { isEnsemble } from "./kinds.js";

// Found from this file's own address, so that any prefix works.
const ROOT = new URL("../..", import.meta.url);
const POLL_MILLISECONDS = 250;

export class Problem extends Error {
  constructor({ code, detail, errors = [] }) {
    super(detail);
    Object.assign(this, { code, errors });
  }
}

export const modelPath = (model) => `models/${encodeURIComponent(model)}`;
export const versionPath = ({ model, version }) =>
  `${modelPath(model)}/versions/${encodeURIComponent(version)}`;

/** Options that are undefined are left out, of the query and of `json` alike. */
export async function send(method, path, options = {}) {
  const { query = {}, json, body, headers, signal } = options;
  const url = new URL(path, ROOT);
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? []].flat()) url.searchParams.append(name, each);
  }
  const key = currentKey();
  const response = await fetch(url, {
    method,
    signal,
    body: json ? JSON.stringify(json) : body,
    headers: {
      ...(json && { "Content-Type": "application/json" }),
      ...(key && { Authorization: `Bearer ${key}` }),
      ...headers,
    },
  }).catch(() => {
    if (signal?.aborted) throw new Problem({ code: "job_cancelled", detail: "Cancelled." });
    const detail = "The server did not answer. Check that it is running, and try again.";
    throw new Problem({ code: "unreachable", detail });
  });
  if (response.ok) return response;
  if (response.status === 401) {
    const reason = key ? "That key was not accepted." : "This server needs a key.";
    if (key !== currentKey() || (await askForKey(reason))) return send(method, path, options);
    throw new Problem({ code: "unauthenticated", detail: reason });
  }
  // A gateway's own errors are not problems in JSON.
  const problem = await response.json().catch(() => null);
  const detail = `The server answered ${response.status}. Try again shortly.`;
  throw new Problem(problem?.detail ? problem : { code: "gateway", detail });
}

export const call = async (method, path, options) => (await send(method, path, options)).json();
export const get = (path, query) => call("GET", path, { query });
export const post = (path, json) => call("POST", path, { json });

/** Null for an ensemble. */
export const nodesOf = async (version) =>
  isEnsemble(version) ? null : (await get(`${versionPath(version)}/tree`)).nodes;

/** Every page of a list, joined under `name`. */
export async function getAll(path, name) {
  const whole = await get(path, { limit: 1000 });
  for (let page = whole; page.next !== null;) {
    page = await get(path, { limit: 1000, after: page.next });
    whole[name].push(...page[name]);
  }
  return whole;
}

/** Runs a job to its result, and keeps the `progress` of `attempt` up to date. */
export async function runJob(path, options, progress) {
  const upload = new AbortController();
  const headers = { ...options.headers, Prefer: "respond-async" };
  if (options.body) progress.onCancel(() => upload.abort());
  let job = await call("POST", path, { ...options, headers, signal: upload.signal });
  // A job that ends first cannot be cancelled, and the next poll shows its result.
  progress.onCancel(() => send("DELETE", `jobs/${job.id}`).catch(() => {}));
  while (!job.ended) {
    progress.show(job);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    job = await get(`jobs/${job.id}`);
  }
  if (job.state === "done") return job.result;
  throw new Problem(job.problem ?? { code: "job_cancelled", detail: "Cancelled." });
}
