"""The application, and running it under uvicorn: as a server, or on another program's thread."""

import atexit
import gc
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI

from espalier.api.gate import Gate
from espalier.api.replies import answer_problems
from espalier.api.routes import (
    aliases,
    audit,
    console,
    datasets,
    decisions,
    deletion,
    docs,
    editing,
    exchange,
    health,
    inference,
    jobs,
    models,
    monitoring,
    scoring,
    training,
)
from espalier.api.services import Services
from espalier.contract.settings import Settings
from espalier.server.protocol import LeanHttp
from espalier.tables.cells.without_pandas import start_arrow
from espalier.telemetry.logs import start_logging
from espalier_engine.training.warm_up import warm_up_scoring

# In the order in which their examples run.
_ROUTERS = [
    routes.router
    for routes in (
        *(training, editing, scoring, aliases, models, audit, exchange),
        *(monitoring, decisions, deletion, datasets, jobs, inference, health),
    )
]


def create_app(services: Services) -> Gate:
    app = FastAPI(lifespan=lambda _: services.running(), openapi_url=None, redirect_slashes=False)
    for router in _ROUTERS:
        # FastAPI imports more for its first route with a parameter. No row should wait for that.
        router.serve_in(app, at_once=router is inference.router)
    console.serve_console(app)
    docs.serve_docs(app, _ROUTERS, has_keys=bool(services.settings.key_list))
    answer_problems(app)
    return Gate(app, services)


def run_server(settings: Settings) -> None:
    if settings.workers > 1:
        gc.enable()
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = pool = tempfile.mkdtemp(prefix="espalier-metrics-")
        atexit.register(shutil.rmtree, pool, ignore_errors=True)
    # Uvicorn raises the signal again at its end, which would skip the exit handlers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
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
    start_arrow()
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
