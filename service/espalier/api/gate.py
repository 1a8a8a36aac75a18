"""What every request passes through: forwarding, access, errors, metrics and the log."""

import logging
from functools import lru_cache
from ipaddress import ip_address
from time import perf_counter

from starlette.types import ASGIApp, Receive, Scope, Send

from espalier.api.access import Access
from espalier.api.call import SINGLE_HEADERS, Call
from espalier.api.replies import Reply, problem_reply
from espalier.api.routes import scoring
from espalier.api.services import Services
from espalier.contract.settings import PREFIX, Settings
from espalier.tables.submission import JSON
from espalier.telemetry import metrics
from espalier.telemetry.logs import note


class Forwarding:
    """The path prefix and the X-Forwarded headers, which count only from trusted proxies."""

    def __init__(self, settings: Settings) -> None:
        self._networks, self._prefix = settings.trusted_proxies, settings.prefix
        self._names_callers = settings.auth == "gateway"
        self._trusted_headers = [b"x-forwarded-prefix"]
        if self._names_callers:
            self._trusted_headers.append(b"x-forwarded-user")
        self._is_trusted = lru_cache(maxsize=1024)(self._is_listed)

    def apply(self, call: Call) -> None:
        """Set the call's prefix, client and caller. A gateway may strip the prefix or leave it."""
        if prefix := self._prefix:
            call.prefix = prefix
            if f"{call.path}/".startswith(f"{prefix}/"):
                call.path = call.path.removeprefix(prefix) or "/"
        if not (self._networks and self._is_trusted(call.client)):
            return
        # Each proxy adds to the end, so all before the last stranger may be made up.
        hops = call.header(b"x-forwarded-for").replace(",", " ").split()
        while hops and self._is_trusted(call.client):
            call.client = hops.pop()[:64]
        if call.conflicts:
            call.refuse_conflicts(*self._trusted_headers)
        if (prefix := call.header(b"x-forwarded-prefix").rstrip("/")) and PREFIX.fullmatch(prefix):
            call.prefix = prefix
        if self._names_callers:
            call.caller = call.header(b"x-forwarded-user")[:256] or None

    def _is_listed(self, host: str) -> bool:
        try:
            address = ip_address(host)
        except ValueError:
            return False
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._networks)


_POLLED = ("/health", "/metrics")
_SCORING = ("/predict", "/explain", "/v2")
# FastAPI's router would cost more than these routes' own work. Bytes are an answer in JSON.
_DIRECT = {"/predict": scoring.predict, "/explain": scoring.explain}


class Gate:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services, settings = app, services, services.settings
        self._forwarding, self._access = Forwarding(settings), Access(settings)
        self._unlogged = _POLLED if settings.log_scoring else _POLLED + _SCORING

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, call, route = perf_counter(), Call(scope, self._services, receive, send), None
        method = scope["method"]
        try:
            self._admit(call)
            if call.method == "POST" and (handler := _DIRECT.get(call.path)):
                route = call.path
                reply = await handler(call)
                if not (isinstance(reply, bytes) and call.send_whole(reply)):
                    reply = Reply(reply, JSON) if isinstance(reply, bytes) else reply
                    await reply(scope, receive, call.send)
            else:
                scope = dict(scope, method=call.method)  # The server's own must still say HEAD.
                scope.update(call=call, root_path=call.prefix, path=call.prefix + call.path)
                await self._app(scope, receive, call.send)
        except Exception as error:
            if not call.status:  # FastAPI answers an unexpected error, and then raises it.
                await problem_reply(call, error)(scope, receive, call.send)
        self._account(call, method, route or getattr(scope.get("route"), "path", "none"), start)
        return None

    def at_once(self, scope: Scope, body: bytes) -> bool:
        """Answer a POST that arrived whole, or return False to be given it in the usual way."""
        start, call = perf_counter(), Call(scope, self._services)
        try:
            self._admit(call)
            answer = scoring.at_once(call, body) if call.path in _DIRECT else None
        except Exception:  # It will happen again there, and be answered.
            return False
        if answer is None or not call.send_whole(answer):
            return False
        self._account(call, "POST", call.path, start)
        return True

    def _admit(self, call: Call) -> None:
        self._forwarding.apply(call)
        if call.conflicts:
            call.refuse_conflicts(*SINGLE_HEADERS)
        self._access.admit(call)

    def _account(self, call: Call, method: str, route: str, start: float) -> None:
        requests, durations = metrics.request_series(method, route, call.status)
        requests.inc()
        durations.observe(seconds := perf_counter() - start)
        if call.status >= 400 or not call.path.startswith(self._unlogged):
            _log(call, method, seconds)


def _log(call: Call, method: str, seconds: float) -> None:
    """Log a request, without its query or a problem's detail, since they may quote a cell."""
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
