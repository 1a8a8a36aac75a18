"""The smallest changes to a row that bring its score on a card into a wanted range.

The card's cuts part each feature into cells, within which no line changes, so only the nearest
value of each cell need be tried. A unit is what changes as one: a feature, or a one-hot set. A
node of the search is some changes, and its children each add one, of a later unit.

Nodes wait under a lower bound on the changes and the distance that they can end in, so the first
answer to be met is the nearest. The problem holds the knapsack, so that work is bounded. Past the
bound the search turns greedy, and what it then finds is not called exact.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from espalier_engine.data.profile import OneHot, Profile
from espalier_engine.explanation.changes import Change, Changer
from espalier_engine.explanation.conditions import Range, reachable_regions
from espalier_engine.model.scorecard import Scorecard
from espalier_engine.runtime.arrays import Flags, Floats

MOST_STEPS = 5000  # Of one row's exact search.
_GREEDY_NODES = 200
_STEPS_PER_NODE, _CELLS_PER_STEP = 5, 2000  # So that a step costs about what a tree's does.


class CardCounterfactual(NamedTuple):
    changes: dict[int, float]  # The new values, by feature.
    ticks: float  # The score that they give.
    distance: float
    is_exact: bool  # No nearer one was passed over.


class _Node(NamedTuple):
    least_changes: int
    least_distance: float
    turn: int
    moves: tuple[int, ...]
    distance: float
    ticks: float


class CardSearch:
    """A card's lines and cells, worked out once for the searches of many rows."""

    def __init__(
        self,
        card: Scorecard,
        profiles: Sequence[Profile],
        wanted: range,
        fixed: Collection[int],
        on_work: Callable[[int], None] = lambda steps: None,
        one_hot: Sequence[OneHot] = (),
    ) -> None:
        """Search for scores whose ticks are `wanted`, telling `on_work` of the steps taken."""
        self.card, self.wanted, self.on_work = card, wanted, on_work
        self._changer = Changer(card.schema.features, profiles, fixed)
        lines = [
            (term, card.ticks[term][leaf], region)
            for term in card.terms
            for leaf, region in reachable_regions(card.trees[term], card.schema)
        ]
        terms = np.array([term for term, _, _ in lines], np.int64)
        self.starts = np.flatnonzero(np.diff(terms, prepend=-1))  # Each term's first line.
        self.ticks = np.array([ticks for _, ticks, _ in lines], np.float64)
        self._tests: dict[int, list[tuple[int, Range]]] = defaultdict(list)
        for line, (_, _, region) in enumerate(lines):
            for feature, allowed in region.items():
                self._tests[feature].append((line, allowed))
        self._sets = {feature: each for each in one_hot for feature in each.features}
        self._cells = {feature: self._cells_of(feature) for feature in self._tests}
        # In the order of the terms, so the weightiest are decided first and bound the rest best.
        units = (self._sets[f].features if f in self._sets else [f] for f in self._tests)
        self.units = list(dict.fromkeys(tuple(f for f in u if f in self._cells) for u in units))
        self.touches = np.zeros((len(self.starts), len(self.units)))  # [term, unit]
        for unit, features in enumerate(self.units):
            tested = [line for feature in features for line, _ in self._tests[feature]]
            self.touches[self.starts.searchsorted(tested, "right") - 1, unit] = 1

    def of(self, row: Mapping[int, float]) -> "RowSearch":
        return RowSearch(self, row)

    def allowing(self, unit: int, row: Mapping[int, float]) -> Flags:
        """Whether each line allows the values that the row has for this unit."""
        allows = np.ones(len(self.ticks), np.bool_)
        for feature in self.units[unit]:
            value = row[feature]
            allows[[line for line, each in self._tests[feature] if not each.holds(value)]] = False
        return allows

    def changes(self, unit: int, row: Mapping[int, float]) -> Iterator[Change]:
        features = self.units[unit]
        if one_hot := self._sets.get(features[0]):
            yield from self._changer.switches(one_hot, row, {})
            if gaps := {f: Range(missing=False) for f in features if math.isnan(row[f])}:
                yield from self._changer.switches(one_hot, row, gaps)
        else:
            cells = (each for each in self._cells[features[0]] if not each.holds(row[features[0]]))
            yield from filter(None, (self._changer.move(features[0], row, each) for each in cells))

    def _cells_of(self, feature: int) -> list[Range]:
        tests = [each for _, each in self._tests[feature]]
        if not (levels := self.card.schema.features[feature].levels):
            cuts = {-math.inf, math.inf}.union(*((each.above, each.up_to) for each in tests))
            return [Range(above, up_to, missing=False) for above, up_to in pairwise(sorted(cuts))]
        alike = defaultdict[tuple[bool, ...], list[int]](list)
        for level in range(len(levels)):
            alike[tuple(each.holds(level) for each in tests)].append(level)
        return [Range(levels=frozenset(each), missing=False) for each in alike.values()]


class RowSearch:
    """One row's counterfactuals, by fewest changes and then least distance.

    None of them changes all the units that an earlier one did.
    """

    def __init__(self, search: CardSearch, row: Mapping[int, float]) -> None:
        self._search, units, lines = search, range(len(search.units)), len(search.ticks)
        self._stays = np.array([search.allowing(unit, row) for unit in units], np.bool_)
        moves = []
        for unit in units:
            seen = {self._stays[unit].tobytes()}
            for change in sorted(search.changes(unit, row), key=lambda each: each.distance):
                allows = search.allowing(unit, {**row, **change.values})
                if allows.tobytes() not in seen:
                    seen.add(allows.tobytes())
                    moves.append((unit, change, allows))
        self._changes = [change for _, change, _ in moves]
        self._unit_of = [unit for unit, _, _ in moves]
        self._units = np.array(self._unit_of, np.int64)
        self._allows = np.array([each for _, _, each in moves], np.bool_).reshape(len(moves), lines)
        self._distances = np.array([each.distance for each in self._changes])
        self._steps = _STEPS_PER_NODE + self._allows.size // _CELLS_PER_STEP
        self._turn = count(1)
        # Whether nothing has been passed over so far, so that no answer means that there is none.
        # A set's gaps are tried all kept and all filled, which is every way only if it has one.
        self.is_exact = all(sum(math.isnan(row[f]) for f in each) < 2 for each in search.units)

    def __iter__(self) -> Iterator[CardCounterfactual]:
        if not (self._changes and self._search.wanted):
            return
        self._look_ahead()
        found: list[set[int]] = []
        waiting, left = [_Node(1, 0.0, 0, (), 0.0, math.nan)], MOST_STEPS // self._steps
        while waiting and left:
            node = heapq.heappop(waiting)
            if self._is_outdone(node.moves, found):
                continue
            if node.least_changes == len(node.moves):
                found.append({self._unit_of[move] for move in node.moves})
                yield self._counterfactual(node.moves)
                continue
            left -= 1
            for child in self._children(node):
                heapq.heappush(waiting, child)
        if waiting:
            self.is_exact = False
            yield from self._greedily(waiting, found)

    def _greedily(self, nodes: list[_Node], found: list[set[int]]) -> Iterator[CardCounterfactual]:
        """Go on from the nodes that are nearest to an answer."""
        wanted, left = self._search.wanted, _GREEDY_NODES

        def keyed(node: _Node) -> tuple[int, float, _Node]:
            short = max(wanted.start - node.ticks, node.ticks - wanted[-1], 0) if node.moves else 0
            return node.least_changes - len(node.moves), short, node

        waiting = sorted(map(keyed, nodes))
        while waiting and left:
            more, _, node = heapq.heappop(waiting)
            if self._is_outdone(moves := node.moves, found):
                continue
            if more:
                left -= 1
                for child in self._children(node):
                    heapq.heappush(waiting, keyed(child))
                continue
            for move in sorted(moves, key=lambda move: -self._distances[move]):
                fewer = tuple(each for each in moves if each != move)
                moves = fewer if fewer and int(self._ticks_after(fewer)) in wanted else moves
            found.append({self._unit_of[move] for move in moves})
            yield self._counterfactual(moves)

    def _is_outdone(self, moves: tuple[int, ...], found: list[set[int]]) -> bool:
        units = {self._unit_of[move] for move in moves}
        return any(units >= earlier for earlier in found)

    def _look_ahead(self) -> None:
        """Note for each move what the units after its own allow, as they are and at the most."""
        stays, units, places = self._stays, self._units, np.arange(len(self._stays))
        possible, least = stays.copy(), np.full(len(stays), np.inf)
        np.logical_or.at(possible, units, self._allows)
        np.minimum.at(least, units, self._distances)
        self._is_later = (places > units[:, None]) & np.isfinite(least)  # [move, unit]
        self._stay_later = (places > units[:, None]) @ ~stays == 0  # [move, line]
        self._possible_later = (places > units[:, None]) @ ~possible == 0
        # [move, changes]: the least distance of so many more.
        cheapest = np.sort(np.where(self._is_later, least, np.inf), axis=1)
        self._least_later = np.pad(cheapest.cumsum(axis=1), ((0, 0), (1, 0)))

    def _children(self, node: _Node) -> Iterator[_Node]:
        """The nodes with one more change, less those that cannot reach a wanted score."""
        search = self._search
        search.on_work(self._steps)
        first = self._units.searchsorted(self._unit_of[node.moves[-1]] + 1 if node.moves else 0)
        own, before = slice(first, None), np.logical_and.accumulate(self._with(node.moves))
        units = self._units[own]
        decided = self._allows[own] & (before[units - 1] | (units == 0)[:, None])  # [move, line]
        now = np.add.reduceat((decided & self._stay_later[own]) * search.ticks, search.starts, 1)
        ticks = search.card.base_ticks + now.sum(axis=1)
        short = np.maximum(search.wanted.start - ticks, ticks - search.wanted[-1])
        sign = np.where(ticks < search.wanted.start, 1.0, -1.0)[:, None]
        open_lines = np.where(decided & self._possible_later[own], sign * search.ticks, -np.inf)
        gains = np.maximum.reduceat(open_lines, search.starts, 1) - sign * now  # [move, term]
        # At best, a unit's change gains all that is to be gained in each term that tests it.
        by_unit = np.sort((gains @ search.touches) * self._is_later[own], axis=1)[:, ::-1]
        more = (by_unit.cumsum(axis=1) < short[:, None]).sum(axis=1) + (short > 0)
        hopeful = np.flatnonzero((gains.sum(axis=1) >= short) & (more < len(search.units)))
        moves, more = hopeful + first, more[hopeful]
        distances: Floats = node.distance + self._distances[moves]
        least = distances + self._least_later[moves, more]
        figures = (more + len(node.moves) + 1, least, moves, distances, ticks[hopeful])
        for changes, bound, move, *rest in zip(*(each.tolist() for each in figures), strict=True):
            yield _Node(changes, bound, next(self._turn), (*node.moves, move), *rest)

    def _with(self, moves: tuple[int, ...]) -> Flags:
        """[unit, line]: what each unit allows after these moves."""
        allows = self._stays.copy()
        allows[self._units[list(moves)]] = self._allows[list(moves)]
        return allows

    def _ticks_after(self, moves: tuple[int, ...]) -> float:
        return self._search.card.base_ticks + float(self._with(moves).all(0) @ self._search.ticks)

    def _counterfactual(self, moves: tuple[int, ...]) -> CardCounterfactual:
        changes = [self._changes[move] for move in moves]
        values = {feature: to for each in changes for feature, to in each.values.items()}
        distance = sum(each.distance for each in changes)
        return CardCounterfactual(values, self._ticks_after(moves), distance, self.is_exact)
