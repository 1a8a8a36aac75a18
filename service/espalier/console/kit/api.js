// Every request that the console makes.

import { saveFile } from "./dom.js";
import { askForKey, currentKey } from "./key.js";
import { hasLeaves, hasPoints } from "./kinds.js";
import { forget, keep, recalled } from "./memory.js";

// Found from this file's own address, so that any prefix works.
const ROOT = new URL("../..", import.meta.url);

export class Problem extends Error {
  constructor({ code, detail, errors = [] }) {
    super(detail);
    Object.assign(this, { code, errors });
  }
}

/** Whether the same request may yet work. If so, nobody knows whether it has worked already. */
export const mayPass = ({ code }) =>
  /unreachable|gateway|unavailable|queue_full|interrupted|stopping/.test(code);
export const cancelled = () => new Problem({ code: "job_cancelled", detail: "Cancelled." });
const unanswered = () =>
  new Problem({
    code: "unreachable",
    detail: "The server did not answer. Check that it is running, and try again.",
  });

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
  }).catch(async () => {
    if (signal?.aborted) throw cancelled();
    if (body instanceof File) await requireReadable(body);
    throw unanswered();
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

/** A browser refuses to send a file that was saved again after it was chosen. */
function requireReadable(file) {
  const detail = `${file.name} has changed or moved since you chose it. Choose it again.`;
  const start = file.slice(0, 1).arrayBuffer();
  return start.catch(() => Promise.reject(new Problem({ code: "file_changed", detail })));
}

export async function call(method, path, options) {
  const response = await send(method, path, options);
  return response.json().catch(() => Promise.reject(unanswered()));
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, json) => call("POST", path, { json });

/** Tells requests apart without keeping what they hold. A clash is caught by the server. */
function fingerprint(path, { query, json, body }) {
  let hash = 0;
  for (const letter of JSON.stringify([path, query, json, body?.name, body?.size])) {
    hash = (Math.imul(hash, 31) + letter.codePointAt(0)) >>> 0;
  }
  return hash;
}

/** The Idempotency-Key of a request, which stays the same until it is forgotten under `name`. */
export function retryKey(path, options) {
  const name = `retry/${fingerprint(path, options)}`;
  const key = recalled(name) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  keep(name, key);
  return { name, key };
}

/**
 * Posts what must not be done twice, such as a recording. Until an answer comes, the same request
 * is the same deed: after a second click, a lost reply or a reload.
 */
export async function postOnce(path, json) {
  const { name, key } = retryKey(path, { json });
  try {
    const answer = await call("POST", path, { json, headers: { "Idempotency-Key": key } });
    forget(name);
    return answer;
  } catch (problem) {
    if (problem.code !== "idempotency_key_reused") throw problem;
    forget(name);
    return postOnce(path, json);
  }
}

/** Null unless the version is one tree. */
export const nodesOf = async (version) =>
  hasLeaves(version) ? (await get(`${versionPath(version)}/tree`)).nodes : null;

/** Null unless the version is a scorecard. */
export const cardOf = async (version) =>
  hasPoints(version) ? get(`${versionPath(version)}/scorecard`) : null;

/** Saves a `part` of a version as a file, whose name is the version's with this `ending`. */
export async function download(version, part, ending, options) {
  const response = await send("GET", `${versionPath(version)}/${part}`, options);
  saveFile(await response.blob(), `${version.model}-${version.version}${ending}`);
}

/** Every page of a list, joined under `name`. */
export async function getAll(path, name) {
  const whole = await get(path, { limit: 1000 });
  for (let page = whole; page.next !== null;) {
    page = await get(path, { limit: 1000, after: page.next });
    whole[name].push(...page[name]);
  }
  return whole;
}
