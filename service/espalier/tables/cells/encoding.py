"""Turning columns into the numbers that a feature holds, in training and in scoring alike."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from espalier.contract.options import Absent
from espalier.contract.problems import (
    Fault,
    Notice,
    Notices,
    Problem,
    counted,
    listed,
    nearest,
    shown,
)
from espalier.tables.cells.cells import (
    DATES,
    EXACT_INTEGERS,
    GAPS,
    Cell,
    Kind,
    cell_text,
    level_key,
    read_cell,
)
from espalier.tables.cells.conventions import evidence_in, in_scoring, require_one_century
from espalier.tables.cells.parsing import DATE_REMEDY, NUMBER_REMEDY, Parsed
from espalier.tables.cells.spellings import DATE_ORDERS, MARKS
from espalier.tables.cells.table import DOUBTFUL, Column, Names, Table, Wanted
from espalier.tables.formats.json_rows import ObjectRows
from espalier.tables.formats.required_features import FeatureDecoder
from espalier.tables.formats.sparse_rows import SparseLayout
from espalier_engine.data.schema import OTHER_LEVEL, Feature, Schema
from espalier_engine.data.sparse import Held
from espalier_engine.routing.router import columns_outside
from espalier_engine.runtime.arrays import Flags, Floats, Ints

_MIN_ROWS_FOR_EMPTY_COLUMN = 20  # With fewer rows, a feature may well be missing from them all.
_SHOWN_LEVELS, _SHOWN_CHARACTERS = 5, 1000
_SENT, _FILLED = "sent", "filled"  # What a survey finds of a column, beside its conventions.


def encode(
    parsed: Parsed,
    feature: Feature,
    absent: Absent | None,
    notices: Notices,
    remedy: str = "",
    levels: Names | None = None,
) -> tuple[Floats, Flags | None]:
    """Return a settled column's values, and for a category the rows whose level is not known."""
    column = parsed.column
    if feature.type == "category":
        return parsed.levels(levels or Names(feature.levels, level_key))
    if feature.type == "date":
        values = parsed.dates(remedy or DATE_REMEDY)
        if feature.offset and parsed.count(Kind.DATE):
            complaint = f"has no offset, but times in training have {feature.offset}"
            remedy = "Add the offset that it was recorded in, or Z if it is in UTC."
            raise column.problem("ambiguous_spelling", parsed.where(Kind.DATE), complaint, remedy)
        return values, None
    takes_flags = feature.is_imported or (feature.low, feature.high) == (0, 1)
    also = [Kind.CLOCK] * feature.is_clock + [Kind.FLAG] * takes_flags
    values = parsed.numbers(notices, remedy or NUMBER_REMEDY, *also)
    if column.absent is not None and takes_zeros(feature, absent):
        values = np.where(column.absent, 0.0, values)
    return values, None


def takes_zeros(feature: Feature, absent: Absent | None) -> bool:
    """Whether the feature is 0 in a row that lacks its key."""
    return absent == "zero" and feature.type == "number"


def as_held(values: Floats, column: Column, rows: Ints) -> Held:
    """The feature in `rows`, from the values of a column that may be condensed."""
    zeros = len(rows) - len(values)
    return Held(values, zeros, rows.searchsorted(column.rows)) if zeros else Held(values)


class Survey:
    """What whole columns show that one batch of them may not. It reads them only if asked."""

    def __init__(
        self, encoder: "Encoder", batches: Callable[[], Iterable[Table]], absent: Absent | None
    ) -> None:
        self._encoder, self._batches, self._absent = encoder, batches, absent
        self._evidence: dict[str, set[str]] = {}
        self._rows: int | None = None

    def evidence(self, feature: Feature) -> set[str]:
        if not self._evidence:
            self._read()
        return self._evidence[feature.name]

    def is_empty(self, feature: Feature) -> bool:
        """Whether a column that was sent holds nothing, in too many rows for chance."""
        evidence = self.evidence(feature)
        return evidence == {_SENT} and (self._rows or 0) >= _MIN_ROWS_FOR_EMPTY_COLUMN

    def _read(self) -> None:
        self._evidence, self._rows = {each.name: set() for each in self._encoder.features}, 0
        taken = self._encoder.all_names
        for table in self._batches():
            self._rows += len(table)
            for feature in self._encoder.features:
                column = table.condensed(feature.name, taken=taken)
                if column is not None or (column := table.find(feature.name, taken)) is not None:
                    parsed, found = _parsed(column, feature), self._evidence[feature.name]
                    found |= {_SENT} if column.is_sent else set()
                    found |= set() if _gaps(parsed, feature, self._absent).all() else {_FILLED}
                    found |= set() if feature.type == "category" else evidence_in(parsed)


class Encoded(NamedTuple):
    values: Floats  # [feature, row]
    notices: Notices
    unseen: dict[tuple[str, int], str]  # The levels that were read as gaps, by feature and row.
    gaps: dict[int, tuple[Column, Flags]]  # By place, of the features that had none in training.
    emptied: list[Feature]  # Those that were sent, but are empty throughout the whole table.
    spellings: dict[str, str]  # The convention by which each feature's doubtful cells were read.


class Encoder:
    """Finds a model's features in a table, and encodes them with any warnings."""

    def __init__(self, schema: Schema, wanted: Sequence[int], taken: Iterable[str] = ()) -> None:
        """Prepare the `wanted` features. No name in the schema or `taken` may stand for another."""
        self.features = [schema.features[index] for index in wanted]
        self.all_names = {*taken, *(each.name for each in schema.features)}
        self.all_names |= {name for each in schema.targets for name in each.columns}
        self._levels = {each.name: Names(each.levels, level_key) for each in self.features}
        self._wanted = [Wanted(each.name, _converter(each), each.levels) for each in self.features]
        self.ranges = np.array([*map(_plain_range, self.features)]).reshape(-1, 2).T.copy()
        self.is_complete = np.array([each.is_complete for each in self.features], np.bool_)

    @cached_property
    def feature_decoder(self) -> FeatureDecoder:
        return FeatureDecoder(self._wanted)

    def doubtful(self, plain: Floats) -> list[int]:
        """The features for which a cell of [row, feature] needs the rules, and may be warned of."""
        return columns_outside(plain, self.ranges, self.is_complete)

    def encode(
        self,
        table: Table,
        absent: Absent | None = None,
        strict: Collection[str] = (),
        survey: Survey | None = None,
        notices: Notices | None = None,
    ) -> Encoded:
        """Encode a table. For a batch, give the whole table's `survey` and its `notices` so far."""
        plain, size = None, len(table)
        if size and absent == "zero" and isinstance(table, ObjectRows):
            plain = self._sparse_layout.plain(table.rows)
        elif size:
            plain = table.plain(self._wanted)
        values = np.empty((len(self._wanted), size)) if plain is None else plain.T
        encoded = Encoded(values, Notices() if notices is None else notices, {}, {}, [], {})
        if plain is None:
            doubtful: Iterable[int] = range(len(self._wanted))
        else:  # Plain columns skip the rules.
            doubtful = self.doubtful(plain)
            if survey is not None or size >= _MIN_ROWS_FOR_EMPTY_COLUMN:
                empty = (
                    at for at in np.flatnonzero(np.isnan(plain[0])) if np.isnan(values[at]).all()
                )
                doubtful = sorted({*doubtful, *map(int, empty)})
        for place in doubtful:
            feature = self.features[place]
            column = self._find(table, feature.name, absent, encoded.notices)
            is_number = plain is not None and feature.type == "number"
            if is_number and (np.abs(values[place]) < EXACT_INTEGERS).all():  # Only out of range.
                _report_outside(column, feature, values[place], strict, encoded.notices)
                continue
            parsed = _parsed(column, feature)
            values[place] = self._encode(parsed, place, absent, strict, survey, encoded)
        return encoded

    def encode_one(
        self, table: Table, place: int, absent: Absent | None, rows: Ints, notices: Notices
    ) -> tuple[Held, Iterable[str]]:
        """Return one feature in these rising rows, and its cells that are unseen levels."""
        feature, column = self.features[place], None
        # Where 0 is out of range, the warning counts every row that lacks the key.
        if takes_zeros(feature, absent) and self.ranges[0, place] <= 0 <= self.ranges[1, place]:
            column = table.condensed(feature.name, rows, self.all_names)
        if column is None:
            column = self._find(table, feature.name, absent, notices).take(rows)
        encoded = Encoded(np.empty(0), notices, {}, {}, [], {})
        values = self._encode(_parsed(column, feature), place, absent, (), None, encoded)
        return as_held(values, column, rows), encoded.unseen.values()

    @cached_property
    def _sparse_layout(self) -> SparseLayout:
        if_absent = [0.0 if takes_zeros(each, "zero") else math.nan for each in self.features]
        return SparseLayout(self._wanted, if_absent, self.all_names)

    def _encode(
        self,
        parsed: Parsed,
        place: int,
        absent: Absent | None,
        strict: Collection[str],
        survey: Survey | None,
        encoded: Encoded,
    ) -> Floats:
        feature, column = self.features[place], parsed.column
        if (gaps := _gaps(parsed, feature, absent)).all() and _is_empty(column, feature, survey):
            encoded.emptied.append(feature)
            if feature.is_complete:
                parsed = _parsed(_as_absent(column, absent, encoded.notices), feature)
        if feature.type != "category" and parsed.is_doubtful:
            evidence = survey.evidence(feature) if survey else evidence_in(parsed)
            if earlier := (column.table.settled or {}).get(feature.name):
                evidence = {earlier}
            parsed = parsed.settled(chosen := in_scoring(parsed, evidence, feature))
            for convention in chosen & (DATE_ORDERS if feature.type == "date" else MARKS):
                encoded.spellings[feature.name] = convention
        if feature.type == "date":
            require_one_century(parsed, feature)
        levels = self._levels[feature.name]
        values, is_unseen = encode(parsed, feature, absent, encoded.notices, levels=levels)
        if is_unseen is not None and is_unseen.any():
            _report_unseen(parsed, feature, is_unseen, strict, encoded)
            values[is_unseen] = len(feature.levels) - 1 if feature.has_other else math.nan
        _report_outside(column, feature, values, strict, encoded.notices)
        if feature.is_complete and (gaps := gaps & np.isnan(values)).any():
            encoded.gaps[place] = column, gaps
        return values

    def _find(self, table: Table, name: str, absent: Absent | None, notices: Notices) -> Column:
        column = table.find(name, self.all_names)
        if absent is None and (column is None or column.absent is not None):
            raise self._missing_feature(table, name, column)
        if column is None:
            message = f"The table has no {shown(name)}, so it is read as {absent} in every row."
            notices.once(Notice(code="absent_keys", message=message, column=name))
        return table.lacking(name) if column is None else column

    def _missing_feature(self, table: Table, name: str, column: Column | None) -> Problem:
        holder, names = "The table", table.names
        faults = [Fault(column=name, message="The column is required.")]
        remedy = "Add the column, with empty cells where the value is missing."
        if column is not None and column.absent is not None and isinstance(table, ObjectRows):
            faults = column.faults(column.absent, lambda _: "The key is required.")
            holder, names = f"Row {faults[0]['row']}", list(table.rows[column.absent.argmax()])
            remedy = "Send null for a missing value."
        similar = nearest(name, (other for other in names if other not in self.all_names))
        hint = "" if similar is None else f" It has {shown(similar)}: is that a misspelling?"
        if table.lines is not None and len(table) and table.has_in_first_row(name):
            remedy = f"If line {table.lines[0]} is the header, set header_line."
        return Problem("missing_feature", f"{holder} has no {shown(name)}.{hint} {remedy}", faults)


def _parsed(column: Column, feature: Feature) -> Parsed:
    told = column.table.told
    if feature.type == "date":  # No cell can speak for a year that comes first, or for a century.
        order = told.date_order or ("ymd" if feature.spelling == "ymd" else None)
        told = told._replace(date_order=order, last_year=told.last_year or feature.last_year)
    return Parsed(column, feature.missing_values, told)


def _gaps(parsed: Parsed, feature: Feature, absent: Absent | None) -> Flags:
    if parsed.column.absent is not None and takes_zeros(feature, absent):
        return parsed.where(*GAPS) & ~parsed.column.absent
    if feature.type != "category":
        return parsed.where(*GAPS)
    texts, codes = parsed.texts
    return np.array([not text for text in texts], np.bool_)[codes]


def _is_empty(column: Column, feature: Feature, survey: Survey | None) -> bool:
    """Whether a column of gaps was sent, and holds nothing in too many rows for chance."""
    if not column.is_sent:
        return False
    return survey.is_empty(feature) if survey else len(column) >= _MIN_ROWS_FOR_EMPTY_COLUMN


def _as_absent(column: Column, absent: Absent | None, notices: Notices) -> Column:
    cause = f"{shown(column.name)} had no gaps in training, but is empty in every row"
    if absent is None:
        fault = Fault(column=column.name, message="The column is required.")
        raise Problem("missing_feature", f"{cause}. Check where its values come from.", [fault])
    notices.once(column.notice("absent_keys", f"{cause}, so it is read as {absent}."))
    return replace(column, absent=np.ones(len(column), np.bool_))


def _converter(feature: Feature) -> Callable[[Cell], float] | None:
    """Return a function from a cell to its value, or to `DOUBTFUL` if it may need a warning."""
    declared = feature.missing_values
    if feature.type == "category":
        levels = enumerate(feature.levels)
        known: dict[Cell, float] = {
            level: float(at) for at, level in levels if level_key(level) not in declared
        }
        known[""] = math.nan

        def position(cell: Cell) -> float:
            if cell in known:
                return known[cell]
            return DOUBTFUL if type(cell) is float else known.get(cell_text(cell), DOUBTFUL)

        return position
    if feature.type == "number" and not declared:
        return None
    dates = DATES[1:] if feature.offset else DATES
    plain = dates if feature.type == "date" else (Kind.NUMBER,)
    gaps = {value for _, value in map(read_cell, declared)}

    def convert(cell: Cell) -> float:
        kind, value = read_cell(cell, declared)
        return value if (kind in plain and value not in gaps) or kind in GAPS else DOUBTFUL

    return convert


def _plain_range(feature: Feature) -> tuple[float, float]:
    largest = EXACT_INTEGERS - 1
    if feature.low is None or feature.high is None:
        return -largest, largest
    return max(feature.low, -largest), min(feature.high, largest)


def _report_unseen(
    parsed: Parsed, feature: Feature, where: Flags, strict: Collection[str], encoded: Encoded
) -> None:
    column, (texts, codes) = parsed.column, parsed.texts
    if "unseen_category" in strict:
        remedy = f"The levels are {listed(feature.levels, 10)}."
        raise column.problem("unseen_category", where, "was not seen in training", remedy)
    texts = [
        text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…" for text in texts
    ]
    unseen = {(feature.name, row): texts[codes[row]] for row in np.flatnonzero(where).tolist()}
    encoded.unseen.update(unseen)
    examples = encoded.notices.examples(feature.name, unseen.values(), _SHOWN_LEVELS + 1)
    levels = listed(examples[:_SHOWN_LEVELS]) + " and others" * (len(examples) > _SHOWN_LEVELS)
    column.warn(
        encoded.notices,
        "unseen_category",
        where,
        lambda count: (
            f"Training never saw {levels} in {shown(feature.name)}, so it is routed as "
            f"{OTHER_LEVEL if feature.has_other else 'missing'} in {counted(count, 'row')}."
        ),
    )


def _report_outside(
    column: Column, feature: Feature, values: Floats, strict: Collection[str], notices: Notices
) -> None:
    low, high = feature.low, feature.high
    if low is None or high is None or not (where := (values < low) | (values > high)).any():
        return
    span = " to ".join(shown(feature.decode(end or 0.0)).removesuffix(".0") for end in (low, high))
    if "outside_training_range" in strict:
        complaint, remedy = "is outside the training range", f"That range is {span}."
        raise column.problem("outside_training_range", where, complaint, remedy)
    column.warn(
        notices,
        "outside_training_range",
        where,
        lambda count: (
            f"{shown(feature.name)} is outside its training range, {span}, in "
            f"{counted(count, 'row')}. A tree treats such a value like the nearest that it saw."
        ),
    )
