"""The least change that puts a feature in a range, and how far that is."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from espalier_engine.data.profile import OneHot, Profile
from espalier_engine.data.schema import Feature, number_text
from espalier_engine.explanation.conditions import Range, Region


class Change(NamedTuple):
    """A change of one feature, or of a one-hot set, which changes as one."""

    values: dict[int, float]
    distance: float


class Changer:
    """Finds the least change to a feature or a one-hot set. Those in `fixed` never change."""

    def __init__(
        self, features: Sequence[Feature], profiles: Sequence[Profile], fixed: Collection[int]
    ) -> None:
        self._features, self._profiles, self._fixed = features, profiles, fixed

    def switches(
        self, one_hot: OneHot, row: Mapping[int, float], region: Region
    ) -> Iterator[Change]:
        """Change a one-hot set to each flag that works, or first to none if training did so."""
        for chosen in [None] * (not one_hot.is_exhaustive) + one_hot.features:
            values = dict[int, float]()
            for feature in one_hot.features:
                now, wanted = row.get(feature, math.nan), float(feature == chosen)
                allowed = region.get(feature, Range())
                stays = (now == wanted or (now != now and not wanted)) and allowed.holds(now)
                if not stays and (feature in self._fixed or not allowed.holds(wanted)):
                    break
                values |= {} if stays else {feature: wanted}
            else:
                yield Change(values, 1.0)

    def move(self, index: int, row: Mapping[int, float], allowed: Range) -> Change | None:
        """Move a feature to an allowed value, never a gap. A filled gap or new level costs 1."""
        if allowed.has_no_value or index in self._fixed:
            return None
        feature, profile, now = self._features[index], self._profiles[index], row[index]
        is_gap, levels = math.isnan(now), sorted(allowed.levels or range(len(feature.levels)))
        if not levels:
            value = _nearest(feature, profile, profile.mean if is_gap else now, allowed)
        elif feature.ordered and not is_gap:
            value = float(min(levels, key=lambda level: abs(level - now)))
        else:
            return Change({index: float(max(levels, key=profile.counts.__getitem__))}, 1.0)
        if value is None:
            return None
        distance = 1.0 if is_gap else abs(value / 2 - now / 2) / profile.spread * 2
        return Change({index: value}, distance)


def _nearest(feature: Feature, profile: Profile, start: float, allowed: Range) -> float | None:
    """The allowed multiple of the step that is nearest `start`, within the training range."""
    # Decimals keep 0.3 from being 0.1 × 3.
    low = max(math.nextafter(allowed.above, math.inf), feature.low or 0.0)
    high, unit = min(allowed.up_to, feature.high or 0.0), Decimal(repr(profile.step))
    closest = min(max(start, low), high)
    middle = round(Decimal(repr(closest)) / unit)
    reach = 1 + len(feature.missing_values)
    multiples = (float((middle + offset) * unit) for offset in range(-reach, reach + 1))
    possible = [
        each
        for each in multiples
        if low <= each <= high and number_text(each) not in feature.missing_values
    ]
    if possible:
        return min(possible, key=lambda each: abs(each - closest))
    # The steps of a continuous feature are a convenience, which must not hide a narrow leaf.
    return closest if low <= high and profile.is_continuous else None
