"""The store, job queue and decision log that the routes use, from a server's start to its stop."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from espalier.contract.problems import Problem
from espalier.contract.settings import Settings
from espalier.database.connection import Database
from espalier.decisions.log import DecisionLog
from espalier.jobs.ledger import Ledger
from espalier.jobs.queue import JobQueue
from espalier.jobs.runners import Launch, Runners, launch_process
from espalier.jobs.watch import Watch
from espalier.store.log import Event
from espalier.store.serving import Serving
from espalier.store.store import Store
from espalier.telemetry.logs import note

_MAINTENANCE_SECONDS = 3600


class Services:
    def __init__(self, settings: Settings, launch: Launch = launch_process) -> None:
        """Open the store and the database. `launch` starts whatever carries out jobs."""
        self.settings, runners = settings, Runners(launch)
        self.store = store = Store(settings.store, settings.cache_bytes)
        self._database = database = Database(settings.database_url)
        self.serving = Serving(store)
        self.jobs = JobQueue(Ledger(database, store, settings.job_days), store, runners, settings)
        self.decisions = DecisionLog(database, settings.decision_days)
        self.records_all, self.is_stopping = settings.record == "always", False
        self._loop: asyncio.AbstractEventLoop | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the maintenance and the monitor during the block, and close everything after it."""
        self._loop = asyncio.get_running_loop()
        periodic = [asyncio.create_task(self._maintain())]
        if minutes := self.settings.monitor_minutes:
            watch = Watch(self.jobs, self.decisions.models)
            periodic.append(asyncio.create_task(watch.run(60 * minutes)))
        yield
        for task in periodic:
            task.cancel()
        await self.jobs.close()
        self.serving.close()
        self._database.close()

    def stop(self, grace: float) -> None:
        """Fail readiness now, and interrupt any jobs in `grace` seconds. From any thread."""
        self.is_stopping = True
        if (loop := self._loop) and not loop.is_closed():
            loop.call_soon_threadsafe(loop.call_later, grace, self.jobs.interrupt)

    async def remove_files(self, model: str, deleted: list[Event]) -> None:
        """Remove deleted versions' files, but for any that a decision needs for its replay."""
        await self.serving.wait_for_replicas()
        for event in deleted:
            if not await self.decisions.refers_to(model, event["version"]):
                await asyncio.to_thread(self.store.files.remove, f"versions/{event['file']}")

    async def _maintain(self) -> None:
        """Sweep the store and expire decisions, every hour. A database that is down is logged."""
        while True:
            with suppress(OSError):  # Readiness tells of a store that is down.
                await asyncio.to_thread(self.store.sweep)
            try:
                await self.jobs.ledger.page(None, 1)
                if self.settings.decision_days is not None:
                    await self.decisions.expire()
            except (Problem, OSError) as error:  # Scoring needs no database, so carry on.
                reason = error.detail if isinstance(error, Problem) else error.strerror
                note("Jobs and decisions need the database", logging.ERROR, reason=reason)
            with suppress(OSError, Problem):  # Files that a crash, or a late decision, kept.
                for each in (await asyncio.to_thread(self.store.unremoved_versions)).items():
                    await self.remove_files(*each)
            await asyncio.sleep(_MAINTENANCE_SECONDS)
