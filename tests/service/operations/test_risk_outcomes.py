"""Outcomes of claims and of survival: storing them, the monitor, and judging on the log."""

import numpy as np
import pytest
from scipy import stats

from tests.risks import CLAIMS, SURVIVAL, patients, policies
from tests.server import checked, codes


def decide(api, rows, *hidden, **planned):
    """Record the rows without their outcomes, and return them with their decisions."""
    sent = [{n: cell for n, cell in row.items() if n not in hidden} | planned for row in rows]
    ids = api.predict(sent, record=True)["decisions"]
    return [row | {"decision": each} for row, each in zip(rows, ids, strict=True)]


def period_of(api):
    return checked(api.http.get(f"/models/{api.model}/monitor"))["periods"][-1]


def alerts_of(api):
    return {each["code"]: each["message"] for each in period_of(api)["alerts"]}


def stored(api, row):
    decision = checked(api.http.get(f"/decisions/{row['decision']}"))
    return [each["outcome"] for each in decision["outcomes"]]


@pytest.mark.parametrize("kind", [{"max_depth": 2}, {"kind": "boosting", "n_estimators": 20}])
def test_claims_are_set_against_the_exposure_earned_so_far(api, kind):
    api.train(policies(2000), **CLAIMS, **kind)
    rows = decide(api, policies(400, 1), "claims", years=1)
    assert period_of(api)["totals"] is None
    api.post("/outcomes", [row | {"claims": 0, "years": 0.01} for row in rows[:301]])
    told = api.post("/outcomes", [*rows[:300], rows[300] | {"claims": 0, "years": 0}])
    assert (told["matched"], told["replaced"]) == (301, 301)
    assert stored(api, rows[0]) == [
        {"claims": 0, "exposure": 0.01},
        {"claims": rows[0]["claims"], "exposure": rows[0]["years"]},
    ]
    known, period = rows[:300], period_of(api)
    claims, years = sum(row["claims"] for row in known), [row["years"] for row in known]
    rates = api.predict(known)["predictions"]
    assert period["totals"] == {"claims": claims, "exposure": pytest.approx(sum(years))}
    assert period["expected"]["mean"] == pytest.approx(np.average(rates, weights=years))
    assert period["observed"]["mean"] == pytest.approx(claims / sum(years))
    exact = stats.gamma.ppf([0.025, 0.975], [claims, claims + 1]) / sum(years)
    assert period["intervals"]["mean"] == pytest.approx(exact)
    as_table, on_log = api.post("/evaluate", known), api.post("/evaluate", decisions={})
    for found in (period["metrics"], on_log["metrics"]):
        assert found["intervals"]["gini"] == pytest.approx(as_table["metrics"]["intervals"]["gini"])
        assert found["deviance"] == pytest.approx(as_table["metrics"]["deviance"])


def test_survival_takes_the_time_and_the_event_in_trainings_own_words(api):
    def coded(rows):
        return [row | {"died": 1 + row["died"]} for row in rows]

    event = {"column": "died", "levels": [2]}
    api.train(coded(patients(600)), **SURVIVAL | {"event": event}, max_depth=2)
    rows = decide(api, coded(patients(300, 1)), "days", "died")
    told = api.post(
        "/outcomes", [*rows[:298], rows[298] | {"died": None}, rows[299] | {"days": ""}]
    )
    assert (told["matched"], codes(told)) == (298, {"missing_target"})
    assert stored(api, rows[0]) == [{"time": rows[0]["days"], "event": rows[0]["died"] == 2}]
    as_table, period = api.post("/evaluate", rows[:298]), period_of(api)
    leaves = as_table["by_leaf"]
    expected = [each["expected"] for each in leaves]
    events = sum(row["died"] == 2 for row in rows[:298])
    assert period["totals"] == {"events": events, "expected": pytest.approx(sum(expected))}
    risks = [each["predicted"] for each in leaves]
    assert period["expected"]["mean"] == pytest.approx(np.average(risks, weights=expected))
    assert (
        period["metrics"] == as_table["metrics"] == api.post("/evaluate", decisions={})["metrics"]
    )


@pytest.mark.parametrize(
    ("make", "options", "second", "faults"),
    [
        (
            policies,
            CLAIMS,
            "years",
            [
                ({"claims": 1, "years": 0}, "invalid_exposure"),
                ({"years": None}, "invalid_exposure"),
                ({"years": -1}, "invalid_exposure"),
                ({"claims": -1}, "invalid_target"),
            ],
        ),
        (
            patients,
            SURVIVAL,
            "died",
            [({"days": -1}, "invalid_target"), ({"died": 2}, "ambiguous_event")],
        ),
    ],
)
def test_a_bad_outcome_is_named_and_nothing_is_stored(api, make, options, second, faults):
    api.train(make(300), **options, max_depth=1)
    rows = decide(api, make(4, 1))
    rows[0][options["target"]] = None
    for fault, code in faults:
        problem = api.post("/outcomes", [*rows[:3], rows[3] | fault], fails=code)
        assert [each["row"] for each in problem["errors"]] == [3]
    halves = [{name: row[name] for name in ("decision", options["target"])} for row in rows]
    assert f'"{second}"' in api.post("/outcomes", halves, fails="unknown_column")["detail"]
    assert api.post("/outcomes", rows[:1])["matched"] == 0
    assert stored(api, rows[1]) == []


@pytest.mark.parametrize(
    ("make", "options", "time", "columns"),
    [
        (policies, CLAIMS, "years", ["claims", "years"]),
        (patients, SURVIVAL, "days", ["days", "died"]),
    ],
)
def test_alerts_tell_a_higher_risk_from_a_lost_order(api, make, options, time, columns):
    api.train(make(3000), **options, max_depth=2, folds=2)
    rows = decide(api, make(1200, 1), *columns)
    api.post("/outcomes", rows)
    assert alerts_of(api) == {}
    api.post("/outcomes", [row | {time: row[time] / 2} for row in rows])
    ((code, message),) = alerts_of(api).items()
    count = sum(row.get("claims", row.get("died")) for row in rows)
    assert (code, f"come to {count:,}, where" in message) == ("calibration", True)
    swapped = zip(rows, rows[1:] + rows[:1], strict=True)
    api.post("/outcomes", [row | {name: other[name] for name in columns} for row, other in swapped])
    assert "performance" in alerts_of(api)


def test_the_log_lends_no_outcome_to_a_version_that_predicts_another_thing(api):
    api.train(policies(500), target="claims", criterion="poisson", ignore=["years"], max_depth=1)
    counts = decide(api, policies(30, 1), "claims")
    api.train(policies(500), **CLAIMS, max_depth=1)
    rates = decide(api, policies(50, 2), "claims")
    assert api.post("/outcomes", counts + rates)["matched"] == 80
    assert stored(api, counts[0]) == [counts[0]["claims"]]
    for version, own in ((1, counts), (2, rates)):
        found = api.post("/evaluate", decisions={}, version=version)
        assert found["metrics"] == api.post("/evaluate", own, version=version)["metrics"]
        (warning,) = (each for each in found["warnings"] if each["code"] == "different_outcomes")
        assert warning["count"] == 80 - len(own)
