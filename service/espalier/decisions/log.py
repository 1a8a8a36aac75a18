"""Decisions in the database. Requests that wait together share one commit."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sql

from espalier.contract.problems import Problem
from espalier.database.connection import SQLITE_WAIT, Database, insert_rows, insert_unless_there
from espalier.database.ids import just_after, oldest_id
from espalier.database.schema import (
    ERASED,
    IS_KEPT,
    decisions,
    erasures,
    locking,
    outcomes,
    retries,
    subject_key,
)
from espalier.telemetry.logs import timestamp

Record = tuple[Any, ...]  # A row of `decisions`.

_FULL_GROUP = 256
_EXPIRED_AT_ONCE = 2000


class Retry(NamedTuple):
    """The request that first used a retry key. Its decisions' ids begin with `batch`."""

    retry_key: str
    fingerprint: str
    batch: str
    version: int


class Filter(NamedTuple):
    """Which decisions are wanted, and in what order."""

    id: str | None = None
    model: str | None = None
    version: int | None = None
    subject: str | None = None
    after: str = ""  # Ids begin with their time, so these two bound that as well.
    before: str | None = None
    is_newest_first: bool = False

    def beyond(self, decision: str) -> "Filter":
        """Narrow it to those that are listed after this decision."""
        if self.is_newest_first:
            return self._replace(before=min(decision, self.before or decision))
        return self._replace(after=max(decision, self.after))

    def as_far_as(self, decision: str) -> "Filter":
        """Narrow it to this decision, which it matches, and those that are listed before it."""
        if self.is_newest_first:
            return self._replace(after=f"{int(decision, 16) - 1:032x}")
        return self._replace(before=just_after(decision))


class DecisionLog:
    """Records, finds and erases decisions, which expire after `days`."""

    def __init__(self, database: Database, days: float | None) -> None:
        self._database, self._days = database, days
        self._waiting: list[tuple[Sequence[Record], Retry | None, asyncio.Future[bool]]] = []
        self._writer: asyncio.Task[None] | None = None

    def write(self, records: Sequence[Record], retry: Retry | None) -> asyncio.Future[bool]:
        """Queue records. The future ends once they are durable, or False if the key was taken."""
        self._waiting.append((records, retry, done := asyncio.get_running_loop().create_future()))
        self._writer = self._writer or asyncio.create_task(self._write_groups())
        return done

    async def complete(self, records: list[Record]) -> None:
        """Write further records of a request, unless a copy of that request has."""
        await self._database.run(lambda each: insert_rows(each, decisions, records, True), "writes")

    async def earlier(self, retry_key: str) -> Retry | None:
        """Return the unexpired request that first used this retry key, if any."""
        query = retries.select().where(retries.c.retry_key == retry_key)
        found = await self._database.run(lambda each: each.execute(query).first(), "reads")
        if found is not None and found.batch < self._oldest_id():
            await self._delete(retries.delete().where(retries.c.batch == found.batch))
            return None
        return None if found is None else Retry(*found)

    async def find(self, wanted: Filter, limit: int) -> list[dict[str, Any]]:
        """Return the decisions that match, each with its `outcomes`."""
        query = sql.select(decisions, erasures.c.erased, erasures.c.erased_by)
        query = query.outerjoin(erasures, erasures.c.id == decisions.c.id)
        order = decisions.c.id.desc() if wanted.is_newest_first else decisions.c.id.asc()
        query = query.where(*self._conditions(wanted)).order_by(order).limit(limit)

        def find(connection: sql.Connection) -> list[dict[str, Any]]:
            rows = connection.execute(query).mappings()
            found: dict[str, Any] = {row["id"]: {**row, "outcomes": []} for row in rows}
            theirs = outcomes.select().where(outcomes.c.decision.in_(found))
            for each in connection.execute(theirs.order_by(outcomes.c.id)):
                found[each.decision]["outcomes"].append(each)
            return list(found.values())

        return await self._database.run(find, "reads")

    async def models(self) -> Sequence[str]:
        query = sql.select(decisions.c.model).distinct()
        return await self._database.run(lambda each: each.scalars(query).all(), "reads")

    async def refers_to(self, model: str, version: int) -> bool:
        """Whether a decision that is neither erased nor expired rests on this version."""
        conditions = self._conditions(Filter(model=model, version=version))
        query = sql.exists().where(*conditions, IS_KEPT)
        return bool(await self._database.run(lambda each: each.scalar(query.select()), "reads"))

    async def erase(self, wanted: Filter, caller: str | None) -> int:
        """Erase the decisions of a subject, or the one with an id, whether expired or not."""
        assert wanted.id or wanted.subject is not None
        chosen = decisions.c.id.in_(locking(*_matching(wanted), IS_KEPT))
        # SQLite writes a record of unchanged size in place. Any other change may shift its
        # neighbours, and leave copies of them that their own erasure would miss.
        same_size = sql.func.zeroblob(sql.func.length(decisions.c.content))
        blank = same_size if self._database.is_file else b""

        def erase(connection: sql.Connection) -> int:
            change = decisions.update().where(chosen).values(content=blank, subject_key=ERASED)
            mark = {"erased": timestamp(), "erased_by": caller}
            if ids := connection.scalars(change.returning(decisions.c.id)).all():
                connection.execute(erasures.insert(), [{"id": each, **mark} for each in ids])
                theirs = outcomes.delete().where(outcomes.c.decision == sql.bindparam("erased"))
                connection.execute(theirs, [{"erased": each} for each in ids])
            return len(ids)

        count = await self._database.run(erase, "writes")
        await self._truncate_journal()
        return count

    async def expire(self) -> None:
        """Delete expired decisions, a few at a time so that others can be recorded in between."""
        oldest = self._oldest_id()
        expired = locking(decisions.c.id < oldest)
        theirs = sql.select(outcomes.c.decision).where(outcomes.c.decision < oldest)
        for deletion in (
            decisions.delete().where(decisions.c.id.in_(expired.limit(_EXPIRED_AT_ONCE))),
            outcomes.delete().where(outcomes.c.decision.in_(theirs.limit(_EXPIRED_AT_ONCE))),
            erasures.delete().where(erasures.c.id < oldest),
            retries.delete().where(retries.c.batch < oldest),
        ):
            while await self._delete(deletion):
                pass
        await self._truncate_journal()

    async def _delete(self, deletion: sql.Delete) -> int:
        return await self._database.run(lambda each: each.execute(deletion).rowcount, "writes")

    def _oldest_id(self) -> str:
        return oldest_id(self._days)

    def _conditions(self, wanted: Filter) -> list[sql.ColumnElement[bool]]:
        """Return the conditions for the unexpired decisions that match."""
        return [decisions.c.id > max(wanted.after, self._oldest_id()), *_matching(wanted)]

    async def _truncate_journal(self) -> None:
        """Empty SQLite's journal, which holds what was erased."""
        if not self._database.is_file:
            return
        checkpoint = sql.text("PRAGMA wal_checkpoint(TRUNCATE)")
        deadline = time.monotonic() + SQLITE_WAIT
        # SQLite waits for readers and writers, but not for another process's checkpoint.
        while await self._database.run(lambda each: each.scalar(checkpoint), "writes"):
            if time.monotonic() > deadline:
                raise Problem(
                    "database_unavailable",
                    "Another program is reading the database, so its journal still holds erased "
                    "values. Send the request again when it has finished.",
                )
            await asyncio.sleep(0.01)

    async def _write_groups(self) -> None:
        while self._waiting:
            gathered = 0
            while gathered < len(self._waiting) < _FULL_GROUP:  # Let in those that have arrived.
                gathered = len(self._waiting)
                await asyncio.sleep(0)
            group, self._waiting = self._waiting, []
            try:
                fresh = await self._database.run(partial(_insert, group), "writes")
            except Exception as error:
                for *_, done in (each for each in group if not each[-1].cancelled()):
                    done.set_exception(error)
                continue
            for (*_, done), is_fresh in zip(group, fresh, strict=True):
                if not done.cancelled():
                    done.set_result(is_fresh)
        self._writer = None


def _matching(wanted: Filter) -> list[sql.ColumnElement[bool]]:
    """Return the conditions for all of a filter but `after`."""
    c, subject = decisions.c, wanted.subject
    # A subject's index is the best, so hide the model's.
    model = c.model if subject is None else c.model.concat("")
    key = None if subject is None else subject_key(subject)
    equal = (
        (c.id, wanted.id),
        (model, wanted.model),
        (c.version, wanted.version),
        (c.subject_key, key),
    )
    conditions = [column == value for column, value in equal if value is not None]
    return conditions if wanted.before is None else [*conditions, c.id < wanted.before]


def _insert(
    group: Sequence[tuple[Sequence[Record], Retry | None, object]], connection: sql.Connection
) -> list[bool]:
    fresh = [True] * len(group)
    # In the order of the keys, so that two servers never wait for each other.
    for retry, place in sorted((each[1], at) for at, each in enumerate(group) if each[1]):
        fresh[place] = insert_unless_there(connection, retries, retry._asdict())
    kept = (records for (records, *_), is_fresh in zip(group, fresh, strict=True) if is_fresh)
    if records := [record for each in kept for record in each]:
        insert_rows(connection, decisions, records)
    return fresh
