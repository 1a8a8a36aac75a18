"""Features that look wrong before any tree is grown: leaks of the target, and codes for gaps."""

import re
from collections.abc import Callable

import numpy as np

from espalier_engine.data.schema import Feature, Target, number_text
from espalier_engine.data.sparse import Held
from espalier_engine.runtime.arrays import Floats, Ints

_FEWEST_ROWS = 30
_NEARLY_ALL = 0.97
_IMPLAUSIBLE = 1e-6
_FEWEST_CODES, _RARE, _FAR = 3, 0.005, 3
_NINES = re.compile(r"-?9{2,}[78]?(\.9+)?").fullmatch


def leaks_target(feature: Feature, values: Floats, target: Target, actual: Floats) -> bool:
    """Whether the feature alone explains nearly all of the target. Rows must be in random order.

    In the feature's order, neighbours then agree far more often than any two rows do.
    """
    order = np.argsort(values, kind="stable")
    values, actual = np.nan_to_num(values[order], nan=np.inf), actual[order]
    is_pair = values[1:] == values[:-1] if feature.takes_subsets else np.ones(len(order) - 1, bool)
    if is_pair.sum() + 1 < max(_FEWEST_ROWS, len(order) / 2) or np.ptp(actual) == 0:
        return False
    if target.classes:
        shares = np.bincount(actual.astype(np.int64)) / len(actual)
        borders = 0 if feature.takes_subsets else np.count_nonzero(shares) - 1
        apart, usual = (np.diff(actual)[is_pair] != 0).sum() - borders, 1 - (shares**2).sum()
    else:
        apart, usual = (np.diff(actual)[is_pair] ** 2).sum(), 2 * actual.var()
    is_telling = not target.classes or usual * len(actual) >= _FEWEST_ROWS / 3
    return bool(is_telling and apart <= (1 - _NEARLY_ALL) * usual * is_pair.sum())


def leak_screen(target: Target, actual: Floats) -> Callable[[Held], bool]:
    """A quick test of whether `leaks_target` or `class_behind_gaps` could flag a feature.

    Neighbouring rows that are both 0 stay neighbours in the feature's order. So a sparse feature
    without gaps is cleared if such pairs alone disagree too often.
    """
    steps = np.diff(actual) ** 2
    if target.classes:
        shares = np.bincount(actual.astype(np.int64)) / len(actual)
        steps, usual = np.minimum(steps, 1), 1 - (shares**2).sum()
    else:
        usual = 2 * actual.var()
    of_row, is_varied = np.append(steps, 0) + np.append(0, steps), bool(np.ptp(actual))
    spare = steps.sum() - 2 * (1 - _NEARLY_ALL) * usual * len(actual) - len(target.classes)

    def may_leak(held: Held) -> bool:
        is_cleared = held.zeros and of_row[held.rows].sum() < spare
        return is_varied and not (is_cleared and not np.isnan(held.cells).any())

    return may_leak


def class_behind_gaps(values: Floats, target: Target, actual: Floats) -> tuple[int, bool] | None:
    """A class that alone has this feature filled (true) or empty (false), in most of its rows."""
    for is_filled in (True, False) if target.classes else ():
        own = actual[np.isnan(values) != is_filled].astype(np.int64)
        if len(own):
            label = int(np.bincount(own).argmax())
            hits, size = int((own == label).sum()), int((actual == label).sum())
            is_only = hits >= _NEARLY_ALL * len(own) and hits >= size / 2
            is_beyond_chance = (size / len(actual)) ** hits < _IMPLAUSIBLE
            if is_only and is_beyond_chance and size < 0.9 * len(actual):
                return label, is_filled
    return None


def likely_sentinel(distinct: Floats, counts: Ints) -> float | None:
    """A repeated value at either end that stands apart from the rest, as -999 or 9999 does."""
    if len(distinct) < 5 or counts.sum() < _FEWEST_ROWS:
        return None
    halves = distinct / 2  # So that no difference overflows.
    for end, nearest, rest in ((0, 1, halves[1:]), (-1, -2, halves[:-1])):
        code, gap = float(distinct[end]), abs(halves[end] - halves[nearest])
        is_far = gap / _FAR > np.ptp(rest)
        looks_like_one = _NINES(number_text(code)) or code < 0 <= rest.min()
        stands_apart = gap > 10 * np.median(np.diff(rest)) or (code < 0 and len(rest) > 10)
        is_repeated = counts[end] >= max(_FEWEST_CODES, _RARE * counts.sum())
        if is_repeated and (is_far or (looks_like_one and stands_apart)):
            return code
    return None
