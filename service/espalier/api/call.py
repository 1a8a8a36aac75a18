"""One request, as the gate and the routes see it. Starlette's `Request` is too slow for one row."""

import hashlib
import itertools
import re
import secrets
from collections import defaultdict
from typing import Annotated

import orjson
from fastapi import Depends, Request
from starlette.requests import empty_receive, empty_send
from starlette.types import Message, Receive, Scope, Send

from espalier.api.services import Services
from espalier.contract.problems import Problem

_SAFE_ID = re.compile(rb"[\w.:=/+-]{1,128}").fullmatch
_PROCESS, _SERIAL = secrets.token_hex(6).encode(), itertools.count(1)

# The headers that are no lists. A proxy's count only from a trusted one.
SINGLE_HEADERS = (
    b"authorization",
    b"content-type",
    b"host",
    b"idempotency-key",
    b"inference-header-content-length",
    b"origin",
)
_SINGLE = frozenset([*SINGLE_HEADERS, b"x-forwarded-prefix", b"x-forwarded-user", b"x-request-id"])


class Call:
    prefix = ""
    caller: str | None = None
    scopes: frozenset[str] = frozenset()
    status = 0  # Until the answer has begun.
    code: str | None = None  # The problem's, if there is one.
    conflicts: frozenset[bytes] = frozenset()  # Single headers that came with different values.

    def __init__(
        self,
        scope: Scope,
        services: Services,
        receive: Receive = empty_receive,
        send: Send = empty_send,
    ) -> None:
        self._scope, self.receive, self._send, self.services = scope, receive, send, services
        self.headers: dict[bytes, bytes] = dict(fields := scope["headers"])
        if len(self.headers) < len(fields):
            self._join_repeats(fields)
        # Access rules and routes see a HEAD as its GET, and the server leaves out the body.
        self.method: str = "GET" if (method := scope["method"]) == "HEAD" else method
        self.path: str = scope["path"].removesuffix("/") or "/"
        self.query: str = scope["query_string"].decode(errors="replace")
        self.client: str = scope["client"][0] if scope["client"] else ""
        self.content_type = self.header(b"content-type")
        given = self.headers.get(b"x-request-id")
        self._id = given if given and _SAFE_ID(given) else b"%b-%x" % (_PROCESS, next(_SERIAL))

    @property
    def id(self) -> str:
        return self._id.decode()

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode(errors="replace")

    def refuse_conflicts(self, *names: bytes) -> None:
        """Raise if one of these headers has two values, since a gateway may act on the other."""
        for name in names:
            if name in self.conflicts:
                raise Problem(
                    "conflicting_headers",
                    f"The header {name.decode().title()} came more than once, with different "
                    "values. Send it once, and have a gateway replace it rather than add to it.",
                )

    def retry_key(self) -> str | None:
        """Return a hash of the caller and their Idempotency-Key, or None if they sent none."""
        if given := self.header(b"idempotency-key"):
            return hashlib.sha256(orjson.dumps([self.caller, given])).hexdigest()
        return None

    async def send(self, message: Message) -> None:
        if not self.status:
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self._id)]
        await self._send(message)

    def send_whole(self, json: bytes) -> bool:
        """Send JSON with status 200, if `LeanHttp` can do that without waiting."""
        if is_sent := self._scope["send_whole"](json, self._id):
            self.status = 200
        return bool(is_sent)

    def _join_repeats(self, fields: list[tuple[bytes, bytes]]) -> None:
        """Join the lines of each list in order, as RFC 9110 section 5.3 says."""
        lines = defaultdict(list)
        for name, value in fields:
            lines[name].append(value)
        self.conflicts = frozenset(name for name in _SINGLE if len(set(lines.pop(name, ()))) > 1)
        self.headers |= {name: b", ".join(filter(None, each)) for name, each in lines.items()}


async def _call_of(request: Request) -> Call:
    call: Call = request.scope["call"]
    return call


ThisCall = Annotated[Call, Depends(_call_of)]
