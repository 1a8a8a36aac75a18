"""Stored tables: those that were posted, and those that last only while a version holds them.

    datasets/<id>        posted, or of format 1, and so removed only on request
    datasets/<id>.<n>    kept for versions
    holds/<id>/…         a log of the versions that have claimed it, and of its erasures

A version claims its table before it is published. An erasure is the next event in the same log, so
it either sees that claim or comes before it. A claim after an erasure gets a new `n`, and with it
a file that no late remover can mistake for the old one.
"""

import re
from collections.abc import Callable

from espalier.store.files import Files, checksum, create_or_repair
from espalier.store.log import Event, Log

_IS_ID = re.compile("[0-9a-f]{64}").fullmatch


class Holds(Log):
    """One table's log of the versions that claimed it, and of its erasures."""

    def __init__(self, files: Files, dataset: str) -> None:
        super().__init__(files, f"holds/{dataset}", f"the dataset {dataset}")
        self._dataset, self.claims = dataset, list[Event]()
        self.generation = 1
        self.is_claimed = False  # Since the last erasure.

    def file_key(self, generation: int | None = None) -> str:
        """Return the key of the table's file, by default in its current generation."""
        return f"datasets/{self._dataset}.{generation or self.generation}"

    def _update(self, event: Event) -> None:
        self.is_claimed = event["event"] == "claim"
        if self.is_claimed:
            self.claims.append(event)
        else:
            self.generation += 1


class Datasets:
    def __init__(self, files: Files, is_needed: Callable[[Event], bool]) -> None:
        """Keep tables in `files`. `is_needed` says if a claim's version is or may be published."""
        self._files, self._is_needed = files, is_needed

    def ids(self) -> list[str]:
        return sorted({name.partition(".")[0] for name in self._files.list("datasets")})

    def is_posted(self, dataset: str) -> bool:
        return bool(_IS_ID(dataset)) and self._files.exists(f"datasets/{dataset}")

    def key_of(self, dataset: str) -> str | None:
        """Return the key of the table's file, or None if the store has none."""
        if self.is_posted(dataset):
            return f"datasets/{dataset}"
        if _IS_ID(dataset) and self._files.exists(key := self._holds(dataset).file_key()):
            return key
        return None

    def post(self, content: bytes) -> str:
        create_or_repair(self._files, f"datasets/{(dataset := checksum(content))}", content)
        return dataset

    def claim(self, dataset: str, model: str, file: str, content: bytes | None) -> None:
        """Hold a table for the version in `file`. With `content`, store it too if need be."""
        holds, claim = self._holds(dataset), {"event": "claim", "model": model, "file": file}
        holds.append(lambda: claim)
        if content is not None and not self.is_posted(dataset):
            create_or_repair(self._files, key := holds.file_key(), content)
            holds.catch_up()
            if key != holds.file_key():  # It was erased on request meanwhile.
                self._files.remove(key)

    def release(self, dataset: str) -> None:
        """Erase the versions' copy if none of them needs it."""
        self._erase_copy(dataset, lambda holds: not any(map(self._is_needed, holds.claims[::-1])))

    def erase(self, dataset: str) -> None:
        """Erase every copy, whether or not a version needs it."""
        self._erase_copy(dataset, lambda _: True)
        self._files.remove(f"datasets/{dataset}")

    def kept_for_versions(self) -> set[str]:
        parts = (name.partition(".") for name in self._files.list("datasets"))
        return {dataset for dataset, _, generation in parts if generation and _IS_ID(dataset)}

    def _erase_copy(self, dataset: str, is_due: Callable[[Holds], bool]) -> None:
        holds = self._holds(dataset)
        holds.append(lambda: {"event": "erase"} if holds.is_claimed and is_due(holds) else None)
        for generation in range(1, holds.generation):
            self._files.remove(holds.file_key(generation))

    def _holds(self, dataset: str) -> Holds:
        return Holds(self._files, dataset).opened()
