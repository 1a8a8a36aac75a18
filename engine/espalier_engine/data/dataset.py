"""A table encoded for the engine."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.data.sparse import SparseValues, Values, ValuesBuilder, columns_of
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.runtime.errors import InfeasibleError

MOST_DENSIFIED_CELLS = 250_000_000

_CELLS_PER_COPY = 1 << 17


@dataclass(frozen=True)
class Dataset:
    """The features, targets and weights of a table's rows, as float64."""

    schema: Schema
    values: Values  # [feature, row]: growth reads one feature at a time.
    targets: Floats  # [output, row]: a number, or a position in the target's classes.
    weights: Floats  # [row], all above zero.
    # Where the target is a rate, each row's weight includes its exposure.
    exposure: Floats | None = None
    times: Floats | None = None  # Of survival. Exposure is then the baseline's hazard up to them.
    units: Floats | None = None  # [output]: what each target's errors are measured in, if not 1.
    derived: dict[Any, Any] = field(default_factory=dict, init=False)  # From `values` alone.

    def __post_init__(self) -> None:
        # Kernels check no bounds, and they index by class and by level.
        if self.values.shape != (len(self.schema.features), len(self)):
            raise ValueError("values must hold one line for each feature and one entry a row")
        has_targets = self.targets.shape == (len(self.schema.targets), len(self))
        if not (has_targets and (self.weights > 0).all()):
            raise ValueError("every row needs each target, and a weight above zero")
        for target, labels in zip(self.schema.targets, self.targets, strict=True):
            if not np.isfinite(labels).all() or (target.classes and _outside(labels, target.width)):
                raise ValueError("every row needs a finite target or a known class")
        for index, feature in enumerate(self.schema.features):
            if feature.type == "category" and _outside(self.values[index], len(feature.levels)):
                raise ValueError(f"{feature.name} holds a level that the schema lacks")

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def columns(self) -> SparseValues:
        """`values` in the one form that serves a sparse table and a dense one."""
        return columns_of(self.values)

    def densified(self, wanted: Flags | None = None) -> Self:
        """The dataset with these features held whole, or all of them."""
        table = self.columns
        is_whole = (table.line >= 0) | (True if wanted is None else wanted)
        if (count := int(is_whole.sum())) == len(table.dense):
            return self
        if count * len(self) > MOST_DENSIFIED_CELLS:
            raise InfeasibleError(
                f"These options need the zeros of {count:,} features written out in {len(self):,} "
                f"rows, and the limit is {MOST_DENSIFIED_CELLS:,} cells. Use an exact tree, "
                "with neither surrogates nor lookahead, or fewer rows or features."
            )
        builder = ValuesBuilder(len(self), count)
        for feature in range(len(table)):
            builder.add(table.held(feature), not is_whole[feature])
        return replace(self, values=builder.built())

    @property
    def target(self) -> Floats:
        (only,) = self.targets
        return np.asarray(only)

    @property
    def one_row(self) -> float:
        """The weight of one row: 1, or the mean weight if that is less."""
        # Weights count as copies of a row, but those that average under 1 cannot be meant so.
        return min(1.0, float(self.row_weights.sum()) / len(self.weights))

    @property
    def row_weights(self) -> Floats:
        """The weights as they were given, without any exposure."""
        return self.weights if self.exposure is None else self.weights / self.exposure

    @property
    def has_event(self) -> Flags:
        """The rows whose rate is above 0."""
        return np.asarray(self.targets[0] > 0)

    @property
    def outcomes(self) -> Floats:
        """The values by which two rows' outcomes are compared, as [column, row].

        In survival they are the time and the event, which do not depend on the baseline.
        """
        if self.times is not None:
            return np.array([self.times, self.has_event])
        return self.targets if self.exposure is None else np.array([self.target, self.exposure])

    @property
    def is_weighted(self) -> bool:
        return bool(self.weights[0] != 1 or np.count_nonzero(self.weights != 1))

    def class_totals(self) -> Floats:
        classes = self.target.astype(np.int64)
        return np.bincount(classes, self.weights, self.schema.target.width).astype(np.float64)

    def take(self, rows: Ints) -> Self:
        values, targets = self.values.take(rows, axis=1), self.targets.take(rows, axis=1)
        own = {name: getattr(self, name) for name in ("weights", "exposure", "times")}
        taken: dict[str, Any] = {n: each if each is None else each[rows] for n, each in own.items()}
        return replace(self, values=values, targets=targets, **taken)

    def only(self, rows: Ints) -> Self:
        """The dataset of these rows, which must rise. Nothing is copied if they are all of them."""
        return self if len(rows) == len(self) else self.take(rows)

    def weighted_by_class(self, class_weights: Floats) -> Self:
        return self.reweighted(self.weights * class_weights[self.target.astype(np.int64)])

    def reweighted(self, weights: Floats) -> Self:
        return self._like(weights=weights)

    def standardised(self) -> Self:
        """A copy that measures each target's errors in its own standard deviation."""
        mean = np.average(self.targets, 1, self.weights)[:, None]
        spread = np.sqrt(np.average((self.targets - mean) ** 2, 1, self.weights))
        return self._like(units=np.where(spread > 0, spread, 1.0))

    def in_units(self) -> Self:
        """A copy with the targets divided by `units`."""
        if self.units is None:
            return self
        return self._like(targets=self.targets / self.units[:, None], units=None)

    def with_numbers(self, numbers: Floats, weights: Floats) -> Self:
        """A copy with one numeric target and new weights, for a boosted tree."""
        schema = self.schema.of_a_score
        return self._like(schema=schema, targets=numbers[None], weights=weights, exposure=None)

    def _like(self, **changes: Any) -> Self:
        """A changed copy, without the checks that an ensemble would else repeat for each tree."""
        vars(other := object.__new__(type(self))).update(vars(self), **changes)
        return other

    def matrices(self, features: Ints, rows: Ints | None = None) -> list[Callable[[], Floats]]:
        """Pieces of the table as [row, one of `features`], each copied only when called for."""
        rows = np.arange(len(self)) if rows is None else rows
        size = max(_CELLS_PER_COPY // (len(features) + self.schema.width), 1)
        starts = range(0, len(rows) or 1, size)
        read = self.columns.reader(features)
        return [partial(read, rows[at : at + size]) for at in starts]

    def matrix(self, features: Ints, rows: Ints) -> Floats:
        """A copy of these cells, as [row, one of `features`]."""
        return self.columns.reader(features)(rows)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"derived": {}}


def _outside(codes: Floats, count: int) -> bool:
    return bool(((codes < 0) | (codes >= count)).any())
