"""The best division of a category's levels in one node.

Each level present in the node is a *group*, and the gaps are one more.

- With one slot in the tally (regression, two classes), the best subset is a prefix of the groups
  in the order of their means, unless it would break `min_samples_leaf`.
- Otherwise every subset is tried, up to `EXHAUSTIVE_GROUPS` groups.
- Above that the search is a heuristic: the best prefix along the first principal component of
  the groups' class shares, improved by moving one group at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from espalier.engine.arrays import Bytes, Flags, Floats, Ints
from espalier.engine.growth.criteria import (
    ROWS,
    SUMS,
    WEIGHT,
    Criterion,
    add,
    clear,
    gain_of,
    is_allowed,
)
from espalier.engine.growth.samples import Samples, add_sample
from espalier.engine.growth.sweep import Cut
from espalier.engine.kernel import inlined, routine, unsigned

EXHAUSTIVE_GROUPS = 14
_POWER_ITERATIONS = 8
_IMPROVING_PASSES = 8


class Groups(NamedTuple):
    """Work space, indexed by level. The last entry is the gaps'."""

    tally: Floats  # All zero between searches.
    key: Floats
    on_left: Flags
    present: Ints  # The groups in this node, at the front.
    work: Floats  # Three spare tallies.


def make_groups(n_levels: int, tally_length: int) -> Groups:
    count = n_levels + 1
    return Groups(
        np.zeros((count, tally_length)),
        np.zeros(count),
        np.zeros(count, np.bool_),
        np.zeros(count + 1, np.int64),
        np.zeros((3, tally_length)),
    )


@inlined
def tally_groups(groups: Groups, column: Floats, samples: Samples, start: int, stop: int) -> int:
    """Return how many groups are present."""
    count, gaps = 0, len(groups.key) - 1
    for position in range(unsigned(start), unsigned(stop)):
        value = column[samples.rows[position]]
        group = unsigned(gaps if math.isnan(value) else int(value))
        groups.present[unsigned(count)] = group
        count += groups.tally[group, ROWS] == 0
        add_sample(groups.tally[group], samples, position)
    return count


@inlined
def forget_groups(groups: Groups, present: Ints) -> None:
    for i in range(len(present)):
        clear(groups.tally[present[i]])


@routine
def _sort_by_key(present: Ints, key: Floats) -> None:
    """Shell sort: in place, and as quick as any on lists this short. Ties go by level."""
    step = 1
    while step * 3 < len(present):
        step = step * 3 + 1
    while step:
        for i in range(step, len(present)):
            group, at = present[i], i
            while at >= step:
                other = present[at - step]
                if key[other] < key[group] or (key[other] == key[group] and other < group):
                    break
                present[at] = other
                at -= step
            present[at] = group
        step //= 3


@inlined
def _project(groups: Groups, present: Ints, total: Floats) -> None:
    """Key each group by its first principal component, found by power iteration."""
    direction, update = groups.work[1], groups.work[2]
    for slot in range(SUMS, len(total)):
        direction[slot] = math.sqrt(slot)  # Anything that no symmetry of the data can cancel.
    for _ in range(_POWER_ITERATIONS):
        clear(update)
        for i in range(len(present)):
            tally, key = groups.tally[present[i]], 0.0
            for slot in range(SUMS, len(total)):
                key += direction[slot] * (tally[slot] / tally[WEIGHT] - total[slot] / total[WEIGHT])
            groups.key[present[i]] = key
            add(update, tally, key)
        largest = 0.0
        for slot in range(SUMS, len(total)):
            largest = max(largest, abs(update[slot]))
        clear(direction)
        if largest > 0:
            add(direction, update, 1 / largest)


@inlined
def _best_prefix(
    criterion: Criterion, groups: Groups, present: Ints, total: Floats, tie: float
) -> tuple[float, float]:
    """Mark the best allowed prefix. Return its gain, and the best gain allowed or not."""
    left, best, unlimited, length = groups.work[0], -math.inf, -math.inf, 0
    clear(left)
    for i in range(len(present) - 1):
        add(left, groups.tally[present[i]], 1.0)
        gain = gain_of(criterion, left, total)
        unlimited = max(unlimited, gain)
        if gain > best + tie and is_allowed(criterion, left, total):
            best, length = gain, i + 1
    for i in range(len(present)):
        groups.on_left[present[i]] = i < length
    return best, unlimited


@inlined
def _best_of_all(
    criterion: Criterion, groups: Groups, present: Ints, total: Floats, tie: float
) -> float:
    """In Gray code order, where each subset is one move from the last."""
    left, best, subset, chosen = groups.work[0], -math.inf, 0, 0
    clear(left)
    for step in range(1, 1 << (len(present) - 1)):
        moved = 0
        while not step >> moved & 1:
            moved += 1
        subset ^= 1 << moved
        add(left, groups.tally[present[moved]], 1.0 if subset >> moved & 1 else -1.0)
        if is_allowed(criterion, left, total):
            gain = gain_of(criterion, left, total)
            if gain > best + tie:
                best, chosen = gain, subset
    for i in range(len(present)):
        groups.on_left[present[i]] = chosen >> i & 1
    return best


@inlined
def _tally_left(groups: Groups, present: Ints, left: Floats) -> None:
    clear(left)
    for i in range(len(present)):
        if groups.on_left[present[i]]:
            add(left, groups.tally[present[i]], 1.0)


@inlined
def _improve(
    criterion: Criterion, groups: Groups, present: Ints, total: Floats, tie: float, best: float
) -> float:
    left = groups.work[0]
    _tally_left(groups, present, left)
    for _ in range(_IMPROVING_PASSES):
        before = best
        for i in range(len(present)):
            group = present[i]
            times = -1.0 if groups.on_left[group] else 1.0
            add(left, groups.tally[group], times)
            gain = gain_of(criterion, left, total)
            if gain > best + tie and is_allowed(criterion, left, total):
                best, groups.on_left[group] = gain, times > 0
            else:
                add(left, groups.tally[group], -times)
        if best == before:
            break
    return best


@inlined
def best_subset(
    criterion: Criterion, groups: Groups, present: Ints, total: Floats, tie: float
) -> float:
    """Mark the best subset in `groups.on_left` and return its gain, or -inf if none is allowed."""
    one_slot, few = criterion.n_slots == 1, len(present) <= EXHAUSTIVE_GROUPS
    if one_slot or few:
        for i in range(len(present)):
            tally = groups.tally[present[i]]
            groups.key[present[i]] = tally[SUMS] / tally[WEIGHT]
    else:
        _project(groups, present, total)
    _sort_by_key(present, groups.key)
    best, unlimited = _best_prefix(criterion, groups, present, total, tie)
    if one_slot and best + tie >= unlimited:
        return best
    if few:
        return _best_of_all(criterion, groups, present, total, tie)
    return _improve(criterion, groups, present, total, tie, best)


@inlined
def record_subset(groups: Groups, present: Ints, total: Floats, gain: float, bits: Bytes) -> Cut:
    """Write the marked subset as a level set. Levels that the node lacks go with the gaps."""
    _tally_left(groups, present, groups.work[0])
    gaps, on_left = len(groups.key) - 1, groups.work[0, WEIGHT]
    saw_gaps = groups.tally[gaps, ROWS] > 0
    gaps_right = not groups.on_left[gaps] if saw_gaps else on_left < total[WEIGHT] - on_left
    for i in range(len(bits)):
        bits[i] = 255 if gaps_right else 0
    for i in range(len(present)):
        level = present[i]
        if level != gaps and groups.on_left[level] == gaps_right:
            bits[level >> 3] ^= 1 << (level & 7)
    return Cut(gain, 0, gaps_right, saw_gaps)
