"""The loaded versions, bounded by their size."""

import threading
from collections import OrderedDict

from espalier.store.version import REMEMBERED_STEPS, LoadedVersion

_OVERHEAD = 20_000  # The Python objects around even the smallest tree.
_PER_STEP = 1000
_PER_NODE, _PER_OUTPUT, _PER_NAME = 100, 20, 300


class VersionCache:
    def __init__(self, max_bytes: int) -> None:
        self._room, self._lock = max_bytes, threading.Lock()
        self._entries: OrderedDict[str, tuple[LoadedVersion, int]] = OrderedDict()

    def get(self, key: str) -> LoadedVersion | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: str, version: LoadedVersion) -> None:
        """Add a version, and evict the least recently used. The newest stays, however large."""
        size = _estimated_bytes(version)
        with self._lock:
            if key not in self._entries:
                self._entries[key] = version, size
                self._room -= size
            while self._room < 0 and len(self._entries) > 1:
                self._room += self._entries.popitem(last=False)[1][1]


def _estimated_bytes(version: LoadedVersion) -> int:
    schema, trees = version.model.schema, version.model.trees
    names = sum(4 + len(feature.levels) for feature in schema.features)
    per_node = _PER_NODE + _PER_OUTPUT * trees[0].value.shape[1]
    nodes = sum(len(tree) * per_node + len(tree.splits.level_bits) for tree in trees)
    surrogates = sum(array.nbytes for tree in trees for array in tree.surrogates or ())
    steps = version.facts.leaves * (version.facts.depth + version.steps_per_answer)
    return (
        _OVERHEAD
        + _PER_NAME * names
        + nodes
        + surrogates
        + _PER_STEP * min(steps, REMEMBERED_STEPS)
    )
