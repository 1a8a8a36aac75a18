"""A forest's random draws: the features to search, and extra trees' thresholds.

Every draw is a hash of the seed and of the node's place among the rows. So both passes of a search
draw the same, and no result depends on how threads share the nodes.
"""

import math

from espalier_engine.growth.criteria import (
    ROWS,
    SUMS,
    WEIGHT,
    Criterion,
    add,
    clear,
    gain_of,
    is_allowed,
    without_trend,
)
from espalier_engine.growth.samples import AHEAD, Nodes, Samples, add_sample
from espalier_engine.growth.search.passes import (
    SUBSETS,
    Features,
    Pass,
    draw,
    features_of,
    is_left_out,
    is_settling,
    limits_of,
    make_cut,
    report,
)
from espalier_engine.growth.search.sweep import GAPS, LEFT
from espalier_engine.growth.shares import Share
from espalier_engine.runtime.arrays import Flags, Floats
from espalier_engine.runtime.intrinsics import prefetch
from espalier_engine.runtime.kernel import inlined, kernel, unsigned


@kernel
def draw_features(nodes: Nodes, seed: int, count: int, drawn: Flags) -> None:
    """Mark `count` of each node's features by Floyd's method, all choices being equally likely."""
    for node in range(len(drawn)):
        for last in range(drawn.shape[1] - count, drawn.shape[1]):
            feature = int(draw(seed, nodes, node, -1 - last) * (last + 1))
            drawn[node, last if drawn[node, feature] else feature] = True


@inlined
def _gather(column: Floats, samples: Samples, start: int, values: Floats) -> tuple[float, float]:
    """Copy out a node's values, and give their range."""
    low, high, last = math.inf, -math.inf, unsigned(len(values) - 1)
    for i in range(unsigned(len(values))):
        prefetch(column, samples.rows[start + min(i + AHEAD, last)])
        values[i] = value = column[samples.rows[start + i]]
        low, high = value if value < low else low, value if value > high else high
    return low, high


@inlined
def _sum_up_to(threshold: float, values: Floats, amounts: Floats) -> float:
    """Sum the amounts up to the threshold, in four sums so that no addition waits for the last."""
    a = b = c = d = 0.0
    for i in range(unsigned(0), unsigned(len(values) & ~3), unsigned(4)):
        four, own = values[i:], amounts[i:]
        a, b = a + own[0] * (four[0] <= threshold), b + own[1] * (four[1] <= threshold)
        c, d = c + own[2] * (four[2] <= threshold), d + own[3] * (four[3] <= threshold)
    for at in range(len(values) & ~3, len(values)):
        a += amounts[unsigned(at)] * (values[unsigned(at)] <= threshold)
    return a + b + c + d


@inlined
def _tally_up_to(
    threshold: float, values: Floats, samples: Samples, start: int, left: Floats
) -> int:
    """Tally the rows up to the threshold, with no branch on their side. Return the gaps' count."""
    rows, gaps, outputs = 0, 0, unsigned(samples.n_outputs)
    for i in range(unsigned(len(values))):
        rows, gaps = rows + (values[i] <= threshold), gaps + (values[i] != values[i])
    left[ROWS] = left[WEIGHT] = rows
    if len(samples.weight):
        left[WEIGHT] = _sum_up_to(threshold, values, samples.weight[start:])
    if not len(samples.slot):
        left[SUMS] = _sum_up_to(threshold, values, samples.amount[start:])
    for i in range(unsigned(len(values) if len(samples.slot) else 0)):
        for entry in range((start + i) * outputs, (start + i + unsigned(1)) * outputs):
            amount = samples.amount[entry] * (values[i] <= threshold)
            left[unsigned(SUMS) + samples.slot[entry]] += amount
    return gaps


@kernel
def search_at_random(
    criterion: Criterion,
    features: Features,
    samples: Samples,
    nodes: Nodes,
    share: Share,
    this_pass: Pass,
    work: Floats,
    spare: Floats,
) -> None:
    """Score one random threshold in the node's range for each feature. Gaps take a random side."""
    for node in range(share[0], share[1]):
        start, total, left = unsigned(nodes.start[node]), nodes.tally[node], work[LEFT]
        values = spare[: nodes.stop[node] - nodes.start[node]]
        for feature in range(*features_of(this_pass, share, node)):
            if features.line[feature] == SUBSETS or is_left_out(this_pass, node, feature):
                continue
            low, high = _gather(features.values[feature], samples, start, values)
            fraction = draw(features.seed, nodes, node, feature)
            limits = limits_of(features, feature)
            threshold = max(low * (1 - fraction) + high * fraction, low)
            if not threshold < high:
                threshold = low if low < high else math.inf
            clear(left)
            gaps = _tally_up_to(threshold, values, samples, start, left)
            gaps_left = gaps > 0 and low < high and int(fraction * 2**40) % 2 == 1
            if gaps_left:
                clear(work[GAPS])
                for i in range(unsigned(len(values))):
                    if values[i] != values[i]:
                        add_sample(work[GAPS], samples, start + i)
                add(left, work[GAPS], 1.0)
            if not is_allowed(
                criterion, limits if low < high else without_trend(limits), left, total
            ):
                continue
            gain = gain_of(criterion, left, total)
            cut = make_cut(gain, 0, 0, gaps > 0, gaps_left, left[WEIGHT], total[WEIGHT])
            report(this_pass, node, feature, cut, nodes.cost[node], 0.0, 0.0)
            if is_settling(this_pass):
                this_pass.found.splits.threshold[node] = threshold
                this_pass.found.next_value[node] = math.nextafter(threshold, math.inf)
