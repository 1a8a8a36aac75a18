"""Held-out error along a pruning path, and the rules that choose from it."""

from typing import Literal, NamedTuple

import numpy as np

from espalier.engine.arrays import Floats

Rule = Literal["min", "one_se"]

_ROUNDING = 1e-12


class Curve(NamedTuple):
    """One entry for each step of a path."""

    error: Floats
    standard_error: Floats

    def choose(self, rule: Rule) -> int:
        """The smallest tree that is as good as the best, or within a standard error of it."""
        rounding = _ROUNDING * self.error.max()
        best = np.flatnonzero(self.error <= self.error.min() + rounding)[-1]
        allowance = self.standard_error[best] if rule == "one_se" else 0.0
        return int(np.flatnonzero(self.error <= self.error.min() + allowance + rounding)[-1])
