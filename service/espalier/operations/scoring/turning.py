"""The score at which a scorecard's decision turns.

A probability moves one way with the score, so any decision is one comparison of whole ticks. That
comes out the same in every program, where a comparison of probabilities would hang on their last
digit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from espalier_engine.model.scorecard import Scorecard
from espalier_engine.runtime.arrays import Floats, Ints

_FARTHEST = 1 << 52  # A float holds every whole number up to twice this.


class Turn(NamedTuple):
    """The class that is given from `ticks` up, and the one below. They may be the same."""

    below: int
    ticks: int
    above: int


def turns_of(card: Scorecard, decide: Callable[[Floats], Ints], count: int) -> list[Turn]:
    """Find where each of `count` rules turns. `decide` takes a row of probabilities for each."""

    def classes(ticks: Ints) -> Ints:
        return decide(card.values_at(card.scaling.points(ticks.astype(np.float64))))

    low, high = np.full(count, -_FARTHEST), np.full(count, _FARTHEST)
    below, above = classes(low), classes(high)
    while (high - low > 1).any():
        middle = (low + high) // 2
        is_past = classes(middle) == above
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    ticks = np.where(below == above, 0, high)
    return list(map(Turn, below.tolist(), ticks.tolist(), above.tolist()))


def turn_of(card: Scorecard) -> Turn:
    """Find where the card's own decision turns. It must have two classes."""
    return turns_of(card, card.decision.classes, 1)[0]
