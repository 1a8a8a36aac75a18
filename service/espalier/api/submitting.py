"""Turning a request into a job."""

import contextlib
import hashlib
import re
import tempfile
from typing import IO, Any

import orjson
from fastapi import Response

from espalier.api.bodies import receive_body
from espalier.api.call import Call, ThisCall
from espalier.api.openapi import body_of, file_body_of, with_headers
from espalier.api.replies import Reply, json_reply, problem_body
from espalier.api.router import Responses, Router
from espalier.contract import answers
from espalier.jobs.ledger import Job
from espalier.jobs.orders import JobKind, Order
from espalier.store.store import Author
from espalier.store.version import LoadedVersion
from espalier.tables.submission import (
    JSON,
    Submission,
    media_type_of,
    options_of,
    require_known_type,
)

_SMALL_BODY = 1 << 20
_WAIT = re.compile(r'\bwait\s*=\s*"?([0-9]{1,6})')
_HEADERS = {
    "Prefer": "`respond-async` answers 202 at once, or after `wait=N` seconds.",
    "Idempotency-Key": "A retry with the same key gets the first result.",
}


def add_job_route(
    router: Router, path: str, kind: JobKind, answer: type, takes_table: bool = True
) -> None:
    """Add a POST route that runs a job. It takes its name and description from the operation."""
    options = kind.options
    body = file_body_of(options) if kind.takes_model_file else body_of(options, takes_table)
    others: Responses = {202: {"model": answers.Job, "description": "The job, to be polled."}}
    if kind.is_private:
        others = {}
    if has_preview := "publish" in options.model_fields:
        others[200] = {"model": answer, "description": "With `publish` false."}

    @router.post(
        path,
        name=kind.run.__name__,
        description=kind.run.__doc__,
        status_code=201 if has_preview or kind.takes_model_file else 200,
        response_model=answer,
        responses=others,
        openapi_extra=with_headers(body, {} if kind.is_private else _HEADERS),
    )
    async def submit(call: ThisCall) -> Response:
        return await _run_job(kind, call)


async def _run_job(kind: JobKind, call: Call) -> Response:
    queue, retry_key = call.services.jobs, None if kind.is_private else call.retry_key()
    await queue.require_room(retry_key)
    with contextlib.ExitStack() as unless_received:
        # It has no name, so no crash leaves a table behind, and the server never holds it whole.
        body = unless_received.enter_context(tempfile.TemporaryFile())
        model, fingerprint = await _receive(kind, call, body)
        unless_received.pop_all()
    job = Job(kind.name, model, call.caller, retry_key, fingerprint)
    order = Order(_author(job, call), call.id, kind, call.content_type, call.query)
    job = await queue.submit(job, order, body)
    seconds = None if kind.is_private else _seconds_to_wait(call.header(b"prefer").lower())
    if seconds != 0:
        job = await queue.wait(job, seconds)
        if problem := job.failure():
            raise problem
        if job.result and job.location:
            return Reply(job.result, JSON, 201, {"Location": f"{call.prefix}{job.location}"})
        if job.result:
            return Reply(job.result, JSON)
    headers = {"Location": f"{call.prefix}/jobs/{job.id}", "Preference-Applied": "respond-async"}
    return json_reply(described_job(job), 202, headers)


async def run_job_for_get(
    kind: JobKind, call: Call, version: LoadedVersion, is_reusable: bool = False, **options: Any
) -> bytes:
    """Run a job and return its answer. A reusable one serves for as long as its job is kept."""
    options = {"model": version.name, "version": version.number, **options}
    facts = [version.facts.digest, version.facts.created] if is_reusable else None
    may_audit = "audit" in call.scopes
    return await call.services.jobs.run(kind, options, call.id, call.caller, may_audit, facts)


def _author(job: Job, call: Call) -> Author:
    return Author(job.id, call.caller, "audit" in call.scopes)


async def _receive(kind: JobKind, call: Call, body: IO[bytes]) -> tuple[str | None, str]:
    """Spool the body. Return the model's name, if that is quick to find, and a fingerprint."""
    is_model = kind.takes_model_file
    media_type = "" if is_model else media_type_of(call.content_type)
    digest = hashlib.sha256(orjson.dumps([kind.name, media_type, call.query]))

    def model_in(content: bytes) -> str | None:
        submission = Submission(content, call.content_type, call.query)
        return getattr(options_of(submission, kind.options), "model", None)

    def write(chunk: bytes) -> None:
        digest.update(chunk)
        body.write(chunk)

    has_body = b"transfer-encoding" in call.headers or int(call.headers.get(b"content-length", 0))
    if has_body and not is_model:
        require_known_type(call.content_type)
    model = None if media_type == JSON else model_in(b"")
    await receive_body(call, write, is_binary=is_model)
    if media_type == JSON and body.tell() <= _SMALL_BODY:
        body.seek(0)
        model = model_in(body.read())
    body.flush()
    return model, digest.hexdigest()


def _seconds_to_wait(prefer: str) -> int | None:
    """Return how long a Prefer header lets a job run before a 202, or None for no limit."""
    if "respond-async" not in prefer:
        return None
    return int(match[1]) if (match := _WAIT.search(prefer)) else 0


def described_job(job: Job) -> dict[str, Any]:
    problem = job.failure()
    return {name: getattr(job, name) for name in answers.Job.__annotations__} | {
        "result": job.result and orjson.Fragment(job.result),
        "problem": problem and problem_body(problem),
    }
