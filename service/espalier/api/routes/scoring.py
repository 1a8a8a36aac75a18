"""The routes that score rows. They read the raw body, with no pydantic object for each row."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial

from fastapi import Response

from espalier.api.access import admit_to_datasets
from espalier.api.answering import in_arrow, in_csv, in_json, in_text
from espalier.api.bodies import submission_of
from espalier.api.call import Call, ThisCall
from espalier.api.openapi import also_as, body_of
from espalier.api.quick import answer_quickly, answer_without_waiting
from espalier.api.replies import preferred
from espalier.api.router import Router
from espalier.api.scoring import SMALL_BODY, score
from espalier.contract import answers
from espalier.contract.limits import limits
from espalier.contract.options import ExplainOptions, OfScoring, ScoreOptions
from espalier.operations.context import require_source
from espalier.operations.scoring.batches import scoring_of
from espalier.operations.scoring.explain import explanation_columns, explanations
from espalier.operations.scoring.score import Routed, prediction_columns, predictions
from espalier.tables.formats.files import ARROW_TYPES
from espalier.tables.submission import JSON, is_quick_to_read, parse

router = Router(tags=["Scoring"])

_KINDS = {"/predict": ScoreOptions, "/explain": ExplainOptions}
_OTHER_TYPES = {
    ScoreOptions: ("text/csv", *ARROW_TYPES),
    ExplainOptions: ("text/plain", "text/csv", *ARROW_TYPES),
}


@router.post(
    "/predict",
    response_model=answers.Predictions,
    responses=also_as(*_OTHER_TYPES[ScoreOptions]),
    openapi_extra=body_of(ScoreOptions),
)
async def predict(call: ThisCall) -> Response | bytes:
    """Predict each row."""
    return await _answer(
        call, ScoreOptions, preferred(call, *_OTHER_TYPES[ScoreOptions]), _predicted
    )


def _predicted(media_type: str, batches: Iterator[Routed], _: ScoreOptions) -> Response:
    if media_type == JSON:
        return in_json(batches, predictions)
    if media_type == "text/csv":
        return in_csv(batches, prediction_columns)
    return in_arrow(batches, prediction_columns, media_type)


@router.post(
    "/explain",
    response_model=answers.Explanations,
    responses=also_as(*_OTHER_TYPES[ExplainOptions]),
    openapi_extra=body_of(ExplainOptions),
)
async def explain(call: ThisCall) -> Response | bytes:
    """Predict each row, and give the path and the rule that led there."""
    return await _answer(
        call, ExplainOptions, preferred(call, *_OTHER_TYPES[ExplainOptions]), _explained
    )


def _explained(media_type: str, batches: Iterator[Routed], options: ExplainOptions) -> Response:
    columns_of = partial(explanation_columns, options=options)
    if media_type == "text/csv":
        return in_csv(batches, columns_of)
    if media_type in ARROW_TYPES:
        return in_arrow(batches, columns_of, media_type)
    write = in_json if media_type == JSON else in_text
    return write(batches, partial(explanations, options=options))


def at_once(call: Call, body: bytes) -> bytes | None:
    """Answer a whole request to either route, if the quick path can without waiting."""
    if b"content-encoding" in call.headers or len(body) > limits().max_json_bytes:
        return None
    kind = _KINDS[call.path]
    if b"accept" in call.headers and preferred(call, *_OTHER_TYPES[kind]) != JSON:
        return None
    return answer_without_waiting(call, body, kind)


async def _answer(
    call: Call,
    kind: type[OfScoring],
    media_type: str,
    render: Callable[[str, Iterator[Routed], OfScoring], Response],
) -> Response | bytes:
    submission = await submission_of(call)
    if media_type == JSON and isinstance(body := submission.body, bytes):
        answer = await answer_quickly(call, body, kind)
        if answer is not None:
            return answer
    try:
        is_small = is_quick_to_read(submission, SMALL_BODY)
        if is_small:
            options, source = parse(submission, kind)
        else:
            options, source = await asyncio.to_thread(parse, submission, kind)
        if isinstance(source, str):
            admit_to_datasets(call)
        if source is None or isinstance(source, str):
            source = await asyncio.to_thread(require_source, source, call.services.store, options)
            is_small = False
        begin, write = partial(scoring_of, source), partial(render, media_type)
        return await score(call, options, submission.body, is_small, begin, write)
    finally:
        if not isinstance(submission.body, bytes):
            submission.body.close()
