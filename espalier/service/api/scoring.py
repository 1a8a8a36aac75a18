"""The routes that score rows. They read the raw body, with no pydantic object for each row."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from fastapi import APIRouter, Response

from espalier.service import metrics
from espalier.service.api import answers
from espalier.service.api.bodies import submission_of
from espalier.service.api.call import Call, ThisCall
from espalier.service.api.openapi import also_as, body_of
from espalier.service.api.recording import Recording
from espalier.service.api.replies import CSV, TEXT, Reply, json_reply, preferred
from espalier.service.api.text import columns_csv, explanations_text
from espalier.service.operations.explain import check_rows_to_explain, explanations
from espalier.service.operations.score import (
    Routed,
    prediction_columns,
    predictions,
    route,
    table_to_score,
)
from espalier.service.operations.sources import require_table
from espalier.service.options import ExplainOptions, ScoreOptions
from espalier.service.problems import Problem
from espalier.service.store.version import Version
from espalier.service.submission import JSON, media_type_of, parse
from espalier.service.tables.formats import ARROW_FILE, ARROW_TYPES
from espalier.service.tables.table import Table

router = APIRouter(tags=["Scoring"])

# Up to these the work takes a few milliseconds, which a thread would only add to.
SMALL_BODY = 1 << 20
_QUICK = (JSON, *ARROW_TYPES)
_FEW_CELLS = 50_000
_FEW_RECORDED_CELLS = 2000
_FEW_STEPS = 100

Scoring = TypeVar("Scoring", bound=ScoreOptions)


@router.post(
    "/predict",
    response_model=answers.Predictions,
    responses=also_as("text/csv", *ARROW_TYPES),
    openapi_extra=body_of(ScoreOptions),
)
async def predict(call: ThisCall) -> Response:
    """Predict each row."""
    media_type = preferred(call, "text/csv", *ARROW_TYPES)

    def render(routed: Routed, _: ScoreOptions) -> Response:
        return json_reply(predictions(routed)) if media_type == JSON else _file(routed, media_type)

    return await _score(call, ScoreOptions, render)


@router.post(
    "/explain",
    response_model=answers.Explanations,
    responses=also_as("text/plain"),
    openapi_extra=body_of(ExplainOptions),
)
async def explain(call: ThisCall) -> Response:
    """Predict each row, and give the path and the rule that led there."""

    def render(routed: Routed, options: ExplainOptions) -> Response:
        found = explanations(routed, options)
        if preferred(call, "text/plain") == JSON:
            return json_reply(found)
        return Reply(explanations_text(found, routed.version.model.schema).encode(), TEXT)

    return await _score(call, ExplainOptions, render)


async def answer(
    call: Call,
    options: Scoring,
    body: bytes,
    is_small: bool,
    read: Callable[[Version], Table],
    render: Callable[[Routed, Scoring], Response],
) -> Response:
    recording, reference = None, options.version
    if options.record or call.services.records_all:
        recording = await Recording(call, options).begun(body)
        reference = recording.earlier_version or reference
    elif options.subject is not None:
        raise Problem("conflicting_options", "subject has no effect unless record is true.")
    version, notices = await call.services.serving.find(options.model, reference)
    table = read(version) if is_small else await asyncio.to_thread(read, version)
    rows, is_long = len(table), table.packed_bytes > SMALL_BODY
    if isinstance(options, ExplainOptions):
        check_rows_to_explain(rows)
        is_long |= rows * version.facts["depth"] > _FEW_STEPS or bool(
            options.include or version.model.combination
        )
    is_long |= rows * version.work_per_row > (_FEW_RECORDED_CELLS if recording else _FEW_CELLS)

    def work() -> Response:
        routed = route(version, table, options)
        routed.notices.extend(notices)
        if recording:
            routed.additions["decisions"] = recording.ids(rows)
        reply = render(routed, options)
        if recording:
            recording.prepare(routed, table)
        metrics.row_series(version.name, version.number).inc(rows)
        for notice in routed.notices:
            metrics.WARNINGS.labels(version.name, notice["code"]).inc()
        return reply

    reply = await asyncio.to_thread(work) if is_long else work()
    if recording and not await recording.commit(version):
        return await answer(call, options, body, is_small, read, render)
    return reply


def heading_headers(routed: Routed) -> dict[str, str]:
    """What a JSON answer says beside the predictions, for formats that have no place for it."""
    headers = {
        "Espalier-Model": routed.version.name,
        "Espalier-Version": str(routed.version.number),
    }
    if codes := sorted({notice["code"] for notice in routed.notices}):
        headers["Espalier-Warnings"] = ", ".join(codes)
    return headers


async def _score(
    call: Call, kind: type[Scoring], render: Callable[[Routed, Scoring], Response]
) -> Response:
    submission = await submission_of(call)
    is_small = len(submission.body) <= SMALL_BODY and media_type_of(call.content_type) in _QUICK
    if is_small:
        options, source = parse(submission, kind)
    else:
        options, source = await asyncio.to_thread(parse, submission, kind)
    if isinstance(source, str) and call.scopes.isdisjoint(("train", "audit")):
        raise Problem("forbidden", "Scoring a stored dataset also needs the scope audit or train.")
    if source is None or isinstance(source, str):
        source = await asyncio.to_thread(require_table, source, call.services.store, options)
    read = partial(table_to_score, source, options)
    return await answer(call, options, submission.body, is_small, read, render)


def _file(routed: Routed, media_type: str) -> Response:
    columns, headers = prediction_columns(routed), heading_headers(routed)
    if media_type == "text/csv":
        return Reply(columns_csv(columns).encode(), CSV, headers=headers)
    from espalier.service.tables.arrow import columns_ipc

    about = {**routed.version.heading, "warnings": routed.notices}
    return Reply(columns_ipc(columns, about, media_type == ARROW_FILE), media_type, headers=headers)
