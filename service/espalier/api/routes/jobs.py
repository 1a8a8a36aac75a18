"""The routes that watch and cancel jobs."""

from typing import Annotated, Any

from fastapi import Path, Query, Response

from espalier.api.call import Call, ThisCall
from espalier.api.parameters import NO_OTHER_OPTIONS, After, Limit
from espalier.api.replies import json_reply
from espalier.api.router import Router
from espalier.api.submitting import described_job
from espalier.contract import answers
from espalier.contract.answers import State
from espalier.contract.problems import Problem, shown
from espalier.jobs.ledger import Job

router = Router(prefix="/jobs", tags=["Jobs"], dependencies=NO_OTHER_OPTIONS)

Id = Annotated[str, Path(alias="id")]


@router.get("", response_model=answers.Jobs)
async def list_jobs(
    call: ThisCall,
    state: Annotated[State | None, Query(examples=["done"])] = None,
    after: After = "",
    limit: Limit = 100,
) -> Response:
    """The caller's jobs, newest first. An admin sees everyone's.

    With an `Idempotency-Key` header, only the job that the caller sent with that key.
    """
    equal: dict[str, Any] = {} if "admin" in call.scopes else {"caller": call.caller}
    equal |= {"state": state} if state else {}
    equal |= {"retry_key": key} if (key := call.retry_key()) else {}
    jobs = await call.services.jobs.ledger.page(after, limit + 1, **equal)
    following = jobs[limit - 1].id if len(jobs) > limit else None
    return json_reply({"jobs": list(map(described_job, jobs[:limit])), "next": following})


@router.get("/{id}", response_model=answers.Job)
async def get_job(call: ThisCall, job: Id) -> Response:
    """A job, with its result or its problem once it has ended."""
    return json_reply(described_job(await _find(call, job)))


@router.delete("/{id}", response_model=answers.Job)
async def cancel_job(call: ThisCall, job: Id) -> Response:
    """Cancel a job. After a 200 it will publish nothing."""
    return json_reply(described_job(await call.services.jobs.cancel(await _find(call, job))))


async def _find(call: Call, name: str) -> Job:
    job = await call.services.jobs.ledger.by_id(name) if name.isalnum() else None
    if job is None or not ("admin" in call.scopes or job.caller == call.caller):
        raise Problem("job_not_found", f"You have no job {shown(name)}. GET /jobs lists them.")
    return job
