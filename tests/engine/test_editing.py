"""Editing, against training on each side alone and against rows routed one at a time."""

from dataclasses import replace

import numpy as np
import pytest

from espalier_engine.editing.candidates import Candidates, gain_of
from espalier_engine.editing.editor import Editor
from espalier_engine.growth.grower import fit_sketch, grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.pruning.path import prune_at, weakest_link_path
from espalier_engine.routing.router import Router
from espalier_engine.training.folds import make_folds
from espalier_engine.training.recipe import Recipe
from espalier_engine.training.study import Study
from espalier_engine.trees.sketch import Sketch
from tests.tables import make_dataset

WAYS = [
    (3, GrowthOptions("gini", max_depth=4)),
    (2, GrowthOptions("entropy", max_depth=4, missing="surrogate")),
    (2, GrowthOptions("gini", max_depth=4, loss=((0, 1), (4, 0)))),
    (2, GrowthOptions("gini", max_depth=3, search="lookahead")),
    (0, GrowthOptions("squared_error", max_depth=4, splitter="histogram", max_bins=16)),
    (0, GrowthOptions("absolute_error", max_depth=4, min_samples_leaf=5)),
    (2, GrowthOptions("gini", max_depth=5, thresholds="round")),
    (0, GrowthOptions("poisson", max_depth=4, steps=(0.5, 0, 0))),
]


def table(classes, seed=0, rows=400):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 3)).round(2)
    values[:, 2] += values[:, 1]
    signal = values[:, 1] + (values[:, 0] > 0) + random.normal(size=rows)
    values[random.random(rows) < 0.1, 1] = np.nan
    target = np.digitize(signal, [0, 1][: classes - 1]) if classes else np.exp(signal / 2)
    return make_dataset(values, target, classes)


def values_of(tree, dataset):
    return tree.value[Router(tree).route_dataset(dataset)]


def editor_of(dataset, options):
    grown = grow(dataset, options)
    return Editor(grown, grown, Study(dataset, Recipe(options)))


def split_root(dataset, options, threshold, keeps_below):
    editor = editor_of(dataset, options)
    place = editor.at(0)
    stump = place.candidates.with_gaps_placed(place.candidates.at_threshold(0, threshold))
    editor.set_split(place, stump.splits, keeps_below)
    return editor, place, stump


@pytest.mark.parametrize(("classes", "options"), WAYS)
def test_a_forced_split_grown_again_has_the_subtrees_of_each_side_alone(classes, options):
    dataset = table(classes)
    editor, place, stump = split_root(dataset, options, 0.31, False)
    editor.grow_sides(place, stump, None)
    tree = editor.tree
    assert (tree.splits.feature[0], tree.splits.threshold[0]) == (0, 0.31)
    for child, side in enumerate((dataset.values[0] <= 0.31, dataset.values[0] > 0.31), 1):
        rows = dataset.take(np.flatnonzero(side))
        alone = grow(rows, replace(options, max_depth=options.max_depth - 1))
        beneath = tree.within(child)[tree.is_split]
        for name in ("feature", "threshold", "gaps_right"):
            assert (
                getattr(tree.splits, name)[beneath].tolist() == getattr(alone.splits, name).tolist()
            )
        np.testing.assert_allclose(values_of(tree, rows), values_of(alone, rows), rtol=1e-9)


@pytest.mark.parametrize("budget", [2, 5, 12, 30])
def test_two_sides_share_a_leaf_budget_as_best_first_growth_would(budget):
    dataset, options = table(0), GrowthOptions("squared_error", max_leaf_nodes=budget)
    grown = grow(dataset, options)
    editor = editor_of(dataset, options)
    place = editor.at(0)
    stump = place.candidates.stump(place.candidates.best_split(grown.splits.feature[0]))
    editor.set_split(place, stump.splits, False)
    editor.grow_sides(place, stump, None)
    np.testing.assert_allclose(values_of(editor.tree, dataset), values_of(grown, dataset))


@pytest.mark.parametrize(("classes", "options"), WAYS)
def test_a_sketch_fitted_to_its_own_rows_is_the_tree(classes, options):
    dataset = table(classes)
    grown = grow(dataset, options)
    fitted = fit_sketch(dataset, options, Sketch.of(grown))
    for ours, theirs in zip(fitted.splits, grown.splits, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    for ours, theirs in zip(fitted.statistics, grown.statistics, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("seed", range(3))
def test_on_other_rows_each_node_counts_those_that_reach_it(missing, seed):
    options, other = GrowthOptions(missing=missing), table(3, seed + 1, rows=60)
    grown = grow(table(3), options)
    fitted = fit_sketch(other, options, Sketch.of(grown))
    leaves = Router(fitted).route_dataset(other)
    assert 1 < fitted.n_leaves < grown.n_leaves
    for node in range(len(fitted)):
        classes = other.target[fitted.within(node)[leaves]].astype(int)
        assert len(classes)
        assert fitted.statistics.counts[node].tolist() == np.bincount(classes, minlength=3).tolist()
    if missing == "learn":  # Dropping a split moves no row.
        assert fitted.ids[leaves].tolist() == grown.ids[Router(grown).route_dataset(other)].tolist()


def test_each_cut_gains_what_its_sides_say():
    dataset = table(0, rows=80)
    column, target = dataset.values[1], dataset.target
    stumps = Candidates(dataset, GrowthOptions("squared_error")).along(1)
    assert len(stumps) == len(np.unique(column[~np.isnan(column)])) - 1
    for stump in stumps:
        is_left = column <= stump.splits.threshold[0]
        ways = is_left, is_left | np.isnan(column)
        within = min(sum(target[s].var() * s.mean() for s in (way, ~way)) for way in ways)
        assert gain_of(stump) == pytest.approx(target.var() - within)


def test_a_fold_grows_a_kept_branch_where_it_was_first_grown():
    dataset, options = table(0), GrowthOptions("squared_error", max_depth=2)
    grown, (editor, _, _) = grow(dataset, options), split_root(dataset, options, 1.0, True)
    folds = make_folds(dataset, 4, 0)
    _, study = editor.finished(0, folds)
    first = grown.ancestors_at(1, Router(grown).route_dataset(dataset))
    for fold, trial in enumerate(study.trials(folds)):
        learned, expected = folds.learned(fold), np.empty(len(dataset))
        for child, now in enumerate((dataset.values[0] <= 1, dataset.values[0] > 1), 1):
            rows = dataset.take(np.flatnonzero(learned & (first == child)))
            leaves = Router(grow(rows, replace(options, max_depth=1))).route_dataset(dataset)
            for group in filter(np.any, (now & (leaves == 1), now & (leaves == 2))):
                expected[group] = dataset.target[group & learned].mean()
        np.testing.assert_allclose(trial.tree.value[trial.leaves, 0], expected[trial.rows])


def test_no_price_prunes_a_split_that_was_set_by_hand():
    dataset, options = table(2), GrowthOptions()
    editor = editor_of(dataset, options)
    place = editor.at(5)
    editor.set_split(place, place.candidates.best_split(0), True)
    path = weakest_link_path(tree := editor.tree)
    for smallest in (path.subtree(len(path.alphas) - 1), prune_at(tree, path.typical_alphas()[-1])):
        assert smallest.ids[smallest.is_split].tolist() == [0, 2, 5]
        assert smallest.ids[smallest.marks].tolist() == [5]
    assert path.leaves.tolist() == [path.subtree(at).n_leaves for at in range(len(path.alphas))]
    assert np.isfinite(path.alphas).all()


def test_nothing_grows_beneath_the_greatest_depth():
    dataset, options = table(2), GrowthOptions(max_depth=1, search="lookahead")
    editor = editor_of(dataset, options)
    assert editor.grow(editor.at(1), None) == 0
    assert editor.grow(editor.at(1), 1) == 1


def test_a_pure_node_has_no_best_split():
    dataset = table(2)
    pure = dataset.take(np.flatnonzero(dataset.target == 1))
    assert not len(Candidates(pure, GrowthOptions()).best_splits().feature)
