"""Reading a table by the features that a model already has."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from espalier.contract.options import Absent
from espalier.contract.problems import Fault, Notice, Problem, counted, listed, nearest, shown
from espalier.tables.cells.cells import GAPS, Kind, cell_text, level_key, may_be_local, read_cell
from espalier.tables.cells.reading import Reading
from espalier.tables.cells.respelling import Trained
from espalier.tables.cells.table import DOUBTFUL, EXACT_INTEGERS, Cell, Column, Names, Table, Wanted
from espalier.tables.formats.json_rows import JsonCells, ObjectRows
from espalier.tables.formats.required_features import FeatureDecoder
from espalier_engine.data.schema import OTHER_LEVEL, Feature, Schema
from espalier_engine.routing.router import columns_outside
from espalier_engine.runtime.arrays import Flags, Floats, Ints

MIN_ROWS_FOR_EMPTY_COLUMN = 20  # With fewer rows, a feature may well be missing from them all.


class Encoded(NamedTuple):
    values: Floats  # [feature, row]
    notices: list[Notice]
    unseen: dict[tuple[str, int], str]  # The levels that were read as gaps, by feature and row.
    gaps: dict[int, tuple[Column, Flags]]  # By place, of the features that had none in training.
    emptied: list[str]  # Those of them that were empty throughout, and so were read as absent.


class Encoder:
    def __init__(self, schema: Schema, wanted: Sequence[int], taken: Iterable[str] = ()) -> None:
        """Prepare the `wanted` features. No name in the schema or `taken` may stand for another."""
        self._features = [schema.features[index] for index in wanted]
        self._all_names = {
            *(each.name for each in schema.features),
            *(each.name for each in schema.targets),
            *taken,
        }
        self._levels = {each.name: Names(each.levels, level_key) for each in self._features}
        self._wanted = [Wanted(each.name, _converter(each)) for each in self._features]
        self._ranges = np.array([*map(_plain_range, self._features)]).reshape(-1, 2).T.copy()
        self._is_complete = np.array([each.is_complete for each in self._features], np.bool_)
        self.feature_decoder = FeatureDecoder(self._wanted)

    def encode(
        self,
        table: Table,
        absent: Absent | None = None,
        strict: Collection[str] = (),
        rows: Ints | None = None,
    ) -> Encoded:
        """Encode the wanted features. Plain columns skip the rules, where the format allows."""
        plain, size = None, len(table) if rows is None else len(rows)
        if rows is None and size:
            plain = table.plain(self._wanted)
        values = np.empty((len(self._wanted), size)) if plain is None else plain.T
        encoded = Encoded(values, [], {}, {}, [])
        doubtful = (
            range(len(self._wanted))
            if plain is None
            else columns_outside(plain, self._ranges, self._is_complete)
        )
        for place in doubtful:
            feature = self._features[place]
            column = self._find(table, feature.name, absent, encoded.notices)
            column = column if rows is None else column.take(rows)
            reading = _reading(column, feature, absent)
            if feature.is_complete and _was_sent_empty(reading, feature):
                reading = _reading(_as_absent(column, absent, encoded), feature, absent)
            values[place] = self._read(reading, feature, strict, encoded)
            if feature.is_complete:
                gaps = _gaps(reading, feature) & np.isnan(values[place])
                encoded.gaps.update({place: (column, gaps)} if gaps.any() else {})
        return encoded

    def _read(
        self, reading: Reading, feature: Feature, strict: Collection[str], encoded: Encoded
    ) -> Floats:
        if feature.type == "category":
            values, is_unseen = reading.levels(self._levels[feature.name])
            if is_unseen.any():
                _report_unseen(reading, feature, is_unseen, strict, encoded)
                values[is_unseen] = len(feature.levels) - 1 if feature.has_other else math.nan
            return values
        values = reading.dates() if feature.type == "date" else reading.numbers(encoded.notices)
        if feature.low is not None and feature.high is not None:
            outside = (values < feature.low) | (values > feature.high)
            if outside.any():
                encoded.notices.append(_outside(reading.column, feature, outside, strict))
        return values

    def _find(
        self, table: Table, name: str, absent: Absent | None, notices: list[Notice]
    ) -> Column:
        column = table.find(name, self._all_names)
        if absent is None and (column is None or column.absent is not None):
            raise self._missing_feature(table, name, column)
        if column is None:
            message = f"The table has no {shown(name)}, so it is read as {absent} in every row."
            notices.append(Notice(code="absent_keys", message=message, column=name))
            cells, everywhere = JsonCells([None] * len(table), set()), np.ones(len(table), np.bool_)
            return Column(name, cells, np.arange(len(table)), table, everywhere)
        return column

    def _missing_feature(self, table: Table, name: str, column: Column | None) -> Problem:
        holder, names = "The table", table.names
        faults = [Fault(column=name, message="The column is required.")]
        remedy = "Add the column, with empty cells where the value is missing."
        if column is not None and column.absent is not None and isinstance(table, ObjectRows):
            faults = column.faults(column.absent, lambda _: "The key is required.")
            holder, names = f"Row {faults[0]['row']}", list(table.rows[faults[0]["row"]])
            remedy = "Send null for a missing value."
        similar = nearest(name, (other for other in names if other not in self._all_names))
        hint = "" if similar is None else f" It has {shown(similar)}: is that a misspelling?"
        return Problem("missing_feature", f"{holder} has no {shown(name)}.{hint} {remedy}", faults)


def _reading(column: Column, feature: Feature, absent: Absent | None) -> Reading:
    trained = Trained(feature.spelling, takes_booleans=feature.is_imported)
    return Reading(column, feature.missing_values, absent, trained)


def _gaps(reading: Reading, feature: Feature) -> Flags:
    if feature.type != "category":
        return reading.where(*GAPS)
    texts, codes = reading.texts
    return np.array([not text for text in texts], np.bool_)[codes]


def _was_sent_empty(reading: Reading, feature: Feature) -> bool:
    """Whether a column that was sent holds nothing, in too many rows for chance."""
    column = reading.column
    is_sent = column.absent is None or not column.absent.all()
    return (
        is_sent and len(column) >= MIN_ROWS_FOR_EMPTY_COLUMN and bool(_gaps(reading, feature).all())
    )


def _as_absent(column: Column, absent: Absent | None, encoded: Encoded) -> Column:
    cause = (
        f"{shown(column.name)} had no gaps in training, but is empty in all {len(column):,} rows"
    )
    if absent is None:
        fault = Fault(column=column.name, message="The column is required.")
        raise Problem("missing_feature", f"{cause}. Check where its values come from.", [fault])
    encoded.notices.append(column.notice("absent_keys", f"{cause}, so it is read as {absent}."))
    encoded.emptied.append(column.name)
    return replace(column, absent=np.ones(len(column), np.bool_))


def _converter(feature: Feature) -> Callable[[Cell], float] | None:
    """Return a function from a cell to its value, or to `DOUBTFUL` if it may need a warning."""
    declared = feature.missing_values
    if feature.type == "category":
        levels = enumerate(feature.levels)
        known = {level: float(at) for at, level in levels if level_key(level) not in declared}
        known[""] = math.nan
        return lambda cell: (
            DOUBTFUL if type(cell) is float else known.get(cell_text(cell), DOUBTFUL)
        )
    if feature.type == "number" and not declared:
        return None
    plain = Kind.DATE if feature.type == "date" else Kind.NUMBER
    gaps = {value for _, value in map(read_cell, declared)}

    def convert(cell: Cell) -> float:
        kind, value = read_cell(cell, declared)
        is_plain = kind == plain and value not in gaps and not may_be_local(cell, kind)
        return value if is_plain or kind in GAPS else DOUBTFUL

    return convert


def _plain_range(feature: Feature) -> tuple[float, float]:
    largest = EXACT_INTEGERS - 1
    if feature.low is None or feature.high is None:
        return -largest, largest
    return max(feature.low, -largest), min(feature.high, largest)


def _report_unseen(
    reading: Reading, feature: Feature, where: Flags, strict: Collection[str], encoded: Encoded
) -> None:
    column, (texts, codes) = reading.column, reading.texts
    if "unseen_category" in strict:
        remedy = f"The levels are {listed(feature.levels, 10)}."
        raise column.problem("unseen_category", where, "was not seen in training", remedy)
    unseen = {(feature.name, row): texts[codes[row]] for row in np.flatnonzero(where).tolist()}
    message = (
        f"Training never saw {listed(dict.fromkeys(unseen.values()))} in {shown(feature.name)}, "
        f"so it is routed as {OTHER_LEVEL if feature.has_other else 'missing'} in "
        f"{counted(len(unseen), 'row')}."
    )
    encoded.notices.append(column.notice("unseen_category", message, where))
    encoded.unseen.update(unseen)


def _outside(column: Column, feature: Feature, where: Flags, strict: Collection[str]) -> Notice:
    ends = [
        shown(feature.decode(end or 0.0)).removesuffix(".0") for end in (feature.low, feature.high)
    ]
    span = f"{ends[0]} to {ends[1]}"
    if "outside_training_range" in strict:
        complaint, remedy = "is outside the training range", f"That range is {span}."
        raise column.problem("outside_training_range", where, complaint, remedy)
    message = (
        f"{shown(feature.name)} is outside its training range, {span}, in "
        f"{counted(where.sum(), 'row')}. A tree treats such a value like the nearest that it saw."
    )
    return column.notice("outside_training_range", message, where)
