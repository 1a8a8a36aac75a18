"""The one error that the client raises, and the one warning that it issues."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

import httpx


class Fault(TypedDict):
    row: NotRequired[int]
    line: NotRequired[int]
    column: NotRequired[str]
    option: NotRequired[str]
    message: str


class EspalierError(Exception):
    """A failed request. `code` is stable, and `detail` says what to change.

    `status` is None if there was no answer.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        status: int | None = None,
        errors: Sequence[Fault] = (),
        request_id: str | None = None,
    ) -> None:
        super().__init__(code, detail, status, errors, request_id)  # So that it can be pickled.
        self.code, self.detail, self.status = code, detail, status
        self.errors, self.request_id = list(errors), request_id

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class EspalierWarning(UserWarning):
    """One of an answer's `warnings`, where the answer has no place for it. It ends in its code."""


def warn_of(notices: Iterable[Mapping[str, Any]], depth: int = 1) -> None:
    """Issue warnings at the user's line, which is `depth` calls above the caller."""
    for notice in notices:
        message = f"{notice['message']} ({notice['code']})"
        warnings.warn(message, EspalierWarning, stacklevel=2 + depth)


def error_of(problem: Mapping[str, Any], request_id: str | None = None) -> EspalierError:
    code, detail, status = problem["code"], problem["detail"], problem["status"]
    return EspalierError(code, detail, status, problem.get("errors", ()), request_id)


def error_in(response: httpx.Response) -> EspalierError:
    try:
        return error_of(response.json(), response.headers.get("x-request-id"))
    except (ValueError, KeyError, TypeError):
        return unexpected(response)


def unexpected(response: httpx.Response) -> EspalierError:
    """The error for an answer from a gateway, or from a server of another kind."""
    url, location = response.url, response.headers.get("location")
    detail = (
        f"{url.scheme}://{url.netloc.decode()}{url.path} answered {response.status_code} "
        f"{response.reason_phrase}{f', pointing to {location}' if location else ''}, and not as "
        "Espalier does. Check the URL, and any gateway before the server."
    )
    return EspalierError("unexpected_answer", detail, response.status_code)
