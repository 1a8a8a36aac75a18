"""Answers about one target, or lists of them where the targets were given as a list."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from espalier_engine.data.schema import Label, Schema, label_text

Entry = dict[str, Any]  # An object in an answer.
Named = tuple[str, np.ndarray]  # A column of an answer that is a table.


def written(value: Any) -> orjson.Fragment:
    """Write a part of many answers once."""
    text = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    return orjson.Fragment(bytes(memoryview(text)))  # orjson's own hold far more than they fill.


def by_output(schema: Schema, items: Sequence[Any]) -> Any:
    """Return the items as a list if the targets were given as one, or else the only item."""
    return list(items) if schema.several else items[0]


def classes_of(schema: Schema) -> Any:
    classes = [list(target.classes) for target in schema.targets]
    return by_output(schema, classes) if schema.has_classes else None


def one_for_each(schema: Schema, table: np.ndarray) -> list[Any]:
    """Turn [row, output] into a value for each row, or a list with several targets."""
    entries: list[Any] = (table if schema.several else table.ravel()).tolist()
    return entries


def by_class(schema: Schema, table: np.ndarray) -> list[Any]:
    """Turn [row, class of any output] into a list for each row, nested with several targets."""
    if not schema.several:
        return list(table.tolist())
    return [[row[part] for part in schema.outputs] for row in table.tolist()]


def as_entries(columns: Mapping[str, Sequence[Any]]) -> list[Entry]:
    """Turn columns into a dictionary for each row."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_columns(entries: Sequence[Entry]) -> list[Named]:
    """Turn dictionaries with the same keys into the columns of a table."""
    return [(name, np.array([each[name] for each in entries], object)) for name in entries[0]]


def input_names(names: Collection[str], own: Collection[str]) -> list[str]:
    """Name an input's columns beside an answer's `own`. One that clashes gains `input_`."""
    taken, found = {*own, *names}, []
    for name in names:
        if name in own:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        found.append(name)
    return found


def typed_labels(labels: Sequence[Label]) -> np.ndarray:
    """Return labels as an array of one type: booleans, numbers, or else text."""
    if (kinds := set(map(type, labels))) == {bool} or kinds <= {int, float}:
        return np.array(labels)
    return np.array(list(map(label_text, labels)), object)


def typed_cells(cells: Sequence[Label | None]) -> np.ndarray:
    """Return cells as booleans or numbers if none would change, or else as text and None."""
    if set(map(type, cells)) in ({bool}, {float}, {int}):
        typed = np.array(cells)
        if typed.dtype != object and typed.tolist() == cells:
            return typed
    return np.array([None if cell is None else label_text(cell) for cell in cells], object)


def masked(cells: Sequence[float | None], dtype: type) -> np.ndarray:
    """Return numbers or booleans, with each None masked."""
    return np.ma.array([cell or 0 for cell in cells], dtype, mask=[cell is None for cell in cells])


def record_batch(columns: Sequence[Named]) -> pa.RecordBatch:
    arrays = [pa.array(each, pa.string() if each.dtype == object else None) for _, each in columns]
    return pa.record_batch(arrays, [name for name, _ in columns])
