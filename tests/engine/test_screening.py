from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2

from espalier_engine.data.copies import groups_of_copies, rows_of_training
from espalier_engine.data.profile import OneHot, find_one_hot, profiles_of
from espalier_engine.data.sparse import Held
from espalier_engine.diagnostics.screening import likely_sentinel
from espalier_engine.metrics.intervals import Grouping
from tests.tables import make_dataset

TABLES = {
    "numbers": lambda random, rows: random.normal(size=(rows, 3)),
    "flags": lambda random, rows: random.integers(0, 2, (rows, 12)),
    "small integers": lambda random, rows: random.integers(0, 20, (rows, 3)),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("times", [2, 5])
def test_copies_share_a_group(kind, times):
    random = np.random.default_rng(0)
    table, target = TABLES[kind](random, 150), random.integers(0, 2, 150)
    groups = groups_of_copies(make_dataset(np.tile(table, (times, 1)), np.tile(target, times), 2))
    assert (groups.reshape(times, 150) == groups[:150]).all()
    assert len(set(groups)) > 140


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("rows", [60, 600, 6000])
@pytest.mark.parametrize("noise", [0, 1])
def test_rows_that_are_alike_by_chance_are_left_alone(kind, rows, noise):
    table = TABLES[kind](random := np.random.default_rng(1), rows)
    target = table[:, 0] + noise * random.normal(size=rows) > table[:, 0].mean()
    assert groups_of_copies(make_dataset(table, target, 2)) is None


def test_columns_that_say_the_same_thing_make_no_copies():
    random = np.random.default_rng(0)
    town = random.integers(0, 100, 2000)
    dataset = make_dataset(np.transpose([town, town * 7, -town]), random.random(2000) < 0.1, 2)
    assert groups_of_copies(dataset) is None


@pytest.mark.parametrize("times", [1, 3])
def test_training_rows_are_found_and_chance_matches_are_not(times):
    random = np.random.default_rng(0)
    rich, poor = random.normal(size=(3, 400)), random.integers(0, 3, (3, 400)) * 1.0
    rich[0, ::7] = np.nan
    found = rows_of_training(np.tile(rich[:, :300], times), rich[:, 250:].copy())
    assert found.tolist() == [True] * 50 + [False] * 100
    assert not rows_of_training(poor[:, :300], poor[:, 300:]).any()
    assert rows_of_training(poor, poor[:, ::-1]).all()


@pytest.mark.parametrize(
    ("code", "low", "high"),
    [(-200, 1, 12), (999, 18, 90), (-999, 0, 90_000), (-1, 0, 400), (99, 0, 40), (0, 1990, 2020)],
)
def test_a_code_for_a_gap_is_found(code, low, high):
    values = np.random.default_rng(0).integers(low, high + 1, 300).astype(float)
    assert likely_sentinel(*Held(values).tally()) is None
    values[::6] = code
    assert likely_sentinel(*Held(values).tally()) == code


@pytest.mark.parametrize("zeros", [0, 1, 7])
def test_a_tally_is_numpys_without_the_gaps(zeros):
    cells = np.random.default_rng(0).choice([-2.5, -0.0, 0, 1, 3e300, np.nan], 200)
    whole = np.append(cells[~np.isnan(cells)], np.zeros(zeros))
    np.testing.assert_array_equal(Held(cells, zeros).tally(), np.unique(whole, return_counts=True))
    assert [len(each) for each in Held(np.full(3, np.nan)).tally()] == [0, 0]


@pytest.mark.parametrize("places", range(11))
def test_a_profile_finds_the_places_that_a_feature_is_written_to(places):
    values = np.random.default_rng(places).normal(50, 30, 400).round(places)
    values[::9] = np.nan
    (profile,) = profiles_of(make_dataset(values[:, None], np.zeros(400)))
    assert profile.is_continuous == (places > 9)
    assert profile.step == (1e-5 if places > 9 else float(f"1e-{places}"))


def test_honest_heaps_are_no_codes():
    random = np.random.default_rng(0)
    claims = random.lognormal(7, 1, 500) * (random.random(500) < 0.3)
    capped, steps = random.normal(80, 20, 500).round().clip(0, 99), random.integers(-1, 6, 500)
    for values in (claims, capped, steps):
        assert likely_sentinel(*Held(values * 1.0).tally()) is None


def test_a_rate_has_garwoods_interval():
    events = np.array([0, 0.04, 0.5, 1, 2, 7, 40, 900, 9999, 10_001, 1e7])
    groups = np.repeat(np.arange(len(events)), 40)
    found = Grouping(groups, np.ones(len(groups)), len(events) + 1).rates(events[groups] / 40)
    low, high = np.nan_to_num(chi2.ppf(0.025, 2 * events)), chi2.ppf(0.975, 2 * events + 2)
    np.testing.assert_allclose([found.low[:-1], found.high[:-1]], [low / 80, high / 80], rtol=1e-6)
    assert np.isnan([each[-1] for each in found]).all()


def test_one_hot_sets_are_told_from_flags_that_are_merely_rare():
    random = np.random.default_rng(0)
    home = random.choice(4, 600, p=[0.5, 0.3, 0.19, 0.01])[:, None] == np.arange(4)
    job = random.choice(3, 600, p=[0.3, 0.4, 0.3])[:, None] == np.arange(1, 3)  # Less the first.
    rare = np.arange(600)[:, None] == [5, 9]
    dataset = make_dataset(np.hstack([home, job, rare]), np.zeros(600))
    features = tuple(replace(each, low=0, high=1) for each in dataset.schema.features)
    dataset = replace(dataset, schema=replace(dataset.schema, features=features))
    assert find_one_hot(dataset) == [OneHot([0, 1, 2, 3], True), OneHot([4, 5], False)]
