"""The routes that score rows. They read the raw body, with no pydantic object for each row."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from espalier.service.api import answers
from espalier.service.api.openapi import also_as, body_of
from espalier.service.api.text import explanations_text, predictions_csv
from espalier.service.api.wire import json_response, prefers, store_of, submission_of
from espalier.service.operations import score
from espalier.service.operations.sources import require_table
from espalier.service.options import ScoreOptions
from espalier.service.problems import Notice
from espalier.service.store.version import Version
from espalier.service.submission import JSON, parse
from espalier.service.tables.table import Table

Result = TypeVar("Result")
Scorer = Callable[[Version, Table, ScoreOptions], dict[str, Any]]
Renderer = Callable[[Request, Version, dict[str, Any]], Response]

router = APIRouter(tags=["Scoring"])

# Up to these, the work is over sooner than a thread could take it on.
_SMALL_BODY = 1 << 14
_FEW_STEPS = 500


@router.post(
    "/predict",
    response_model=answers.Predictions,
    responses=also_as("text/csv"),
    openapi_extra=body_of(ScoreOptions),
)
async def predict(request: Request) -> Response:
    """Predict each row."""
    return await _score(request, score.predict, _render_predictions)


@router.post(
    "/explain",
    response_model=answers.Explanations,
    responses=also_as("text/plain"),
    openapi_extra=body_of(ScoreOptions),
)
async def explain(request: Request) -> Response:
    """Predict each row, and give the path and the rule that led there."""
    return await _score(request, score.explain, _render_explanations)


async def _score(request: Request, scorer: Scorer, render: Renderer) -> Response:
    store, submission = store_of(request), await submission_of(request)
    is_small = len(submission.body) <= _SMALL_BODY and submission.content_type.startswith(JSON)
    options, source = await _run(is_small, lambda: parse(submission, ScoreOptions))
    table = await _run(not isinstance(source, str), lambda: require_table(source, store, options))
    history = store.existing(options.model)
    event = store.locate(history, options.version)
    version = store.loaded(event) or await asyncio.to_thread(store.load, options.model, event)

    def answer() -> Response:
        scored = scorer(version, table, options)
        if options.version is None and history.count() > 1:
            message = (
                f"The model has no champion, so its latest version, {version.number}, answered. "
                "Give version, or the next training will change your answers."
            )
            scored["warnings"].append(Notice(code="no_champion", message=message))
        return render(request, version, scored)

    return await _run(is_small and len(table) * version.facts["depth"] <= _FEW_STEPS, answer)


async def _run(is_quick: bool, work: Callable[[], Result]) -> Result:
    return work() if is_quick else await asyncio.to_thread(work)


def _render_predictions(request: Request, version: Version, answer: dict[str, Any]) -> Response:
    if not prefers(request, "text/csv"):
        return json_response(answer)
    headers = {"Espalier-Model": version.name, "Espalier-Version": str(version.number)}
    if codes := sorted({notice["code"] for notice in answer["warnings"]}):
        headers["Espalier-Warnings"] = ", ".join(codes)
    return Response(predictions_csv(answer, version.model.schema), 200, headers, "text/csv")


def _render_explanations(request: Request, version: Version, answer: dict[str, Any]) -> Response:
    if prefers(request, "text/plain"):
        return PlainTextResponse(explanations_text(answer, version.model.schema))
    return json_response(answer)
