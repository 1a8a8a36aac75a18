"""The record of jobs that all servers share. A job that has ended never changes again."""

import secrets
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import orjson
import sqlalchemy as sql

from espalier.contract.answers import State
from espalier.contract.problems import Problem
from espalier.database.connection import Database
from espalier.database.ids import id_at
from espalier.database.schema import jobs
from espalier.jobs.orders import STORING, Result, result_of
from espalier.store.store import Store
from espalier.telemetry.logs import timestamp

INTERRUPTED = Problem(
    "job_interrupted", "The server stopped before this job was done. Send the request again."
)
CANCELLED = Problem("job_cancelled", "The job was cancelled, and it published nothing.")

_UNDER_WAY = jobs.c.state.in_(["queued", "running"])


@dataclass
class Job:
    """A row of the table of jobs."""

    operation: str
    model: str | None
    caller: str | None
    retry_key: str | None
    fingerprint: str
    id: str = field(default_factory=lambda: id_at(time.time_ns()) + secrets.token_hex(8))
    state: State = "queued"
    stage: str | None = None
    progress: float = 0.0
    created: str = field(default_factory=timestamp)
    started: str | None = None
    ended: str | None = None
    server: int = 0
    location: str | None = None
    result: bytes | None = None
    problem: bytes | None = None

    def end(self, outcome: Result | Problem) -> None:
        self.ended, self.stage = timestamp(), None
        if isinstance(outcome, Result):
            self.state, self.progress, (self.location, self.result) = "done", 1.0, outcome
            return
        self.state = "cancelled" if outcome.code == CANCELLED.code else "failed"
        self.problem = orjson.dumps([outcome.code, outcome.detail, outcome.errors])
        if outcome.status not in (400, 422):  # The same request may yet work, so it may run again.
            self.retry_key = None

    def failure(self) -> Problem | None:
        return None if self.problem is None else Problem(*orjson.loads(self.problem))


class Ledger:
    def __init__(self, database: Database, store: Store, days: float) -> None:
        self._database, self._store, self._kept = database, store, days * 86_400e9

    async def enter(self, job: Job) -> Job:
        """Insert the job and return it, or return the earlier one that has its retry key."""
        job.server = self._database.server
        expired = (jobs.c.id < id_at(time.time_ns() - self._kept)) & jobs.c.ended.is_not(None)

        def insert(connection: sql.Connection) -> None:
            connection.execute(jobs.delete().where(expired))
            connection.execute(jobs.insert(), asdict(job))

        while not (earlier := await self.by_key(job.retry_key)):
            try:
                await self._database.run(insert)
            except sql.exc.IntegrityError:
                continue
            return job
        return earlier

    async def save(self, job: Job) -> bool:
        """Update the job's row. Return False if it has ended, as by another server's cancel."""
        return await self._database.run(_saving(job, _UNDER_WAY))

    async def cancel(self, job: Job) -> bool:
        """Mark the job as cancelled. Return False if it has ended, or is storing its result."""
        job.end(CANCELLED)
        is_stoppable = _UNDER_WAY & jobs.c.stage.is_distinct_from(STORING)
        return await self._database.run(_saving(job, is_stoppable))

    async def forget(self, model: str) -> None:
        """Remove a model's ended jobs, whose results describe it."""
        ended = jobs.delete().where(jobs.c.model == model, jobs.c.ended.is_not(None))
        await self._database.run(lambda connection: connection.execute(ended))

    async def by_id(self, job: str) -> Job | None:
        return next(iter(await self._select(jobs.c.id == job)), None)

    async def by_key(self, retry_key: str | None) -> Job | None:
        found = await self._select(jobs.c.retry_key == retry_key) if retry_key else []
        return next(iter(found), None)

    async def page(self, after: str | None, limit: int, **equal: Any) -> list[Job]:
        """Return the jobs whose columns have these values, newest first."""
        conditions = [jobs.c[name] == value for name, value in equal.items()]
        return await self._select(*conditions, *([jobs.c.id < after] if after else []), limit=limit)

    def outcome_after(self, problem: Problem, job: Job) -> Result | Problem:
        """Return the version that a job published before it was cut off, or else `problem`."""
        if job.stage == STORING and job.model:
            version = self._store.published_by(job.id, job.model)
            return problem if version is None else result_of(version)
        return problem

    async def _select(self, *conditions: sql.ColumnElement[bool], limit: int = 1) -> list[Job]:
        def select(connection: sql.Connection) -> list[Job]:
            self._end_orphans(connection)
            query = jobs.select().where(*conditions).order_by(jobs.c.id.desc()).limit(limit)
            return [Job(**row) for row in connection.execute(query).mappings()]

        return await self._database.run(select)

    def _end_orphans(self, connection: sql.Connection) -> None:
        """End the jobs whose servers have died."""
        servers = connection.scalars(sql.select(jobs.c.server).where(_UNDER_WAY).distinct()).all()
        if dead := [each for each in servers if not self._database.is_alive(each, connection)]:
            orphans = jobs.select().where(_UNDER_WAY, jobs.c.server.in_(dead)).order_by(jobs.c.id)
            for row in connection.execute(orphans).mappings().all():
                job = Job(**row)
                job.end(self.outcome_after(INTERRUPTED, job))
                _saving(job, _UNDER_WAY)(connection)


def _saving(job: Job, only_if: sql.ColumnElement[bool]) -> Callable[[sql.Connection], bool]:
    change = jobs.update().where(jobs.c.id == job.id, only_if).values(asdict(job))
    return lambda connection: bool(connection.execute(change).rowcount)
