"""What the service tells a caller: problems that stop a request, and warnings that do not."""

import difflib
import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NotRequired

from typing_extensions import TypedDict

MAX_LISTED = 20
_MAX_SHOWN = 60
_CODES = {
    400: "invalid_json incomplete_body conflicting_headers",
    401: "unauthenticated",
    403: "forbidden cross_site",
    404: "not_found model_not_found version_not_found alias_not_found dataset_not_found "
    "job_not_found decision_not_found",
    405: "method_not_allowed",
    409: "alias_moved cannot_roll_back version_in_use job_ended job_cancelled",
    413: "body_too_large",
    415: "unsupported_media_type",
    429: "queue_full",
    500: "damaged_version damaged_history damaged_dataset newer_format training_failed "
    "out_of_memory internal_error",
    503: "store_unavailable database_unavailable cluster_unavailable job_interrupted stopping",
    507: "store_full",
}
_STATUS = {code: status for status, codes in _CODES.items() for code in codes.split()}


class Fault(TypedDict):
    row: NotRequired[int]
    line: NotRequired[int]
    column: NotRequired[str]
    option: NotRequired[str]
    message: str


class Notice(TypedDict):
    code: str
    message: str
    column: NotRequired[str]
    rows: NotRequired[list[int]]
    lines: NotRequired[list[int]]
    count: NotRequired[int]


class Notices(list[Notice]):
    """Warnings that gather over a table's batches, with one for each code and column."""

    @cached_property
    def _first(self) -> dict[tuple[str, str | None], Notice]:
        return {}

    @cached_property
    def _examples(self) -> dict[str, list[str]]:
        return {}

    def once(self, notice: Notice) -> Notice:
        first = self._first.setdefault((notice["code"], notice.get("column")), notice)
        if first is notice:
            self.append(notice)
        return first

    def has(self, code: str, column: str) -> bool:
        return (code, column) in self._first

    def tally(self, notice: Notice, word: Callable[[int], str]) -> None:
        """Add a notice's rows and count to any earlier one's, and word the sum."""
        if (first := self.once(notice)) is not notice:
            first["rows"] = [*first["rows"], *notice["rows"]][:MAX_LISTED]
            first["count"] += notice["count"]
        first["message"] = word(first["count"])

    def examples(self, column: str, cells: Iterable[str], most: int) -> list[str]:
        """Return the first different cells that were given for a column, now or earlier."""
        known = self._examples.get(column, [])
        self._examples[column] = list(dict.fromkeys([*known, *cells]))[:most]
        return self._examples[column]


class Problem(Exception):  # noqa: N818 - RFC 9457's word
    """An error to tell the caller. `code` is stable, and `detail` says what to change."""

    def __init__(self, code: str, detail: str, errors: Sequence[Fault] = ()) -> None:
        super().__init__(code, detail, errors[:MAX_LISTED])
        self.code, self.detail, self.errors = code, detail, list(errors[:MAX_LISTED])
        self.status = _STATUS.get(code, 422)


def key_reused() -> Problem:
    return Problem(
        "idempotency_key_reused",
        "This Idempotency-Key came with another request before. Use a new key for a new request, "
        "and the very same bytes for a retry.",
    )


def one_of_each(notices: Iterable[Notice]) -> list[Notice]:
    """Keep the last notice for each code and column."""
    return list({(each["code"], each.get("column")): each for each in notices}.values())


def shown(value: Any) -> str:
    """Quote a user's value for a message, cut short if it is long."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "…"


def listed(values: Iterable[Any], most: int = 5) -> str:
    """Quote the first few values for a message, and count the rest."""
    values = list(values)
    text = ", ".join(map(shown, values[:most]))
    return text if len(values) <= most else f"{text} and {len(values) - most} more"


def nearest(name: str, choices: Iterable[str]) -> str | None:
    folded = {choice.casefold()[:_MAX_SHOWN]: choice for choice in choices}
    matches = difflib.get_close_matches(name.casefold()[:_MAX_SHOWN], folded, n=1)
    return folded[matches[0]] if matches else None


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest choice, or "" if none is near."""
    match = nearest(name, choices)
    return "" if match is None else f" Did you mean {shown(match)}?"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
