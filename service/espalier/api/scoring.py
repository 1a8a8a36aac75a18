"""What every route that scores rows does: find the version, route, record and count."""

import asyncio
import hmac
from collections.abc import Callable
from typing import Self, TypeVar

from fastapi import Response

from espalier.api.call import Call
from espalier.contract.limits import check_rows
from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.contract.problems import Problem, key_reused, listed
from espalier.decisions.log import Record, Retry
from espalier.decisions.records import Origin, decision_ids, new_batch, records_of
from espalier.operations.scoring.score import Routed, route
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Table
from espalier.telemetry import metrics


class Recording:
    """The recording of one request's decisions."""

    def __init__(self, call: Call, options: ScoreOptions) -> None:
        self._call, self._options, self._log = call, options, call.services.decisions
        self._key, self._fingerprint, self._records = call.retry_key(), "", list[Record]()
        self.batch = new_batch()
        self.earlier_version: int | None = None

    async def start(self, body: bytes) -> Self:
        """Look up the retry key, so that a retry gets its first answer's version and ids."""
        if self._key:
            # Keyed by what is not stored, so that it tells nothing of a row that is erased.
            digest = hmac.new(self._call.headers[b"idempotency-key"], body, "sha256")
            digest.update(f"\n{self._call.path}?{self._call.query}".encode())
            self._fingerprint = digest.hexdigest()
            if earlier := await self._log.earlier(self._key):
                if earlier.fingerprint != self._fingerprint:
                    raise key_reused()
                self.batch, self.earlier_version = earlier.batch, earlier.version
        return self

    def ids(self, rows: int) -> list[str]:
        return decision_ids(self.batch, rows)

    def prepare(self, routed: Routed, table: Table) -> None:
        if self.earlier_version is None:
            history = self._call.services.store.cached_history(routed.version.name)
            alias = history.alias_in(self._options.version) if history else None
            origin = Origin(self._call.caller, self._call.id, alias)
            self._records = records_of(routed, table, self._options, origin)

    async def commit(self, version: LoadedVersion) -> bool:
        """Write the records. Return False if another copy of this request was recorded first."""
        if not self._records:
            return True
        key = self._key
        retry = Retry(key, self._fingerprint, self.batch, version.number) if key else None
        is_fresh = await self._log.write(self._records, retry)
        # Either this sees a deletion, and the answer never leaves, or the deletion sees the record.
        await self._call.services.serving.find(version.name, version.number)
        return is_fresh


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
    read: Callable[[LoadedVersion], Table],
    render: Callable[[Routed, Scoring], Response],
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
    table = read(version) if is_small else await asyncio.to_thread(read, version)
    rows, is_long = len(table), table.packed_bytes > SMALL_BODY
    if isinstance(options, ExplainOptions):
        check_rows(rows, "explain", "max_explained_rows")
        is_long |= rows * version.facts.depth > _FEW_STEPS
        is_long |= bool(options.include) or not version.model.has_leaves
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
    """Return the one id column as the subject, without which no decision could be erased."""
    if len(ids) > 1:
        detail = f"id names {listed(ids)}. Give subject too: the one by which to find and erase."
        raise Problem("conflicting_options", detail)
    return ids[0]


def heading_headers(routed: Routed) -> dict[str, str]:
    """Return the model, version and warnings as headers, for formats with no place for them."""
    version = routed.version
    headers = {"Espalier-Model": version.name, "Espalier-Version": str(version.number)}
    if codes := sorted({notice["code"] for notice in routed.notices}):
        headers["Espalier-Warnings"] = ", ".join(codes)
    return headers
