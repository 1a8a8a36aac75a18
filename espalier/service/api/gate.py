"""What every request passes through: forwarding, access, errors, metrics and the log."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from time import perf_counter

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from espalier.service import metrics
from espalier.service.api.access import Access, first_part
from espalier.service.api.call import SINGLE_HEADERS, Call
from espalier.service.api.errors import problem_reply
from espalier.service.api.forwarding import Forwarding
from espalier.service.logs import note
from espalier.service.settings import Settings

Handler = Callable[[Call], Awaitable[Response]]

_POLLED = ("health", "metrics")
_SCORING = ("predict", "explain", "v2")


class Gate:
    def __init__(self, app: ASGIApp, direct: Mapping[str, Handler], settings: Settings) -> None:
        """`direct` names POST routes of `app` whose own work costs less than its router."""
        self._app, self._direct = app, direct
        self._forwarding, self._access = Forwarding(settings), Access(settings)
        self._unlogged = _POLLED if settings.log_scoring else _POLLED + _SCORING

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, call, route = perf_counter(), Call(scope, receive, send), None
        method = scope["method"]
        try:
            self._forwarding.apply(call)
            if call.conflicts:
                call.refuse_conflicts(*SINGLE_HEADERS)
            self._access.admit(call)
            if call.method == "POST" and (handler := self._direct.get(call.path)):
                route = call.path
                await (await handler(call))(scope, receive, call.send)
            else:
                scope = dict(scope, method=call.method)  # The server's own must still say HEAD.
                scope.update(call=call, root_path=call.prefix, path=call.prefix + call.path)
                await self._app(scope, receive, call.send)
        except Exception as error:
            if not call.status:  # FastAPI answers an unexpected error, and then raises it.
                await problem_reply(call, error)(scope, receive, call.send)
        route = route or getattr(scope.get("route"), "path", "none")
        requests, durations = metrics.request_series(method, route, call.status)
        requests.inc()
        durations.observe(seconds := perf_counter() - start)
        if call.status >= 400 or first_part(call.path) not in self._unlogged:
            _log(call, method, seconds)
        return None


def _log(call: Call, method: str, seconds: float) -> None:
    """Neither the query nor a problem's detail, since they may quote a cell."""
    note(
        "Request",
        logging.ERROR if call.status >= 500 else logging.INFO,
        request_id=call.id,
        method=method,
        path=call.path[:200],
        status=call.status,
        code=call.code,
        seconds=round(seconds, 6),
        caller=call.caller,
        client=call.client,
    )
