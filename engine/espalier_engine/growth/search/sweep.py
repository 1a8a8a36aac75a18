"""The best threshold on one sorted feature in one node.

Rows move from the right side to the left one at a time. Nearly every cut is dismissed by a
ceiling on its gain that costs a few multiplications, whatever the number of classes. Only a cut
whose ceiling clears the bar is given its true gain.
"""

import math

from espalier_engine.growth.criteria import (
    ROWS,
    SUMS,
    WEIGHT,
    Criterion,
    Limits,
    add,
    ceiling_factor,
    clear,
    gain_of,
    is_allowed,
    steepest_rise,
    without_trend,
)
from espalier_engine.growth.samples import Samples, weight_at
from espalier_engine.growth.search.ordering import position_of, starts_value
from espalier_engine.growth.search.passes import Cut, make_cut, no_cut
from espalier_engine.runtime.arrays import Floats, Indices
from espalier_engine.runtime.kernel import inlined, signed, unsigned

_ONE = unsigned(1)
SLACK = 1e-9  # Keeps a rounded ceiling above the gain that it bounds.

# The lines of the work space that a search needs, each as long as a tally.
LEFT, GAPS, FACTOR, CENTRE, JUDGED, N_LINES = 0, 1, 2, 3, 4, 5


@inlined
def prepare_ceilings(criterion: Criterion, total: Floats, work: Floats) -> None:
    """Set the terms of the ceiling: the sum of factor × (left sum − left weight × mean)²."""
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
    mean, bar = total[SUMS] / weight, bar / (work[FACTOR, SUMS] * (1 + SLACK))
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
    samples: Samples, line: Indices, at: int, total: Floats, work: Floats, bar: float, outputs: int
) -> int:
    """Move rows left until a cut might clear the bar. A row updates only its own slot's terms."""
    # For that, the ceiling's square is multiplied out.
    left, factor, centre = work[LEFT, SUMS:], work[FACTOR, SUMS:], work[CENTRE, SUMS:]
    weight, on_left, constant = total[WEIGHT], work[LEFT, WEIGHT], work[CENTRE, WEIGHT]
    squares, cross = work[FACTOR, ROWS], work[CENTRE, ROWS]
    while at + _ONE < unsigned(len(line)):
        position = position_of(line[at])
        for entry in range(position * outputs, (position + _ONE) * outputs):
            slot, amount = samples.slot[entry], samples.amount[entry]
            before = left[slot]
            left[slot] = before + amount
            squares += factor[slot] * amount * (2 * before + amount)
            cross += centre[slot] * amount
        on_left += weight_at(samples, position)
        ceiling = squares * (1 + SLACK) - on_left * (2 * cross - on_left * constant)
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
def _skip(samples: Samples, line: Indices, at: int, total: Floats, work: Floats, bar: float) -> int:
    at, outputs = unsigned(at), unsigned(samples.n_outputs)
    if not len(samples.slot):
        return signed(_skip_with_one_slot(samples, line, at, total, work, bar))
    if outputs == 1:  # As a constant, it takes the loop over outputs away.
        return signed(_skip_with_many_slots(samples, line, at, total, work, bar, _ONE))
    return signed(_skip_with_many_slots(samples, line, at, total, work, bar, outputs))


@inlined
def count_present(column: Floats, samples: Samples, line: Indices) -> int:
    """How many of a line's rows have a value. The gaps come after them."""
    present = len(line)
    while present and math.isnan(column[samples.rows[position_of(line[present - 1])]]):
        present -= 1
    return present


@inlined
def set_gaps_aside(criterion: Criterion, total: Floats, work: Floats) -> None:
    """Given the gaps' tally, work out that of the rows on which the feature is judged."""
    for i in range(len(total)):
        work[JUDGED, i] = total[i] - work[GAPS, i] if criterion.skips_gaps else total[i]
    prepare_ceilings(criterion, work[JUDGED], work)


@inlined
def best_threshold(
    criterion: Criterion,
    limits: Limits,
    samples: Samples,
    line: Indices,
    present: int,
    work: Floats,
    bar: float,
    first_will_do: bool,
) -> Cut:
    """The cut with the most gain above `bar`, or else just the lowest one above it."""
    best, left, total = no_cut(), work[LEFT], work[JUDGED]
    n_gaps, limit = 0 if criterion.skips_gaps else len(line) - present, present
    for side in range(2 if n_gaps else 1):
        gaps_left = side == 1
        _start_from(work, gaps_left)
        head_start = n_gaps if gaps_left else 0
        end = min(limit - side, present + n_gaps - head_start - limits.min_rows)
        reach, at, hopeless_below = line[: max(end + 1, 0)], -1, 0.0
        while True:
            at = _skip(samples, reach, at + 1, total, work, bar)
            if at >= end:
                break
            left[ROWS] = head_start + at + 1
            if left[WEIGHT] < hopeless_below:
                continue
            if not is_allowed(
                criterion, limits if at + 1 < present else without_trend(limits), left, total
            ):
                continue
            gain = gain_of(criterion, left, total)
            if gain > bar:
                best = make_cut(
                    gain, at, at + 1, n_gaps > 0, gaps_left, left[WEIGHT], total[WEIGHT]
                )
                if first_will_do:
                    limit = at + 1  # With the gaps on the left, only a lower cut can replace it.
                    break
                bar = gain
            elif criterion.logarithmic and not criterion.poisson:
                # Entropy's ceiling is loose, and its true gain is dear.
                hopeless_below = left[WEIGHT] + (bar - gain) / steepest_rise(criterion, left, total)
    return best
