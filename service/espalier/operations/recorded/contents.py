"""Recorded decisions read back: their span of time, and their parts."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import orjson

from espalier.contract.problems import Problem, shown
from espalier.database.ids import Span, id_at
from espalier.tables.cells.cells import DATES, read_cell

NO_DECISIONS = "No decision was recorded in this time. Score with record set to true."

_DAY = 86_400e6


class Answer(msgspec.Struct, gc=False):
    prediction: msgspec.Raw
    probabilities: msgspec.Raw = msgspec.Raw()
    leaf: int = 0


class Content(msgspec.Struct, array_like=True, gc=False):
    """What a decision's record holds."""

    subject: msgspec.Raw
    options: msgspec.Raw
    row: msgspec.Raw
    answer: Answer


_decode = msgspec.json.Decoder(list[Content]).decode


def contents_of(stored: Sequence[bytes]) -> list[Content]:
    return _decode(b"[%b]" % b",".join(stored))


def values_of(texts: Iterable[bytes | msgspec.Raw]) -> list[Any]:
    """Parse many texts of JSON at once."""
    values: list[Any] = orjson.loads(b"[%b]" % b",".join(texts))
    return values


def span_of(since: str | None, until: str | None) -> Span:
    """Return the ids between two times. `until` includes its day or microsecond."""
    after = "" if since is None else id_at(_microseconds(since, "since") * 1000)
    if until is None:
        return Span(after)
    length = _DAY if len(until.strip()) == len("2025-04-03") else 1
    return Span(after, id_at((_microseconds(until, "until") + int(length)) * 1000))


def _microseconds(text: str, option: str) -> int:
    kind, microseconds = read_cell(text)
    if kind not in DATES:
        detail = f"{option} is {shown(text)}. Write it as 2025-04-03 or 2025-04-03T14:30:00Z."
        raise Problem("invalid_option", detail)
    return int(microseconds)
