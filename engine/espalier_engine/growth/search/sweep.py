"""The best threshold on one sorted feature in one node.

Rows move from the right side to the left one at a time. Nearly every cut is dismissed by a
ceiling on its gain that costs a few multiplications, whatever the number of classes. Only a cut
whose ceiling clears the bar is given its true gain.
"""

from typing import NamedTuple

from espalier_engine.growth.criteria import (
    ROWS,
    SUMS,
    WEIGHT,
    Criterion,
    Limits,
    add,
    ceiling_factor,
    clear,
    copy,
    gain_of,
    is_allowed,
    steepest_rise,
    without_trend,
)
from espalier_engine.growth.nodes import Node
from espalier_engine.growth.samples import Samples, add_sample, weight_at
from espalier_engine.growth.search.context import Scratch, Search, Tallies
from espalier_engine.growth.search.cuts import (
    Cut,
    column_of,
    conclude,
    count_present,
    line_of,
    make_cut,
    no_cut,
    record_neighbours,
)
from espalier_engine.growth.search.ordering import position_of, starts_value
from espalier_engine.runtime.arrays import Floats, Indices
from espalier_engine.runtime.kernel import callee, inlined, routine, signed, spliced, unsigned

_ONE = unsigned(1)
SLACK = 1e-9  # Keeps a rounded ceiling above the gain that it bounds.


class _Terms(NamedTuple):
    """The ceiling multiplied out: squares − 2 × left weight × cross + left weight² × constant."""

    squares: float
    cross: float
    constant: float


@routine
def prepare_ceilings(criterion: Criterion, work: Tallies) -> None:
    """Set the terms of a cut's ceiling: the sum of factor × (left sum − left weight × mean)²."""
    total = work.judged
    for slot in range(SUMS, len(work.factor)):
        mean = total[slot] / total[WEIGHT]
        factor = ceiling_factor(criterion, mean) * total[WEIGHT]
        work.factor[slot], work.centre[slot] = factor, factor * mean


@inlined
def may_clear(work: Tallies, bar: float) -> bool:
    """Whether the ceiling of the cut in `work.left` reaches the bar."""
    left, total, ceiling = work.left, work.judged, 0.0
    on_left, weight = left[WEIGHT], total[WEIGHT]
    for slot in range(SUMS, len(work.factor)):
        ceiling += work.factor[slot] * (left[slot] * weight - on_left * total[slot]) ** 2
    return not ceiling * (1 + SLACK) < bar * on_left * (weight - on_left) * weight**2


@inlined
def set_gaps_aside(criterion: Criterion, work: Tallies) -> None:
    """Given the gaps' tally, judge a feature on the other rows, if the criterion does."""
    if criterion.skips_gaps:
        copy(work.judged, work.whole)
        add(work.judged, work.gaps, -1.0)
        prepare_ceilings(criterion, work)


@inlined
def _skip_with_one_slot(
    samples: Samples, line: Indices, at: int, total: Floats, work: Tallies, bar: float
) -> int:
    """Move rows left until a cut might clear the bar. Return the index of the last one moved."""
    weight, on_left, left_sum = total[WEIGHT], work.left[WEIGHT], work.left[SUMS]
    mean, bar = total[SUMS] / weight, bar / (work.factor[SUMS] * (1 + SLACK))
    while at + _ONE < unsigned(len(line)):
        position = position_of(line[at])
        left_sum += samples.amount[position]
        on_left += weight_at(samples, position)
        falls_short = (left_sum - on_left * mean) ** 2 < bar * on_left * (weight - on_left)
        if not falls_short and starts_value(line[at + _ONE]):
            break
        at += _ONE
    work.left[WEIGHT], work.left[SUMS] = on_left, left_sum
    return at


@inlined
def _skip_with_many_slots(
    samples: Samples, line: Indices, at: int, terms: _Terms, work: Tallies, bar: float, outputs: int
) -> tuple[int, _Terms]:
    """Move rows left until a cut might clear the bar. A row updates only its own slot's terms."""
    left, factor, centre = work.left[SUMS:], work.factor[SUMS:], work.centre[SUMS:]
    weight, on_left = work.judged[WEIGHT], work.left[WEIGHT]
    squares, cross, constant = terms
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
    work.left[WEIGHT] = on_left
    return signed(at), _Terms(squares, cross, constant)


@inlined
def _start_from(work: Tallies, gaps_left: bool, has_slots: bool) -> _Terms:
    left, total, squares, cross, constant = work.left, work.judged, 0.0, 0.0, 0.0
    clear(left)
    if gaps_left:
        add(left, work.gaps, 1.0)
    if has_slots:
        for slot in range(SUMS, len(work.factor)):
            squares += work.factor[slot] * left[slot] ** 2
            cross += work.centre[slot] * left[slot]
            constant += work.centre[slot] * total[slot]
    return _Terms(squares, cross, constant / total[WEIGHT])


@spliced
def _skip(
    samples: Samples, line: Indices, at: int, terms: _Terms, work: Tallies, bar: float
) -> tuple[int, _Terms]:
    at, outputs = unsigned(at), unsigned(samples.n_outputs)
    if not samples.has_slots:
        return signed(_skip_with_one_slot(samples, line, at, work.judged, work, bar)), terms
    if outputs == 1:  # As a constant, it takes the loop over outputs away.
        return _skip_with_many_slots(samples, line, at, terms, work, bar, _ONE)
    return _skip_with_many_slots(samples, line, at, terms, work, bar, outputs)


@spliced
def _best_cut(
    search: Search,
    limits: Limits,
    line: Indices,
    present: int,
    work: Tallies,
    bar: float,
    is_final: bool,
) -> Cut:
    """The line's best cut above the bar, with gaps on either side. If final, its lowest."""
    criterion, samples = search.criterion, search.samples
    if present < len(line) or criterion.skips_gaps:
        clear(work.gaps)
        for i in range(present, len(line)):
            add_sample(work.gaps, samples, position_of(line[i]))
        set_gaps_aside(criterion, work)
    best, left, total = no_cut(), work.left, work.judged
    n_gaps, limit = 0 if criterion.skips_gaps else len(line) - present, present
    for side in range(2 if n_gaps else 1):
        gaps_left = side == 1
        terms = _start_from(work, gaps_left, samples.has_slots)
        head_start = n_gaps if gaps_left else 0
        end = min(limit - side, present + n_gaps - head_start - limits.min_rows)
        reach, at, hopeless_below = line[: max(end + 1, 0)], -1, 0.0
        while True:
            at, terms = _skip(samples, reach, at + 1, terms, work, bar)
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
                if is_final:
                    limit = at + 1  # With the gaps on the left, only a lower cut can replace it.
                    break
                bar = gain
            elif criterion.logarithmic and not criterion.poisson:
                # Entropy's ceiling is loose, and its true gain is dear.
                hopeless_below = left[WEIGHT] + (bar - gain) / steepest_rise(criterion, left, total)
    return best


@callee
def search_line(
    search: Search, scratch: Scratch, node: Node, index: int, bar: float, is_final: bool
) -> float:
    """Search a sorted feature exactly."""
    feature, rows = search.features.records[index], search.samples.rows
    column, line = column_of(search, scratch, feature), line_of(search, scratch, feature, node)
    present = count_present(column, rows, line) if feature.has_gaps else len(line)
    limits = Limits(search.min_rows, feature.trend)
    cut = _best_cut(search, limits, line, present, scratch.work, bar, is_final)
    if is_final:
        record_neighbours(node, cut, column, rows, line)
    return conclude(node, cut, is_final)
