"""What a model's columns are, and how their values are held as float64.

A number is itself, a date is microseconds since 1970 in UTC, and a level is its position in
`levels`. NaN is a gap in all three.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np

from espalier_engine.data.baseline import Baseline

FeatureType = Literal["number", "date", "category"]
Task = Literal["classification", "regression", "survival"]
Label = str | int | float | bool

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
OTHER_LEVEL = "(any other)"


def number_text(number: float) -> str:
    """The shortest spelling that parses back to this very number."""
    return repr(number + 0.0).removesuffix(".0")


def date_text(microseconds: float) -> str:
    moment = EPOCH + min(int(microseconds) * MICROSECOND, datetime.max - EPOCH)
    return moment.isoformat().removesuffix("T00:00:00")


def label_text(label: Label) -> str:
    """The one spelling of a level or class, so that 3, 3.0 and "3" are the same."""
    if isinstance(label, bool):
        return "true" if label else "false"
    if isinstance(label, float):
        return str(int(label)) if label.is_integer() else repr(label)
    return str(label)


@dataclass(frozen=True)
class Feature:
    """An input column: its type, its levels, and how training read its cells."""

    name: str
    type: FeatureType = "number"
    levels: tuple[str, ...] = ()
    low: float | None = None  # The training range of a number or a date.
    high: float | None = None
    has_gaps: bool = False
    missing_values: tuple[str, ...] = ()  # Cells that the user declared to be gaps.
    ordered: bool = False  # A category whose levels are cut like numbers, in the order given.
    spelling: str | None = None  # Training's decimal mark or order of dates, if not the plain one.
    has_other: bool = False  # The last level stands for every unseen one, which is then no gap.
    is_imported: bool = False  # Another library trained on it, which took true for 1.
    is_clock: bool = False  # A number of seconds, which may be written as 18:15.
    offset: str | None = None  # Of training's times, if not 0. A time without one is then unclear.
    last_year: int | None = None  # The latest that two digits meant in training, if that was told.

    @property
    def takes_subsets(self) -> bool:
        return self.type == "category" and not self.ordered

    @property
    def is_complete(self) -> bool:
        """Whether training is known to have seen no gap."""
        return not (self.has_gaps or self.is_imported)

    def decode(self, value: float) -> str | float | None:
        """A held value as a user would write it."""
        if value != value:
            return None
        if self.type == "category":
            return self.levels[int(value)]
        return date_text(value) if self.type == "date" else value


@dataclass(frozen=True)
class Event:
    """The column that says how each row's time ended, and its values as they are matched."""

    name: str
    ended: tuple[str, ...]  # In the event.
    censored: tuple[str, ...]


@dataclass(frozen=True)
class Target:
    """A column to predict: classes, a number, a rate or a survival time."""

    name: str
    classes: tuple[Label, ...] = ()  # Sorted. A regression has none.
    is_count: bool = False  # Or a rate. It is scored by the Poisson deviance.
    exposure: str | None = None  # The column of time at risk, by which a count becomes a rate.
    event: Event | None = None  # With one the target is a time, and a prediction a relative risk.
    baseline: Baseline | None = None  # What that risk is relative to.

    @property
    def is_rate(self) -> bool:
        return self.exposure is not None or self.event is not None

    @property
    def columns(self) -> list[str]:
        """The columns that an outcome is read from."""
        further = self.event.name if self.event else self.exposure
        return [self.name] if further is None else [self.name, further]

    @property
    def width(self) -> int:
        """How many numbers a prediction holds: a probability for each class, or one value."""
        return len(self.classes) or 1

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array(self.classes, object)


@dataclass(frozen=True)
class Schema:
    """A model's features and targets."""

    features: tuple[Feature, ...]  # Sorted by name, so that column order never breaks a tie.
    targets: tuple[Target, ...]  # All of one task.
    several: bool = False  # The targets were given as a list, so answers are lists too.

    @property
    def target(self) -> Target:
        (only,) = self.targets
        return only

    @cached_property
    def has_classes(self) -> bool:
        return bool(self.targets[0].classes)

    @property
    def has_two_classes(self) -> bool:
        return not self.several and len(self.target.classes) == 2

    @cached_property
    def of_a_score(self) -> "Schema":
        """The schema of a boosted tree, whose one target is a score."""
        return Schema(self.features, (Target("score"),))

    @cached_property
    def dates_and_orders(self) -> np.ndarray:
        """Two lines of flags: the features that are dates, and those that are ordered levels."""
        return np.array([(each.type == "date", each.ordered) for each in self.features]).T

    @property
    def most_levels(self) -> int:
        return max(len(feature.levels) for feature in self.features)

    @property
    def task(self) -> Task:
        if self.targets[0].event:
            return "survival"
        return "classification" if self.has_classes else "regression"

    @cached_property
    def outputs(self) -> tuple[slice, ...]:
        """Each target's part of a node's value."""
        ends = accumulate((target.width for target in self.targets), initial=0)
        return tuple(slice(start, stop) for start, stop in pairwise(ends))

    @property
    def width(self) -> int:
        return sum(target.width for target in self.targets)
