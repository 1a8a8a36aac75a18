"""The routes for editing a tree by hand."""

from typing import Annotated

from fastapi import Path, Query, Response

from espalier.api.call import ThisCall
from espalier.api.parameters import NO_OTHER_OPTIONS, Name, Readable
from espalier.api.replies import Reply
from espalier.api.router import Router
from espalier.api.submitting import add_job_route, run_job_for_get
from espalier.contract import answers
from espalier.contract.editing import CandidateOptions, EditOptions
from espalier.contract.options import LARGEST
from espalier.contract.parsing import read_query
from espalier.contract.version import Version
from espalier.jobs.orders import JobKind
from espalier.operations.editing.candidates import candidates
from espalier.operations.editing.edit import edit
from espalier.tables.submission import JSON

router = Router(tags=["Editing"])

_CANDIDATES = JobKind("candidates", CandidateOptions, candidates)

add_job_route(router, "/edit", JobKind("edit", EditOptions, edit), Version)


@router.get(
    "/models/{model}/versions/{version}/nodes/{id}/candidates",
    response_model=answers.Candidates,
    dependencies=NO_OTHER_OPTIONS,
)
async def get_candidates(
    call: ThisCall,
    model: Name,
    version: Readable,
    id: Annotated[int, Path(ge=0, le=LARGEST, examples=[0])],
    feature: Annotated[str | None, Query(description="Also give the gain along its cuts.")] = None,
    edits: Annotated[
        str | None, Query(description="As JSON: the edits of a draft, whose node this is.")
    ] = None,
) -> Response:
    """Each feature's best split at a node, best first."""
    found, _ = await call.services.serving.find(model, version)
    asked = read_query(call.query, CandidateOptions)
    return Reply(await run_job_for_get(_CANDIDATES, call, found, node=id, **asked), JSON)
