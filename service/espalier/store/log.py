"""A log of numbered, immutable events.

Writers race to create the next number, and the loser reads the winner's event and tries again.
That alone gives an order, and compare-and-swap.
"""

import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import takewhile
from typing import Any, Self

import orjson

from espalier.contract.problems import Problem
from espalier.store.files import Files, checksum
from espalier.store.packing import require_known_format
from espalier.store.version import FORMAT
from espalier.telemetry.logs import timestamp

Event = dict[str, Any]

_CHECKSUM_LENGTH = 64
_MOST_AT_ONCE = 64


class Log(ABC):
    def __init__(self, files: Files, folder: str, subject: str) -> None:
        """Begin with no event read. `subject` is what they are about, as a message names it."""
        self._files, self.folder, self._subject = files, folder, subject
        self._lock = threading.Lock()
        self.length = 0
        self.checked = 0.0  # Every event from before this moment has been read.
        self._next_key = self.key(1)

    @abstractmethod
    def _update(self, event: Event) -> None:
        """Bring the state up to the next event. The lock is held."""

    def opened(self) -> Self:
        """Read every event, and raise at a missing one, whose number would be used again."""
        names = self._files.list(self.folder)
        self.catch_up()
        if self.length < max((int(name) for name in names if name.isdecimal()), default=0):
            raise self._damaged(self.length + 1)
        return self

    def is_behind(self) -> bool:
        return self._files.exists(self._next_key)

    def catch_up(self) -> None:
        """Read any new events: one look if there are none, and further ahead the more there are."""
        start, reach = time.monotonic(), 1
        while True:
            numbers = range(first := self.length + 1, first + reach)
            found = self._files.read_each([self.key(number) for number in numbers])
            for number, stored in enumerate(takewhile(lambda each: each is not None, found), first):
                self._apply(number, self._decode(stored or b"", number))
            if self.length < numbers[-1]:
                break
            reach = min(2 * reach, _MOST_AT_ONCE)
        self.checked = max(self.checked, start)

    def append(self, make_event: Callable[[], Event | None]) -> Event | None:
        """Append what `make_event` returns, calling it again whenever another writer wins."""
        while True:
            self.catch_up()
            number = self.length + 1
            if (event := make_event()) is None:
                return None
            event = {"format": FORMAT, "id": uuid.uuid4().hex, "time": timestamp(), **event}
            key, content = self.key(number), _encode(event)
            # A write whose answer was lost is sent again, and then finds itself there.
            if self._files.create(key, content) or self._files.read(key) == content:
                self._apply(number, event)
                return event

    def key(self, number: int) -> str:
        return f"{self.folder}/{number:010}"

    def _apply(self, number: int, event: Event) -> None:
        with self._lock:
            if number == self.length + 1:  # Or else another thread was first.
                self._update(event)
                self.length, self._next_key = number, self.key(number + 1)

    def _damaged(self, number: int) -> Problem:
        return Problem(
            "damaged_history",
            f"The history of {self._subject} is damaged. Restore {self.key(number)} in the "
            "store from a backup.",
        )

    def _decode(self, stored: bytes, number: int) -> Event:
        if not (copies := intact_copies(stored)):
            raise self._damaged(number)
        event: Event = orjson.loads(copies[0])
        require_known_format(event["format"])
        return event


def intact_copies(stored: bytes) -> list[bytes]:
    """Return those of an event's two copies that pass their checksums."""
    halves = stored[: len(stored) // 2], stored[len(stored) // 2 :]
    parts = [(half[:_CHECKSUM_LENGTH], half[_CHECKSUM_LENGTH:]) for half in halves]
    return [text for stated, text in parts if checksum(text).encode() == stated]


def _encode(event: Event) -> bytes:
    """Write an event twice, each with a checksum, since every later one depends on reading it."""
    text = b" " + orjson.dumps(event) + b"\n"
    return (checksum(text).encode() + text) * 2
