"""The routes that score rows. They read the raw body, with no pydantic object for each row."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from fastapi import APIRouter, Response

from espalier.api.access import admit_to_datasets
from espalier.api.bodies import submission_of
from espalier.api.call import Call, ThisCall
from espalier.api.openapi import also_as, body_of
from espalier.api.replies import CSV, TEXT, Reply, json_reply, preferred
from espalier.api.scoring import SMALL_BODY, Scoring, heading_headers, score
from espalier.api.text import columns_csv, explanations_text
from espalier.contract import answers
from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.operations.context import require_table
from espalier.operations.scoring.explain import explanation_columns, explanations
from espalier.operations.scoring.score import (
    Named,
    Routed,
    prediction_columns,
    predictions,
    table_to_score,
)
from espalier.tables.formats.files import ARROW_FILE, ARROW_TYPES
from espalier.tables.submission import JSON, media_type_of, parse

router = APIRouter(tags=["Scoring"])

_QUICK_TO_PARSE = (JSON, *ARROW_TYPES)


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

    return await _read_and_score(call, ScoreOptions, render)


@router.post(
    "/explain",
    response_model=answers.Explanations,
    responses=also_as("text/plain", "text/csv"),
    openapi_extra=body_of(ExplainOptions),
)
async def explain(call: ThisCall) -> Response:
    """Predict each row, and give the path and the rule that led there."""

    def render(routed: Routed, options: ExplainOptions) -> Response:
        found = explanations(routed, options)
        if (media_type := preferred(call, "text/plain", "text/csv")) == JSON:
            return json_reply(found)
        if media_type == "text/csv":
            return _file(routed, media_type, explanation_columns(routed, options))
        return Reply(explanations_text(found, routed.version.model.schema).encode(), TEXT)

    return await _read_and_score(call, ExplainOptions, render)


async def _read_and_score(
    call: Call, kind: type[Scoring], render: Callable[[Routed, Scoring], Response]
) -> Response:
    submission = await submission_of(call)
    is_small = (
        len(submission.body) <= SMALL_BODY and media_type_of(call.content_type) in _QUICK_TO_PARSE
    )
    if is_small:
        options, source = parse(submission, kind)
    else:
        options, source = await asyncio.to_thread(parse, submission, kind)
    if isinstance(source, str):
        admit_to_datasets(call)
    if source is None or isinstance(source, str):
        source = await asyncio.to_thread(require_table, source, call.services.store, options)
    read = partial(table_to_score, source, options)
    return await score(call, options, submission.body, is_small, read, render)


def _file(routed: Routed, media_type: str, further: Sequence[Named] = ()) -> Response:
    columns, headers = prediction_columns(routed, further), heading_headers(routed)
    if media_type == "text/csv":
        return Reply(columns_csv(columns).encode(), CSV, headers=headers)
    from espalier.tables.formats.arrow import columns_ipc

    about = {**routed.version.heading, "warnings": routed.notices}
    return Reply(columns_ipc(columns, about, media_type == ARROW_FILE), media_type, headers=headers)
