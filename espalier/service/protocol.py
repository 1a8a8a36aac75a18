"""uvicorn's HTTP, less two costs that together are a third of a one-row request.

uvicorn writes the head and then the body, which wakes the client twice. Here both go at the end of
the loop's turn, which also lets that turn's requests run back to back, with the processor's caches
warm. And a connection has one timer for its idleness, not a new one after each answer.
"""

import asyncio
import time
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _Gathering:
    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._call_soon, self._parts = transport, loop.call_soon, list[bytes]()
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._parts:
            self._call_soon(self._flush)
        self._parts.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        parts, self._parts = self._parts, []
        if parts and not self.is_closing():
            self._transport.writelines(parts)


class LeanHttp(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Gathering(transport, self.loop))
        self._last_answer = time.monotonic()
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._watch.cancel()

    def on_response_complete(self) -> None:
        self._last_answer = time.monotonic()
        if self.pipeline:
            super().on_response_complete()
        else:
            self.flow.resume_reading()

    def _close_if_idle(self) -> None:
        wait: float = self.timeout_keep_alive
        if self.cycle is None or self.cycle.response_complete:
            wait -= time.monotonic() - self._last_answer
        if wait > 0:
            self._watch = self.loop.call_later(wait, self._close_if_idle)
        else:
            self.transport.close()
