"""A sum's trees as a card's terms."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.growth.found import join_found
from espalier_engine.growth.grower import fit_sketch, grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.pruning.isotonic import constrained
from espalier_engine.runtime.arrays import Flags, Floats
from espalier_engine.training.tree_sums import Sum
from espalier_engine.trees.sketch import Sketch
from espalier_engine.trees.splits import blank_splits
from espalier_engine.trees.thresholds import place_feature_thresholds
from espalier_engine.trees.tree import Tree


def terms_of(
    grown: Sum, splits: int, spare: int, dataset: Dataset, options: GrowthOptions, kept: Flags
) -> list[Tree]:
    """The sum after so many splits, as trees that each keep any monotonic constraint.

    Trees on one and the same feature become one table, unless that takes more than the `spare`
    splits. With no splits there is one tree, a leaf of 0.
    """
    options = replace(options, criterion="squared_error", loss=None)
    by_features: dict[tuple[int, ...], list[tuple[Tree, Floats]]] = defaultdict(list)
    for sketch, given in _sketches(grown, splits, dataset, options):
        tree = fit_sketch(dataset.with_numbers(given, dataset.weights), options, sketch, kept)
        by_features[tuple(tree.features.tolist())].append((replace(tree, by_hand=None), given))
    terms = []
    for features, alike in by_features.items():
        trees = [tree for tree, _ in alike]
        if len(features) == 1 < len(trees):
            given = np.sum([given for _, given in alike], axis=0)
            table = _table(features[0], given, dataset, options, kept)
            if (more := table.n_leaves - 1 - sum(each.n_leaves - 1 for each in trees)) <= spare:
                trees, spare = [table], spare - more
        terms += [constrained(each, options.trends) for each in trees]
    return [replace(each, ids=np.arange(len(each), dtype=np.int32)) for each in terms]


def _sketches(
    grown: Sum, count: int, dataset: Dataset, options: GrowthOptions
) -> Iterator[tuple[Sketch, Floats]]:
    """Each tree's splits, and what it gives each row."""
    splits = blank_splits(np.empty(0, np.int32), np.empty(0, np.int64))
    if count:
        splits, _, high = join_found(grown.found[:count])
        style, steps = options.thresholds, options.steps
        splits.threshold[:] = place_feature_thresholds(
            dataset.schema, splits.feature, splits.threshold, high, style, steps
        )
    ids, parents = np.arange(2 * count + 1, dtype=np.int32), np.array(grown.parents[:count], int)
    left = np.zeros(len(ids), np.int64)
    left[parents] = 2 * np.arange(count) + 1
    for tree, first in enumerate(np.flatnonzero(parents == 0).tolist() or [-1], 1):
        left[0] = max(2 * first + 1, 0)
        given = grown.totals[count][grown.members[tree]] if count else np.zeros(len(dataset))
        yield Sketch(left.copy(), left // 2, ids, ids < 0, splits, len(ids)), given


def _table(
    feature: int, given: Floats, dataset: Dataset, options: GrowthOptions, kept: Flags
) -> Tree:
    """The tree on one feature that gives the rows just this."""
    schema = Schema((dataset.schema.features[feature],), dataset.schema.of_a_score.targets)
    column = dataset.values[feature][kept]
    alone = Dataset(schema, column[None], given[kept][None], dataset.weights[kept])
    steps = options.steps[feature : feature + 1]
    exact = GrowthOptions(
        "squared_error", category_penalty=0, thresholds=options.thresholds, steps=steps
    )
    tree = grow(alone, exact)
    tree.splits.feature[:] = feature
    return tree
