"""The routes that find, replay and erase recorded decisions."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qs

from fastapi import Path, Response
from fastapi.responses import StreamingResponse

from espalier.api.bodies import options_in
from espalier.api.call import Call, ThisCall
from espalier.api.openapi import also_as, body_of, query_of
from espalier.api.replies import CSV, TEXT, Reply, json_reply, preferred
from espalier.api.router import Router
from espalier.api.spreadsheets import DecisionColumns
from espalier.api.text import replay_text
from espalier.contract import audit_answers
from espalier.contract.examples import example_of
from espalier.contract.options import EraseOptions, Inclusions, SearchOptions
from espalier.contract.problems import Notice, Problem, shown
from espalier.decisions.log import DecisionLog, Filter
from espalier.decisions.records import described, replay
from espalier.operations.recorded.contents import span_of
from espalier.tables.cells.cells import cell_text
from espalier.tables.submission import JSON
from espalier.telemetry.logs import note

router = Router(prefix="/decisions", tags=["Decisions"])

Chosen = TypeVar("Chosen", SearchOptions, EraseOptions)

_PAGE = 1000


@router.post(
    "/search",
    response_model=audit_answers.Decisions,
    responses=also_as("text/csv"),
    openapi_extra=body_of(SearchOptions, takes_table=False),
)
async def search_decisions(call: ThisCall) -> Response:
    """Find decisions, by default oldest first."""
    options, log = await _options(call, SearchOptions), call.services.decisions
    if options.version and not options.model:
        raise Problem("conflicting_options", "version is a number of one model's. Give model too.")
    span = span_of(options.since, options.until)
    wanted = Filter(
        model=options.model,
        version=options.version,
        subject=None if options.subject is None else cell_text(options.subject),
        after=span.after,
        before=span.before,
        is_newest_first=options.order == "newest",
    )
    wanted = wanted.beyond(options.after) if options.after else wanted
    if preferred(call, "text/csv") == JSON:
        page, following = await _page(log, wanted, options.limit)
        return json_reply({"decisions": page, "next": following})
    headers = {}
    if options.given("limit") and (following := (await _page(log, wanted, options.limit))[1]):
        wanted, headers = wanted.as_far_as(following), {"Espalier-Next": following}
    return StreamingResponse(await _as_csv(log, wanted), media_type=CSV, headers=headers)


@router.get(
    "/{id}",
    response_model=audit_answers.Replay,
    responses=also_as("text/plain"),
    openapi_extra=query_of(Inclusions),
)
async def get_decision(call: ThisCall, decision: Annotated[str, Path(alias="id")]) -> Response:
    """A decision as it was answered, and its explanation, replayed. The options are /explain's."""
    asked = (await options_in(call, Inclusions)).model_dump(exclude_unset=True, exclude_none=True)
    found = await call.services.decisions.find(Filter(decision), 1) if decision.isalnum() else []
    if not found:
        raise Problem(
            "decision_not_found",
            f"There is no decision {shown(decision)}, or it has expired. POST /decisions/search "
            "finds them.",
        )
    answer, version = await asyncio.to_thread(replay, call.services.store, found[0], asked)
    if preferred(call, "text/plain") == JSON:
        return json_reply(answer)
    return Reply(replay_text(answer, version).encode(), TEXT)


@router.post(
    "/erase",
    response_model=audit_answers.Erasure,
    openapi_extra=body_of(EraseOptions, takes_table=False),
)
async def erase_decisions(call: ThisCall) -> Response:
    """Erase a subject's rows and answers, or one decision's. A mark of each decision stays."""
    options = await _options(call, EraseOptions)
    if len(given := options.given("subject", "decision")) != 1:
        detail = f"Give either subject or decision. {example_of(EraseOptions)}"
        raise Problem("conflicting_options" if given else "invalid_option", detail)
    subject = None if options.subject is None else cell_text(options.subject)
    wanted = Filter(options.decision, options.model, subject=subject)
    count = await call.services.decisions.erase(wanted, call.caller)
    note("Decisions erased", request_id=call.id, caller=call.caller, count=count)
    message = (
        "Kept datasets and backups are untouched. If the subject was in a training table, delete "
        "that with DELETE /datasets/{id}."
    )
    notices = [Notice(code="datasets_untouched", message=message)]
    if not count:
        message = "No decision has this subject. Check its spelling and letter case, and any model."
        if options.decision:
            message = "No decision has this id, or it is already erased."
        notices.append(Notice(code="nothing_erased", message=message))
    return json_reply({"erased": count, "warnings": notices})


async def _options(call: Call, kind: type[Chosen]) -> Chosen:
    if "subject" in parse_qs(call.query):
        raise Problem("invalid_option", "subject belongs in the body, since gateways log URLs.")
    return await options_in(call, kind)


async def _page(log: DecisionLog, wanted: Filter, limit: int) -> tuple[list[Any], str | None]:
    found = await log.find(wanted, limit + 1)
    following = found[limit - 1]["id"] if len(found) > limit else None
    return await asyncio.to_thread(list, map(described, found[:limit])), following


async def _pages(log: DecisionLog, wanted: Filter) -> AsyncIterator[list[Any]]:
    while True:
        page, following = await _page(log, wanted, _PAGE)
        yield page
        if following is None:
            return
        wanted = wanted.beyond(following)


async def _as_csv(log: DecisionLog, wanted: Filter) -> AsyncIterator[str]:
    """Read the decisions twice, since the header names every column that any of their rows has."""
    columns, newest = DecisionColumns(), ""
    async for page in _pages(log, wanted):
        await asyncio.to_thread(columns.include, page)
        newest = max([newest, *(each["id"] for each in page)])

    async def lines() -> AsyncIterator[str]:
        yield columns.header()
        async for page in _pages(log, wanted._replace(before=f"{newest}0")):
            yield await asyncio.to_thread(columns.lines, page)

    return lines()
