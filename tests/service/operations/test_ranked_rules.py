"""Ranked rules have the figures that pandas and SciPy find from each row's leaf."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from espalier.api import rules as rules_route
from tests.loans import loans
from tests.server import codes, rows_of

BY_SAMPLE = {"column": "sample", "levels": ["test"]}
FIGURES = ["rate", "lift", "cumulative_rows", "cumulative_class"]
ROWS = [
    row | {"sample": "test" if at % 4 == 0 else "train", "w": 1 + at % 7, "who": at // 4}
    for at, row in enumerate(loans(400))
]
FEATURES = {"features": ["income", "record", "ticket"], "holdout": BY_SAMPLE}


def routed(api):
    return pd.DataFrame(ROWS).assign(leaf=api.predict(ROWS)["leaf_ids"], one=1)


def twin(frame, outcome, weight, order):
    totals = frame.assign(events=outcome * frame[weight], total=frame[weight]).groupby("leaf")
    totals = totals[["events", "total", "one"]].sum().reindex(order, fill_value=0)
    rate = totals.events / totals.total
    return totals.assign(
        rate=rate,
        lift=rate / (totals.events.sum() / totals.total.sum()),
        cumulative_rows=totals.total.cumsum() / totals.total.sum(),
        cumulative_class=totals.events.cumsum() / totals.events.sum(),
    )


def assert_as_twin(answer, frame, outcome, weight="one"):
    rules, order = answer["rules"], [rule["leaf"] for rule in answer["rules"]]
    samples = {"training": ("train", rules), "holdout": ("test", [r["holdout"] for r in rules])}
    for name, (level, entries) in samples.items():
        wanted = twin(frame[frame["sample"] == level], outcome, weight, order)
        found = pd.DataFrame(entries)
        np.testing.assert_allclose(found[FIGURES].astype(float), wanted[FIGURES], atol=1e-12)
        assert found.get("rows", found.get("support")).tolist() == wanted.one.tolist()
        overall = wanted.events.sum() / wanted.total.sum()
        assert answer[name] == {"rows": wanted.one.sum(), "rate": pytest.approx(overall)}


def widths(answer):
    return np.array([np.ptp(rule["interval"]) for rule in answer["rules"]])


@pytest.mark.parametrize("keep_data", [True, False])
@pytest.mark.parametrize("weight", [None, "w"])
def test_rates_are_observed_ones_whatever_shifts_the_probabilities(api, weight, keep_data):
    shifts = {"class_weight": {"bad": 4}, "shrinkage": 30, "loss": {"bad": {"good": 2}}}
    api.train(ROWS, weight=weight, keep_data=keep_data, **FEATURES, **shifts)
    api.prune(max_leaf_nodes=40)
    answer, frame = api.get("rules", **{"class": "BAD"}), routed(api)
    assert (answer["class"], answer["target"]) == ("bad", "y")
    assert_as_twin(answer, frame, frame.y == "bad", weight or "one")
    ranks = [(round(rule["rate"], 9), rule["support"]) for rule in answer["rules"]]
    assert ranks == sorted(ranks, reverse=True)
    assert any(rule["holdout"]["rate"] is None for rule in answer["rules"])
    assert codes(answer) == ({"data_not_kept"} if weight and not keep_data else set())


def test_intervals_are_wilsons(api):
    api.train(ROWS, max_depth=2, **FEATURES)
    for rule in api.get("rules", **{"class": "good"})["rules"]:
        for figures, rows in ((rule, rule["support"]), (rule["holdout"], rule["holdout"]["rows"])):
            wanted = stats.binomtest(round(figures["rate"] * rows), rows).proportion_ci(
                0.95, "wilson"
            )
            assert figures["interval"] == pytest.approx(list(wanted))


def test_groups_and_uneven_weights_widen_the_training_intervals(api):
    found, options = {}, {"features": ["record"], "max_depth": 1}
    uneven = [row | {"w": 50 if at % 10 == 0 else 1} for at, row in enumerate(ROWS)]
    for name, rows, more in [
        ("plain", ROWS, {}),
        ("weighted", uneven, {"weight": "w"}),
        ("fourfold", [row | {"who": at} for at, row in enumerate(ROWS)] * 4, {"group": "who"}),
    ]:
        api.train(rows, **options, **more)
        found[name] = widths(api.get("rules", **{"class": "bad"}))
    assert found["fourfold"] == pytest.approx(found["plain"], rel=0.05)
    assert (found["weighted"] > 1.5 * found["plain"]).all()


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_a_regression_is_ranked_by_its_mean(api, criterion):
    options = FEATURES | {"features": ["record", "region"], "target": "ticket", "shrinkage": 9}
    api.train(ROWS, criterion=criterion, **options)
    answer, frame = api.get("rules", **{"class": "high"}), routed(api)
    assert_as_twin(answer, frame, frame.ticket)
    for rule in answer["rules"]:
        own = frame.ticket[(frame.leaf == rule["leaf"]) & (frame["sample"] == "train")]
        wanted = stats.ttest_1samp(own, 0).confidence_interval()
        assert rule["interval"] == pytest.approx(list(wanted), abs=1e-4)
    rates = [rule["rate"] for rule in answer["rules"]]
    assert [rule["rate"] for rule in api.get("rules", **{"class": "low"})["rules"]] == sorted(rates)
    assert rates == sorted(rates, reverse=True)
    api.get("rules", fails="unknown_class", **{"class": "bad"})
    api.train(ROWS, criterion=criterion, keep_data=False, **options)
    if criterion == "absolute_error":
        api.get("rules", fails="data_not_kept", **{"class": "high"})
    else:
        assert_as_twin(bare := api.get("rules", **{"class": "high"}), frame, frame.ticket)
        assert (bare["rules"][0]["interval"], codes(bare)) == (None, {"data_not_kept"})


def test_means_of_both_signs_have_no_lift(api):
    api.train(rows_of(x=[1, 1, 2, 2], y=[-1.5, -0.5, 4, 5]))
    first, _ = api.get("rules", **{"class": "high"})["rules"]
    assert [first[name] for name in FIGURES] == [4.5, None, 0.5, None]


@pytest.mark.parametrize("keep_data", [True, False])
def test_of_several_targets_one_is_named(api, keep_data):
    options = FEATURES | {"max_depth": 3, "keep_data": keep_data, "weight": "w"}
    api.train(ROWS, target=["y", "region"], **options)
    frame = routed(api)
    answer = api.get("rules", target="Region", **{"class": "south"})
    assert_as_twin(answer, frame, frame.region == "south", "w")
    api.get("rules", fails="invalid_option", **{"class": "south"})
    api.get("rules", fails="unknown_column", target="z", **{"class": "south"})
    api.get("rules", fails="conflicting_options", target="y")
    api.train(
        ROWS, target=["ticket", "who"], scale_targets=True, **options | {"features": ["record"]}
    )
    assert_as_twin(api.get("rules", target="who", **{"class": "low"}), f := routed(api), f.who, "w")


def test_an_ensemble_has_no_rules_to_rank(api):
    api.train(ROWS, kind="forest", n_estimators=2, **FEATURES)
    api.get("rules", fails="one_tree_only", **{"class": "bad"})


def test_text_and_csv_have_the_same_figures(server, api):
    api.train([row | {"y": f"={row['y']}"} for row in ROWS], max_depth=2, **FEATURES)
    path, query = f"/models/{api.model}/versions/1/rules", {"class": "=bad"}
    rules = api.get("rules", **query)["rules"]
    text, table = (
        server.http.get(path, params=query, headers={"Accept": each}).text
        for each in ("text/plain", "text/csv")
    )
    table = pd.read_csv(io.StringIO(table))
    for rule, row in zip(rules, table.to_dict("records"), strict=True):
        for name in ("leaf", "rule", "where", *FIGURES):
            assert row[name] == pytest.approx(rule[name])
        assert [row["holdout_low"], row["holdout_high"]] == pytest.approx(
            rule["holdout"]["interval"]
        )
        assert row["prediction"] == f"'{rule['prediction']}"
        assert f"Training: {rule['rate']:.1%} ({rule['interval'][0]:.1%} to" in text
        assert f"Holdout, {rule['holdout']['rows']} rows: {rule['holdout']['rate']:.1%}" in text
    plain = server.http.get(path, headers={"Accept": "text/csv"}).text
    assert plain.startswith("leaf,rule,prediction,support,where\r\n")


def test_conditions_stop_at_a_limit_and_say_so(api, monkeypatch):
    api.train(ROWS, max_depth=2)
    monkeypatch.setattr(rules_route, "_MOST_SQL", 1)
    answer = api.get("rules", **{"class": "bad"})
    assert [rule["where"] is None for rule in answer["rules"]] == [False, True, True, True]
    assert (codes(answer), answer["holdout"]) == ({"truncated"}, None)
