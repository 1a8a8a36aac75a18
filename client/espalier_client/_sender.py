"""Sending a request, and sending it again only where that can do no harm."""

import random
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from pathlib import Path
from time import sleep
from typing import IO, Any

import httpx

from espalier_client._bodies import Body
from espalier_client._errors import EspalierError, error_in, unexpected

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TRANSIENT = (502, 503, 504)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0
_LONGEST_RETRY_AFTER = 120.0  # Past this, the caller had better decide.


class Sender:
    def __init__(self, http: httpx.Client, retries: int) -> None:
        self.http, self.retries = http, retries

    def json(self, method: str, path: str, body: Body | None = None, **how: Any) -> Any:
        response = self.send(method, path, body, **how)
        with suppress(ValueError):
            if isinstance(answer := response.json(), dict):
                return answer
        raise unexpected(response)

    def send(
        self,
        method: str,
        path: str,
        body: Body | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        is_repeatable: bool = False,
        into: IO[bytes] | None = None,
    ) -> httpx.Response:
        """Send a request, with retries. `is_repeatable` says that arriving twice does no harm."""
        is_repeatable |= method == "GET"
        params = {name: value for name, value in (query or {}).items() if value is not None}
        for attempt in count():
            is_last = attempt >= self.retries
            try:
                response = self._send_once(method, path, body, params, dict(headers or {}), into)
            except httpx.RequestError as error:
                is_harmless = is_repeatable or isinstance(error, _NEVER_SENT)
                if is_last or not is_harmless:
                    raise self._unreachable(error, is_harmless) from error
                back_off(attempt)
                continue
            if response.is_success:
                break
            status, asked = response.status_code, _retry_after(response)
            may_retry = status == 429 or (is_repeatable and status in _TRANSIENT)
            if is_last or not may_retry or asked > _LONGEST_RETRY_AFTER:
                raise error_in(response)
            back_off(attempt, asked)
        return response

    def _send_once(
        self,
        method: str,
        path: str,
        body: Body | None,
        params: Mapping[str, Any],
        headers: dict[str, str],
        into: IO[bytes] | None,
    ) -> httpx.Response:
        with ExitStack() as files:
            content: Any = None
            if body:
                content, headers["Content-Type"], params = body
            if isinstance(content, Path):
                content = files.enter_context(content.open("rb"))
            sent = self.http.stream(method, path, content=content, params=params, headers=headers)
            response = files.enter_context(sent)
            if into is None or not response.is_success:
                response.read()
            else:
                into.seek(0)
                into.truncate()
                into.writelines(response.iter_bytes())
            return response

    def _unreachable(self, error: httpx.RequestError, is_harmless: bool) -> EspalierError:
        url, cause = self.http.base_url, str(error).rstrip(".") or type(error).__name__
        detail = f"No answer from {url.scheme}://{url.netloc.decode()}: {cause}."
        if is_harmless:
            return EspalierError("unreachable", f"{detail} Check the URL and the server.")
        remedy = "The change may have been made, so look before you repeat it."
        return EspalierError("outcome_unknown", f"{detail} {remedy}")


def back_off(attempt: int, at_least: float = 0) -> None:
    pause = min(_FIRST_PAUSE * 2 ** min(attempt, 10), _LONGEST_PAUSE)
    sleep(max(pause * random.uniform(0.5, 1), at_least))


def _retry_after(response: httpx.Response) -> float:
    text = response.headers.get("retry-after", "").strip()
    if text.isdecimal():
        return float(text)
    with suppress(ValueError, TypeError):
        return float((parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds())
    return 0
