"""uvicorn's HTTP, less three costs that together are half of a one-row request.

uvicorn writes the head and then the body, which wakes the client twice. Here both go at the end of
the loop's turn, which also lets that turn's requests run back to back, with the processor's caches
warm. A connection has one timer for its idleness, not a new one after each answer. And the quick
path's answer is written whole, with no task at all if its request came in one read.

It also mends two faults: an offer to upgrade loses the body, and trailers pass for headers.
"""

import asyncio
import time
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

_REST = 15  # The requests that are not held after one was in vain, since a caller's are alike.
_ANSWER = (
    b"HTTP/1.1 200 OK\r\ndate: %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n"
    b"x-request-id: %b\r\n\r\n%b"
)


class _BufferedTransport:
    """A transport that sends all the writes of one turn of the event loop together."""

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
    _held: bytes | None = None  # The body so far of a request that uvicorn has not yet seen.
    _rest = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _BufferedTransport(transport, self.loop))
        self._last_answer = time.monotonic()
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._idle_timer.cancel()

    def data_received(self, data: bytes) -> None:
        """Parse the data, and decline any upgrade, such as to h2c, by ignoring it."""
        while True:
            try:
                self.parser.feed_data(data)
                return self._release()
            except HttpParserError:
                self._held = None
                break
            except HttpParserUpgrade as upgrade:
                if self.scope["method"] == "CONNECT":
                    break
                # The parser took the body for another protocol, so a new one reads it all again.
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's.
        self.logger.warning(message := "Invalid HTTP request received.")
        return self.send_400_response(message)

    def _should_upgrade(self) -> bool:
        return True  # So that uvicorn starts no request on the first reading of such a head.

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        fields = (b"%b: %b" % field for field in self.headers if field[0] != b"upgrade")
        return b"\r\n".join([start, *fields, b"", b""])

    def on_chunk_header(self) -> None:
        self.headers = []  # Trailers land here, and no gateway has checked them.

    def on_headers_complete(self) -> None:
        """Hold a POST back until the end of this read, since it may be answered at once by then."""
        parser, self._rest = self.parser, self._rest - 1
        if (
            self._rest < 0
            and (self.cycle is None or self.cycle.response_complete)
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not (parser.should_upgrade() or self.expect_100_continue)
            and self._can_write_whole(time.monotonic() < self.deadline)
        ):
            self._held = b""
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if self._held == b"":
            self._held = body
        else:
            self._release()
            super().on_body(body)

    def on_message_complete(self) -> None:
        if self._held:
            path, _, query = self.url.partition(b"?")
            scope = cast(dict[str, Any], self.scope)
            scope["method"], scope["path"], scope["query_string"] = "POST", path.decode(), query
            scope["send_whole"] = self._write_whole
            if b"#" not in query and self.app.at_once(scope, self._held):
                self._held = None
                return
            self._rest = _REST
        self._release()
        super().on_message_complete()

    def _release(self) -> None:
        """Start any request that is held, in the usual way."""
        if (body := self._held) is not None:
            self._held = None
            super().on_headers_complete()
            if body:
                super().on_body(body)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle  # With pipelining, `self.cycle` may be a later one.
        cast(dict[str, Any], cycle.scope)["send_whole"] = self._end_running
        super()._start_asgi_task(cycle, app)

    def _end_running(self, json: bytes, request_id: bytes) -> bool:
        """Write a whole answer, or return False if it needs the care of ASGI's `send`."""
        if (cycle := self._running).disconnected or not self._can_write_whole(cycle.keep_alive):
            return False
        cycle.response_started = cycle.response_complete = True
        return self._write_whole(json, request_id)

    def _can_write_whole(self, stays_open: bool) -> bool:
        # The date is missing until the server's first tick.
        return stays_open and not self.flow.write_paused and bool(self.server_state.default_headers)

    def _write_whole(self, json: bytes, request_id: bytes) -> bool:
        ((_, date),) = self.server_state.default_headers
        self.transport.write(_ANSWER % (date, len(json), request_id, json))
        self.on_response_complete()
        return True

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
            self._idle_timer = self.loop.call_later(wait, self._close_if_idle)
        else:
            self.transport.close()
