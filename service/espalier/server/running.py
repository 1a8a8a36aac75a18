"""Running the application under uvicorn: as a server, or on a thread of another program."""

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
from types import FrameType
from typing import Any

import uvicorn

from espalier.api.gate import Gate
from espalier.api.services import Services
from espalier.contract.settings import Settings
from espalier.server.app import create_app
from espalier.server.protocol import LeanHttp
from espalier.telemetry.logs import start_logging
from espalier_engine.training.warm_up import warm_up_scoring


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
    app = create_app(services := Services.of(settings))
    warm_up_scoring()
    gc.freeze()  # A full collection would otherwise walk all of Numba in the middle of a request.
    gc.enable()
    _also_on(signal.SIGTERM, lambda: services.stop(settings.drain_seconds + settings.stop_seconds))
    _also_on(signal.SIGINT, lambda: services.stop(0))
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


def _also_on(number: signal.Signals, act: Callable[[], None]) -> None:
    """Act on a signal before uvicorn, which tells nothing until every request is over."""
    uvicorns = signal.getsignal(number)

    def handle(number: int, frame: FrameType | None) -> None:
        act()
        if callable(uvicorns):
            uvicorns(number, frame)

    signal.signal(number, handle)
