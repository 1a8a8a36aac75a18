"""Answers about one target, or lists of them where the targets were given as a list."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from espalier_engine.data.schema import Label, Schema, label_text


def by_output(schema: Schema, items: Sequence[Any]) -> Any:
    return list(items) if schema.several else items[0]


def classes_of(schema: Schema) -> Any:
    classes = [list(target.classes) for target in schema.targets]
    return by_output(schema, classes) if schema.has_classes else None


def one_for_each(schema: Schema, table: np.ndarray) -> list[Any]:
    """From [row, output]."""
    entries: list[Any] = (table if schema.several else table.ravel()).tolist()
    return entries


def by_class(schema: Schema, table: np.ndarray) -> list[Any]:
    """From [row, the classes of every output]."""
    if not schema.several:
        return list(table.tolist())
    return [[row[part] for part in schema.outputs] for row in table.tolist()]


def as_entries(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def typed_labels(labels: Sequence[Label]) -> np.ndarray:
    """For formats whose columns have one type: booleans, numbers, or else text."""
    if (kinds := set(map(type, labels))) == {bool} or kinds <= {int, float}:
        return np.array(labels)
    return np.array(list(map(label_text, labels)), object)


def typed_cells(cells: Sequence[Label | None]) -> np.ndarray:
    """Likewise, but no cell may change, and a gap stays None."""
    if set(map(type, cells)) in ({bool}, {float}, {int}):
        typed = np.array(cells)
        if typed.dtype != object and typed.tolist() == cells:
            return typed
    return np.array([None if cell is None else label_text(cell) for cell in cells], object)
