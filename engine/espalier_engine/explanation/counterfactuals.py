"""The smallest changes to a row that lead to a wanted leaf.

Going down a tree only narrows what each feature may be, so the cost of getting to a node never
falls. A best-first search therefore meets the nearest wanted leaf first.
"""

import heapq
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

from espalier_engine.data.profile import OneHot, Profile
from espalier_engine.explanation.changes import Change, Changer
from espalier_engine.explanation.conditions import Range, Region, ways_to
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Flags


class Counterfactual(NamedTuple):
    changes: dict[int, float]  # The new values, by feature.
    leaf: int
    distance: float


class Search:
    """A best-first search of one tree for counterfactuals."""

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
        tree, self._on_expand = model.tree, on_expand
        self._changer = Changer(model.schema.features, profiles, fixed)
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
        waiting: list[tuple[int, float, int, int, Region, dict[int, Change]]]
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
        changes: dict[int, Change],
    ) -> dict[int, Change] | None:
        for feature, allowed in narrowed.items():
            one_hot = self._set_of.get(feature)
            key = one_hot.features[0] if one_hot else feature
            if key not in changes and allowed.holds(row[feature]):
                continue
            if one_hot:
                change = next(self._changer.switches(one_hot, row, region | narrowed), None)
            else:
                change = self._changer.move(feature, row, allowed)
            if change is None:
                return None
            changes = changes | {key: change}
        return changes
