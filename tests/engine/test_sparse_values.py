"""A table reads the same, whichever of its features are held sparsely."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from espalier_engine.data.copies import groups_of_copies, rows_of_training
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.profile import find_one_hot, profiles_of
from espalier_engine.data.schema import Feature, Schema
from espalier_engine.data.sparse import ValuesBuilder
from espalier_engine.diagnostics.importance import correlated_pairs
from espalier_engine.diagnostics.screening import LeakScreen
from espalier_engine.runtime.errors import InfeasibleError
from tests.tables import make_dataset, sparse_values


def held_sparsely(dataset, is_sparse=None):
    is_sparse = np.arange(len(dataset.values)) % 4 > 0 if is_sparse is None else is_sparse
    return replace(dataset, values=sparse_values(dataset.values, is_sparse))


def mostly_zeros(seed, rows=300):
    random = np.random.default_rng(seed)
    table = random.normal(size=(rows, 12)).round(2)
    table[random.random(table.shape) < 0.05] = np.nan
    table[random.random(table.shape) >= np.linspace(1, 0, 12) ** 3] = 0
    table[:, 6] = 2 * table[:, 5]
    return make_dataset(table, random.integers(0, 2, rows), 2)


@pytest.mark.parametrize("rows", [[], [7], range(0, 300, 2), [9, 3, 3, 299, 0, 9] * 70])
def test_any_rows_are_taken_and_read(rows):
    dense, rows, features = mostly_zeros(0), np.array(rows, np.int64), np.array([1, 4, 5, 11])
    sparse = held_sparsely(dense)
    taken, expected = sparse.values.take(rows), held_sparsely(dense.take(rows)).values
    for name, array in vars(taken).items():
        np.testing.assert_array_equal(array, getattr(expected, name), strict=True)
        assert (array.flags.c_contiguous, array.flags.writeable) == (True, True)
    np.testing.assert_array_equal(sparse.matrix(features, rows), dense.values[features][:, rows].T)
    sample = [each.in_full() for each in sparse.columns.sampled(rows)]
    np.testing.assert_array_equal(sample, dense.values[:, rows])


def test_features_are_gathered_one_at_a_time():
    dense = mostly_zeros(0)
    columns, builder = held_sparsely(dense).values, ValuesBuilder(len(dense), 8)
    for feature in range(12):
        builder.add(columns.held(feature), feature % 3 == 0)
    np.testing.assert_array_equal(list(builder.built()), dense.values)


def test_all_of_a_table_can_be_written_out_or_some_features():
    dense = mostly_zeros(0)
    sparse = held_sparsely(dense)
    assert dense.densified() is dense
    np.testing.assert_array_equal(sparse.densified().values, dense.values)
    wanted = np.arange(len(dense.values)) == np.argmin(sparse.values.line)
    partly = pickle.loads(pickle.dumps(sparse.densified(wanted))).values
    np.testing.assert_array_equal(partly.line >= 0, wanted | (sparse.values.line >= 0))
    np.testing.assert_array_equal(list(partly), dense.values)


def test_a_table_too_large_to_write_out_is_refused():
    rows, features = 300_000, tuple(Feature(f"x{n}") for n in range(1000))
    nothing = sparse_values(np.zeros((1000, 1)), np.ones(1000, bool))
    schema = Schema(features, mostly_zeros(0).schema.targets)
    values = replace(nothing, dense=np.empty((0, rows)))
    with pytest.raises(InfeasibleError, match="1,000 features written out in 300,000 rows"):
        Dataset(schema, values, np.zeros((1, rows)), np.ones(rows)).densified()


@pytest.mark.parametrize("rows", [300, 21_000])
def test_profiles_and_correlations_are_the_dense_tables(rows):
    sparse = held_sparsely(dense := mostly_zeros(1, rows))
    profiles = profiles_of(dense)
    assert profiles_of(sparse) == profiles
    for profile, values in zip(profiles[:-1], dense.values, strict=False):
        assert profile[:2] == pytest.approx((np.nanmean(values), np.nanstd(values) or 1))
    pairs = [list(correlated_pairs(each, profiles, [5])) for each in (sparse, dense)]
    assert pairs[0] == pairs[1] == [(5, 6, pytest.approx(1))]


def test_copies_and_training_rows_are_the_dense_tables():
    once = mostly_zeros(2)
    dense = once.take(np.arange(450) % 300)
    groups = groups_of_copies(held_sparsely(dense))
    assert groups.tolist() == groups_of_copies(dense).tolist()
    assert (groups[:150] == groups[300:]).mean() > 0.95
    found = rows_of_training(held_sparsely(once.take(np.arange(200))).values, once.values)
    assert found.tolist() == rows_of_training(once.values[:, :200], once.values).tolist()
    assert found[:200].mean() > 0.95 > 0.05 > found[200:].mean()


def test_one_hot_sets_are_found_among_sparse_flags():
    flags = np.random.default_rng(0).integers(0, 8, 900)[:, None] == np.arange(8)
    dense = make_dataset(flags, np.zeros(900))
    features = tuple(replace(each, low=0, high=1) for each in dense.schema.features)
    dense = replace(dense, schema=replace(dense.schema, features=features))
    assert find_one_hot(held_sparsely(dense)) == find_one_hot(dense) != []


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_screen_clears_noise_and_no_leak(n_classes):
    random = np.random.default_rng(0)
    actual, noise = (random.random((2, 3000)) < 0.05) * 1.0
    table = np.transpose([noise, actual, -actual, np.where(actual, np.nan, 0)])
    dataset = held_sparsely(make_dataset(table, actual, n_classes), np.ones(4, bool))
    target, feature = dataset.schema.target, dataset.schema.features[0]
    screen = LeakScreen(target, actual)
    flagged = [screen.may_leak(dataset.values.held(each)) for each in range(4)]
    assert flagged == [False, True, True, True]
    assert not screen.is_explained_by(feature, noise)
    assert not screen.class_behind_gaps(noise)
