"""The recording of a request's decisions, which is durable before its answer leaves."""

import asyncio
import hashlib
import hmac
from collections.abc import Iterable
from typing import Self

from espalier.api.call import Call
from espalier.contract.limits import check_recorded
from espalier.contract.options import OfScoring, ScoreOptions
from espalier.contract.problems import Problem, key_reused, listed
from espalier.decisions.log import Record, Retry
from espalier.decisions.records import Origin, new_batch
from espalier.store.version import LoadedVersion
from espalier.tables.formats.source import Body, stream_of

_RECORDED_AT_ONCE = _HASHED_AT_ONCE = 1 << 20  # Bytes.


class Recording:
    def __init__(self, call: Call, options: ScoreOptions) -> None:
        self._call, self._options, self._log = call, options, call.services.decisions
        self._key, self._fingerprint = call.retry_key(), ""
        self._parts: dict[int, list[Record]] = {}
        self.batch, self._size = new_batch(), 0
        self.reference, self._is_retry = options.version, False

    async def start(self, body: Body) -> Self:
        """Look up the retry key, so that a retry gets its first answer's version and ids."""
        if self._key:
            # Keyed by what is not stored, so that it tells nothing of a row that is erased.
            digest = hmac.new(self._call.headers[b"idempotency-key"], digestmod="sha256")
            if isinstance(body, bytes) and len(body) <= _HASHED_AT_ONCE:
                digest.update(body)
            else:
                await asyncio.to_thread(hashlib.file_digest, stream_of(body), lambda: digest)
            digest.update(f"\n{self._call.path}?{self._call.query}".encode())
            self._fingerprint = digest.hexdigest()
            if earlier := await self._log.earlier(self._key):
                if earlier.fingerprint != self._fingerprint:
                    raise key_reused()
                self.batch, self.reference, self._is_retry = earlier.batch, earlier.version, True
        return self

    def origin(self) -> Origin:
        call, options = self._call, self._options
        history = call.services.store.cached_history(options.model)
        return Origin(call.caller, call.id, history.alias_in(options.version) if history else None)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            self._parts.setdefault(self._size // _RECORDED_AT_ONCE, []).append(record)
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
        is_fresh = self._is_retry or await self._log.write(first, retry)
        for part in rest if is_fresh else ():
            await self._log.complete(part)
        # Either this sees a deletion, and the answer never leaves, or the deletion sees the record.
        await self._call.services.serving.find(version.name, version.number)
        return is_fresh


def settle_recording(options: OfScoring, records_all: bool) -> OfScoring:
    """Return options that say whether the request is recorded, and under what subject."""
    if not (options.record or records_all):
        if options.subject is not None:
            raise Problem("conflicting_options", "subject has no effect unless record is true.")
        return options
    subject, ids = options.subject, options.id_columns
    if subject is None and options.id:  # Without one, no decision could be erased.
        if len(ids) > 1:
            detail = (
                f"id names {listed(ids)}. Give subject too: the one by which to find and erase."
            )
            raise Problem("conflicting_options", detail)
        subject = ids[0]
    return options.changed(record=True, subject=subject)
