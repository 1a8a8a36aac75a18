"""The routes that audit a version: evaluation, diagnosis, tried rows, cutoffs, diff and report."""

import asyncio
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qs

import orjson
from fastapi import Query, Response
from fastapi.responses import HTMLResponse

from espalier.api.access import only_trainer
from espalier.api.bodies import options_in
from espalier.api.call import Call, ThisCall
from espalier.api.openapi import body_of
from espalier.api.parameters import NO_OTHER_OPTIONS, Name, Readable, readable
from espalier.api.replies import Reply, json_reply
from espalier.api.router import Router
from espalier.api.submitting import add_job_route, run_job_for_get
from espalier.contract import audit_answers
from espalier.contract.options import (
    CutoffOptions,
    DiagnoseOptions,
    DiffOptions,
    EvaluateOptions,
    OfVersion,
    RegionOptions,
    WhatIfOptions,
)
from espalier.contract.problems import Problem
from espalier.jobs.orders import JobKind
from espalier.operations.audit.challenge import challenge
from espalier.operations.audit.cutoffs import cutoff_at, cutoffs, stored_cutoffs
from espalier.operations.audit.diagnose import diagnose
from espalier.operations.audit.diff import diff
from espalier.operations.audit.evaluate import evaluate
from espalier.operations.audit.regions import regions
from espalier.operations.audit.review import review
from espalier.operations.audit.what_if import what_if
from espalier.store.history import CHAMPION
from espalier.store.version import LoadedVersion
from espalier.tables.submission import JSON

router = Router(tags=["Audit"])

OfRow = TypeVar("OfRow", WhatIfOptions, RegionOptions)

_VERSION = "/models/{model}/versions/{version}"
_SANDBOX = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox allow-modals"
}

_CUTOFFS, _DIFF = JobKind("cutoffs", CutoffOptions, cutoffs), JobKind("diff", DiffOptions, diff)
_EVALUATE = JobKind("evaluate", EvaluateOptions, evaluate)
_DIAGNOSE = JobKind("diagnose", DiagnoseOptions, diagnose)
_REVIEW = JobKind("review", OfVersion, review)
_CHALLENGE = JobKind("challenge", DiffOptions, challenge)

add_job_route(router, "/evaluate", _EVALUATE, audit_answers.Evaluation)
add_job_route(router, "/diagnose", _DIAGNOSE, audit_answers.Diagnosis, takes_table=False)


@router.post(
    "/what-if",
    response_model=audit_answers.WhatIf,
    openapi_extra=body_of(WhatIfOptions, takes_table=False),
)
async def try_row(call: ThisCall) -> Response:
    """Explain one row that is merely tried. It is no decision, and is never recorded."""
    options, version = await _of_a_row(call, WhatIfOptions)
    return json_reply(await asyncio.to_thread(what_if, version, options))


@router.post(
    "/regions",
    response_model=audit_answers.Regions,
    openapi_extra=body_of(RegionOptions, takes_table=False),
)
async def get_regions(call: ThisCall) -> Response:
    """What a version predicts over a grid of two features. Nothing is recorded."""
    options, version = await _of_a_row(call, RegionOptions)
    return json_reply(await asyncio.to_thread(regions, version, options))


async def _of_a_row(call: Call, kind: type[OfRow]) -> tuple[OfRow, LoadedVersion]:
    if "row" in parse_qs(call.query):
        raise Problem("invalid_option", "row belongs in the body, since gateways log URLs.")
    options = await options_in(call, kind)
    version, _ = await call.services.serving.find(options.model, options.version)
    return options, version


@router.get(
    f"{_VERSION}/cutoffs", response_model=audit_answers.Cutoffs, dependencies=NO_OTHER_OPTIONS
)
async def get_cutoffs(
    call: ThisCall,
    model: Name,
    version: Readable,
    label: Annotated[str | None, Query(alias="class", description="The class to predict.")] = None,
    recall: Annotated[
        float | None, Query(gt=0, le=1, description="Choose the highest cutoff that reaches this.")
    ] = None,
    cutoff: Annotated[float | None, Query(ge=0, le=1, description="Choose this very one.")] = None,
    score: Annotated[
        float | None, Query(ge=-1e9, le=1e9, description="Choose the one at a scorecard's score.")
    ] = None,
) -> Response:
    """For two classes: what each cutoff would do, on held-out rows."""
    found, _ = await call.services.serving.find(model, version)
    if score is not None:
        if (recall, cutoff) != (None, None):
            raise Problem("conflicting_options", "score, recall and cutoff each choose. Give one.")
        cutoff = cutoff_at(found, label, score)
    if answer := await asyncio.to_thread(stored_cutoffs, found, label, recall, cutoff):
        return json_reply(answer)
    wanted: dict[str, Any] = {"label": label, "recall": recall, "cutoff": cutoff}
    return Reply(await run_job_for_get(_CUTOFFS, call, found, **wanted), JSON)


@router.get(f"{_VERSION}/diff", response_model=audit_answers.Diff, dependencies=NO_OTHER_OPTIONS)
async def get_diff(
    call: ThisCall,
    model: Name,
    version: Readable,
    against: Annotated[
        str | None, Query(description="By default the parent.", examples=["1"])
    ] = None,
) -> Response:
    """Which rules changed, and which kept rows get another outcome."""
    found, _ = await call.services.serving.find(model, version)
    if against is not None:
        against = await asyncio.to_thread(readable, call, model, against)
    return Reply(await run_job_for_get(_DIFF, call, found, against=against), JSON)


@router.get(f"{_VERSION}/report", response_class=HTMLResponse, dependencies=NO_OTHER_OPTIONS)
async def get_report(call: ThisCall, model: Name, version: Readable) -> Response:
    """One self-contained page for a model's reviewers."""
    from espalier.report.page import render_report

    (found, _), diagnosis = await call.services.serving.find(model, version), None
    try:
        diagnosis = orjson.loads(await run_job_for_get(_DIAGNOSE, call, found, is_reusable=True))
    except Problem as problem:
        if problem.code not in ("data_not_kept", "too_few_rows"):
            raise
    reviewed = orjson.loads(await run_job_for_get(_REVIEW, call, found, is_reusable=True))
    findings = diagnosis, reviewed, await _against_champion(call, found)
    page = await asyncio.to_thread(render_report, call.services.store, found, *findings)
    return HTMLResponse(page, headers=_SANDBOX)


async def _against_champion(call: Call, version: LoadedVersion) -> dict[str, Any] | str:
    """Compare a version with the champion of this moment, or say why not."""
    history = await asyncio.to_thread(call.services.store.history, version.name)
    if (champion := history.find(CHAMPION)) is None:
        return "The model has no champion to compare with."
    if (number := champion["version"]) == version.number:
        return "This version is the champion."
    if (trainer := only_trainer(call)) is not None and trainer != champion.get("trainer"):
        return "This key did not train the champion, so comparing with it needs the scope audit."
    # By its number, so that a kept answer is never taken for another champion's.
    answer = await run_job_for_get(_CHALLENGE, call, version, is_reusable=True, against=number)
    return dict(orjson.loads(answer))
