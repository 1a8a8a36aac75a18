"""Features that look wrong before any tree is grown: leaks of the target, and codes for gaps."""

import re

import numpy as np

from espalier_engine.data.schema import Feature, Target, number_text
from espalier_engine.data.sparse import Held
from espalier_engine.growth.search.ordering import sort_lines
from espalier_engine.runtime.arrays import Floats, Ints
from espalier_engine.runtime.threads import ONE_THREAD

_FEWEST_ROWS = 30
_NEARLY_ALL = 0.97
_IMPLAUSIBLE = 1e-6
_FEWEST_CODES, _RARE, _FAR = 3, 0.005, 3
_NINES = re.compile(r"-?9{2,}[78]?(\.9+)?").fullmatch


class LeakScreen:
    """Tests of whether a feature gives a target away. The rows must be in random order."""

    def __init__(self, target: Target, actual: Floats) -> None:
        self.target, self._actual, self._is_varied = target, actual, bool(np.ptp(actual))
        if target.classes:
            self._sizes = np.bincount(actual.astype(np.int64))
            self._usual = 1 - ((self._sizes / len(actual)) ** 2).sum()  # Of any two rows' discord.
        else:
            self._usual = 2 * actual.var()
        discord, most = self._discord(actual), 2 * (1 - _NEARLY_ALL) * self._usual * len(actual)
        self._of_row = np.append(discord, 0) + np.append(0, discord)
        self._spare = discord.sum() - most - len(target.classes)

    def may_leak(self, held: Held) -> bool:
        """A quick test of whether either of the others could flag a feature.

        Neighbouring rows that are both 0 stay neighbours in the feature's order. So a sparse
        feature without gaps is cleared if such pairs alone disagree too often.
        """
        is_cleared = held.zeros and self._of_row[held.rows].sum() < self._spare
        return self._is_varied and not (is_cleared and not np.isnan(held.cells).any())

    def is_explained_by(self, feature: Feature, values: Floats) -> bool:
        """Whether the feature alone explains nearly all of the target.

        In the feature's order, neighbours then agree far more often than any two rows do.
        """
        (line,) = sort_lines([values], len(values), ONE_THREAD)
        discord, borders = self._discord(self._actual.take(line >> 1)), 0
        if feature.takes_subsets:  # Levels have no order, so neighbours must share one.
            discord = discord[line[1:] & 1 == 0]
        elif self.target.classes:
            borders = int(np.count_nonzero(self._sizes)) - 1
        if len(discord) + 1 < max(_FEWEST_ROWS, len(values) / 2):
            return False
        is_telling = not self.target.classes or self._usual * len(values) >= _FEWEST_ROWS / 3
        most = (1 - _NEARLY_ALL) * self._usual * len(discord)
        return bool(self._is_varied and is_telling and discord.sum() - borders <= most)

    def class_behind_gaps(self, values: Floats) -> tuple[int, bool] | None:
        """A class that alone has the feature filled (true) or empty (false), in most rows."""
        if not (self.target.classes and (gaps := np.isnan(values)).any()):
            return None
        empty = np.bincount(self._actual[gaps].astype(np.int64), minlength=len(self._sizes))
        for is_filled, counts in ((True, self._sizes - empty), (False, empty)):
            label = int(counts.argmax())
            hits, size = int(counts[label]), int(self._sizes[label])
            is_only = hits >= _NEARLY_ALL * counts.sum() and hits >= size / 2
            is_beyond_chance = (size / len(values)) ** hits < _IMPLAUSIBLE
            if is_only and is_beyond_chance and size < 0.9 * len(values):
                return label, is_filled
        return None

    def _discord(self, actual: Floats) -> Floats:
        """How far each row's target is from the next one's."""
        steps = actual[1:] - actual[:-1]
        return np.asarray(steps != 0 if self.target.classes else steps**2, np.float64)


def likely_sentinel(distinct: Floats, counts: Ints) -> float | None:
    """A repeated value at either end that stands apart from the rest, as -999 or 9999 does."""
    if len(distinct) < 5 or (total := int(counts.sum())) < _FEWEST_ROWS:
        return None
    halves = distinct / 2  # So that no difference overflows.
    for end, nearest, rest in ((0, 1, halves[1:]), (-1, -2, halves[:-1])):
        if counts[end] < max(_FEWEST_CODES, _RARE * total):
            continue
        code, gap = float(distinct[end]), abs(halves[end] - halves[nearest])
        if gap / _FAR > rest[-1] - rest[0]:
            return code
        looks_like_one = _NINES(number_text(code)) or code < 0 <= rest[0]
        if looks_like_one and (
            gap > 10 * np.median(np.diff(rest)) or (code < 0 and len(rest) > 10)
        ):
            return code
    return None
