"""Seeing a job through: submitting it, polling it, and cancelling it on Ctrl-C."""

from itertools import count
from time import sleep
from typing import Any
from uuid import uuid4

from espalier_client._answers import Job
from espalier_client._bodies import Body
from espalier_client._errors import EspalierError, error_of
from espalier_client._options import Progress
from espalier_client._sender import Sender, back_off

_FIRST_POLL, _LONGEST_POLL = 0.02, 0.5


def retry_header(key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": key or uuid4().hex}


def run(sender: Sender, path: str, body: Body, key: str | None, progress: Progress | None) -> Any:
    """Submit a job, follow it to its end, and return its result."""
    headers = {"Prefer": "respond-async", **retry_header(key)}
    for attempt in count():
        job: Job = sender.json("POST", path, body, headers=headers, is_repeatable=True)
        try:
            job = follow(sender, job, progress)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(_cancel(sender, job))
            raise
        # Such a job lost its server or its store, and the same key runs it again.
        if not job["problem"] or job["problem"]["status"] != 503 or attempt >= sender.retries:
            break
        back_off(attempt)
    return result_of(job)


def follow(sender: Sender, job: Job, progress: Progress | None) -> Job:
    pause = _FIRST_POLL
    while True:
        if progress:
            progress(job)
        if job["ended"]:
            return job
        sleep(pause)
        job, pause = sender.json("GET", f"/jobs/{job['id']}"), min(1.3 * pause, _LONGEST_POLL)


def result_of(job: Job) -> Any:
    if job["problem"]:
        raise error_of(job["problem"])
    return job["result"]


def _cancel(sender: Sender, job: Job) -> str:
    try:
        Sender(sender.http, retries=0).send("DELETE", f"/jobs/{job['id']}")
    except EspalierError as error:
        return f"Job {job['id']} was not cancelled. {error.detail}"
    return "The job was cancelled, and published nothing."
