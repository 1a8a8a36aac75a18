"""One model's log of numbered, immutable events.

Writers race to create the next number, and the loser reads the winner's event and tries again.
That alone gives an order, compare-and-swap, and version numbers that never return.
"""

import hashlib
import threading
from collections.abc import Callable
from typing import Any

import orjson

from espalier.service.problems import Problem, shown
from espalier.service.store.folder import Folder
from espalier.service.store.version import FORMAT, require_known_format

Event = dict[str, Any]

_CHECKSUM_LENGTH = 64


class History:
    def __init__(self, folder: Folder, model: str) -> None:
        self._folder, self.model, self._lock = folder, model, threading.Lock()
        self.length = 0
        self.last_number = 0
        self._versions: dict[int, Event] = {}  # The publish event of each version still there.

    def catch_up(self) -> None:
        """One failed look for the next event shows that nothing is new."""
        while (stored := self._folder.read(self._key(number := self.length + 1))) is not None:
            event = self._decode(stored, number)
            with self._lock:
                if number == self.length + 1:
                    self._apply(event)

    def append(self, make_event: Callable[[], Event]) -> Event:
        """`make_event` sees the latest state, and is called again whenever another writer wins."""
        while True:
            self.catch_up()
            number = self.length + 1
            event = {"format": FORMAT, **make_event()}
            if self._folder.create(self._key(number), _encode(event)):
                self.catch_up()
                return event

    def versions(self) -> list[Event]:
        with self._lock:
            return list(self._versions.values())

    def count(self) -> int:
        return len(self._versions)

    def find(self, number: int | None) -> Event | None:
        """None asks for the latest."""
        with self._lock:
            return self._versions.get(number or next(reversed(self._versions), 0))

    def _apply(self, event: Event) -> None:
        if event["event"] == "publish":
            self._versions[event["version"]], self.last_number = event, event["version"]
        else:
            del self._versions[event["version"]]
        self.length += 1

    def _key(self, number: int) -> str:
        return f"models/{self.model}/{number:010}"

    def _decode(self, stored: bytes, number: int) -> Event:
        for copy in (stored[: len(stored) // 2], stored[len(stored) // 2 :]):
            checksum, text = copy[:_CHECKSUM_LENGTH], copy[_CHECKSUM_LENGTH:]
            if hashlib.sha256(text).hexdigest().encode() == checksum:
                event: Event = orjson.loads(text)
                require_known_format(event["format"])
                return event
        raise Problem(
            "damaged_history",
            f"The history of {shown(self.model)} is damaged. Restore {self._key(number)} in the "
            "store from a backup.",
        )


def _encode(event: Event) -> bytes:
    """Twice over, because every later version of the model depends on reading this."""
    text = b" " + orjson.dumps(event) + b"\n"
    return (hashlib.sha256(text).hexdigest().encode() + text) * 2
