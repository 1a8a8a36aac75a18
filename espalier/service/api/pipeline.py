"""What every route that scores rows does: find the version, route, record and count."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import Response

from espalier.service import metrics
from espalier.service.api.call import Call
from espalier.service.api.recording import Recording
from espalier.service.operations.explain import check_rows_to_explain
from espalier.service.operations.score import (
    Routed,
    route,
)
from espalier.service.options import ExplainOptions, ScoreOptions
from espalier.service.problems import Problem, listed
from espalier.service.store.version import Version
from espalier.service.tables.table import Table

# Up to these the work takes a few milliseconds, which a thread would only add to.
SMALL_BODY = 1 << 20
_FEW_CELLS = 50_000
_FEW_RECORDED_CELLS = 2000
_FEW_STEPS = 100

Scoring = TypeVar("Scoring", bound=ScoreOptions)


async def score(
    call: Call,
    options: Scoring,
    body: bytes,
    is_small: bool,
    read: Callable[[Version], Table],
    render: Callable[[Routed, Scoring], Response],
) -> Response:
    recording, reference = None, options.version
    if options.record or call.services.records_all:
        if options.subject is None and options.id:
            options = options.model_copy(update={"subject": _subject_among(options.id_columns)})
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
        return await score(call, options, body, is_small, read, render)
    return reply


def _subject_among(ids: list[str]) -> str:
    """A decision without a subject could never be found for a person, or erased."""
    if len(ids) > 1:
        detail = f"id names {listed(ids)}. Give subject too: the one by which to find and erase."
        raise Problem("conflicting_options", detail)
    return ids[0]


def heading_headers(routed: Routed) -> dict[str, str]:
    """What a JSON answer says beside the predictions, for formats that have no place for it."""
    headers = {
        "Espalier-Model": routed.version.name,
        "Espalier-Version": str(routed.version.number),
    }
    if codes := sorted({notice["code"] for notice in routed.notices}):
        headers["Espalier-Warnings"] = ", ".join(codes)
    return headers
