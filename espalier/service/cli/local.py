"""The real application inside the command's own process, with no port.

Its event loop has a thread of its own, so that jobs go on between requests and Ctrl-C stays
the command's.
"""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import httpx

from espalier.service.cli import terminal
from espalier.service.cli.refusals import refused_settings
from espalier_client import EspalierError

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

Result = TypeVar("Result")

# These guard a port. Whoever runs a command can already read the store.
_OF_A_PORT = ("HOST", "PORT", "KEYS", "KEYS_FILE", "AUTH", "PREFIX", "TRUSTED_PROXIES")


@contextmanager
def local_transport(store: str | None, may_create: bool) -> Iterator[httpx.BaseTransport]:
    _prepare(store, may_create)
    logging.disable()
    with terminal.waiting("Starting"):
        _compile()
        from espalier.service.app import create_app

        transport = _InProcess(create_app())
        transport.run(transport.start())
    try:
        yield transport
    finally:
        transport.run(transport.stop())


def _prepare(store: str | None, may_create: bool) -> None:
    from espalier.service.settings import Settings

    # Training processes start afresh, and read their settings from the environment.
    for name in _OF_A_PORT:
        os.environ.pop(f"ESPALIER_{name}", None)
    if store is not None:
        os.environ["ESPALIER_STORE"] = store
    with refused_settings():
        settings = Settings()
    if not (may_create or "://" in settings.store or os.path.exists(settings.store)):
        remedy = "Train a model first, or give --store or --url."
        raise EspalierError("not_found", f"There is no store at {settings.store}. {remedy}", 404)

    from espalier.service.database.connection import engine_for
    from espalier.service.store.store import Store

    with refused_settings():
        engine_for(settings.database_url)
        Store(settings.store).prepared()


def _compile() -> None:
    from espalier.engine.warm_up import compile_all, is_compiled

    if not is_compiled():
        terminal.say("Compiling the tree kernels. This happens once, and takes under a minute.")
        compile_all()


class _InProcess(httpx.BaseTransport):
    def __init__(self, app: "ASGIApp") -> None:
        self._app, self._state = app, dict[str, Any]()
        self._asked: asyncio.Queue[Message] = asyncio.Queue()
        self._answered: asyncio.Queue[Message] = asyncio.Queue()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self.run(self._answer(request))

    async def start(self) -> None:
        scope = {"type": "lifespan", "state": self._state}
        self._life = asyncio.ensure_future(self._app(scope, self._asked.get, self._answered.put))
        await self._pass_on("startup")

    async def stop(self) -> None:
        self._state["services"].jobs.interrupt()  # Nobody is left to want their results.
        await self._pass_on("shutdown")

    async def _pass_on(self, event: str) -> None:
        await self._asked.put({"type": f"lifespan.{event}"})
        if (await self._answered.get())["type"].endswith("failed"):
            await self._life

    async def _answer(self, request: httpx.Request) -> httpx.Response:
        async def with_state(scope: "Scope", receive: "Receive", send: "Send") -> None:
            await self._app({**scope, "state": self._state.copy()}, receive, send)

        async def pieces() -> AsyncIterator[bytes]:
            assert isinstance(request.stream, httpx.SyncByteStream)
            for piece in request.stream:
                yield piece

        twin = httpx.Request(request.method, request.url, headers=request.headers, content=pieces())
        response = await httpx.ASGITransport(with_state).handle_async_request(twin)
        content = await response.aread()
        return httpx.Response(response.status_code, headers=response.headers, content=content)
