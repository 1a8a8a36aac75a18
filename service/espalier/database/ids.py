"""Ids that begin with their time, and so sort by it."""

import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple


class Span(NamedTuple):
    """The ids between two, which is also a span of time."""

    after: str = ""
    before: str | None = None


class Decided(NamedTuple):
    """A decision, with the version that made it."""

    id: str
    version: int


def id_at(nanoseconds: float) -> str:
    """Return the start of any id that is made at this time."""
    return f"{min(max(int(nanoseconds), 0), 2**64 - 1):016x}"


def just_after(id_: str) -> str:
    """Return a bound that this id is before, and no later one."""
    return f"{id_}0"


def time_of(id_: str) -> int:
    """Return when an id was made, in nanoseconds."""
    return int(id_[:16], 16)


def time_text(id_: str) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time_of(id_) // 1000)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def oldest_id(days: float | None) -> str:
    """Return the id below which all have expired, if they last so many days."""
    return "" if days is None else id_at(time.time_ns() - days * 86_400e9)
