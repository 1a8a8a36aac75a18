"""How routes answer."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import orjson
from fastapi import Response

from espalier.service.api.call import Call
from espalier.service.submission import JSON

TEXT = "text/plain; charset=utf-8"
CSV = "text/csv; charset=utf-8"


class Reply(Response):
    """Starlette's response, less the guesswork in making one."""

    background = None

    def __init__(
        self,
        body: bytes,
        content_type: str,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.body, self.status_code = body, status
        self.raw_headers = [
            (b"content-type", content_type.encode()),
            (b"content-length", b"%d" % len(body)),
        ]
        if headers:
            self.raw_headers += [(n.lower().encode(), v.encode()) for n, v in headers.items()]


def json_reply(answer: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply:
    return Reply(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), JSON, status, headers)


def preferred(call: Call, *others: str) -> str:
    """JSON, unless `Accept` ranks one of the others above it, or level with it and earlier."""
    return _preferred(call.headers.get(b"accept", b"")[:500], others)


@lru_cache(maxsize=64)
def _preferred(accept: bytes, others: tuple[str, ...]) -> str:
    ranks = {JSON: ("0", 0)}
    for place, entry in enumerate(accept.decode(errors="replace").lower().split(",")):
        name, _, quality = entry.replace(" ", "").partition(";q=")
        # Qualities are 0 to 1 with up to three decimals, so they compare as text.
        ranks[name.partition(";")[0]] = (quality or "1").rstrip("0").rstrip("."), -place
    return max((JSON, *others), key=lambda each: ranks.get(each, ("", 0)))
