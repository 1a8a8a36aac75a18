"""The one error that the client raises."""

from collections.abc import Mapping, Sequence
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
