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
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)
