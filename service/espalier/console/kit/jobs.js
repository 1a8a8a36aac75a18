// Jobs, from the request to the result. One that publishes is kept in mind until its end is seen,
// so that it is still shown after a reload or on another page, and is never started twice.

import { Problem, call, cancelled, get, mayPass, retryKey, send } from "./api.js";
import { empty, html } from "./dom.js";
import { done, loaded } from "./feedback.js";
import { forget, keep, recalled } from "./memory.js";
import { versionLink } from "./routes.js";

const PUBLISHING = ["train", "prune", "revise", "edit", "import", "outcomes"];
const [FIRST_PAUSE, USUAL_PAUSE, LONGEST_PAUSE] = [40, 250, 2000]; // Milliseconds.

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const publishes = (path, { json, query }) =>
  PUBLISHING.includes(path) && String(json?.publish ?? query?.publish) !== "false";

// A ticket has a job's retry key, its label, and its id once that is known.
const tickets = () => recalled("jobs") ?? [];
const others = (ticket) => tickets().filter(({ key }) => key !== ticket.key);
const hold = (ticket) => keep("jobs", [...others(ticket), ticket]);

function drop(ticket) {
  keep("jobs", others(ticket));
  if (recalled(ticket.name) === ticket.key) forget(ticket.name);
}

const attended = new Set(); // The keys of the tickets that this page is following.
const strip = html("div", { class: "jobs" });

/** Runs a job to its result, and keeps the `progress` of `attempt` up to date. */
export async function runJob(path, options, progress) {
  if (!publishes(path, options)) return follow(await submit(path, options, progress), progress);
  const ticket = { ...retryKey(path, options), label: progress.label };
  attended.add(ticket.key);
  hold(ticket);
  try {
    return await follow(await submit(path, options, progress, ticket), progress, ticket);
  } catch (problem) {
    if (problem.code !== "idempotency_key_reused") throw problem;
    return runJob(path, options, progress); // With a new key, since that one was dropped.
  } finally {
    attended.delete(ticket.key);
    const held = tickets().find(({ key }) => key === ticket.key);
    if (held && !progress.isShown()) adopt(held);
  }
}

async function submit(path, options, progress, ticket) {
  const retry = ticket && { "Idempotency-Key": ticket.key };
  const headers = { ...options.headers, ...retry, Prefer: "respond-async" };
  const upload = new AbortController();
  if (options.body) progress.onCancel(() => upload.abort());
  try {
    return await call("POST", path, { ...options, headers, signal: upload.signal });
  } catch (problem) {
    if (!ticket || mayPass(problem)) throw problem;
    // The whole file may have arrived before the upload was cut.
    const found = () => pause(USUAL_PAUSE).then(() => jobOf(ticket, progress));
    const job = upload.signal.aborted && (await found());
    if (!job) {
      drop(ticket);
      throw problem;
    }
    await cancel(job, progress);
    return job;
  }
}

/** For the top of each page: the jobs whose own place is gone, and whose end nobody has seen. */
export function unattendedJobs() {
  for (const place of [...strip.children]) if (!place.querySelector(".working")) place.remove();
  tickets().forEach(adopt);
  return strip;
}

function adopt(ticket) {
  if (attended.has(ticket.key)) return;
  attended.add(ticket.key);
  const work = (progress) => outcomeOf(ticket, progress).finally(() => attended.delete(ticket.key));
  strip.append(loaded(ticket.label, work));
}

async function outcomeOf(ticket, progress) {
  const { label } = ticket;
  const job = await jobOf(ticket, progress);
  if (!job) {
    keep("jobs", others(ticket)); // Its retry key stays, in case the request is still on its way.
    return empty(`${label} was cut off, and the server has no record of it.`);
  }
  try {
    const { model, version } = await follow(job, progress, ticket);
    if (!version) return done(`${label} is done.`);
    const link = html("a", { href: versionLink({ model, version }) }, "Open it");
    return done(`${label} is done: version ${version} of ${model}. `, link);
  } catch (problem) {
    if (problem.code === "job_cancelled") return empty(`${label} was cancelled.`);
    if (tickets().some(({ key }) => key === ticket.key)) throw problem;
    // Trying again here could only ask after the same job.
    throw new Problem({ code: "job_failed", detail: `${label} failed. ${problem.message}` });
  }
}

async function jobOf({ id, key }, progress) {
  if (id) return { id };
  const ask = () => call("GET", "jobs", { headers: { "Idempotency-Key": key } });
  return (await patiently(ask, progress)).jobs[0];
}

async function follow(job, progress, ticket) {
  const { id } = job;
  if (ticket) hold({ ...ticket, id });
  progress.onCancel(() => cancel({ id }, progress));
  for (let wait = FIRST_PAUSE; !job.ended; wait = Math.min(2 * wait, USUAL_PAUSE)) {
    progress.show(job);
    await pause(wait);
    job = await patiently(() => get(`jobs/${id}`), progress).catch((problem) => {
      if (problem.code !== "job_not_found") throw problem;
      const detail = "The server no longer has a record of this job. Look for its result.";
      return { ended: true, problem: { code: problem.code, detail } };
    });
    if (ticket && !progress.isShown()) break;
  }
  if (ticket && !progress.isShown()) throw cancelled(); // The strip takes it over.
  if (ticket) drop(ticket);
  if (job.state === "done") return job.result;
  throw job.problem ? new Problem(job.problem) : cancelled();
}

/** Asks until there is an answer, since a failed question says nothing about the job. */
async function patiently(ask, progress) {
  for (let failures = 0; ; failures++) {
    try {
      const answer = await ask();
      if (failures) progress.remark("");
      return answer;
    } catch (problem) {
      if (!mayPass(problem) || !progress.isShown()) throw problem;
      progress.remark("The server is not answering, but the job may be going on. Still asking.");
      await pause(Math.min(USUAL_PAUSE * 2 ** failures, LONGEST_PAUSE));
    }
  }
}

/** Only the next poll says how the job ended. */
const cancel = ({ id }, progress) =>
  send("DELETE", `jobs/${id}`).catch(({ code }) =>
    progress.remark(
      code === "job_ended"
        ? "It is too late to cancel."
        : "It could not be cancelled, and may be going on. Press Cancel again.",
    ),
  );
