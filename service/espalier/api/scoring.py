"""What every route that scores rows does: find the version, route, record and count."""

import asyncio
import hashlib
import hmac
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from fastapi import Response

from espalier.api.call import Call
from espalier.contract.limits import check_recorded
from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.contract.problems import Problem, key_reused, listed
from espalier.decisions.log import Record, Retry
from espalier.decisions.records import Origin, decision_ids, new_batch, records_of
from espalier.operations.scoring.batches import Scoring
from espalier.operations.scoring.score import Routed
from espalier.store.version import LoadedVersion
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

    def add(self, routed: Routed) -> None:
        history = self._call.services.store.cached_history(routed.version.name)
        alias = history.alias_in(self._options.version) if history else None
        origin = Origin(self._call.caller, self._call.id, alias)
        for record in records_of(routed, self._options, origin):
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


async def score(
    call: Call,
    options: OfScoring,
    body: Body,
    is_small: bool,
    begin: Callable[[LoadedVersion, OfScoring, bool], Scoring],
    render: Callable[[Iterator[Routed], OfScoring], Response],
) -> Response:
    """Read, route and render a request's rows, on a thread if that is slow, and record them."""
    recording, reference = None, options.version
    if options.record or call.services.records_all:
        if options.subject is None and options.id:
            options = options.changed(subject=_subject_among(options.id_columns))
        recording = await Recording(call, options).start(body)
        reference = recording.earlier_version or reference
    elif options.subject is not None:
        raise Problem("conflicting_options", "subject has no effect unless record is true.")
    version, notices = await call.services.serving.find(options.model, reference)
    if is_small:
        scoring = begin(version, options, bool(recording))
    else:
        scoring = await asyncio.to_thread(begin, version, options, bool(recording))

    def batches() -> Iterator[Routed]:
        for routed in scoring:
            if recording:
                routed.additions["decisions"] = decision_ids(recording.batch, routed.table.numbers)
            yield routed
            if recording:  # Only now does it hold its explanations.
                recording.add(routed)
        scoring.run.notices.extend(notices)

    if _is_quick(scoring, options, bool(recording)):
        reply = render(batches(), options)
    else:
        reply = await asyncio.to_thread(render, batches(), options)
    metrics.row_series(version.name, version.number).inc(scoring.run.rows)
    for notice in scoring.run.notices:
        metrics.WARNINGS.labels(version.name, notice["code"]).inc()
    if recording and not await recording.commit(version):
        return await score(call, options, body, is_small, begin, render)
    return reply


def _is_quick(scoring: Scoring, options: ScoreOptions, is_recorded: bool) -> bool:
    if scoring.whole is None or (rows := len(scoring.whole)) > scoring.rows_at_once:
        return False
    version = scoring.version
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
