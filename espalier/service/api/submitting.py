"""Turning a request into a job."""

import contextlib
import hashlib
import re
import tempfile
from typing import IO, Any

import orjson
from fastapi import Response

from espalier.service.api import answers
from espalier.service.api.bodies import receive_body
from espalier.service.api.call import Call
from espalier.service.api.errors import problem_body
from espalier.service.api.openapi import body_of, header
from espalier.service.api.replies import Reply, json_reply
from espalier.service.jobs.ledger import Job
from espalier.service.jobs.messages import OPTIONS, Operation, Order
from espalier.service.options import Options
from espalier.service.store.store import Author
from espalier.service.store.version import Version
from espalier.service.submission import (
    JSON,
    Submission,
    media_type_of,
    options_of,
    require_known_type,
)

_SMALL_BODY = 1 << 20
_WAIT = re.compile(r'\bwait\s*=\s*"?([0-9]{1,6})')


def as_job(
    kind: type[Options], result: type, takes_table: bool = True, status: int = 201
) -> dict[str, Any]:
    """The description of a route that calls `run_job`."""
    described = body_of(kind, takes_table)
    described["parameters"] += [
        header("Prefer", "`respond-async` answers 202 at once, or after `wait=N` seconds."),
        header("Idempotency-Key", "A retry with the same key gets the first result."),
    ]
    accepted = {202: {"model": answers.Job, "description": "The job, to be polled."}}
    if "publish" in kind.model_fields:
        accepted[200] = {"model": result, "description": "With `publish` false."}
    return {
        "status_code": status,
        "response_model": result,
        "responses": accepted,
        "openapi_extra": described,
    }


async def run_job(operation: Operation, call: Call) -> Response:
    queue, retry_key = call.services.jobs, call.retry_key()
    await queue.require_room(retry_key)
    with contextlib.ExitStack() as unless_received:
        # It has no name, so no crash leaves a table behind, and the server never holds it whole.
        body = unless_received.enter_context(tempfile.TemporaryFile())
        model, fingerprint = await _receive(operation, call, body)
        unless_received.pop_all()
    job = Job(operation, model, call.caller, retry_key, fingerprint)
    order = Order(_author(job, call), call.id, operation, call.content_type, call.query)
    job, patience = await queue.submit(job, order, body), _patience(call.header(b"prefer").lower())
    if patience != 0:
        job = await queue.wait(job, patience)
        if problem := job.failure():
            raise problem
        if job.result and job.location:
            return Reply(job.result, JSON, 201, {"Location": f"{call.prefix}{job.location}"})
        if job.result:
            return Reply(job.result, JSON)
    headers = {"Location": f"{call.prefix}/jobs/{job.id}", "Preference-Applied": "respond-async"}
    return json_reply(described_job(job), 202, headers)


async def run_own_job(
    operation: Operation, call: Call, version: Version, is_reusable: bool = False, **options: Any
) -> bytes:
    """For a route that is a GET. A reusable result serves for as long as its job is kept."""
    order = orjson.dumps({"model": version.name, "version": version.number, **options})
    facts = [operation, call.caller, version.facts["digest"], version.facts["created"]]
    digest, queue = hashlib.sha256(order + orjson.dumps(facts)).hexdigest(), call.services.jobs
    (body := tempfile.TemporaryFile(buffering=0)).write(order)  # noqa: SIM115 - The queue closes it.
    job = Job(operation, version.name, call.caller, digest if is_reusable else None, digest)
    job = await queue.submit(job, Order(_author(job, call), call.id, operation, JSON, ""), body)
    job = await queue.wait(job, None)
    if problem := job.failure():
        raise problem
    return job.result or b""


def _author(job: Job, call: Call) -> Author:
    return Author(job.id, call.caller, "audit" in call.scopes)


async def _receive(operation: Operation, call: Call, body: IO[bytes]) -> tuple[str | None, str]:
    """The model's name, if the options are quick to check here, and the request's fingerprint."""
    is_model = operation == "import"  # Then the query says what the body is.
    media_type = "" if is_model else media_type_of(call.content_type)
    digest = hashlib.sha256(orjson.dumps([operation, media_type, call.query]))

    def model_in(content: bytes) -> str | None:
        submission = Submission(content, call.content_type, call.query)
        return getattr(options_of(submission, OPTIONS[operation]), "model", None)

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


def _patience(prefer: str) -> int | None:
    if "respond-async" not in prefer:
        return None
    return int(match[1]) if (match := _WAIT.search(prefer)) else 0


def described_job(job: Job) -> dict[str, Any]:
    problem = job.failure()
    return {name: getattr(job, name) for name in answers.Job.__annotations__} | {
        "result": job.result and orjson.Fragment(job.result),
        "problem": problem and problem_body(problem),
    }
