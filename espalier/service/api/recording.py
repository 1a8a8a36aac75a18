"""The part of a scoring request that records it."""

import hmac
from typing import Self

from espalier.service.api.call import Call
from espalier.service.decisions.log import Record, Retry
from espalier.service.decisions.records import Origin, decision_ids, new_batch, records_of
from espalier.service.operations.score import Routed
from espalier.service.options import ScoreOptions
from espalier.service.problems import key_reused
from espalier.service.store.version import Version
from espalier.service.tables.table import Table


class Recording:
    def __init__(self, call: Call, options: ScoreOptions) -> None:
        self._call, self._options, self._log = call, options, call.services.decisions
        self._key, self._fingerprint, self._records = call.retry_key(), "", list[Record]()
        self.batch = new_batch()
        self.earlier_version: int | None = None

    async def begun(self, body: bytes) -> Self:
        """A retry is answered by the version that answered it first, under the same ids."""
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
            history = self._call.services.store.remembered(routed.version.name)
            alias = history.alias_in(self._options.version) if history else None
            origin = Origin(self._call.caller, self._call.id, alias)
            self._records = records_of(routed, table, self._options, origin)

    async def commit(self, version: Version) -> bool:
        """False if another copy of this request was recorded first."""
        if not self._records:
            return True
        retry = (
            Retry(self._key, self._fingerprint, self.batch, version.number) if self._key else None
        )
        is_fresh = await self._log.write(self._records, retry)
        # Either this sees a deletion, and the answer never leaves, or the deletion sees the record.
        await self._call.services.serving.find(version.name, version.number)
        return is_fresh
