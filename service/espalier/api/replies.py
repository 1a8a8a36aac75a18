"""Responses, for results and for problems."""

import logging
from collections.abc import Iterable, Mapping
from functools import lru_cache
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import Scope

from espalier.api.access import PAGES, first_part
from espalier.api.call import Call
from espalier.contract.problems import Fault, Notice, Problem, shown
from espalier.tables.submission import JSON
from espalier.telemetry.logs import note, problem_of

TEXT = "text/plain; charset=utf-8"
CSV = "text/csv; charset=utf-8"


class Reply(Response):
    """A response of ready bytes, which is quicker to make than Starlette's."""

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


def heading_headers(heading: Mapping[str, Any], notices: Iterable[Notice]) -> dict[str, str]:
    """Return the model, version and warnings as headers, for formats with no place for them."""
    headers = {"Espalier-Model": heading["model"], "Espalier-Version": str(heading["version"])}
    if codes := sorted({notice["code"] for notice in notices}):
        headers["Espalier-Warnings"] = ", ".join(codes)
    return headers


def preferred(call: Call, *others: str) -> str:
    """Return the media type that `Accept` ranks highest, of JSON and `others`. By default JSON."""
    return _preferred(call.headers.get(b"accept", b"")[:500], others)


@lru_cache(maxsize=64)
def _preferred(accept: bytes, others: tuple[str, ...]) -> str:
    ranks = {JSON: ("0", 0)}
    for place, entry in enumerate(accept.decode(errors="replace").lower().split(",")):
        name, _, quality = entry.replace(" ", "").partition(";q=")
        # Qualities are 0 to 1 with up to three decimals, so they compare as text.
        ranks[name.partition(";")[0]] = (quality or "1").rstrip("0").rstrip("."), -place
    return max((JSON, *others), key=lambda each: ranks.get(each, ("", 0)))


PROBLEM_JSON = "application/problem+json"


def answer_problems(app: FastAPI) -> None:
    """Make the application answer every exception as a problem."""

    async def handle(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException) and error.status_code == 405:
            error.headers = {"Allow": ", ".join(_allowed(app, request.scope))}
        return problem_reply(request.scope["call"], error)

    for kind in (Problem, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, handle)


def _allowed(app: FastAPI, scope: Scope) -> list[str]:
    """Return the path's methods. Starlette names only those of its first route."""
    methods = [
        method
        for method in ("GET", "POST", "PUT", "DELETE")
        if any(each.matches({**scope, "method": method})[0] == Match.FULL for each in app.routes)
    ] or ["GET"]  # A static file.
    return [*methods, "HEAD"] if "GET" in methods else methods


def problem_body(problem: Problem) -> dict[str, Any]:
    return {
        "type": "about:blank",
        "title": HTTPStatus(problem.status).phrase,
        "status": problem.status,
        "code": problem.code,
        "detail": problem.detail,
        "errors": problem.errors,
    }


def problem_reply(call: Call, error: Exception) -> Response:
    problem, part = _as_problem(call, error), first_part(call.path)
    call.code, headers = problem.code, dict(getattr(error, "headers", None) or {})
    if problem.status >= 500:  # These are about the server, and quote no cell.
        note(problem.detail, logging.ERROR, request_id=call.id, code=problem.code)
    if problem.status in (429, 503):
        headers["Retry-After"] = "5"
    if problem.status == 401:
        headers["WWW-Authenticate"] = f'{"Basic" if part in PAGES else "Bearer"} realm="Espalier"'
    if part == "v2":
        status = 400 if problem.status == 422 else problem.status
        return json_reply({"error": problem.detail}, status, headers)
    return Reply(orjson.dumps(problem_body(problem)), PROBLEM_JSON, problem.status, headers)


def _as_problem(call: Call, error: Exception) -> Problem:
    if isinstance(error, HTTPException):
        code = "method_not_allowed" if error.status_code == 405 else "not_found"
        detail = f"There is no {call.method} {shown(call.path)}. /docs lists the routes."
        return Problem(code, detail)
    if isinstance(error, RequestValidationError):
        faults = [
            Fault(option=str(each["loc"][1]), message=f"{each['loc'][1]}: {each['msg']}.")
            for each in error.errors()
        ]
        return Problem("invalid_option", faults[0]["message"], faults)
    return problem_of(error, call.id)
