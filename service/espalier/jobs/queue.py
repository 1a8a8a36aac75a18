"""This server's jobs, from the queue to their end."""

import asyncio
import contextlib
import hashlib
import tempfile
from dataclasses import dataclass, replace
from typing import IO, Any

import orjson

from espalier.contract.problems import Problem, key_reused
from espalier.contract.settings import Settings
from espalier.jobs.ledger import CANCELLED, INTERRUPTED, Job, Ledger
from espalier.jobs.orders import STORING, Commit, JobKind, Order, Report, Result
from espalier.jobs.runners import Runners
from espalier.store.store import Author, Store
from espalier.tables.submission import JSON
from espalier.telemetry import metrics
from espalier.telemetry.logs import note, problem_of, timestamp

_REPORT_EVERY = 0.5
_POLL_EVERY = 0.1


@dataclass
class _ActiveJob:
    job: Job
    stop: asyncio.Future[Problem]
    ended: asyncio.Event


class JobQueue:
    def __init__(self, ledger: Ledger, store: Store, runners: Runners, settings: Settings) -> None:
        self.ledger, self._store, self._runners = ledger, store, runners
        self._slots = asyncio.Semaphore(settings.max_running_jobs)
        self._capacity = settings.max_running_jobs + settings.max_queued_jobs
        self._active: dict[str, _ActiveJob] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def require_room(self, retry_key: str | None) -> Job | None:
        """Return the earlier job with this retry key, or else raise if the queue is full."""
        earlier = await self.ledger.by_key(retry_key)
        if earlier is None and len(self._active) >= self._capacity:
            raise Problem(
                "queue_full",
                f"This server has {len(self._active)} jobs in hand, and takes no more "
                "(ESPALIER_MAX_QUEUED_JOBS). Send the request again after Retry-After seconds.",
            )
        return earlier

    async def submit(self, job: Job, order: Order, body: IO[bytes]) -> Job:
        """Queue a job and return it, or the earlier job that it retries. Takes over `body`."""
        with contextlib.ExitStack() as unless_queued:
            unless_queued.enter_context(body)
            if not (entered := await self.require_room(job.retry_key)):
                stop = asyncio.get_running_loop().create_future()
                self._active[job.id] = active = _ActiveJob(job, stop, asyncio.Event())
                unless_queued.callback(self._active.pop, job.id)
                unless_queued.callback(active.ended.set)
                entered = await self.ledger.enter(job)
            if entered is job:
                unless_queued.pop_all()
                self._tasks.add(task := asyncio.create_task(self._supervise(active, order, body)))
                task.add_done_callback(self._tasks.discard)
        if entered.fingerprint != job.fingerprint:
            raise key_reused()
        return entered

    async def run(
        self,
        kind: JobKind,
        options: dict[str, Any],
        request_id: str,
        caller: str | None,
        may_audit: bool = True,
        reused_for: object = None,
    ) -> bytes:
        """Run a job and return its answer. Equal jobs with an equal `reused_for` run only once."""
        order = orjson.dumps(options)
        digest = hashlib.sha256(order + orjson.dumps([kind.name, caller, reused_for])).hexdigest()
        (body := tempfile.TemporaryFile(buffering=0)).write(order)  # noqa: SIM115 - The job closes it.
        retry_key = None if reused_for is None else digest
        job = Job(kind.name, options["model"], caller, retry_key, digest)
        author = Author(job.id, caller, may_audit)
        job = await self.submit(job, Order(author, request_id, kind, JSON, ""), body)
        if problem := (job := await self.wait(job, None)).failure():
            raise problem
        return job.result or b""

    async def wait(self, job: Job, seconds: float | None) -> Job:
        """Return the job as it stands when it has ended, or when the time is up."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if active := self._active.get(job.id):
                    job = active.job
                    await active.ended.wait()
                while not job.ended:  # Another server has it.
                    await asyncio.sleep(_POLL_EVERY)
                    if not (found := await self.ledger.by_id(job.id)):
                        raise Problem("job_not_found", "The job's record has expired.")
                    job = found
        return job

    async def cancel(self, job: Job) -> Job:
        if job.state == "cancelled":
            return job
        if job.ended or not await self.ledger.cancel(job):
            detail = "The job has ended or is storing its result, so it is too late."
            raise Problem("job_ended", detail)
        if active := self._active.get(job.id):
            _stop(active, CANCELLED)
            await active.ended.wait()
        return job

    def interrupt(self) -> None:
        """Stop every job that is not already storing its result."""
        for active in self._active.values():
            if active.job.stage != STORING:
                _stop(active, INTERRUPTED)

    async def close(self) -> None:
        """Wait for the active jobs, which `interrupt` cuts short, and end the job processes."""
        for active in list(self._active.values()):
            await active.ended.wait()
        self._runners.close()

    async def _supervise(self, active: _ActiveJob, order: Order, body: IO[bytes]) -> None:
        """Run a job until it ends or is stopped, saving its progress and then its outcome."""
        job, work = active.job, asyncio.create_task(self._run_when_free(active.job, order, body))
        ends: list[asyncio.Future[Any]] = [work, active.stop]
        while not (work.done() or active.stop.done()):
            done, _ = await asyncio.wait(ends, timeout=_REPORT_EVERY, return_when="FIRST_COMPLETED")
            if not done and await self._save(job) is False:
                _stop(active, await self._why_ended(job))
        work.cancel()
        await asyncio.wait([work])
        body.close()
        outcome = active.stop.result() if work.cancelled() else work.result()
        job.end(await asyncio.to_thread(self._final_outcome, job, outcome))
        record = replace(job, result=None) if order.kind.is_private else job
        is_saved = await self._save(record) is not None
        del self._active[job.id]
        active.ended.set()
        _report_end(job, order.request_id)
        while not is_saved:
            await asyncio.sleep(_REPORT_EVERY)
            is_saved = await self._save(record) is not None

    async def _run_when_free(self, job: Job, order: Order, body: IO[bytes]) -> Result | Problem:
        with metrics.JOBS.labels("queued").track_inprogress():
            await self._slots.acquire()
        try:
            with metrics.JOBS.labels("running").track_inprogress():
                return await self._run(job, order, body)
        except Exception as error:
            return problem_of(error, order.request_id)
        finally:
            self._slots.release()

    async def _run(self, job: Job, order: Order, body: IO[bytes]) -> Result | Problem:
        job.state, job.started = "running", timestamp()
        if await self._save(job) is False:
            return await self._why_ended(job)
        with self._runners.borrow() as runner:
            runner.begin(order, body)
            while True:
                match message := await runner.listen():
                    case Report(stage, progress):
                        job.stage, job.progress = stage, max(job.progress, progress)
                    case Commit(model):
                        job.stage, job.model = STORING, model
                        if not await self.ledger.save(job):
                            raise await self._why_ended(job)
                        runner.proceed()
                    case Problem(code="out_of_memory" | "training_failed" | "internal_error"):
                        raise message
                    case Result() | Problem():
                        return message

    def _final_outcome(self, job: Job, outcome: Result | Problem) -> Result | Problem:
        """Return the outcome, or the version that a failed job had already published."""
        with contextlib.suppress(OSError, Problem):
            if isinstance(outcome, Problem):
                return self.ledger.outcome_after(outcome, job)
            if job.model:  # So that this server knows of the version before its caller does.
                self._store.history(job.model)
        return outcome

    async def _why_ended(self, job: Job) -> Problem:
        with contextlib.suppress(OSError, Problem):
            if (recorded := await self.ledger.by_id(job.id)) and (failure := recorded.failure()):
                return failure
        return INTERRUPTED

    async def _save(self, job: Job) -> bool | None:
        """Save the job, or return None if the database is down, which need not stop the work."""
        with contextlib.suppress(OSError, Problem):
            return await self.ledger.save(job)
        return None


def _stop(active: _ActiveJob, problem: Problem) -> None:
    if not active.stop.done():
        active.stop.set_result(problem)


def _report_end(job: Job, request_id: str) -> None:
    metrics.JOBS_ENDED.labels(job.operation, job.state).inc()
    note(
        "Job ended",
        request_id=request_id,
        job=job.id,
        operation=job.operation,
        model=job.model,
        state=job.state,
        code=failure.code if (failure := job.failure()) else None,
    )
