"""Surrogates, losses, shrinkage, order, constraints and several outputs, as a caller sees them."""

import itertools
import json
import re

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.engine.rpart.comparison import compare
from tests.server import PENGUINS, ROOT, codes, rows_of
from tests.service.operations.test_versions import loans


def test_a_surrogate_places_a_gap_and_is_named(api):
    rows = rows_of(x=[1, 2, 3, 4, 8, 9], z=[10, 20, 30, 95, 80, 90], y="aaaabb")
    version = api.train(rows, missing="surrogate")
    root = api.nodes()[0]
    (surrogate,) = root["surrogates"]
    assert (root["threshold"], surrogate["feature"], surrogate["operator"], surrogate["value"]) == (
        6,
        "z",
        "<=",
        55,
    )
    assert (surrogate["agreement"], surrogate["adjusted_agreement"]) == pytest.approx((5 / 6, 0.5))
    assert api.predictions(x=[None] * 3, z=[85, 15, None]) == list("baa")
    explanation = api.explain({"x": None, "z": 85})
    assert explanation["rule"] == "IF x is missing AND z > 55 THEN y = b"
    assert (
        explanation["path"][0]["text"] == "x is missing, so a surrogate decides: z is 85, above 55"
    )
    assert api.explain({"x": None, "z": None})["path"][0]["via"] == "majority"
    assert [(each["required"], each["importance"]) for each in version["features"]] == [
        (True, pytest.approx(2 / 3)),
        (True, pytest.approx(1 / 3)),
    ]
    assert (
        api.train(rows, missing="surrogate", max_surrogates=0)["features"][1]["required"] is False
    )


def test_a_perfect_category_is_a_surrogate_though_rpart_discards_it(api):
    api.train(rows_of(a=[1, 2, 8, 9], c="sstt", y="ppqq"), missing="surrogate")
    assert api.predictions(a=[None, None], c="st") == ["p", "q"]


def test_splits_surrogates_and_predictions_agree_with_rpart(api):
    reference = json.loads((ROOT / "tests" / "engine" / "rpart" / "penguins.json").read_text())
    tally = compare(api, reference, PENGUINS.decode())
    assert [name for name in tally if name.startswith("other")] == []
    assert tally["same splits"] + tally["tied splits"] == 7
    assert tally["same predictions"] > 250


def test_a_loss_moves_the_decisions_but_not_the_probabilities(api):
    rows = rows_of(x=[0] * 10 + [1] * 10, y=["bad"] + ["good"] * 9 + ["bad"] * 3 + ["good"] * 7)
    version = api.train(rows, loss={"bad": {"good": 4}})
    answer = api.predict(rows_of(x=[0, 1]))
    assert answer["predictions"] == ["good", "bad"]
    np.testing.assert_allclose(answer["probabilities"], [[0.1, 0.9], [0.3, 0.7]])
    assert version["metrics"]["training"]["loss"] == pytest.approx((4 + 7) / 20)
    path = api.get("pruning", cost="error")["path"]
    assert [step["total_cost"] for step in path] == pytest.approx([11 / 20, 16 / 20])
    api.post("/revise", cutoff={"bad": 0.2}, fails="conflicting_options")


def test_a_loss_splits_as_its_altered_priors_do(api):
    def splits():
        return [(node["feature"], node.get("threshold")) for node in api.nodes()]

    api.train(loans(400), loss={"bad": {"good": 4}}, max_depth=4)
    by_loss = splits()
    api.train(loans(400), class_weight={"bad": 4}, max_depth=4)
    assert by_loss == splits()


def test_shrinkage_follows_its_formula_and_survives_pruning(api):
    rows = rows_of(x=[1, 2, 3, 4], y=[0, 2, 10, 12])
    api.train(rows, task="regression", shrinkage=4)
    first, second = -5 / (1 + 4 / 4), -1 / (1 + 4 / 2)
    assert api.predictions(x=[1, 4]) == pytest.approx([6 + first + second, 6 - first - second])
    assert api.prune(max_leaf_nodes=2, folds=0)["shrinkage"] == 4
    assert api.predictions(x=[1]) == [6 + first]
    assert api.prune(nodes=[0])["leaves"] == 1


def test_auto_shrinkage_takes_the_best_by_cross_validation(api):
    rows = loans(600)
    auto = api.train(rows, shrinkage="auto", folds=5, prune=False)
    scores = {
        strength: api.train(rows, shrinkage=strength, folds=5, prune=False)["metrics"][
            "validation"
        ]["brier"]
        for strength in (0, 10, 50, 200, 500)
    }
    assert auto["shrinkage"] > 0
    assert auto["metrics"]["validation"]["brier"] <= min(scores.values())
    assert api.train(rows, shrinkage=auto["shrinkage"])["digest"] == auto["digest"]
    assert api.prune(version=1)["digest"] == api.train(rows, shrinkage="auto", prune=True)["digest"]


def test_ordered_levels_are_cut_in_order_and_an_untrained_one_has_its_place(api):
    order = {"grade": ["low", "fair", "mid", "high", "top"]}
    api.train(rows_of(grade=["low", "mid", "high"] * 2, y="abaaba"), ordered=order)
    assert api.rules() == [
        "IF grade is one of low, fair THEN y = a",
        "IF grade is mid THEN y = b",
        "IF grade is one of high, top THEN y = a",
    ]
    assert api.nodes()[0]["levels"] == ["low", "fair"]
    assert codes(api.predict([{"grade": "Top"}])) == set()


@pytest.mark.parametrize(
    "options",
    [
        {"favourable": "good"},
        {"favourable": "bad", "shrinkage": 7, "missing": "surrogate"},
        {"favourable": "good", "loss": {"bad": {"good": 3}}, "splitter": "histogram"},
        {"favourable": "good", "search": "lookahead", "max_depth": 4},
        {"criterion": "squared_error", "shrinkage": 3},
        {"criterion": "absolute_error"},
        {"criterion": "poisson", "max_leaf_nodes": 40},
    ],
    ids=str,
)
def test_monotonic_constraints_hold_for_every_pair_after_pruning_too(api, options):
    random, grades = np.random.default_rng(0), ["c", "b", "a"]
    up = random.integers(0, 12, 600)
    grade = random.integers(0, 3, 600)
    free = random.integers(0, 6, 600)
    signal = np.sin(up) + up / 6 - grade / 2 + np.cos(free * up) + random.normal(size=600)
    labels = (
        np.where(signal > 0.5, "good", "bad") if "favourable" in options else np.exp(signal / 2)
    )
    rows = rows_of(
        up=up.tolist(), grade=[grades[g] for g in grade], free=free.tolist(), y=labels.tolist()
    )
    rows = [row | {name: None for name in ("up", "free") if random.random() < 0.1} for row in rows]
    monotonic = {"up": "increasing", "grade": "decreasing"}
    assert api.train(rows, monotonic=monotonic, ordered={"grade": grades}, **options)["leaves"] > 4
    api.prune(max_leaf_nodes=8, folds=0)
    grid = list(itertools.product([*range(12), None], grades, [*range(6), None]))
    for version in (1, 2):
        answer = api.predict(
            [list(row) for row in grid], columns=["up", "grade", "free"], version=version
        )
        values = np.array(answer.get("probabilities", answer["predictions"]))
        if "favourable" in options:
            values = values[:, answer["classes"].index(options["favourable"])]
        values = values.reshape(13, 3, 7)
        assert (np.diff(values[:12], axis=0) >= 0).all()
        assert (np.diff(values, axis=1) <= 0).all()
        assert len(np.unique(values)) > 2


def test_the_class_that_a_constraint_is_on_cannot_be_revised(api):
    api.train(loans(100), monotonic={"income": "increasing"}, favourable="good")
    api.post("/revise", favourable="bad", fails="conflicting_options")


@pytest.mark.parametrize("is_classes", [True, False])
def test_several_outputs_gain_a_level_of_list_and_agree_with_scikit_learn(api, is_classes):
    random = np.random.default_rng(0)
    table = random.normal(size=(400, 3)).round(3)
    targets = table[:, :2] + table[:, 2:] + random.normal(size=(400, 2))
    if is_classes:
        targets = np.column_stack([targets[:, 0] > 0, np.digitize(targets[:, 1], [-1, 1])])
    rows = [[*row, *labels] for row, labels in zip(table.tolist(), targets.tolist(), strict=True)]
    limits = {"max_depth": 3, "min_samples_leaf": 10}
    version = api.train(rows, columns=list("abcpq"), target=["p", "q"], folds=3, **limits)
    peer = (DecisionTreeClassifier if is_classes else DecisionTreeRegressor)(**limits).fit(
        table, targets
    )
    answer = api.predict(table.tolist(), version=1)
    np.testing.assert_allclose(answer["predictions"], peer.predict(table))
    np.testing.assert_allclose(
        [each["importance"] for each in version["features"]], peer.feature_importances_
    )
    assert set(version["metrics"]["training"]) == {"p", "q"} < set(version["metrics"]["validation"])
    if is_classes:
        assert answer["classes"] == [[0, 1], [0, 1, 2]]
        for output, expected in enumerate(peer.predict_proba(table)):
            np.testing.assert_allclose([row[output] for row in answer["probabilities"]], expected)
    row = dict(zip("abc", table[0], strict=True))
    explanation = api.explain(row)
    assert explanation["prediction"] == answer["predictions"][0]
    assert re.search(" THEN p [=≈] .* AND q [=≈] ", explanation["rule"])
    assert api.prune(cost="error")["target"] == ["p", "q"]
    body = {"model": api.model, "rows": [row]}
    assert (
        "prediction_q" in api.http.post("/predict", json=body, headers={"Accept": "text/csv"}).text
    )
    text = api.http.post("/explain", json=body, headers={"Accept": "text/plain"}).text
    assert re.search("q [=≈] ", text)


def test_targets_of_two_tasks_or_negative_counts_are_refused(api):
    rows = rows_of(x=[1, 5], p="ab", q=[-0.5, 1.5])
    api.train(rows, target=["p", "q"], fails="invalid_target")
    api.train(rows, target="q", criterion="poisson", fails="invalid_target")


def test_a_loss_does_not_weigh_a_surrogates_agreement(api):
    rows = rows_of(x=[1, 2, 3, 4, 8, 9], z=[10, 20, 30, 95, 80, 90], y="aaaabb")
    api.train(rows, missing="surrogate", loss={"b": {"a": 5}})
    root = api.nodes()[0]
    assert (root["surrogates"][0]["agreement"], root["missing"]) == (pytest.approx(5 / 6), "left")
