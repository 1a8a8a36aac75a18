"""How far an operation has come, and how long each stage took."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from espalier.service.store.store import Author

Stage = Literal["read", "fit", "validate"]

# Rough shares of a default training.
_SPANS = {"read": (0.0, 0.2), "fit": (0.2, 0.3), "validate": (0.3, 0.95)}


class Progress:
    """Work that is not a job reports to nobody, and cannot be cancelled."""

    author = Author()

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._stage: Stage = "read"

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        start, self._stage = time.perf_counter(), stage
        self.advance(0)
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.perf_counter() - start, 4)

    def advance(self, share_of_stage: float) -> None:
        start, end = _SPANS[self._stage]
        self.report(self._stage, round(start + share_of_stage * (end - start), 3))

    def report(self, stage: str, share: float) -> None:
        """May be called from several threads."""

    def commit(self, model: str | None) -> None:
        """Call this before storing anything. It returns only if the work is still wanted."""
