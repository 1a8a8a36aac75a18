"""One model's log of numbered, immutable events.

Writers race to create the next number, and the loser reads the winner's event and tries again.
That alone gives an order, compare-and-swap, and version numbers that never return.
"""

import hashlib
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from itertools import chain, takewhile
from operator import itemgetter
from typing import Any, Self

import orjson

from espalier.service.logs import timestamp
from espalier.service.problems import Problem, did_you_mean, listed, shown
from espalier.service.store.files import Files
from espalier.service.store.packing import FORMAT, require_known_format

Event = dict[str, Any]
Reference = int | str | None

CHAMPION = "champion"
LATEST = "latest"

_CHECKSUM_LENGTH = 64
_MOST_AT_ONCE = 64


class History:
    def __init__(self, files: Files, model: str) -> None:
        self._files, self.model, self._lock = files, model, threading.Lock()
        self.length = 0
        self.last_number = 0
        self.checked = 0.0  # Every event from before this moment has been read.
        self._next_key = self.key(1)
        self._versions: dict[int, Event] = {}  # The publish event of each version still there.
        self._deleted: dict[int, Event] = {}
        self._moves: defaultdict[str, list[Event]] = defaultdict(list)

    def opened(self) -> Self:
        """A missing event would pass for the end, and its version's number would be used again."""
        names = self._files.list(f"models/{self.model}")
        self.catch_up()
        if self.length < max((int(name) for name in names if name.isdecimal()), default=0):
            raise self._damaged(self.length + 1)
        return self

    def is_behind(self) -> bool:
        return self._files.exists(self._next_key)

    def catch_up(self) -> None:
        """One failed look shows that nothing is new. A long way behind, look further ahead."""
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
        """`make_event` sees the latest state, and is called again whenever another writer wins."""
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

    def versions(self) -> list[Event]:
        with self._lock:
            return list(self._versions.values())

    def count(self) -> int:
        return len(self._versions)

    def aliases(self) -> dict[str, int]:
        with self._lock:
            standing = {alias: moves[-1]["to"] for alias, moves in sorted(self._moves.items())}
        return {alias: number for alias, number in standing.items() if number}

    def moves(self, alias: str) -> list[Event]:
        with self._lock:
            return list(self._moves.get(alias, ()))

    def every_move(self) -> list[Event]:
        with self._lock:
            return sorted(chain.from_iterable(self._moves.values()), key=itemgetter("time"))

    def had_champion(self) -> bool:
        return CHAMPION in self._moves

    def find(self, reference: Reference) -> Event | None:
        """The event that published the version meant."""
        if reference is None:
            reference = CHAMPION if CHAMPION in self._moves else LATEST
        with self._lock:
            if isinstance(reference, int):
                return self._versions.get(reference)
            if (name := reference.lower()) == LATEST:
                return self._versions.get(next(reversed(self._versions), 0))
            if moves := self._moves.get(name):
                return self._versions.get(moves[-1]["to"])
            is_number = name.isascii() and name.isdigit() and name[0] != "0" and len(name) <= 10
            return self._versions.get(int(name)) if is_number else None

    def locate(self, reference: Reference) -> Event:
        if event := self.find(reference):
            return event
        choices = [LATEST, *self.aliases(), *(each["version"] for each in self.versions()[::-1])]
        wanted = CHAMPION if reference is None else reference
        hint = did_you_mean(str(wanted), self.aliases()) or f" Ask for {listed(choices, 10)}."
        raise Problem(
            "version_not_found", f"{shown(self.model)} has no version {shown(wanted)}.{hint}"
        )

    def once_published(self, number: int) -> Event:
        return self._deleted.get(number) or self.locate(number)

    def alias_in(self, reference: Reference) -> str | None:
        name = CHAMPION if reference is None else str(reference).lower()
        return name if name in self._moves else None

    def key(self, number: int) -> str:
        return f"models/{self.model}/{number:010}"

    def _apply(self, number: int, event: Event) -> None:
        with self._lock:
            if number != self.length + 1:  # Another thread was first.
                return
            if event["event"] == "publish":
                self._versions[event["version"]], self.last_number = event, event["version"]
            elif event["event"] == "delete":
                self._deleted[event["version"]] = self._versions.pop(event["version"])
            else:
                self._moves[event["alias"]].append(event)
            self.length, self._next_key = number, self.key(number + 1)

    def _damaged(self, number: int) -> Problem:
        return Problem(
            "damaged_history",
            f"The history of {shown(self.model)} is damaged. Restore {self.key(number)} in the "
            "store from a backup.",
        )

    def _decode(self, stored: bytes, number: int) -> Event:
        if not (copies := sound_copies(stored)):
            raise self._damaged(number)
        event: Event = orjson.loads(copies[0])
        require_known_format(event["format"])
        return event


def sound_copies(stored: bytes) -> list[bytes]:
    halves = stored[: len(stored) // 2], stored[len(stored) // 2 :]
    parts = [(half[:_CHECKSUM_LENGTH], half[_CHECKSUM_LENGTH:]) for half in halves]
    return [text for stated, text in parts if hashlib.sha256(text).hexdigest().encode() == stated]


def _encode(event: Event) -> bytes:
    """Twice over, because every later version of the model depends on reading this."""
    text = b" " + orjson.dumps(event) + b"\n"
    return (hashlib.sha256(text).hexdigest().encode() + text) * 2
