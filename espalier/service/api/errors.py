"""The one place where a problem becomes an HTTP status and an RFC 9457 body."""

import errno
import logging
from collections.abc import Mapping
from http import HTTPStatus

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from espalier.service.problems import Fault, Problem, shown

MEDIA_TYPE = "application/problem+json"

# Every other code is a 422.
_STATUS = {
    "invalid_json": 400,
    "incomplete_body": 400,
    "not_found": 404,
    "model_not_found": 404,
    "version_not_found": 404,
    "dataset_not_found": 404,
    "method_not_allowed": 405,
    "unsupported_media_type": 415,
    "damaged_version": 500,
    "damaged_history": 500,
    "damaged_dataset": 500,
    "newer_format": 500,
    "training_failed": 500,
    "internal_error": 500,
    "store_unavailable": 503,
    "store_full": 507,
}

_log = logging.getLogger("uvicorn.error")


def answer_problems(app: FastAPI) -> None:
    for kind in (
        Problem,
        HTTPException,
        RequestValidationError,
        ClientDisconnect,
        OSError,
        Exception,
    ):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = getattr(error, "headers", None)
    problem = _as_problem(request, error)
    status = HTTPStatus(_STATUS.get(problem.code, 422))
    if status >= 500:
        _log.error("%s: %s", problem.code, problem.detail)
    body = {
        "type": "about:blank",
        "title": status.phrase,
        "status": status.value,
        "code": problem.code,
        "detail": problem.detail,
        "errors": problem.errors,
    }
    return Response(orjson.dumps(body), status, headers, MEDIA_TYPE)


def _as_problem(request: Request, error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, HTTPException):
        code = "method_not_allowed" if error.status_code == 405 else "not_found"
        route = f"{request.method} {shown(request.url.path)}"
        return Problem(code, f"There is no {route}. /docs lists the routes.")
    if isinstance(error, RequestValidationError):
        faults = [
            Fault(option=str(each["loc"][1]), message=f"{each['loc'][1]}: {each['msg']}.")
            for each in error.errors()
        ]
        return Problem("invalid_option", faults[0]["message"], faults)
    if isinstance(error, ClientDisconnect):
        return Problem("incomplete_body", "The connection closed before the body ended.")
    if isinstance(error, OSError):
        code = "store_full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "store_unavailable"
        return Problem(code, f"The store failed: {error.strerror}. Check its disk and permissions.")
    return Problem("internal_error", "The server failed. Its log has the details.")
