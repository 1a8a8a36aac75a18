"""A problem as HTTP: an RFC 9457 body, or under /v2 the shape that its protocol asks for."""

import logging
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import Scope

from espalier.service.api.access import PAGES, first_part
from espalier.service.api.call import Call
from espalier.service.api.replies import Reply, json_reply
from espalier.service.failures import problem_of
from espalier.service.logs import note
from espalier.service.problems import Fault, Problem, shown

MEDIA_TYPE = "application/problem+json"


def answer_problems(app: FastAPI) -> None:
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
    return Reply(orjson.dumps(problem_body(problem)), MEDIA_TYPE, problem.status, headers)


def _as_problem(call: Call, error: Exception) -> Problem:
    if isinstance(error, HTTPException):
        code = "method_not_allowed" if error.status_code == 405 else "not_found"
        return Problem(
            code, f"There is no {call.method} {shown(call.path)}. /docs lists the routes."
        )
    if isinstance(error, RequestValidationError):
        faults = [
            Fault(option=str(each["loc"][1]), message=f"{each['loc'][1]}: {each['msg']}.")
            for each in error.errors()
        ]
        return Problem("invalid_option", faults[0]["message"], faults)
    return problem_of(error, call.id)
