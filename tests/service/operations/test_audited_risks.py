"""Audits of claims and survival, against pandas, SciPy and scikit-learn on the same rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_poisson_deviance

from tests.risks import CLAIMS, SURVIVAL, patients, policies
from tests.server import codes


def garwood(count, exposure):
    low = stats.chi2.ppf(0.025, 2 * count) if count else 0
    return pytest.approx(np.array([low, stats.chi2.ppf(0.975, 2 * count + 2)]) / 2 / exposure)


def scored(api, rows):
    found = pd.DataFrame(api.post("/explain", rows)["explanations"])
    return pd.DataFrame(rows).assign(rate=found.prediction, leaf=found.leaf)


def without(rows, *names):
    return [{name: cell for name, cell in row.items() if name not in names} for row in rows]


def test_each_group_leaf_and_swap_has_its_claims_over_its_exposure(api):
    api.train(policies(1500), **CLAIMS, max_depth=1)
    api.train(policies(1500), **CLAIMS, max_depth=2)
    rows = policies(900, 1)
    frame = scored(api, rows).assign(old=api.predict(rows, version=1)["predictions"])
    found = api.post("/evaluate", rows, by="area", against=1, repeats=2)
    swaps = {each["direction"]: each for each in found["comparison"]["swaps"]}
    parts = [(each, frame[frame.area == each["group"]]) for each in found["groups"]]
    for each, part in parts:
        assert each["predicted"] == pytest.approx(np.average(part.rate, weights=part.years))
        each["interval"] = each["intervals"]["observed"]
    parts += [(each, frame[frame.leaf == each["leaf"]]) for each in found["by_leaf"]]
    for way, part in (
        ("up", frame[frame.rate > frame.old]),
        ("down", frame[frame.rate < frame.old]),
    ):
        assert swaps[way]["share"] == pytest.approx(len(part) / 900)
        assert swaps[way]["from"] == pytest.approx(np.average(part.old, weights=part.years))
        parts.append(
            (swaps[way] | {n: swaps[way][n]["mean"] for n in ("observed", "interval")}, part)
        )
    assert len(parts) == 8
    for each, part in parts:
        claims, years = part.claims.sum(), part.years.sum()
        assert (each["rows"], each["claims"]) == (len(part), claims)
        assert [each["exposure"], each["observed"]] == pytest.approx([years, claims / years])
        assert each["interval"] == garwood(claims, years)
    new, old = (
        mean_poisson_deviance(frame.claims / frame.years, rate, sample_weight=frame.years)
        for rate in (frame.rate, frame.old)
    )
    assert found["metrics"]["deviance"] == pytest.approx(new)
    assert found["comparison"]["differences"]["deviance"]["difference"] == pytest.approx(new - old)
    assert (found["metric"], found["importance"][0]["feature"]) == ("deviance", "age")


def test_survival_is_judged_by_observed_over_expected_events(api):
    rows = patients(500)
    api.train(rows, **SURVIVAL, max_depth=2, keep_data=True)
    found = api.post("/evaluate", rows, by="age", bands=[66], repeats=2)
    nodes = {node["id"]: node for node in api.nodes()}
    for each in found["by_leaf"]:
        for name in ("events", "expected", "interval"):
            assert each[name] == pytest.approx(nodes[each["leaf"]][name])
    young, old = found["groups"]
    assert young["events"] == sum(row["died"] for row in rows if row["age"] < 66)
    assert young["expected"] + old["expected"] == pytest.approx(sum(row["died"] for row in rows))
    assert old["intervals"]["observed"] == garwood(old["events"], old["expected"])
    assert old["predicted"] == pytest.approx(old["observed"], rel=0.05)
    assert set(old["ratios"]) == set(old["intervals"]) == {"predicted", "observed"}
    scores = {"deviance", "deviance_explained", "gini", "concordance"}
    assert set(found["metrics"]["intervals"]) == scores == set(found["metrics"]) - {"intervals"}
    assert found["overlap"]["training_rows"] == 500


@pytest.mark.parametrize(
    ("make", "options", "second"), [(policies, CLAIMS, "years"), (patients, SURVIVAL, "died")]
)
def test_drift_needs_no_outcome_but_half_of_one_is_refused(api, make, options, second):
    api.train(make(600), **options, max_depth=2)
    rows = make(300, 1)
    whole = api.post("/evaluate", rows, repeats=2)
    bare = api.post("/evaluate", without(rows, options["target"], second), by="noise", bands=2)
    assert (bare["metrics"], bare["drift"]) == (None, whole["drift"])
    assert [each["rows"] for each in bare["by_leaf"]] == [each["rows"] for each in whole["by_leaf"]]
    problem = api.post("/evaluate", without(rows, second), fails="unknown_column")
    assert f'"{second}"' in problem["detail"]


def test_a_mean_rate_weighs_by_exposure_even_where_claims_are_unknown(api):
    api.train(policies(800), **CLAIMS, max_depth=2)
    rows = policies(200, 1)
    frame = scored(api, rows)
    some = rows[:50] + without(rows[50:], "claims")
    for table, coverage in ((without(rows, "claims"), 0), (some, 0.25)):
        found = api.post("/evaluate", table, by="area", repeats=2)
        part = frame[frame.area == "town"]
        assert found["groups"][1]["predicted"] == pytest.approx(
            np.average(part.rate, weights=part.years)
        )
        assert found["coverage"] == {"all": coverage}


def test_across_baselines_only_concordance_is_compared(api):
    api.train(patients(400), **SURVIVAL, max_depth=2)
    api.prune(max_leaf_nodes=2)
    api.train([row for row in patients(600, 2) if row["age"] > 60], **SURVIVAL, max_depth=1)
    rows = patients(300, 1)
    alike = api.post("/evaluate", rows, version=2, against=1, repeats=2)
    assert "deviance" in alike["comparison"]["differences"]
    assert "different_baselines" not in codes(alike) | codes(api.get("diff", 2))
    found = api.post("/evaluate", rows, against=2, repeats=2)
    assert found["comparison"]["metrics"] == alike["metrics"]
    ((name, difference),) = found["comparison"]["differences"].items()
    assert name == "concordance"
    assert difference["difference"] == pytest.approx(
        found["metrics"][name] - alike["metrics"][name]
    )
    assert "different_baselines" in codes(found)
    assert "different_baselines" in codes(changes := api.get("diff", against=2))
    assert {"events", "expected", "interval", "median"} < set(changes["rules"]["removed"][0])


def test_a_rate_is_not_compared_with_a_plain_count(api):
    api.train(policies(300), target="claims", criterion="poisson", max_depth=1)
    api.train(policies(300), **CLAIMS, max_depth=1)
    problem = api.post("/evaluate", policies(50), against=1, fails="different_outcomes")
    assert 'the exposure "years"' in problem["detail"]


@pytest.mark.parametrize("weight", [None, "w"])
def test_ranked_rules_tell_rows_from_exposure(api, weight):
    rows = [row | {"w": 3, "late": at >= 1000} for at, row in enumerate(policies(1500))]
    holdout = {"column": "late", "levels": [True]}
    options = {"weight": weight, "keep_data": True} if weight else {"ignore": ["w"]}
    api.train(rows, **CLAIMS, max_depth=2, holdout=holdout, **options)
    found, frame, size = (
        api.get("rules", **{"class": "high"}),
        scored(api, rows),
        3 if weight else 1,
    )
    assert not found["warnings"]
    for sample, part in (("training", frame[:1000]), ("holdout", frame[1000:])):
        assert found[sample]["rate"] == pytest.approx(part.claims.sum() / part.years.sum())
        assert found[sample]["claims"] == size * part.claims.sum()
        above = []
        for rule in found["rules"]:
            above.append(rule["leaf"])
            own, so_far = part[part.leaf == rule["leaf"]], part[part.leaf.isin(above)]
            figures = rule.get(sample, rule)
            assert figures["claims"] == size * own.claims.sum()
            assert figures["interval"] == garwood(own.claims.sum(), own.years.sum())
            shares = [figures[f"cumulative_{name}"] for name in ("rows", "exposure", "class")]
            totals = [len(so_far), so_far.years.sum(), so_far.claims.sum()]
            assert shares == pytest.approx(
                np.divide(totals, [len(part), part.years.sum(), part.claims.sum()])
            )


@pytest.mark.parametrize(
    ("rows", "options", "names"),
    [
        (policies(1200), CLAIMS, ("claims", "exposure", "claims")),
        (patients(400), SURVIVAL, ("events", "expected", "died")),
    ],
    ids=["claims", "survival"],
)
def test_a_diagnosis_goes_by_deviance(api, rows, options, names):
    version = api.train(rows, **options, max_depth=2, keep_data=True, folds=2)
    found = api.post("/diagnose", folds=2, resamples=4, repeats=2)
    counted, against, column = names
    bands = found["calibration"]
    assert sum(each[counted] for each in bands) == sum(row[column] for row in rows)
    for each in bands:
        assert each["observed"] == pytest.approx(each[counted] / each[against])
        assert each["interval"] == garwood(each[counted], each[against])
    assert found["metric"] == "deviance"
    assert [each["feature"] for each in found["importance"]][::2] == ["age", "noise"]
    for each in found["depth_curve"]:
        assert each["error"] == pytest.approx(each["validation"]["deviance"], rel=0.01)
    assert 1 <= found["best_depth"] <= 3
    scores = {each["kind"]: each["validation"] for each in found["alternatives"]}
    assert scores["tree"]["deviance"] == pytest.approx(version["metrics"]["validation"]["deviance"])
    for kind in ("forest", "boosting"):
        assert scores[kind].keys() == scores["tree"].keys()
        assert scores[kind]["deviance_explained"] > 0


def test_a_fold_without_events_leaves_the_curves_finite(api):
    rows = [row | {"died": int(at == 3)} for at, row in enumerate(patients(60))]
    api.train(rows, **SURVIVAL, max_depth=1, keep_data=True)
    found = api.post("/diagnose", resamples=4, compare=False)
    for each in found["pruning_curve"]:
        assert 0 < each["error"] < 100
        assert 0 < each["standard_error"] < 100
