"""What routes take from a request, and how they answer."""

from typing import Any

import orjson
from fastapi import Request, Response

from espalier.service.store.store import Store
from espalier.service.submission import JSON, Submission


def store_of(request: Request) -> Store:
    store: Store = request.state.store
    return store


async def submission_of(request: Request) -> Submission:
    query = request.scope["query_string"].decode(errors="replace")
    return Submission(await request.body(), request.headers.get("content-type", ""), query)


def json_response(
    answer: Any, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    return Response(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), status, headers, JSON)


def prefers(request: Request, media_type: str) -> bool:
    """Whether `Accept` ranks this type above JSON, or level with it and earlier."""
    accept = request.headers.get("accept", "").lower()
    if media_type not in accept:
        return False
    ranks = {}
    for place, entry in enumerate(accept.split(",")):
        name, _, quality = entry.replace(" ", "").partition(";q=")
        # Qualities are 0 to 1 with up to three decimals, so they compare as text.
        ranks[name.partition(";")[0]] = (quality or "1").rstrip("0").rstrip("."), -place
    return ranks.get(media_type, ("", 0)) > ranks.get(JSON, ("0", 0))
