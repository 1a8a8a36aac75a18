"""The routes that score rows. They read the raw body, with no pydantic object for each row."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, Response

from espalier.service import metrics
from espalier.service.api import answers
from espalier.service.api.bodies import submission_of
from espalier.service.api.call import Call, ThisCall
from espalier.service.api.openapi import also_as, body_of
from espalier.service.api.replies import TEXT, Reply, json_reply, preferred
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
from espalier.service.options import ScoreOptions
from espalier.service.problems import Notice
from espalier.service.store.version import Version
from espalier.service.submission import JSON, parse
from espalier.service.tables.formats import ARROW_FILE, ARROW_TYPES
from espalier.service.tables.table import Table

router = APIRouter(tags=["Scoring"])

# Up to these the work takes a few milliseconds, which a thread would only add to.
SMALL_BODY = 1 << 20
_FEW_CELLS = 50_000
_FEW_STEPS = 100

_CSV = "text/csv"


@router.post(
    "/predict",
    response_model=answers.Predictions,
    responses=also_as(_CSV, *ARROW_TYPES),
    openapi_extra=body_of(ScoreOptions),
)
async def predict(call: ThisCall) -> Response:
    """Predict each row."""
    version, notices, table, options = await _read(call)
    media_type = preferred(call, _CSV, *ARROW_TYPES)

    def render(routed: Routed) -> Response:
        return json_reply(predictions(routed)) if media_type == JSON else _file(routed, media_type)

    return await answer(version, notices, table, options, render)


@router.post(
    "/explain",
    response_model=answers.Explanations,
    responses=also_as("text/plain"),
    openapi_extra=body_of(ScoreOptions),
)
async def explain(call: ThisCall) -> Response:
    """Predict each row, and give the path and the rule that led there."""
    version, notices, table, options = await _read(call)
    check_rows_to_explain(len(table))

    def render(routed: Routed) -> Response:
        if preferred(call, "text/plain") == JSON:
            return json_reply(explanations(routed))
        return Reply(explanations_text(explanations(routed), version.model.schema).encode(), TEXT)

    is_long = len(table) * version.facts["depth"] > _FEW_STEPS
    return await answer(version, notices, table, options, render, is_long)


async def answer(
    version: Version,
    notices: list[Notice],
    table: Table,
    options: ScoreOptions,
    render: Callable[[Routed], Response],
    is_long: bool = False,
) -> Response:
    def work() -> Response:
        routed = route(version, table, options)
        routed.notices.extend(notices)
        reply = render(routed)
        metrics.row_series(version.name, version.number).inc(len(routed.leaves))
        for notice in routed.notices:
            metrics.WARNINGS.labels(version.name, notice["code"]).inc()
        return reply

    is_large = len(table) * version.cells_per_row > _FEW_CELLS or table.packed_bytes > SMALL_BODY
    return await asyncio.to_thread(work) if is_long or is_large else work()


def heading_headers(routed: Routed) -> dict[str, str]:
    """What a JSON answer says beside the predictions, for formats that have no place for it."""
    headers = {
        "Espalier-Model": routed.version.name,
        "Espalier-Version": str(routed.version.number),
    }
    if codes := sorted({notice["code"] for notice in routed.notices}):
        headers["Espalier-Warnings"] = ", ".join(codes)
    return headers


async def _read(call: Call) -> tuple[Version, list[Notice], Table, ScoreOptions]:
    submission, services = await submission_of(call), call.services
    is_text = submission.content_type.startswith("text/")
    is_small = len(submission.body) <= SMALL_BODY and not is_text
    if is_small:
        options, source = parse(submission, ScoreOptions)
    else:
        options, source = await asyncio.to_thread(parse, submission, ScoreOptions)
    if source is None or isinstance(source, str):
        source = await asyncio.to_thread(require_table, source, services.store, options)
    version, notices = await services.serving.find(options.model, options.version)
    if is_small:
        return version, notices, table_to_score(source, version, options), options
    return (
        version,
        notices,
        await asyncio.to_thread(table_to_score, source, version, options),
        options,
    )


def _file(routed: Routed, media_type: str) -> Response:
    columns, headers = prediction_columns(routed), heading_headers(routed)
    if media_type == _CSV:
        return Reply(columns_csv(columns).encode(), f"{_CSV}; charset=utf-8", headers=headers)
    from espalier.service.tables.arrow import columns_ipc

    about = {**routed.version.heading, "warnings": routed.notices}
    return Reply(columns_ipc(columns, about, media_type == ARROW_FILE), media_type, headers=headers)
