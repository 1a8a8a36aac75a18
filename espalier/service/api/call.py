"""One request, as the gate and the routes see it. Starlette's own costs too much for one row."""

import hashlib
import itertools
import re
import secrets
from dataclasses import dataclass
from typing import Annotated

import orjson
from fastapi import Depends, Request
from starlette.types import Message, Receive, Scope, Send

from espalier.service.decisions.log import DecisionLog
from espalier.service.jobs.queue import JobQueue
from espalier.service.store.serving import Serving
from espalier.service.store.store import Store

_SAFE_ID = re.compile(rb"[\w.:=/+-]{1,128}").fullmatch
_PROCESS, _SERIAL = secrets.token_hex(6).encode(), itertools.count(1)


@dataclass
class Services:
    store: Store
    serving: Serving
    jobs: JobQueue
    decisions: DecisionLog
    records_all: bool
    is_stopping: bool = False


class Call:
    prefix = ""
    caller: str | None = None
    scopes: frozenset[str] = frozenset()
    status = 0  # Until the answer has begun.
    code: str | None = None  # The problem's, if there is one.

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.receive, self._send = receive, send
        self.services: Services = scope["state"]["services"]
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.method: str = scope["method"]
        self.path: str = scope["path"]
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

    def retry_key(self) -> str | None:
        """Its Idempotency-Key, made the caller's own."""
        if given := self.header(b"idempotency-key"):
            return hashlib.sha256(orjson.dumps([self.caller, given])).hexdigest()
        return None

    async def send(self, message: Message) -> None:
        if not self.status:
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self._id)]
        await self._send(message)


async def _call_of(request: Request) -> Call:
    call: Call = request.scope["call"]
    return call


ThisCall = Annotated[Call, Depends(_call_of)]
