"""Cells of JSON as typed columns, and columns as a frame."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from espalier_client._errors import warn_of

DataFrame: TypeAlias = pd.DataFrame
Entry = Mapping[str, Any]  # An object in an answer.
Column = tuple[str, pd.Series]  # No dictionary holds these, since two may have one name.

_INT64, _EXACT_AS_FLOAT = range(-(2**63), 2**63), range(-(2**53), 2**53)


def floats(cells: Sequence[Any]) -> pd.Series:
    return pd.Series(cells, dtype="float64")


def numbers(cells: Sequence[Any]) -> pd.Series:
    """Return integers if every cell is one, or else floats."""
    return pd.Series(cells, dtype="int64" if set(map(type, cells)) <= {int} else "float64")


def counts(cells: Sequence[Any]) -> pd.Series:
    """Return integers that may have gaps."""
    return pd.Series(cells, dtype="Int64")


def flags(cells: Sequence[Any]) -> pd.Series:
    return pd.Series(cells, dtype="boolean")


def texts(cells: Sequence[Any]) -> pd.Series:
    return pd.Series(cells, dtype=str)


def times(cells: Sequence[Any]) -> pd.Series:
    return pd.to_datetime(texts(cells), utc=True, format="ISO8601").dt.as_unit("us")


def inferred(cells: Sequence[Any], like: Sequence[Any] | None = None) -> pd.Series:
    """Return cells in the one type that changes none of them, or none of those they are `like`."""
    sample = cells if like is None else like
    kinds, has_gaps = set(map(type, sample)) - {type(None)}, None in sample
    integers = [cell for cell in sample if type(cell) is int]
    if kinds == {str}:
        return texts(cells)
    if kinds == {bool}:
        return flags(cells) if has_gaps else pd.Series(cells, dtype=bool)
    if kinds == {int} and all(each in _INT64 for each in integers):
        return counts(cells) if has_gaps else numbers(cells)
    if kinds in ({float}, {int, float}) and all(each in _EXACT_AS_FLOAT for each in integers):
        return floats(cells)
    return pd.Series(cells, dtype=object)


def beside(own: Iterable[str], inputs: Mapping[str, Sequence[Any]]) -> list[Column]:
    """Return the user's columns, with `input_` before a name that the answer has as its `own`."""
    own, columns = set(own), []
    taken = {*own, *inputs}
    for name, cells in inputs.items():
        if name in own:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        columns.append((name, inferred(cells)))
    return columns


def frame_of(columns: Sequence[Column]) -> DataFrame:
    frame = pd.DataFrame({place: cells for place, (_, cells) in enumerate(columns)})
    frame.columns = [name for name, _ in columns]
    return frame


def announced(frame: DataFrame, answer: Entry) -> DataFrame:
    """Put an answer's heading in `attrs`, and issue its warnings at the user's line."""
    frame.attrs = {name: answer[name] for name in ("model", "version") if name in answer}
    warn_of(answer.get("warnings", []), depth=2)
    return frame
