"""The multiples of a step, each the float nearest to its decimal: 0.3, and not 3 × 0.1."""

from decimal import Decimal

import numpy as np

from espalier_engine.runtime.arrays import Floats

_MOST_PLACES = 22  # No greater power of ten is a float.
_MOST_UNITS = 1e15  # Decimals of 15 digits are all different floats.


class Multiples:
    """Rounds values up or down to the multiples of a step."""

    def __init__(self, step: float) -> None:
        written = Decimal(repr(step)).normalize()
        self._places = max(-int(written.as_tuple().exponent), 0)
        self._step, self._units = step, float(written.scaleb(self._places))

    def are_exact_up_to(self, size: float) -> bool:
        """Whether the multiples up to this size can all be written exactly."""
        return self._places <= _MOST_PLACES and (size / self._step + 2) * self._units < _MOST_UNITS

    def above(self, values: Floats) -> Floats:
        """The least multiple that is at least each value. NaN and infinity are kept."""
        count = np.ceil(values / self._step)  # The division may leave it off by one.
        count -= self._at(count - 1) >= values
        count += self._at(count) < values
        return self._at(count)

    def below(self, values: Floats) -> Floats:
        """The greatest multiple that is at most each value."""
        return 0.0 - self.above(-values)

    def _at(self, count: Floats) -> Floats:
        return count * self._units / float(10**self._places) + 0.0
