"""What every route that scores rows does: find the version, route, record and count."""

import asyncio
import hashlib
import hmac
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, Self, TypeVar

from fastapi import Response

from espalier.api.call import Call
from espalier.api.replies import json_reply
from espalier.contract.limits import check_recorded
from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.contract.problems import Notice, Problem, key_reused, listed
from espalier.decisions.log import Record, Retry
from espalier.decisions.records import (
    Decided,
    Origin,
    decided_in,
    decision_ids,
    new_batch,
    records_of,
)
from espalier.operations.scoring.batches import Scoring
from espalier.operations.scoring.one_row import OneRow, answer_one
from espalier.operations.scoring.score import Routed, Run
from espalier.store.version import LoadedVersion
from espalier.tables.formats.json_rows import JsonRows
from espalier.tables.formats.source import Body, stream_of
from espalier.telemetry import metrics

_RECORDED_AT_ONCE = 1 << 20  # Bytes.


class Recording:
    """The recording of one request's decisions."""

    def __init__(self, call: Call, options: ScoreOptions) -> None:
        self._call, self._options, self._log = call, options, call.services.decisions
        self._key, self._fingerprint = call.retry_key(), ""
        self._parts = defaultdict[int, list[Record]](list)
        self.batch, self._size = new_batch(), 0
        self.earlier_version: int | None = None

    async def start(self, body: Body) -> Self:
        """Look up the retry key, so that a retry gets its first answer's version and ids."""
        if self._key:
            # Keyed by what is not stored, so that it tells nothing of a row that is erased.
            digest = hmac.new(self._call.headers[b"idempotency-key"], digestmod="sha256")
            if isinstance(body, bytes) and len(body) <= SMALL_BODY:
                digest.update(body)
            else:
                await asyncio.to_thread(hashlib.file_digest, stream_of(body), lambda: digest)
            digest.update(f"\n{self._call.path}?{self._call.query}".encode())
            self._fingerprint = digest.hexdigest()
            if earlier := await self._log.earlier(self._key):
                if earlier.fingerprint != self._fingerprint:
                    raise key_reused()
                self.batch, self.earlier_version = earlier.batch, earlier.version
        return self

    def add(self, decided: Decided) -> None:
        history = self._call.services.store.cached_history(decided.version.name)
        alias = history.alias_in(self._options.version) if history else None
        origin = Origin(self._call.caller, self._call.id, alias)
        for record in records_of(decided, self._options, origin):
            self._parts[self._size // _RECORDED_AT_ONCE].append(record)
            self._size += len(record[-1])
            check_recorded(self._size)

    async def commit(self, version: LoadedVersion) -> bool:
        """Write the records. Return False if another copy of this request was recorded first.

        Many are written in parts, between which others get their turn. The first part takes the
        retry key, and a retry adds whatever a crash left out.
        """
        if not self._parts:
            return True
        (first, *rest), key = self._parts.values(), self._key
        retry = Retry(key, self._fingerprint, self.batch, version.number) if key else None
        is_fresh = self.earlier_version is not None or await self._log.write(first, retry)
        for part in rest if is_fresh else ():
            await self._log.complete(part)
        # Either this sees a deletion, and the answer never leaves, or the deletion sees the record.
        await self._call.services.serving.find(version.name, version.number)
        return is_fresh


# Up to these the work takes a few milliseconds, which a thread would only add to.
SMALL_BODY = 1 << 20
_FEW_CELLS = 50_000
_FEW_RECORDED_CELLS = 2000
_FEW_STEPS = 100

OfScoring = TypeVar("OfScoring", bound=ScoreOptions)


class Work(NamedTuple, Generic[OfScoring]):
    """How a route reads a request's rows, and writes their answer."""

    is_small: bool
    begin: Callable[[LoadedVersion, OfScoring, bool], Scoring]
    render: Callable[[Iterator[Routed], OfScoring], Response]
    rows: JsonRows | None = None  # If they are small, and the answer is to be JSON too.


async def score(call: Call, options: OfScoring, body: Body, work: Work[OfScoring]) -> Response:
    """Answer a request's rows, by the quick path if they are one, and record and count them."""
    recording, reference = None, options.version
    if options.record or call.services.records_all:
        if options.subject is None and options.id:
            options = options.changed(subject=_subject_among(options.id_columns))
        recording = await Recording(call, options).start(body)
        reference = recording.earlier_version or reference
    elif options.subject is not None:
        raise Problem("conflicting_options", "subject has no effect unless record is true.")
    version, notices = await call.services.serving.find(options.model, reference)
    is_recorded, rows = recording is not None, 1
    if (
        work.rows
        and _is_quick(version, 1, options, is_recorded)
        and (one := answer_one(version, options, work.rows, is_recorded))
    ):
        reply = _of_one_row(version, one, notices, recording)
    else:
        reply, run = await _in_general(version, options, work, notices, recording)
        rows, notices = run.rows, run.notices
    metrics.row_series(version.name, version.number).inc(rows)
    for notice in notices:
        metrics.WARNINGS.labels(version.name, notice["code"]).inc()
    if recording and not await recording.commit(version):
        return await score(call, options, body, work)
    return reply


def _of_one_row(
    version: LoadedVersion, one: OneRow, notices: list[Notice], recording: Recording | None
) -> Response:
    answer = {**one.fields, "warnings": notices}
    if one.ids:
        answer["ids"] = one.ids
    if recording:
        answer["decisions"] = ids = decision_ids(recording.batch, [0])
        recording.add(Decided(version, ids, [0], one.table.records(), [one.recorded], {}))
    if one.explanation:
        answer["explanations"] = [one.explanation]
    return json_reply(answer)


async def _in_general(
    version: LoadedVersion,
    options: OfScoring,
    work: Work[OfScoring],
    notices: list[Notice],
    recording: Recording | None,
) -> tuple[Response, Run]:
    """Read, route and render rows a batch at a time, on a thread if that is slow."""
    if work.is_small:
        scoring = work.begin(version, options, bool(recording))
    else:
        scoring = await asyncio.to_thread(work.begin, version, options, bool(recording))

    def batches() -> Iterator[Routed]:
        for routed in scoring:
            if recording:
                numbers = routed.table.numbers.tolist()
                routed.additions["decisions"] = decision_ids(recording.batch, numbers)
            yield routed
            if recording:  # Only now does it hold its explanations.
                recording.add(decided_in(routed))
        scoring.run.notices.extend(notices)

    rows = math.inf if scoring.whole is None else len(scoring.whole)
    if rows <= scoring.rows_at_once and _is_quick(version, rows, options, bool(recording)):
        return work.render(batches(), options), scoring.run
    return await asyncio.to_thread(work.render, batches(), options), scoring.run


def _is_quick(
    version: LoadedVersion, rows: float, options: ScoreOptions, is_recorded: bool
) -> bool:
    if isinstance(options, ExplainOptions) and (
        options.include or not version.model.has_leaves or rows * version.facts.depth > _FEW_STEPS
    ):
        return False
    return rows * version.work_per_row <= (_FEW_RECORDED_CELLS if is_recorded else _FEW_CELLS)


def _subject_among(ids: list[str]) -> str:
    """Return the one id column as the subject, without which no decision could be erased."""
    if len(ids) > 1:
        detail = f"id names {listed(ids)}. Give subject too: the one by which to find and erase."
        raise Problem("conflicting_options", detail)
    return ids[0]
