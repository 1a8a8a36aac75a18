"""The best threshold on one sorted feature in one node.

Rows move from the right side to the left one at a time. Nearly every cut is dismissed by a
ceiling on its gain that costs a few multiplications, whatever the number of classes. Only a cut
whose ceiling clears the bar is given its true gain.
"""

import math
from typing import NamedTuple

from espalier.engine.arrays import Floats, Indices
from espalier.engine.growth.criteria import (
    ROWS,
    SUMS,
    WEIGHT,
    Criterion,
    add,
    ceiling_factor,
    clear,
    gain_of,
    steepest_rise,
)
from espalier.engine.growth.ordering import position_of, starts_value
from espalier.engine.growth.samples import Samples, add_sample, weight_at
from espalier.engine.kernel import inlined, signed, unsigned

_ONE = unsigned(1)
_SLACK = 1e-9  # Keeps a rounded ceiling above the gain that it bounds.

# The lines of the work space that a search needs, each as long as a tally.
LEFT, GAPS, FACTOR, CENTRE, N_LINES = 0, 1, 2, 3, 4


class Cut(NamedTuple):
    gain: float  # -inf when no cut cleared the bar.
    on_left: int  # How many entries of the line go left.
    gaps_right: bool
    saw_gaps: bool


@inlined
def prepare_ceilings(criterion: Criterion, total: Floats, work: Floats) -> None:
    """Once for each node. The ceiling is the sum of factor × (left sum − left weight × mean)²."""
    work[CENTRE, WEIGHT] = 0.0
    for slot in range(SUMS, len(total)):
        mean = total[slot] / total[WEIGHT]
        factor = ceiling_factor(criterion, mean) * total[WEIGHT]
        work[FACTOR, slot], work[CENTRE, slot] = factor, factor * mean
        work[CENTRE, WEIGHT] += factor * mean * mean


@inlined
def _skip_with_one_slot(
    samples: Samples, line: Indices, at: int, total: Floats, work: Floats, bar: float
) -> int:
    """Move rows left until a cut might clear the bar. Return the index of the last one moved."""
    weight, on_left, left_sum = total[WEIGHT], work[LEFT, WEIGHT], work[LEFT, SUMS]
    mean, bar = total[SUMS] / weight, bar / (work[FACTOR, SUMS] * (1 + _SLACK))
    while at + _ONE < unsigned(len(line)):
        position = position_of(line[at])
        left_sum += samples.amount[position]
        on_left += weight_at(samples, position)
        falls_short = (left_sum - on_left * mean) ** 2 < bar * on_left * (weight - on_left)
        if not falls_short and starts_value(line[at + _ONE]):
            break
        at += _ONE
    work[LEFT, WEIGHT], work[LEFT, SUMS] = on_left, left_sum
    return at


@inlined
def _skip_with_many_slots(
    samples: Samples, line: Indices, at: int, total: Floats, work: Floats, bar: float
) -> int:
    """The same with the square multiplied out, so that a row updates its own slot's terms alone."""
    left, factor, centre = work[LEFT, SUMS:], work[FACTOR, SUMS:], work[CENTRE, SUMS:]
    weight, on_left, constant = total[WEIGHT], work[LEFT, WEIGHT], work[CENTRE, WEIGHT]
    squares, cross = work[FACTOR, ROWS], work[CENTRE, ROWS]
    while at + _ONE < unsigned(len(line)):
        position = position_of(line[at])
        slot, amount = samples.slot[position], samples.amount[position]
        before = left[slot]
        left[slot] = before + amount
        squares += factor[slot] * amount * (2 * before + amount)
        cross += centre[slot] * amount
        on_left += weight_at(samples, position)
        ceiling = squares * (1 + _SLACK) - on_left * (2 * cross - on_left * constant)
        falls_short = ceiling < bar * on_left * (weight - on_left)
        if not falls_short and starts_value(line[at + _ONE]):
            break
        at += _ONE
    work[LEFT, WEIGHT], work[FACTOR, ROWS], work[CENTRE, ROWS] = on_left, squares, cross
    return at


@inlined
def _start_from(work: Floats, gaps_left: bool) -> None:
    left, squares, cross = work[LEFT], 0.0, 0.0
    clear(left)
    if gaps_left:
        add(left, work[GAPS], 1.0)
        for slot in range(SUMS, len(left)):
            squares += work[FACTOR, slot] * left[slot] ** 2
            cross += work[CENTRE, slot] * left[slot]
    work[FACTOR, ROWS], work[CENTRE, ROWS] = squares, cross


@inlined
def _set_gaps_aside(column: Floats, samples: Samples, line: Indices, gaps: Floats) -> int:
    """Tally the gaps at the end of the line, and return how many rows have a value."""
    clear(gaps)
    present = len(line)
    while present and math.isnan(column[samples.rows[position_of(line[present - 1])]]):
        present -= 1
        add_sample(gaps, samples, position_of(line[present]))
    return present


@inlined
def best_threshold(
    criterion: Criterion,
    column: Floats,
    has_gaps: bool,
    samples: Samples,
    line: Indices,
    total: Floats,
    work: Floats,
    bar: float,
    first_will_do: bool,
) -> Cut:
    """The cut with the most gain above `bar`, or else just the lowest one above it."""
    best = Cut(-math.inf, 0, False, False)
    left = work[LEFT]
    present = _set_gaps_aside(column, samples, line, work[GAPS]) if has_gaps else len(line)
    n_gaps, limit = len(line) - present, present
    for side in range(2 if n_gaps else 1):
        gaps_left = side == 1
        _start_from(work, gaps_left)
        head_start = n_gaps if gaps_left else 0
        end = min(limit - side, len(line) - head_start - criterion.min_rows)
        reach, at, hopeless_below = line[: max(end + 1, 0)], -1, 0.0
        while True:
            if len(samples.slot):
                at = _skip_with_many_slots(samples, reach, unsigned(at + 1), total, work, bar)
            else:
                at = _skip_with_one_slot(samples, reach, unsigned(at + 1), total, work, bar)
            at = signed(at)
            if at >= end:
                break
            if left[WEIGHT] < hopeless_below or head_start + at + 1 < criterion.min_rows:
                continue
            gain = gain_of(criterion, left, total)
            if gain > bar:
                lighter_left = left[WEIGHT] < total[WEIGHT] - left[WEIGHT]
                best = Cut(gain, at + 1, not gaps_left if n_gaps else lighter_left, n_gaps > 0)
                if first_will_do:
                    limit = at + 1  # With the gaps on the left, only a lower cut can replace it.
                    break
                bar = gain
            elif criterion.logarithmic:  # Their ceiling is loose, and their true gain is dear.
                hopeless_below = left[WEIGHT] + (bar - gain) / steepest_rise(criterion, left, total)
    return best
