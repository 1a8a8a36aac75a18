"""Sorting each ordered feature once, and keeping it sorted inside every node.

An *ordering* has one line for each feature with an order. A line lists positions by rising
value, with gaps last and equal values in row order. An *entry* is a position above one bit that
says whether its value differs from the one before. So a search knows where it may cut without
reading the table, which would be a cache miss each time.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.data.sparse import SparseValues
from espalier_engine.runtime.arrays import Floats, Indices, Ints, SmallInts
from espalier_engine.runtime.kernel import inlined, kernel, routine, unsigned
from espalier_engine.runtime.threads import ONE_THREAD, Threads

Keys = NDArray[np.uint64]

_ONE = unsigned(1)
_DIGIT_BITS = 11  # Three digits cover a key's leading bits.
_ROW_BITS = unsigned(31)
_ROW_MASK = unsigned((1 << 31) - 1)
_SIGN = unsigned(1 << 63)
_ALL = unsigned((1 << 64) - 1)


def ordered_features(schema: Schema, table: SparseValues) -> Ints:
    """The dense features that are cut by a threshold."""
    has_order = [not feature.takes_subsets for feature in schema.features]
    return np.flatnonzero(has_order & (table.line >= 0))


def sort_features(dataset: Dataset, threads: Threads = ONE_THREAD) -> Indices:
    features = ordered_features(dataset.schema, dataset.columns)
    return sort_lines([dataset.values[each] for each in features], len(dataset), threads)


def sort_lines(columns: Sequence[Floats], length: int, threads: Threads) -> Indices:
    """Sort each column by radix on its leading bits, several times faster than NumPy's argsort.

    A key holds those bits above the row number. The few values that they cannot tell apart are
    put right afterwards.
    """
    ordering = np.empty((len(columns), length), np.uint32)

    def sort_share(first: int) -> None:
        keys, spare = np.empty(length, np.uint64), np.empty(length, np.uint64)
        counts = np.empty((3, 1 << _DIGIT_BITS), np.uint32)
        for line in range(first, len(columns), threads.count):
            values = columns[line]
            if not _sort(values, values.view(np.uint64), keys, spare, counts, ordering[line]):
                ordering[line] = _sort_by_all_bits(values)

    threads.map(sort_share, range(min(threads.count, len(columns))))
    return ordering


def _sort_by_all_bits(values: Floats) -> Indices:
    rows = np.argsort(values, kind="stable")
    rising = values[rows]
    differs = (rising[1:] != rising[:-1]) & ~np.isnan(rising[:-1])
    return np.array(rows << 1 | np.append(True, differs), np.uint32)


def restrict(ordering: Indices, renumbered: SmallInts, count: int) -> Indices:
    """The ordering of the rows that have a new position, without sorting again."""
    restricted = np.empty((len(ordering), count), np.uint32)
    _restrict(ordering, renumbered, restricted)
    return restricted


@inlined
def entry_of(position: int, is_new_value: bool) -> int:
    return unsigned(position) << _ONE | unsigned(is_new_value)


@inlined
def position_of(entry: int) -> int:
    return unsigned(entry) >> _ONE


@inlined
def starts_value(entry: int) -> int:
    return unsigned(entry) & _ONE


@inlined
def _pack(values: Floats, bits: Keys, keys: Keys) -> None:
    lowest, highest = _ALL, unsigned(0)
    for row in range(len(keys)):
        keys[row] = key = ~bits[row] if values[row] < 0 else bits[row] | _SIGN
        is_gap = values[row] != values[row]
        lowest = min(lowest, _ALL if is_gap else key)
        highest = max(highest, unsigned(0) if is_gap else key)
    shift = unsigned(0)  # Spend the leading bits on the range that this feature covers.
    while (highest - lowest) >> shift >= _ALL >> _ROW_BITS:
        shift += unsigned(1)
    for row in range(len(keys)):
        leading = _ALL if values[row] != values[row] else (keys[row] - lowest) >> shift
        keys[row] = leading << _ROW_BITS | unsigned(row)


@inlined
def _digit(key: int, place: int) -> int:
    return key >> unsigned(_ROW_BITS + _DIGIT_BITS * place) & unsigned((1 << _DIGIT_BITS) - 1)


@inlined
def _unpack(keys: Keys, values: Floats, line: Indices) -> bool:
    """Write the line, sorting equal leading bits by insertion. False if that would be quadratic."""
    moves_left = 16 * len(keys)
    for i in range(len(keys)):
        row, at, is_new = keys[i] & _ROW_MASK, i, True
        if i and keys[i] ^ keys[i - 1] <= _ROW_MASK:
            while at and values[position_of(line[at - 1])] > values[row]:
                line[at] = line[at - 1]
                at -= 1
            is_new = at == 0 or values[position_of(line[at - 1])] < values[row]
            moves_left -= i - at
            if moves_left < 0:
                return False
        line[unsigned(at)] = entry_of(row, is_new)
    return True


@kernel
def _sort(
    values: Floats, bits: Keys, keys: Keys, spare: Keys, counts: Indices, line: Indices
) -> bool:
    """Write one line by a radix sort. False if too many values share their leading bits."""
    _pack(values, bits, keys)
    for place in range(3):
        for digit in range(counts.shape[1]):
            counts[place, digit] = 0
    for i in range(len(keys)):
        for place in range(3):
            counts[place, _digit(keys[i], place)] += 1
    for place in range(3):
        slots, before = counts[place], 0
        for digit in range(len(slots)):
            slots[digit], before = before, before + slots[digit]
        for i in range(len(keys)):
            bucket = _digit(keys[i], place)
            spare[slots[bucket]] = keys[i]
            slots[bucket] += 1
        keys, spare = spare, keys
    return _unpack(keys, values, line)


@kernel
def _restrict(ordering: Indices, renumbered: SmallInts, restricted: Indices) -> None:
    for line in range(len(ordering)):
        source, target = ordering[line], restricted[line]
        at = is_new = unsigned(0)
        for i in range(len(source)):
            if at == len(target):
                break
            position = renumbered[position_of(source[i])]
            kept = unsigned(position >= 0)
            is_new |= starts_value(source[i])
            target[at] = unsigned(position) << _ONE | is_new
            is_new &= ~kept
            at += kept


@routine
def partition(
    ordering: Indices, moved_to: Indices, start: int, middle: int, stop: int, spare: Indices
) -> None:
    """Follow a node's split in each line, stably, so that both children are still sorted.

    Every position is written to both sides and only one side advances, so nothing branches.
    """
    first, boundary, last = unsigned(start), unsigned(middle), unsigned(stop)
    for index in range(len(ordering)):
        line, left, right = ordering[index], first, unsigned(0)
        new_on_left = new_on_right = unsigned(0)
        for i in range(first, last):
            entry = line[i]
            position = unsigned(moved_to[position_of(entry)])
            side = unsigned(position >= boundary)
            new_on_left |= starts_value(entry)
            new_on_right |= starts_value(entry)
            line[left] = (position << _ONE) + new_on_left
            spare[right] = (position << _ONE) + new_on_right
            new_on_left &= side
            new_on_right &= ~side
            left += _ONE - side
            right += side
        for i in range(right):
            line[boundary + i] = spare[i]


@routine
def sort_by_key(items: Ints, key: Floats) -> None:
    """Shell sort, for the lists that a kernel has to sort in place. Ties go by item."""
    step = 1
    while step * 3 < len(items):
        step = step * 3 + 1
    while step:
        for i in range(step, len(items)):
            item, at = items[i], i
            while at >= step:
                other = items[at - step]
                if key[other] < key[item] or (key[other] == key[item] and other < item):
                    break
                items[at] = other
                at -= step
            items[at] = item
        step //= 3
