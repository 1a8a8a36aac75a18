"""Keeping pyarrow from importing pandas, which no table needs and which is slow to import."""

import sys

import pyarrow as pa


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def start_arrow() -> None:
    """Make pyarrow's first array, while pandas seems absent. It looks then, and never again."""
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        # The default pool would reserve more than a job's limit, which is not yet set.
        pa.array([0], memory_pool=pa.system_memory_pool())
    finally:
        sys.meta_path.remove(finder)
