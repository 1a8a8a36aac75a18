"""A feature with a step is cut only at its multiples, and at the best of them."""

import math
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.trees.steps import Multiples
from tests.brute_force import cost
from tests.tables import arrays_of, make_dataset, rows_at_nodes, sparse_values

STEPS = (0.1, 0.25, 3.0, 0.0)


def table(seed, n_classes, rows=90):
    """Many values lie on a multiple, where an error of rounding would move them."""
    random = np.random.default_rng(seed)
    values = (random.normal(size=(rows, 4)) * [0.5, 1, 8, 1]).round(1)
    values[:, 1] += 2 * values[:, 0]
    values[random.random(values.shape) < 0.3] = 0
    score = values @ [2, 1, 0.1, 0.3] + random.normal(size=rows)
    values[random.random(values.shape) < 0.1 * (seed % 2)] = np.nan
    target = score > 0 if n_classes else score.round(1)
    return make_dataset(values, target, n_classes, random.integers(1, 3, rows))


def is_multiple(threshold, step):
    return math.isinf(threshold) or Decimal(repr(threshold)) % Decimal(repr(step)) == 0


def best_gain(dataset, rows, options):
    gains = [0.0]
    for values, step in zip(dataset.values[:, rows], STEPS, strict=True):
        cuts = [float(Decimal(repr(step)) * k) for k in range(-40, 40)] if step else values
        gaps, judged = np.isnan(values), np.ones(len(rows), bool)
        sides = {tuple(values <= cut) for cut in [*cuts, np.inf]}
        if options.missing == "surrogate":
            judged = ~gaps
        else:
            sides |= {tuple(side | gaps) for side in sides}
        for side in map(np.array, sides):
            parts = rows[judged], rows[side & judged], rows[~side & judged]
            if all(map(len, parts)):
                whole, left, right = (cost(dataset, each, options.criterion) for each in parts)
                gains.append(whole - left - right)
    return max(gains)


@pytest.mark.parametrize("step", [0.1, 0.07, 0.25, 1e-9, 3.0, 1000.0, 2.5e11])
def test_values_are_rounded_to_the_decimal_that_a_person_would_write(step):
    exact = np.array([float(Decimal(repr(step)) * k) for k in range(-1000, 1000)])
    values = np.concatenate([np.nextafter(exact, end)[1:-1] for end in (-np.inf, exact, np.inf)])
    assert (Multiples(step).above(values) == exact[exact.searchsorted(values)]).all()
    assert (Multiples(step).below(values) == exact[exact.searchsorted(values, "right") - 1]).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"criterion": "squared_error", "thresholds": "round"},
        {"criterion": "absolute_error"},
        {"splitter": "histogram"},
        {"missing": "surrogate"},
    ],
    ids=str,
)
def test_each_cut_is_the_best_among_the_multiples(seed, changes):
    options = GrowthOptions(max_depth=3, steps=STEPS, **changes)
    dataset = table(seed, 2 * (options.criterion == "gini"))
    tree = grow(dataset, options)
    rows = rows_at_nodes(tree, dataset)
    gains = tree.surrogates.improvement if tree.surrogates else tree.statistics.gain
    assert len(gains) > 2
    for node, gain in zip(tree.split_nodes, gains, strict=True):
        assert gain == pytest.approx(best_gain(dataset, rows[node], options))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"thresholds": "round"},
        {"splitter": "histogram", "max_bins": 5},
        {"missing": "surrogate"},
        {"search": "lookahead", "max_depth": 3},
        {"has_random_cuts": True},
    ],
    ids=str,
)
def test_thresholds_are_multiples_and_divide_the_true_values_as_the_search_did(seed, changes):
    dataset, options = table(seed, 2, 300), GrowthOptions(steps=STEPS, **changes)
    tree = grow(dataset, options)
    for splits in filter(None, (tree.splits, tree.surrogates)):
        cuts = zip(splits.threshold.tolist(), np.take(STEPS, splits.feature).tolist(), strict=True)
        stepped = [is_multiple(*each) for each in cuts if each[1]]
        assert len(stepped) > 1
        assert all(stepped)
    assert list(map(len, rows_at_nodes(tree, dataset))) == tree.statistics.counts.sum(1).tolist()
    sparse = replace(dataset, values=sparse_values(dataset.values, np.array([1, 0, 1, 1], bool)))
    for ours, theirs in zip(arrays_of(grow(sparse, options)), arrays_of(tree), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_a_step_whose_multiples_no_float_can_hold_is_refused():
    with pytest.raises(InfeasibleError, match=r"x000 reaches .* need over 15 digits"):
        grow(table(0, 2), GrowthOptions(steps=(1 / 3, 0, 0, 0)))
