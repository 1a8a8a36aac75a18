"""The smallest changes to a row that lead to a wanted leaf.

Going down a tree only narrows what each feature may be, so the cost of getting to a node never
falls. A best-first search therefore meets the nearest wanted leaf first.
"""

import heapq
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from itertools import count
from typing import NamedTuple

from espalier_engine.data.profile import OneHot, Profile
from espalier_engine.data.schema import Feature, number_text
from espalier_engine.explanation.conditions import Range, Region, ways_to
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Flags


class Counterfactual(NamedTuple):
    changes: dict[int, float]  # The new values, by feature.
    leaf: int
    distance: float


class _Change(NamedTuple):
    """A change of one feature, or of a one-hot set, which changes as one."""

    values: dict[int, float]
    distance: float


class Search:
    def __init__(
        self,
        model: Model,
        profiles: Sequence[Profile],
        wanted: Flags,
        fixed: Collection[int],
        on_expand: Callable[[], None] = lambda: None,
        one_hot: Sequence[OneHot] = (),
    ) -> None:
        """Search for the leaves that `wanted` marks, calling `on_expand` for each node opened."""
        tree, self._features = model.tree, model.schema.features
        self._profiles, self._fixed, self._on_expand = profiles, fixed, on_expand
        self._set_of = {feature: each for each in one_hot for feature in each.features}
        self._ways = cache(lambda child: list(ways_to(child, tree, model.schema)))
        self._is_split, self._split_nodes = tree.is_split, tree.split_nodes
        self._leads_there = wanted & ~tree.is_split
        nodes = self._leads_there.nonzero()[0]
        while len(nodes := tree.parent[nodes[nodes > 0]]):
            nodes = nodes[~self._leads_there[nodes]]
            self._leads_there[nodes] = True

    def nearest(self, row: Mapping[int, float]) -> Iterator[Counterfactual]:
        """Yield counterfactuals, by fewest changes and then least distance."""
        # None of them changes all the features that an earlier one did.
        turn, found = count(1), list[set[int]]()
        waiting: list[tuple[int, float, int, int, Region, dict[int, _Change]]]
        waiting = [(0, 0.0, 0, 0, {}, {})] if self._leads_there[0] else []
        while waiting:
            _, distance, _, node, region, changes = heapq.heappop(waiting)
            if any(changes.keys() >= earlier for earlier in found):
                continue
            if not self._is_split[node]:
                found.append(set(changes))
                values = {f: to for each in changes.values() for f, to in each.values.items()}
                yield Counterfactual(values, node, distance)
                continue
            self._on_expand()
            left = 2 * int(self._split_nodes.searchsorted(node)) + 1
            for child in (left, left + 1):
                for way in self._ways(child) if self._leads_there[child] else ():
                    narrowed = {f: region.get(f, Range()).within(each) for f, each in way.items()}
                    if (needed := self._needed(row, region, narrowed, changes)) is not None:
                        cost = len(needed), sum(each.distance for each in needed.values())
                        entry = *cost, next(turn), child, region | narrowed, needed
                        heapq.heappush(waiting, entry)

    def _needed(
        self,
        row: Mapping[int, float],
        region: Region,
        narrowed: Region,
        changes: dict[int, _Change],
    ) -> dict[int, _Change] | None:
        for feature, allowed in narrowed.items():
            one_hot = self._set_of.get(feature)
            key = one_hot.features[0] if one_hot else feature
            if key not in changes and allowed.holds(row[feature]):
                continue
            if one_hot:
                change = self._switch(one_hot, row, region | narrowed)
            else:
                change = None if feature in self._fixed else self._move(feature, row, allowed)
            if change is None:
                return None
            changes = changes | {key: change}
        return changes

    def _switch(self, one_hot: OneHot, row: Mapping[int, float], region: Region) -> _Change | None:
        """Change a one-hot set to the commonest flag that works, or to none if training did so."""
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
                return _Change(values, 1.0)
        return None

    def _move(self, index: int, row: Mapping[int, float], allowed: Range) -> _Change | None:
        """Move a feature to an allowed value, never a gap. A filled gap or new level costs 1."""
        if allowed.has_no_value:
            return None
        feature, profile, now = self._features[index], self._profiles[index], row[index]
        is_gap, levels = math.isnan(now), sorted(allowed.levels or range(len(feature.levels)))
        if not levels:
            value = _nearest(feature, profile, profile.mean if is_gap else now, allowed)
        elif feature.ordered and not is_gap:
            value = float(min(levels, key=lambda level: abs(level - now)))
        else:
            return _Change({index: float(max(levels, key=profile.counts.__getitem__))}, 1.0)
        if value is None:
            return None
        distance = 1.0 if is_gap else abs(value / 2 - now / 2) / profile.spread * 2
        return _Change({index: value}, distance)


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
