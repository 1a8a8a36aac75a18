"""The application, and running it under uvicorn: as a server, or on another program's thread."""

import atexit
import gc
import os
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI

from espalier.api.gate import Gate
from espalier.api.openapi import PROBLEMS, serve_docs
from espalier.api.replies import answer_problems
from espalier.api.routes import (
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
from espalier.api.services import Services
from espalier.contract.settings import Settings
from espalier.server.protocol import LeanHttp
from espalier.tables.cells.arrays import array_of
from espalier.telemetry.logs import start_logging
from espalier_engine.training.warm_up import warm_up_scoring

_DESCRIPTION = """Trains decision trees, prunes them, serves them and explains every decision.

The examples work as they stand, from the top of the page down."""


def create_app(services: Services) -> Gate:
    app = FastAPI(
        title="Espalier",
        version=version("espalier-server"),
        description=_DESCRIPTION,
        lifespan=lambda _: services.running(),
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
    console.serve_console(app)
    answer_problems(app)
    serve_docs(app, inference.SCHEMAS, has_keys=bool(services.settings.key_list))
    return Gate(app, {"/predict": scoring.predict, "/explain": scoring.explain}, services)


def run_server(settings: Settings) -> None:
    if settings.workers > 1:
        gc.enable()
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = pool = tempfile.mkdtemp(prefix="espalier-metrics-")
        atexit.register(shutil.rmtree, pool, ignore_errors=True)
    uvicorn.run(
        f"{__name__}:start_worker",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        timeout_lame_duck=settings.drain_seconds,
        timeout_worker_healthcheck=60,  # Parsing the largest body holds a worker for seconds.
        **_uvicorn_options(settings),
    )


def start_worker() -> Gate:
    """Make the application in one of a server's processes, with settings from the environment."""
    start_logging()
    settings = Settings()
    app = create_app(services := Services(settings))
    warm_up_scoring()
    array_of([0])  # pyarrow's first array imports pandas, where that is installed.
    gc.freeze()  # A full collection would otherwise walk all of Numba in the middle of a request.
    gc.enable()
    _chain_signal_handler(
        signal.SIGTERM, lambda: services.stop(settings.drain_seconds + settings.stop_seconds)
    )
    _chain_signal_handler(signal.SIGINT, lambda: services.stop(0))
    return app


@contextmanager
def running_on_thread(services: Services, listener: socket.socket) -> Iterator[None]:
    """Serve a listening socket until the block ends, which interrupts any jobs."""
    config = uvicorn.Config(create_app(services), **_uvicorn_options(services.settings))
    server = uvicorn.Server(config)
    (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
    try:
        yield
    finally:
        services.stop(0)
        server.should_exit = True
        thread.join()


def _uvicorn_options(settings: Settings) -> dict[str, Any]:
    return {
        "lifespan": "on",
        "http": LeanHttp,
        "ws": "none",
        "log_config": None,
        "access_log": False,
        "proxy_headers": False,
        "server_header": False,
        "timeout_keep_alive": settings.keep_alive_seconds,
        "timeout_graceful_shutdown": settings.stop_seconds + 1,  # Interrupted jobs answer first.
    }


def _chain_signal_handler(number: signal.Signals, act: Callable[[], None]) -> None:
    """Act on a signal before uvicorn, which tells nothing until every request is over."""
    previous = signal.getsignal(number)

    def handle(number: int, frame: FrameType | None) -> None:
        act()
        if callable(previous):
            previous(number, frame)

    signal.signal(number, handle)
