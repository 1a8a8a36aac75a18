"""/evaluate, /diagnose, cutoffs and the diff."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from tests.loans import loans
from tests.server import PENGUINS, codes, rows_of, without_intervals

TRAINING, LATER = loans(1500), loans(800, seed=1)


def column(rows, name):
    return np.array([row[name] for row in rows])


@pytest.mark.parametrize("limits", [{"max_depth": 4}, {}])
def test_class_metrics_are_scikit_learns(api, limits):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(LATER))
    later = [row | {"w": w} for row, w in zip(LATER, weights, strict=True)]
    api.train([row | {"w": 1} for row in TRAINING], weight="w", cutoff={"bad": 0.3}, **limits)
    scored, actual, by = api.predict(later), column(later, "y"), {"sample_weight": weights}
    good, found = np.array(scored["probabilities"])[:, 1], api.post("/evaluate", later)["metrics"]
    false, true, _ = metrics.roc_curve(actual == "good", good, **by)
    assert {
        name: found[name] for name in ("accuracy", "auc", "ks", "brier", "log_loss")
    } == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(actual, scored["predictions"], **by),
            "auc": metrics.roc_auc_score(actual, good, **by),
            "ks": np.abs(true - false).max(),
            "brier": metrics.brier_score_loss(actual == "good", good, **by),
            "log_loss": metrics.log_loss(actual, good, **by),
        }
    )
    expected = metrics.confusion_matrix(actual, scored["predictions"], **by)
    np.testing.assert_allclose(found["confusion_matrix"], expected)
    assert "unweighted" in codes(api.post("/evaluate", LATER))


def test_a_regression_is_evaluated_by_leaf_and_by_group(api):
    api.train(TRAINING, target="ticket", max_depth=2, min_samples_leaf=100)
    scored, actual = api.predict(LATER), column(LATER, "ticket")
    answer, predicted = api.post("/evaluate", LATER, by="region"), np.array(scored["predictions"])
    assert without_intervals(answer["metrics"]) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(actual, predicted),
            "mae": metrics.mean_absolute_error(actual, predicted),
            "r2": metrics.r2_score(actual, predicted),
        }
    )
    for leaf in answer["by_leaf"]:
        seen = actual[np.equal(scored["leaf_ids"], leaf["leaf"])]
        assert (leaf["rows"], leaf["observed"]) == (len(seen), pytest.approx(seen.mean()))
        assert leaf["interval"] == pytest.approx(stats.ttest_1samp(seen, 0).confidence_interval())
    north = column(LATER, "region") == "north"
    assert answer["groups"][0]["predicted"] == pytest.approx(predicted[north].mean())
    assert answer["groups"][0]["metrics"]["mae"] == pytest.approx(
        abs(actual - predicted)[north].mean()
    )


def test_groups_have_counts_and_intervals_with_or_without_outcomes(api):
    api.train(TRAINING, max_depth=2, ignore=["region"])
    later = [row | {"region": None} for row in LATER[:3]] + [
        row | {"y": None} for row in LATER[3:9]
    ]
    later += LATER[9:]
    groups = api.post("/evaluate", later, by="region")["groups"]
    assert [each["group"] for each in groups] == [None, "north", "south"]
    rows = [row for row in later if row["region"] == "south"]
    is_bad, actual = np.equal(api.predict(rows)["predictions"], "bad"), column(rows, "y")

    def wilson(flags):
        return pytest.approx(
            stats.binomtest(flags.sum(), len(flags)).proportion_ci(method="wilson")
        )

    assert (groups[2]["rows"], groups[2]["predicted"][0]) == (
        len(rows),
        pytest.approx(is_bad.mean()),
    )
    assert groups[2]["intervals"]["predicted"][0] == wilson(is_bad)
    assert groups[2]["intervals"]["recall"]["bad"] == wilson(is_bad[actual == "bad"])
    unlabelled = api.post("/evaluate", [row | {"y": None} for row in later], by="region")
    assert (unlabelled["metrics"], unlabelled["importance"]) == (None, None)
    assert "unlabelled" in codes(unlabelled)
    assert unlabelled["groups"][2]["predicted"] == groups[2]["predicted"]
    api.post("/evaluate", LATER, by="ticket", fails="too_many_groups")
    api.post("/evaluate", [], fails="empty_table")


def test_drift_is_flagged_only_where_it_is(api):
    api.train(TRAINING, max_depth=3, strict=True)
    assert "drift" not in codes(api.post("/evaluate", LATER[:25]))
    drift = api.post("/evaluate", loans(300, seed=2, raise_=60))["drift"]
    assert [each["feature"] for each in drift["features"] if each["drifted"]] == ["income"]
    assert drift["leaves"]["drifted"]
    assert "not_held_out" in codes(api.post("/evaluate", TRAINING))


def test_a_diagnosis_sees_through_noise_and_finds_the_twin(api):
    rows = [row | {"pay": row["income"] and row["income"] * 12} for row in TRAINING]
    version = api.train(rows, folds=5, prune=False, ignore=["region"])
    answer = api.post("/diagnose", compare=False)
    by_impurity = {each["name"]: each["importance"] for each in version["features"]}
    assert by_impurity["ticket"] > 2 * by_impurity["record"]
    ranked = [each["feature"] for each in answer["importance"] if each["impurity"]]
    assert ranked == ["income", "record", "ticket"]
    assert [each["column"] for each in answer["warnings"]] == ["ticket"]
    assert answer["correlated"] == [
        {"features": ["income", "pay"], "correlation": pytest.approx(1)}
    ]
    root, least = answer["stability"][0], min(each["survival"] for each in answer["stability"])
    assert (root["feature"], root["survival"], least < 0.8) == ("income", 1, True)
    assert 80 < root["threshold_range"][0] <= 89.5 <= root["threshold_range"][1] < 100
    assert answer["best_depth"] in (2, 3)
    for depth in (1, 4):
        expected = api.train(rows, folds=5, ignore=["region"], max_depth=depth)
        point = answer["depth_curve"][depth]
        assert point["leaves"] == expected["leaves"]
        for part in ("training", "validation"):
            assert point[part]["brier"] == pytest.approx(expected["metrics"][part]["brier"])
    assert api.post("/diagnose", version=1, compare=False) == answer
    assert (
        api.post("/evaluate", LATER, version=1, absent="missing")["importance"][0]["feature"]
        == "income"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"target": "species", "search": "lookahead", "max_depth": 2, "group": "year"},
        {"target": ["species", "sex"], "prune": True, "shrinkage": "auto"},
        {"target": ["body_mass_g", "year"], "task": "regression", "splitter": "histogram"},
        {"target": "sex", "missing": "surrogate", "loss": '{"male": {"female": 3}}'},
        {"target": "sex", "max_leaf_nodes": 1, "weight": "year"},
    ],
    ids=str,
)
def test_every_kind_of_tree_can_be_audited(api, options):
    version = api.train(PENGUINS, missing_values="NA", **options)
    answer = api.post("/evaluate", PENGUINS, by="island")
    assert without_intervals(answer["metrics"]) == version["metrics"]["training"]
    assert sum(each["rows"] for each in answer["groups"]) == 344
    assert len(api.post("/diagnose", resamples=2, folds=3, compare=False)["importance"]) == len(
        version["features"]
    )
    assert api.http.get(f"/models/{api.model}/versions/1/report").is_success
    assert api.get("diff", against=1)["outcomes"]["changed"] == 0


def test_a_cutoff_from_the_table_gives_the_recall_that_it_promised(api):
    api.train(TRAINING, max_depth=3, folds=5, favourable="good")
    table = api.get("cutoffs")
    assert (table["class"], table["method"], table["cutoffs"][-1]["share"]) == ("bad", "5-fold", 1)
    chosen = next(each for each in table["cutoffs"] if each["recall"] >= 0.9)
    held_out = api.post("/revise", cutoff={"bad": chosen["cutoff"]})["metrics"]["validation"]
    assert [chosen["recall"], chosen["precision"], chosen["specificity"]] == pytest.approx(
        [held_out["recall"]["bad"], held_out["precision"]["bad"], held_out["recall"]["good"]]
    )
    # As the version decides now, it has the folds' own figures.
    others = [each for each in table["cutoffs"] if each["share"] != table["in_force"]["share"]]
    assert len(others) == len(table["cutoffs"]) - 1
    for each in others:
        api.post("/revise", cutoff={"bad": each["cutoff"]})
        assert api.predict(TRAINING)["predictions"].count("bad") == round(each["share"] * 1500)
    assert api.get("cutoffs", **{"class": "good"})["class"] == "good"
    api.train(TRAINING, max_depth=3)
    assert api.get("cutoffs")["cutoffs"] == table["cutoffs"]
    api.train(TRAINING, keep_data=False)
    api.get("cutoffs", fails="data_not_kept")
    api.post("/diagnose", fails="data_not_kept")
    api.train(rows_of(x=[1, 2, 3], y="abc"))
    api.get("cutoffs", fails="conflicting_options")


def test_a_snipped_tree_is_diagnosed_as_it_stands(api):
    api.train(TRAINING, max_depth=2)
    api.prune(nodes=[1])
    answer = api.post("/diagnose", compare=False)
    given = np.array(api.predict(TRAINING)["probabilities"])[:, 1]
    bands = answer["calibration"]  # Most folds' trees have the same three leaves.
    alike = [band["rows"] for band in bands if np.abs(given - band["predicted"]).min() < 0.05]
    assert sum(alike) > 0.7 * len(TRAINING)
    assert "snipped_by_hand" in codes(answer) & codes(api.get("cutoffs"))


def test_rows_without_names_are_evaluated_as_they_were_trained(api):
    api.train(rows := [[1, 0, "a"], [5, 0, "b"]], target=-1)
    assert api.post("/evaluate", rows)["metrics"]["accuracy"] == 1
    assert api.post("/evaluate", [[1, 0]])["metrics"] is None


def test_the_diff_names_the_rules_and_the_rows_that_change(api):
    api.train(TRAINING, max_depth=4)
    api.get("diff", fails="invalid_option")
    api.prune(max_leaf_nodes=4)
    api.post("/revise", cutoff={"bad": 0.2})
    for new, old in ((2, 1), (3, 2), (3, 1)):
        answer = api.get("diff", new, **({"against": old} if old != new - 1 else {}))
        was, now = (api.predict(TRAINING, version=each)["predictions"] for each in (old, new))
        listed = {
            row: (each["from"]["prediction"], each["to"]["prediction"])
            for each in answer["outcomes"]["changes"]
            for row in each["rows"]
        }
        assert listed == {
            row: (a, b) for row, (a, b) in enumerate(zip(was, now, strict=True)) if a != b
        }
        assert answer["outcomes"]["changed"] == len(listed) > 0
        rules = answer["rules"]
        gone = {each["rule"] for each in rules["removed"] + [c["from"] for c in rules["changed"]]}
        assert gone == set(api.rules(old)) - set(api.rules(new))
    assert answer["options"] == {"cutoff": {"from": None, "to": {"bad": 0.2}}}
    api.train(rows_of(z=[1, 2], y="ab"))
    assert api.get("diff", against=1)["outcomes"] is None
