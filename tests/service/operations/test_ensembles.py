import numpy as np
import pytest

from tests.loans import loans
from tests.server import PENGUINS, checked, rows_of, without_intervals

KINDS = ["forest", "extra_trees", "boosting"]
TRAINING, LATER = loans(600), loans(200, seed=1)
POOR = {"income": 40, "record": "yes", "ticket": 0.5, "region": "north"}


@pytest.mark.parametrize("kind", KINDS)
def test_an_ensemble_is_served_explained_recorded_and_audited(api, kind):
    api.train(TRAINING, max_depth=2)
    options = {"kind": kind, "n_estimators": 12, "min_samples_leaf": 15, "favourable": "good"}
    version = api.post("/train", TRAINING, target="y", **options)
    method = "out-of-bag" if kind == "forest" else "5-fold"
    assert (version["trees"], version["rows"], version["metrics"]["validation"]["method"]) == (
        12,
        600,
        method,
    )
    api.promote(2)
    assert "leaf_ids" not in api.predict(LATER)
    answer = api.post("/explain", [POOR], include=["reasons"], record=True)
    (found,) = answer["explanations"]
    shapley, good = found["contributions"], api.predict([POOR])["probabilities"][0][1]
    assert shapley["output"] == pytest.approx(
        np.log(good / (1 - good)) if kind == "boosting" else good
    )
    assert shapley["base"] + sum(shapley["values"].values()) == pytest.approx(shapley["output"])
    assert {each["text"] for each in found["reasons"][:2]} == {"income is 40", "record is yes"}
    assert (len(found["trees"]), "3 of the model's 12 trees" in found["note"]) == (3, True)
    replay = checked(api.http.get(f"/decisions/{answer['decisions'][0]}"))
    assert (replay["matches"], replay["explanation"]) == (True, found)
    evaluation = without_intervals(api.post("/evaluate", TRAINING, by="region"))
    assert (evaluation["metrics"], evaluation["by_leaf"]) == (version["metrics"]["training"], None)
    assert api.post("/diagnose", folds=2)["importance"][0]["feature"] == "income"
    cutoff = next(each for each in api.get("cutoffs")["cutoffs"] if each["recall"] >= 0.9)
    revised = api.post("/revise", cutoff={"bad": cutoff["cutoff"]})["metrics"]
    assert revised["validation"]["recall"]["bad"] == pytest.approx(cutoff["recall"])
    scores = api.post("/evaluate", TRAINING, version=3)["metrics"]
    assert revised["training"] == without_intervals(scores)
    was, now = (api.predict(TRAINING, version=each)["predictions"] for each in (1, 3))
    assert api.get("diff", against=1)["outcomes"]["changed"] == np.not_equal(was, now).sum()
    assert "of 12 trees" in api.http.get(f"/models/{api.model}/versions/2/report").text


def test_an_ensemble_answers_in_every_format(api):
    api.train(rows_of(x=[1, 9] * 9, y="ab" * 9), kind="forest", n_estimators=3)
    body = {"model": api.model, "rows": [{"x": 9}]}
    text = api.http.post("/predict", json=body, headers={"Accept": "text/csv"}).text
    assert text.split() == ["prediction,probability_a,probability_b", "b,0.0,1.0"]
    assert (
        "None decides alone"
        in api.http.post("/explain", json=body, headers={"Accept": "text/plain"}).text
    )
    tensor = {"name": "x", "shape": [1], "datatype": "FP64", "data": [9]}
    assert checked(api.http.post(f"/v2/models/{api.model}/infer", json={"inputs": [tensor]}))[
        "outputs"
    ][0]["data"] == ["b"]
    assert len(checked(api.http.get(f"/v2/models/{api.model}"))["outputs"]) == 2
    assert api.predict([])["predictions"] == api.post("/explain", [])["explanations"] == []


def test_what_needs_one_tree_or_another_kind_is_refused(api):
    api.train(TRAINING, kind="forest", n_estimators=1, favourable="good")
    api.prune(fails="one_tree_only")
    api.post("/explain", [POOR], include=["counterfactuals"], fails="one_tree_only")
    for part in ("rules", "tree", "pruning"):
        api.get(part, fails="one_tree_only")
    for options in (
        {"n_estimators": 100},
        {"kind": "forest", "learning_rate": 0.5},
        {"kind": "forest", "prune": True},
        {"kind": "extra_trees", "splitter": "histogram"},
        {"kind": "boosting", "criterion": "entropy"},
        {"kind": "boosting", "missing": "surrogate"},
        {"kind": "boosting", "n_iter_no_change": 3},
        {"kind": "boosting", "target": ["y", "region"]},
    ):
        api.train(TRAINING, **options, fails="conflicting_options")
    api.train(TRAINING, kind="forest", max_features=5, fails="invalid_option")
    api.train(rows_of(x=[1, 2], y="aa"), kind="boosting", fails="invalid_target")


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "boosting", "target": "species", "early_stopping": True},
        {"kind": "boosting", "target": "body_mass_g", "criterion": "poisson", "subsample": 0.5},
        {"kind": "boosting", "target": "sex", "class_weight": "balanced", "max_features": 0.5},
        {"kind": "forest", "target": ["species", "sex"], "splitter": "histogram"},
        {
            "kind": "forest",
            "target": "body_mass_g",
            "criterion": "absolute_error",
            "max_features": 2,
        },
        {
            "kind": "extra_trees",
            "target": "sex",
            "loss": '{"male": {"female": 3}}',
            "weight": "year",
        },
    ],
    ids=str,
)
def test_options_combine_and_the_stored_ensemble_scores_as_the_fitted_one(api, options):
    version = api.train(PENGUINS, missing_values="NA", n_estimators=8, **options)
    scores = api.post("/evaluate", PENGUINS)["metrics"]
    assert without_intervals(scores) == version["metrics"]["training"]
    assert len(api.post("/explain", PENGUINS)["explanations"]) == 344
    again = api.train(PENGUINS, missing_values="NA", n_estimators=8, seed=1, **options)
    assert again["digest"] != version["digest"]


def test_a_diagnosis_gives_the_price_of_being_readable(api):
    sums = np.random.default_rng(0).normal(size=(300, 4))
    table = [[*row, row.sum()] for row in sums]
    version = api.train(table, target=-1, max_depth=3, folds=2)
    found = {
        each["kind"]: each["validation"] for each in api.post("/diagnose", folds=2)["alternatives"]
    }
    for kind in ("forest", "boosting"):
        alone = api.train(table, target=-1, kind=kind, folds=2)["metrics"]["validation"]
        assert found[kind]["r2"] == alone["r2"] > found["tree"]["r2"] + 0.2
    assert found["tree"]["r2"] == version["metrics"]["validation"]["r2"]
