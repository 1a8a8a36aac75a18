"""What a rate foretells for a row: the claims to expect in its exposure, or its survival."""

from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import orjson

from espalier.contract.problems import Fault, Problem
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import cell_text, folded, level_key
from espalier.tables.cells.encoding import Encoder, Survey
from espalier.tables.cells.spellings import MARKS
from espalier.tables.cells.table import Column, Table
from espalier.tables.formats.required_features import FeatureRows
from espalier_engine.data.schema import Feature, Schema, number_text
from espalier_engine.runtime.arrays import Floats, Indices

Forecast = dict[str, Floats]  # `expected` by row, or `survival` by row and time. NaN is null.
Batches = Callable[[], Iterable[Table]]

_LONGEST = 1e15
_REMEDY = f"An exposure is a time at risk, from 0 to {_LONGEST:g}. Send null if it is not known."


class Exposure:
    """Reads a version's column of exposure as a feature is read, except that rows may lack it."""

    def __init__(self, version: LoadedVersion, name: str) -> None:
        declared, marks = version.options.missing_values, version.spellings & MARKS
        cells = declared.get(name, []) if isinstance(declared, dict) else declared
        gaps = tuple(level_key(cell_text(each)) for each in cells)
        spelling = min(marks) if len(marks) == 1 else None
        feature = Feature(name, has_gaps=True, missing_values=gaps, spelling=spelling)
        self.name, self._has_declared_gaps = name, bool(gaps)
        self._encoder = Encoder(Schema((feature,), ()), [0], version.encoder.all_names)

    def is_in(self, table: Table) -> bool:
        if isinstance(table, FeatureRows) and self.name in table.keys:
            return True
        column = None if (whole := self._whole(table)) is None else self._column(whole)
        return column is not None and (column.absent is None or column.is_sent)

    def survey(self, batches: Batches) -> Survey:
        return Survey(self._encoder, lambda: filter(None, map(self._whole, batches())), "missing")

    def read(self, table: Table, survey: Survey | None) -> tuple[Floats, dict[str, str]]:
        """Return each row's exposure, and the convention by which any doubtful cell was read."""
        if (whole := self._whole(table)) is None:
            return np.full(len(table), np.nan), {}
        encoded = self._encoder.encode(whole, "missing", (), survey)
        (exposure,) = encoded.values
        for where, complaint in (
            (exposure < 0, "is negative"),
            (exposure > _LONGEST, "is too large"),
        ):
            if where.any() and (column := self._column(whole)) is not None:
                raise column.problem("invalid_exposure", where, complaint, _REMEDY)
        return exposure + 0.0, encoded.spellings

    def plain_in(self, text: bytes) -> list[float] | None:
        """Return one row's exposure in a list, none if it has none, or None if it is not plain."""
        try:
            row = orjson.loads(text)
        except orjson.JSONDecodeError:  # In a cell that the scan passed over.
            return None
        if self.name not in row:
            return None if folded(self.name) in map(folded, row) else []
        cell = row[self.name]
        is_plain = type(cell) in (int, float) and 0 <= cell <= _LONGEST
        return [cell + 0.0] if is_plain and not self._has_declared_gaps else None

    def _column(self, table: Table) -> Column | None:
        return table.find(self.name, self._encoder.all_names)

    def _whole(self, table: Table) -> Table | None:
        """The table with its exposure, which a scan for the features has passed over."""
        if isinstance(table, FeatureRows):
            return table.scanned_for(self._encoder.feature_decoder)
        return table


_EXPOSURES = WeakKeyDictionary[LoadedVersion, Exposure]()


def exposure_of(version: LoadedVersion) -> Exposure | None:
    if (name := version.model.schema.targets[0].exposure) is None:
        return None
    return _EXPOSURES.get(version) or _EXPOSURES.setdefault(version, Exposure(version, name))


class Forecaster:
    """Makes one request's forecasts, with the same parts for each of its batches."""

    def __init__(self, version: LoadedVersion, times: list[float] | None, batches: Batches) -> None:
        self._version, self.times, self._batches = version, times, batches
        self._exposure = exposure_of(version)
        self._survey: Survey | None = None
        if self._exposure and not self._is_sent(self._exposure):
            self._exposure = None

    def _is_sent(self, exposure: Exposure) -> bool:
        """Whether any row has an exposure. Of rows with keys, only the very last may."""
        for table in self._batches():
            if exposure.is_in(table):
                return True
            if not (table.has_keys or (isinstance(table, FeatureRows) and table.columns is None)):
                break
        return False

    def expect_batches(self) -> None:
        self._survey = self._exposure.survey(self._batches) if self._exposure else None

    def of(
        self, table: Table, leaves: Indices, values: Floats, spellings: dict[str, str]
    ) -> Forecast:
        """Forecast a batch, and add to its `spellings` how its exposure was read."""
        if self._exposure:
            exposure, settled = self._exposure.read(table, self._survey)
            spellings |= settled
            return {"expected": values[:, 0] * exposure}
        if self.times is None:
            return {}
        times = np.array(self.times, np.float64)
        met, among = np.unique(leaves, return_inverse=True)
        curves = [self._version.curve_at(leaf).at(times) for leaf in met.tolist()]
        return {"survival": np.reshape(curves, (len(met), len(times)))[among]}


def forecaster_of(
    version: LoadedVersion, times: list[float] | None, batches: Batches
) -> Forecaster | None:
    """Return None for a version that predicts no rate, and refuse `times` but for survival."""
    target = version.model.schema.targets[0]
    if times is not None and target.event is None:
        detail = (
            f"times is for a version whose task is survival, and version {version.number} is a "
            f"{version.model.schema.task}. Leave it out, or train with event."
        )
        raise Problem("conflicting_options", detail, [Fault(option="times", message=detail)])
    return Forecaster(version, times, batches) if target.is_rate else None


def by_row(forecast: Forecast) -> dict[str, list[Any]]:
    return {
        n: np.where(np.isnan(each), np.array(None), each).tolist() for n, each in forecast.items()
    }


def forecast_columns(forecast: Forecast, times: list[float]) -> list[tuple[str, np.ndarray]]:
    """Return `expected`, or a column for each time. What is not known is masked."""
    columns = forecast
    if "survival" in forecast:
        names = (f"survival_{number_text(each)}" for each in times)
        columns = dict(zip(names, forecast["survival"].T, strict=True))
    return [(name, np.ma.masked_invalid(each)) for name, each in columns.items()]
