"""Models of claims and of survival: beside R and LightGBM, and what must hold of any."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest

from tests.engine.rpart.risks import REFERENCES, cases, compare
from tests.risks import CLAIMS, SURVIVAL, patients, policies
from tests.server import codes, rows_of

CASES = cases()


def figures(api, *names):
    return [[node.get(name) for name in names] for node in api.nodes()]


def splits(api):
    return figures(api, "feature", "threshold", "levels", "missing")


def rates(api, rows, **options):
    return np.array(api.predict(rows, **options)["predictions"])


def column(rows, name):
    return np.array([row[name] for row in rows])


def awkward_policies(seed):
    """With gaps, and a category of many levels that bears on the risk."""
    random, rows = np.random.default_rng(seed), policies(300, seed)
    for row in rows:
        region = int(random.integers(14))
        row["claims"] += int(random.poisson(2 * row["years"] * (region < 4)))
        row |= {"region": f"r{region}", "age": None if random.random() < 0.2 else row["age"]}
    return rows


@pytest.mark.parametrize("case", CASES)
def test_splits_rates_paths_curves_and_concordance_are_those_of_r(api, case):
    reference = json.loads(REFERENCES.read_text())[case]
    nodes = len(reference["nodes"])
    expected = {"same nodes": nodes, "same splits": nodes // 2, "same path": 1}
    expected |= {"same concordance": 1} if CASES[case].is_survival else {}
    assert compare(api, CASES[case], reference) == expected


def test_boosting_with_exposure_takes_the_steps_of_lightgbm_with_an_offset(api):
    rows = policies(2000)
    frame = pd.DataFrame(rows)
    table = np.column_stack([frame.age, frame.area == "town"])
    size = {"n_estimators": 20, "max_leaf_nodes": 6, "min_samples_leaf": 1}
    api.train(rows, **CLAIMS, kind="boosting", features=["age", "area"], **size)
    options = {"objective": "poisson", "num_leaves": 6, "min_data_in_leaf": 1, "lambda_l2": 1}
    # By default it damps each step, and with an offset it does not start from the mean.
    options |= {"poisson_max_delta_step": 1e-12, "num_threads": 1, "verbose": -1}
    mean = frame.claims.sum() / frame.years.sum()
    given = lightgbm.Dataset(table, frame.claims, init_score=np.log(mean * frame.years))
    theirs = mean * lightgbm.train(options, given, 20).predict(table)
    assert theirs.max() > 3 * theirs.min()
    np.testing.assert_allclose(rates(api, rows), theirs, rtol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"splitter": "histogram", "max_bins": 16},
        {"search": "lookahead"},
        {"missing": "surrogate"},
        {"steps": {"age": 5}},
    ],
    ids=str,
)
def test_a_leafs_rate_is_its_claims_over_its_exposure(api, options):
    rows = awkward_policies(0)
    assert api.train(rows, **CLAIMS, max_depth=3, **options)["leaves"] > 4
    claims, years, answer = column(rows, "claims"), column(rows, "years"), api.predict(rows)
    leaf = np.unique(answer["leaf_ids"], return_inverse=True)[1]
    own = np.bincount(leaf, claims) / np.bincount(leaf, years)
    assert answer["predictions"] == pytest.approx(own[leaf])
    assert answer["predictions"] @ years == pytest.approx(claims.sum())


def test_monotonic_rates_keep_their_order_and_their_total(api):
    rows = policies(400)
    api.train(rows, **CLAIMS, features=["age"], monotonic={"age": "decreasing"})
    by_age = np.array(api.predictions(age=list(range(18, 80))))
    assert (np.diff(by_age) <= 0).all()
    assert by_age[0] > by_age[-1]
    assert rates(api, rows) @ column(rows, "years") == pytest.approx(column(rows, "claims").sum())


def test_sparse_policies_give_the_tree_of_dense_ones(api):
    dense = [row | {"points": max(30 - row["age"], 0) // 2, "age": 1} for row in policies(400)]
    api.train(dense, **CLAIMS, max_depth=3)
    expected = figures(api, "feature", "threshold", "claims", "exposure")
    sparse = [{n: cell for n, cell in row.items() if cell or n != "points"} for row in dense]
    api.train(sparse, **CLAIMS, max_depth=3, absent="zero")
    assert figures(api, "feature", "threshold", "claims", "exposure") == expected
    assert "points" in {feature for feature, *_ in expected}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"shrinkage": 5, "ccp_alpha": 0.005}], ids=str)
def test_splitting_a_policys_year_changes_no_split_or_rate(api, seed, options):
    random, whole, parts = np.random.default_rng(seed), awkward_policies(seed), []
    for row in whole:
        share = random.choice([0.25, 0.5, 1])
        first = {"years": row["years"] * share, "claims": random.binomial(row["claims"], share)}
        rest = {name: row[name] - first[name] for name in first}
        parts += [row | each for each in (first, rest) if each["years"]]
    api.train(whole, **CLAIMS, **options)
    expected, before = splits(api), rates(api, whole)
    api.train(parts, **CLAIMS, **options)
    assert splits(api) == expected
    assert rates(api, whole) == pytest.approx(before)
    assert {"age", "region"} <= {feature for feature, *_ in expected}


@pytest.mark.parametrize("kind", ["tree", "forest", "extra_trees", "boosting"])
def test_the_unit_of_exposure_changes_only_the_scale(api, kind):
    rows = awkward_policies(1)
    options = {"folds": 3, "prune": True} if kind == "tree" else {"n_estimators": 5}
    api.train(rows, **CLAIMS, kind=kind, **options)
    yearly = rates(api, rows)
    api.train([row | {"years": row["years"] * 365} for row in rows], **CLAIMS, kind=kind, **options)
    assert rates(api, rows) * 365 == pytest.approx(yearly)
    assert yearly.max() > 1.2 * yearly.min()


def test_the_unit_of_time_changes_only_the_times(api):
    rows = patients(200)
    rows[0] |= {"days": 0, "died": 1}
    scores = api.train(rows, **SURVIVAL, folds=3, prune=True)["metrics"]["validation"]
    expected, risks, median = splits(api), rates(api, rows), api.nodes()[0]["median"]
    weeks = [row | {"days": row["days"] / 7} for row in rows]
    found = api.train(weeks, **SURVIVAL, folds=3, prune=True)["metrics"]["validation"]
    assert splits(api) == expected
    assert rates(api, rows) == pytest.approx(risks)
    assert api.nodes()[0]["median"] == pytest.approx(median / 7)
    assert found["deviance"] == pytest.approx(scores["deviance"])


def test_shrinkage_keeps_a_leaf_with_no_claims_above_zero(api):
    rows = rows_of(x=[0, 0, 1, 1], years=[1, 3, 2, 2], claims=[0, 0, 3, 1])
    assert "zero_rate" in codes(api.train(rows, **CLAIMS))
    assert api.predictions(x=[0, 1]) == [0, 1]
    assert "zero_rate" not in codes(api.train(rows, **CLAIMS, shrinkage=1))
    # At the root's rate of a half, one claim takes two years.
    assert api.predictions(x=[0, 1]) == pytest.approx([(0 + 1) / (4 + 2), (4 + 1) / (4 + 2)])


def test_times_of_zero_ties_and_a_leaf_with_no_events(api):
    rows = rows_of(
        x=[0] * 5 + [1] * 3, days=[0, 0, 2, 2, 2, 0, 4, 6], died=[1, 0, 1, 1, 0, 0, 0, 0]
    )
    api.train(rows, **SURVIVAL, shrinkage=1)
    root, some, none = api.nodes()
    assert (root["events"], root["expected"], root["prediction"]) == pytest.approx((3, 3, 1))
    assert some["curve"]["times"] == [0, 2]
    assert some["curve"]["survival"] == pytest.approx([4 / 5, 4 / 5 / 3])
    assert (none["events"], none["median"], none["curve"]["times"]) == (0, None, [])
    assert 0 < none["prediction"] < 1 < some["prediction"]


@pytest.mark.parametrize("kind", ["forest", "extra_trees", "boosting"])
def test_a_default_ensemble_of_rates_finds_the_risk_and_not_the_noise(api, kind):
    rows, new = policies(1500), policies(500, seed=1)
    true = 0.2 * (1 + 2 * (column(new, "age") < 30)) * (1 + (column(new, "area") == "town"))

    def error(**options):
        api.train(rows, **CLAIMS, kind=kind, **options)
        return np.mean((rates(api, new) - true) ** 2) / true.var()

    assert error() < min(0.5, error(min_samples_leaf=1, n_estimators=50) / 2)
    assert api.get()["options"]["min_samples_leaf"] == 1


def test_default_boosting_does_not_set_its_only_claim_aside(api):
    rows = [row | {"claims": int(at == 0)} for at, row in enumerate(policies(1200))]
    api.train(rows, **CLAIMS, kind="boosting")
    assert rates(api, rows) @ column(rows, "years") == pytest.approx(1, rel=0.2)
