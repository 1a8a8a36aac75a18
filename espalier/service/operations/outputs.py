"""Answers about one target, or lists of them where the targets were given as a list."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from espalier.engine.schema import Schema


def by_output(schema: Schema, items: Sequence[Any]) -> Any:
    return list(items) if schema.several else items[0]


def classes_of(schema: Schema) -> Any:
    classes = [list(target.classes) for target in schema.targets]
    return by_output(schema, classes) if schema.has_classes else None


def one_for_each(schema: Schema, table: np.ndarray) -> list[Any]:
    """From [row, output]."""
    return list((table if schema.several else table[:, 0]).tolist())


def by_class(schema: Schema, table: np.ndarray) -> list[Any]:
    """From [row, the classes of every output]."""
    if not schema.several:
        return list(table.tolist())
    return [[row[part] for part in schema.outputs] for row in table.tolist()]
