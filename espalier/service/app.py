"""The application factory."""

import asyncio
import gc
import logging
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from types import FrameType
from typing import Any

from fastapi import FastAPI

from espalier.engine.warm_up import warm_up_scoring
from espalier.service.api import (
    aliases,
    audit,
    console,
    datasets,
    decisions,
    deletion,
    exchange,
    health,
    inference,
    jobs,
    models,
    scoring,
    training,
)
from espalier.service.api.call import Services
from espalier.service.api.errors import answer_problems
from espalier.service.api.gate import Gate
from espalier.service.api.openapi import PROBLEMS, serve_docs
from espalier.service.database.connection import Database
from espalier.service.decisions.log import DecisionLog
from espalier.service.jobs.ledger import Ledger
from espalier.service.jobs.queue import JobQueue
from espalier.service.logs import note, start_logging
from espalier.service.problems import Problem
from espalier.service.settings import Settings
from espalier.service.store.serving import Serving
from espalier.service.store.store import Store

_DESCRIPTION = """Trains decision trees, prunes them, serves them and explains every decision.

The examples work as they stand, from the top of the page down."""

_UPKEEP_SECONDS = 3600


def create_app() -> Gate:
    start_logging()
    settings = Settings()
    app = FastAPI(
        title="Espalier",
        version=version("espalier-server"),
        description=_DESCRIPTION,
        lifespan=lambda _: _lifespan(settings),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    # In the order in which their examples run.
    for routes in (
        *(training, scoring, aliases, models, audit, exchange),
        *(decisions, deletion, datasets, jobs),
    ):
        app.include_router(routes.router, responses=PROBLEMS)
    app.include_router(inference.router)
    app.include_router(health.router, responses=PROBLEMS)
    app.include_router(console.router)
    answer_problems(app)
    serve_docs(app, inference.SCHEMAS, has_keys=bool(settings.key_list))
    return Gate(app, {"/predict": scoring.predict, "/explain": scoring.explain}, settings)


@asynccontextmanager
async def _lifespan(settings: Settings) -> AsyncIterator[dict[str, Any]]:
    store, database = Store(settings.store, settings.cache_bytes), Database(settings.database_url)
    queue = JobQueue(Ledger(database, store, settings.job_days), store, settings)
    log, loop = DecisionLog(database, settings.decision_days), asyncio.get_running_loop()
    services = Services(store, Serving(store), queue, log, settings.record == "always")
    upkeep = asyncio.create_task(_keep_up(store, queue.ledger, log, settings.decision_days))
    warm_up_scoring()
    gc.freeze()  # A full collection would otherwise walk all of Numba in the middle of a request.
    gc.enable()

    def stop(patience: float) -> None:
        services.is_stopping = True
        loop.call_soon_threadsafe(loop.call_later, patience, queue.interrupt)

    _also_on(signal.SIGTERM, lambda: stop(settings.drain_seconds + settings.stop_seconds))
    _also_on(signal.SIGINT, lambda: stop(0))
    yield {"services": services}
    upkeep.cancel()
    await queue.close()
    services.serving.close()
    database.close()


async def _keep_up(store: Store, ledger: Ledger, log: DecisionLog, days: float | None) -> None:
    """Unrecorded predictions need no database, so a server runs without one, and says so."""
    while True:
        with suppress(OSError):  # Readiness tells of a store that is down.
            await asyncio.to_thread(store.sweep)
        try:
            await ledger.page(None, 1)
            if days is not None:
                await log.expire()
        except (Problem, OSError) as error:
            reason = error.detail if isinstance(error, Problem) else error.strerror
            note("Jobs and decisions need the database", logging.ERROR, reason=reason)
        await asyncio.sleep(_UPKEEP_SECONDS)


def _also_on(number: signal.Signals, act: Callable[[], None]) -> None:
    """uvicorn tells an application nothing until every request is over."""
    if threading.current_thread() is not threading.main_thread():
        return  # Inside a command, which keeps its own signals.
    uvicorns = signal.getsignal(number)

    def handle(number: int, frame: FrameType | None) -> None:
        act()
        if callable(uvicorns):
            uvicorns(number, frame)

    signal.signal(number, handle)
