"""Scores that new rows will bear out, and warnings where they cannot be trusted."""

from datetime import date, timedelta

import numpy as np
import pytest
from scipy.stats import chi2

from tests.loans import loans
from tests.server import PENGUINS, checked, codes, rows_of

TABLE = loans(600)


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    features = {name: random.normal(size=rows).round(3).tolist() for name in "abc"}
    return rows_of(**features, y=random.choice(["no", "yes"], rows).tolist())


def flights(rows=3000):
    """Each day has its own weather, which says nothing of later days."""
    random = np.random.default_rng(0)
    days, hours = random.integers(0, 60, rows), random.integers(5, 23, rows)
    risk = 0.05 + 0.7 * (random.random(60) < 0.4)[days] + 0.2 * (hours > 16)
    return rows_of(
        day=[str(date(2024, 1, 1) + timedelta(int(day))) for day in days],
        hour=hours.tolist(),
        y=np.where(random.random(rows) < risk, "late", "on time").tolist(),
    )


def warned(version, code):
    return {each["column"] for each in version["warnings"] if each["code"] == code}


@pytest.mark.parametrize("options", [{}, {"kind": "boosting", "n_estimators": 20}], ids=str)
def test_a_model_that_splits_on_a_date_leads_with_its_score_on_later_rows(api, options):
    version = api.post("/train", flights(), target="y", **options)
    usual, later = (version["metrics"][name] for name in ("validation", "forward"))
    assert usual["auc"] > 0.8 > 0.7 > later["auc"] == version["scores"]["auc"]
    assert (later["method"], "worse_later" in codes(version)) == ("forward 5-fold along day", True)
    answer = api.get("cutoffs", recall=0.5, **{"class": "late"})
    revised = api.post("/revise", cutoff={"late": answer["chosen"]["cutoff"]})["metrics"]["forward"]
    assert answer["method"] == later["method"]
    assert revised["recall"]["late"] == pytest.approx(answer["chosen"]["recall"])


def test_pruning_and_the_report_keep_the_forward_score(api):
    api.post("/train", flights(1000), target="y")
    later = api.prune(max_leaf_nodes=12)["metrics"]["forward"]
    report = api.http.get(f"/models/{api.model}/versions/2/report").text
    assert f"<b>{later['auc']:.3f}</b>AUC, on later rows" in report
    assert "forward" not in api.prune(max_leaf_nodes=1)["metrics"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kind": "forest", "n_estimators": 5},
        {"kind": "boosting", "n_estimators": 5, "early_stopping": True},
    ],
    ids=str,
)
def test_time_is_no_feature_and_every_fold_is_tested_on_later_rows(api, options):
    # The rule turns over late, which only a fold that had seen later rows could know.
    x = np.random.default_rng(0).integers(0, 2, 400)
    table = rows_of(when=range(400), x=x.tolist(), y=(x ^ (np.arange(400) >= 300)).tolist())
    version = api.train(table, time="when", folds=2, max_depth=1, **options)
    validation = version["metrics"]["validation"]
    assert [each["name"] for each in version["features"]] == ["x"]
    assert (validation["method"], np.sum(validation["confusion_matrix"])) == ("forward 2-fold", 200)
    assert validation["accuracy"] == 0.5  # Right in the first fold, and wrong in the second.
    diagnosis = api.post("/diagnose", folds=2, resamples=2, compare=not options)
    assert sum(band["rows"] for band in diagnosis["calibration"]) == 200


def test_time_must_put_every_row_in_order(api):
    table = [row | {"when": 2020 + at % 3} for at, row in enumerate(TABLE)]
    version = api.post("/train", table, target="y", time="when")
    assert version["pruning"]["chosen_by"] == "cross_validation"
    assert api.prune()["metrics"]["validation"]["method"] == "forward 1-fold"
    api.train([*table, TABLE[0] | {"when": None}], time="when", folds=2, fails="invalid_cell")
    api.train(table, time="region", folds=2, fails="invalid_cell")
    assert api.post("/train", table, target="y", time="when", group="region")["pruning"]
    api.train(table, time="y", fails="conflicting_options")


@pytest.mark.parametrize(
    "options", [{"folds": 5, "prune": False}, {}, {"kind": "forest", "n_estimators": 10}], ids=str
)
def test_copies_of_a_row_share_a_fold(api, options):
    version = api.post("/train", noise(150) * 5, target="y", **options)
    assert version["metrics"]["validation"]["accuracy"] == pytest.approx(0.5, abs=0.12)
    assert "repeated_rows" in codes(version)


@pytest.mark.parametrize("option", ["group", "time"])
def test_copies_are_kept_apart_beside_a_group_or_a_time(api, option):
    places = np.random.default_rng(0).permutation(750) // 10
    table = [row | {"g": int(g)} for row, g in zip(noise(150) * 5, places, strict=True)]
    version = api.train(table, folds=5, prune=False, **{option: "g"})
    assert version["metrics"]["validation"]["accuracy"] < 0.7


def test_a_table_of_few_distinct_rows_is_left_alone(api):
    random = np.random.default_rng(0)
    deck, is_woman = random.integers(0, 4, 1000), random.random(1000) < 0.3
    table = rows_of(deck=deck.tolist(), woman=is_woman.tolist(), y=(is_woman & (deck < 3)).tolist())
    version = api.post("/train", table, target="y")
    assert (version["metrics"]["validation"]["accuracy"], codes(version)) == (1, set())
    assert api.post("/evaluate", table[:300])["overlap"]["training_rows"] == 0


def test_training_rows_among_those_evaluated_are_counted_and_set_apart(api):
    training, new = noise(600), noise(300, seed=1)
    api.train([row | {"note": "x"} for row in training], ignore=["note"])
    apart, mixed = api.post("/evaluate", new), api.post("/evaluate", training[::3] + new)
    assert (apart["overlap"]["training_rows"], "not_held_out" in codes(apart)) == (0, False)
    expected = {"training_rows": 200, "new_rows": 300, "new_metrics": apart["metrics"]}
    assert (mixed["overlap"], "not_held_out" in codes(mixed)) == (expected, True)
    as_csv = "\n".join(["y,c,b,a", *("{y},{c},{b},{a}".format(**row) for row in training[::3])])
    expected = {"training_rows": 200, "new_rows": 0, "new_metrics": None}
    assert api.post("/evaluate", as_csv)["overlap"] == expected


def test_training_rows_never_choose_a_pruning(api):
    api.train(TABLE)
    new = loans(300, seed=1)
    mixed = api.prune(TABLE + new, version=1)
    assert mixed["digest"] == api.prune(new, version=1)["digest"]
    same = api.prune(TABLE, version=1)
    assert same["digest"] == api.prune(version=1)["digest"]
    assert "not_held_out" in codes(mixed) & codes(same)
    api.train(TABLE, keep_data=False)
    assert "data_not_kept" in codes(api.prune(TABLE)) & codes(api.post("/evaluate", TABLE))


def test_a_leak_is_named(api):
    random = np.random.default_rng(0)
    table = [
        row
        | {"status": {"bad": "closed", "good": "open"}[row["y"]], "serial": 3 * at}
        | {"cause": str(random.choice([*"abc", ""])) if row["y"] == "bad" else None}
        for at, row in enumerate(sorted(TABLE, key=lambda row: row["y"]))
    ]
    assert warned(api.train(table), "possible_leak") == {"status", "serial", "cause"}
    prices = [row | {"y": row["ticket"] * 100, "tax": row["ticket"] * 19} for row in TABLE]
    assert warned(api.train(prices, ignore=["ticket"]), "possible_leak") == {"tax"}
    for target in ("species", "sex", "island", "body_mass_g"):
        assert {"possible_leak", "possible_sentinel"}.isdisjoint(
            codes(api.train(PENGUINS, target=target))
        )


def test_a_code_for_a_gap_and_a_constant_target_are_named(api):
    table = [row | {"co": -200 if at % 6 == 0 else 1 + at % 12} for at, row in enumerate(TABLE)]
    (warning,) = api.train(table)["warnings"]
    assert (warning["code"], warning["column"]) == ("possible_sentinel", "co")
    assert "missing_values" in warning["message"]
    assert codes(api.train(table, missing_values=[-200])) == set()
    for only in ("yes", 2.5):
        version = api.post("/train", [row | {"y": only} for row in TABLE], target="y")
        assert warned(version, "constant_target") == {"y"}


@pytest.mark.parametrize(("heap", "now"), [(0, -999), (10, 9999), (5, 4.999), (5, None)])
def test_a_heap_of_rows_that_moves_is_drift(api, heap, now):
    random = np.random.default_rng(0)

    def table(value):
        x = [value if random.random() < 0.6 else random.uniform(0, 10) for _ in range(1000)]
        return rows_of(x=x, y=random.choice(["a", "b"], 1000).tolist())

    api.train(table(heap), max_depth=2)
    for value, has_drifted in ((heap, False), (now, True)):
        (feature,) = api.post("/evaluate", table(value))["drift"]["features"]
        assert feature["drifted"] is has_drifted


def test_a_count_has_an_exact_interval(api):
    api.train(rows_of(x=[0, 0, 1, 1], y=[0, 1, 2, 5]), criterion="poisson")
    table = rows_of(x=[0] * 40 + [1] * 40, y=[1] + [0] * 79)
    answer = api.post("/evaluate", table, by="x")
    expected = [chi2.ppf([0.025, 0.975], [2, 4]) / 80, [0, chi2.ppf(0.975, 2) / 80]]
    np.testing.assert_allclose([each["interval"] for each in answer["by_leaf"]], expected)
    np.testing.assert_allclose([g["intervals"]["observed"] for g in answer["groups"]], expected)


def test_a_snipped_tree_is_judged_on_held_out_rows_like_the_ensembles_beside_it(api):
    api.train(noise(300))
    snipped = api.prune(nodes=[next(n["id"] for n in api.nodes()[7:] if n["left"])])
    diagnosis = api.post("/diagnose", resamples=2, folds=3)
    assert snipped["metrics"]["training"]["accuracy"] > 0.8
    assert max(each["validation"]["accuracy"] for each in diagnosis["alternatives"]) < 0.62
    assert (api.get("cutoffs")["method"], "snipped_by_hand" in codes(diagnosis)) == ("5-fold", True)
    api.train(TABLE)
    api.prune(nodes=[1, 2])
    snipped = api.post("/diagnose", resamples=2, compare=False)["importance"]
    assert [each["feature"] for each in snipped if each["importance"]] == ["income"]


def test_a_cutoffs_confusion_matrix_holds_whole_rows(api):
    api.post("/train", TABLE, target="y")
    for cutoff in (0.1, 0.33, 0.8):
        matrix = api.post("/revise", cutoff={"bad": cutoff})["metrics"]["validation"]
        matrix = matrix["confusion_matrix"]
        assert {type(count) for row in matrix for count in row} == {int}
        assert sum(matrix[0]) == sum(row["y"] == "bad" for row in TABLE)


def test_a_recall_gets_the_highest_cutoff_that_reaches_it_or_a_statement(api):
    api.post("/train", TABLE, target="y")
    answer = api.get("cutoffs", recall=0.85, **{"class": "bad"})
    assert answer["chosen"] == next(each for each in answer["cutoffs"] if each["recall"] >= 0.85)
    assert answer["chosen"]["cutoff"] > 0
    assert [each["flags_everyone"] for each in answer["cutoffs"]][-2:] == [False, True]
    revised = api.post("/revise", cutoff={"bad": answer["chosen"]["cutoff"]})
    assert revised["metrics"]["validation"]["recall"]["bad"] == answer["chosen"]["recall"]
    api.train(TABLE)
    answer = api.get("cutoffs", recall=0.95, **{"class": "bad"})
    assert (answer["chosen"], "only by flagging everyone" in answer["note"]) == (None, True)
    checked(api.http.get(f"/models/{api.model}/versions/1/cutoffs?recall=2"), "invalid_option")
