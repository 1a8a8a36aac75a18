"""The exact search: every threshold of a sorted feature, and the subsets of a category."""

import math

from espalier_engine.growth.criteria import TIE, Criterion, add, clear
from espalier_engine.growth.samples import Nodes, Samples, add_sample
from espalier_engine.growth.search.categories import (
    Groups,
    best_subset,
    count_levels,
    forget_groups,
    record_subset,
    subset_by_keys,
    tally_groups,
)
from espalier_engine.growth.search.ordering import position_of
from espalier_engine.growth.search.passes import (
    SUBSETS,
    Features,
    Pass,
    bar_of,
    draw,
    features_of,
    is_left_out,
    is_settling,
    level_penalty,
    limits_of,
    record_neighbours,
    report,
)
from espalier_engine.growth.search.sweep import (
    GAPS,
    JUDGED,
    best_threshold,
    count_present,
    set_gaps_aside,
)
from espalier_engine.growth.shares import Share
from espalier_engine.runtime.arrays import Floats
from espalier_engine.runtime.kernel import kernel


@kernel
def search_thresholds(
    criterion: Criterion,
    features: Features,
    samples: Samples,
    nodes: Nodes,
    share: Share,
    this_pass: Pass,
    work: Floats,
) -> None:
    for node in range(share[0], share[1]):
        cost, best, is_prepared = nodes.cost[node], -math.inf, False
        for feature in range(*features_of(this_pass, share, node)):
            if features.line[feature] < 0 or is_left_out(this_pass, node, feature):
                continue
            column, limits = features.values[feature], limits_of(features, feature)
            line = features.ordering[features.line[feature], nodes.start[node] : nodes.stop[node]]
            present = (
                count_present(column, samples, line) if features.has_gaps[feature] else len(line)
            )
            if present < len(line) or not is_prepared:
                clear(work[GAPS])
                for i in range(present, len(line)):
                    add_sample(work[GAPS], samples, position_of(line[i]))
                set_gaps_aside(criterion, nodes.tally[node], work)
                is_prepared = present == len(line)
            bar, settling = bar_of(this_pass, node, best, cost), is_settling(this_pass)
            cut = best_threshold(criterion, limits, samples, line, present, work, bar, settling)
            record_neighbours(this_pass, node, cut, column, samples, line)
            best = report(this_pass, node, feature, cut, cost, 0.0, best)
            if best == cost:
                break


@kernel
def search_subsets(
    criterion: Criterion,
    features: Features,
    samples: Samples,
    nodes: Nodes,
    share: Share,
    this_pass: Pass,
    work: Floats,
    groups: Groups,
) -> None:
    for node in range(share[0], share[1]):
        start, stop, cost, best = nodes.start[node], nodes.stop[node], nodes.cost[node], -math.inf
        for feature in range(*features_of(this_pass, share, node)):
            if features.line[feature] != SUBSETS or is_left_out(this_pass, node, feature):
                continue
            column, limits = features.values[feature], limits_of(features, feature)
            count = tally_groups(groups, column, samples, start, stop, criterion.skips_gaps)
            present, total, gain = groups.present[:count], work[JUDGED], -math.inf
            if count > 1:
                clear(total)
                for i in range(count):
                    add(total, groups.tally[present[i]], 1.0)
                if features.has_random_cuts:
                    for group in present:
                        groups.key[group] = draw(features.seed, nodes, node, group << 32 | feature)
                    fraction = draw(features.seed, nodes, node, -1 << 32 | feature)
                    gain = subset_by_keys(criterion, limits, groups, present, total, fraction)
                else:
                    gain = best_subset(criterion, limits, groups, present, total, TIE * cost)
            cut = record_subset(this_pass, node, groups, present, gain)
            levels = 0 if features.has_random_cuts else count_levels(groups, present)
            penalty = level_penalty(features, nodes, node, feature, levels)
            forget_groups(groups, present)
            best = report(this_pass, node, feature, cut, cost, penalty, best)
            if best == cost:
                break
