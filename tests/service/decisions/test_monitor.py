"""The monitor, against pandas and scikit-learn on the same decisions."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from espalier.database import recorded
from espalier.database.ids import id_at
from espalier.operations.monitoring.period import _Sample
from espalier.operations.recorded.contents import contents_of
from tests.loans import loans
from tests.server import App, checked, codes, wait_until


@pytest.fixture
def decide_on(monkeypatch):
    """Record rows as of a moment, and return them as a frame with their answers."""

    def decide(api, moment, rows, **options):
        at = pd.Timestamp(moment).value
        monkeypatch.setattr("espalier.decisions.records.id_at", lambda _: id_at(at))
        answer = api.predict(rows, record=True, **options)
        frame = pd.DataFrame(rows).assign(decision=answer["decisions"], version=answer["version"])
        frame = frame.assign(prediction=answer["predictions"], moment=pd.Timestamp(moment))
        return frame.assign(bad=[p[0] for p in answer.get("probabilities", [[0]] * len(rows))])

    return decide


def tell(api, frame, target="y"):
    return api.post("/outcomes", frame[["decision", target]].to_dict("records"))


def monitor(api, fails=None, **query):
    return checked(api.http.get(f"/models/{api.model}/monitor", params=query), fails)


def alerts(api):
    return [{each["code"] for each in period["alerts"]} for period in monitor(api)["periods"]]


def weighted(rows):
    return [row | {"w": 1 + at % 3} for at, row in enumerate(rows)]


@pytest.mark.parametrize(("period", "frequency"), [("day", "D"), ("week", "W"), ("month", "M")])
def test_each_period_and_version_has_the_figures_of_its_own_rows(
    api, decide_on, monkeypatch, period, frequency
):
    monkeypatch.setattr(recorded, "_LONGEST_PAGE", 70)
    api.train(weighted(loans(600)), weight="w", max_depth=3)
    api.train(weighted(loans(600)), weight="w", kind="boosting", n_estimators=5)
    moments = [
        "2025-01-31 23:59:59.999",
        "2025-02-01",
        "2025-02-02 23:59",
        "2025-02-03",
        "2025-05-09",
    ]
    frame = pd.concat(
        decide_on(api, moment, weighted(loans(120, seed)), version=version)
        for seed, moment in enumerate(moments)
        for version in (1, 2)[: 1 + seed % 2]
    ).reset_index()
    frame["is_known"] = (frame.prediction == "good") | (frame.index % 4 == 0)
    tell(api, frame[frame.is_known].assign(y="good"))
    tell(api, frame[frame.is_known])
    parts = frame.groupby([frame.moment.dt.to_period(frequency).dt.start_time, "version"])
    found = monitor(api, period=period)["periods"]
    for each, ((start, version), part) in zip(found, parts, strict=True):
        known = part[part.is_known]
        is_bad, weights = known.y == "bad", known.w
        assert (each["start"], each["version"]) == (str(start.date()), version)
        assert (each["decisions"], each["outcomes"]) == (len(part), len(known))
        assert each["predicted"]["bad"] == pytest.approx((part.prediction == "bad").mean())
        assert each["coverage"] == pytest.approx(dict(part.groupby("prediction").is_known.mean()))
        assert [each["expected"]["bad"], each["observed"]["bad"], each["metrics"]["auc"]] == (
            pytest.approx(
                [
                    np.average(known.bad, weights=weights),
                    np.average(is_bad, weights=weights),
                    metrics.roc_auc_score(is_bad, known.bad, sample_weight=weights),
                ]
            )
        )
    within = monitor(api, period=period, since="2025-02-01", until="2025-02-02")["periods"]
    assert sum(each["decisions"] for each in within) == 360


def test_a_period_is_judged_as_evaluate_judges_the_same_rows(api, decide_on):
    def clustered(rows):
        return [row | {"household": at // 4} for at, row in enumerate(weighted(rows))]

    api.train(clustered(loans(600)), weight="w", group="household", max_depth=3)
    tell(api, decide_on(api, "2025-03-01", rows := clustered(loans(400, 1, raise_=40))))
    (period,), sent = monitor(api)["periods"], api.post("/evaluate", rows)
    assert period["drift"] == sent["drift"]
    for name in ("auc", "brier", "accuracy"):
        assert period["metrics"]["intervals"][name] == pytest.approx(
            sent["metrics"]["intervals"][name]
        )
    assert api.post("/evaluate", decisions={})["metrics"] == sent["metrics"]


def test_a_challenger_is_judged_on_the_champions_decisions(api, decide_on):
    api.train(loans(600), max_depth=1), api.train(loans(600), max_depth=3)
    decide_on(api, "2025-01-10", loans(50, 1), version=1)
    frame = decide_on(api, "2025-02-10", rows := loans(300, 2), version=1)
    tell(api, frame[is_approved := frame.prediction == "good"])
    rows = [
        row | {"y": row["y"] if kept else None} for row, kept in zip(rows, is_approved, strict=True)
    ]
    sent = api.post("/evaluate", rows, version=2, against=1)
    found = api.post("/evaluate", version=2, against=1, decisions={"since": "2025-02-01"})
    for swap in found["comparison"]["swaps"]:
        assert swap.pop("decisions") == frame.decision[swap["places"]].tolist()
    assert found["comparison"]["swaps"]
    assert found["comparison"]["coverage"] == {"bad": 0, "good": 1}
    assert "selective_outcomes" in codes(found)
    by_region = api.post("/evaluate", version=1, by="region", decisions={"since": "2025-02-01"})
    for group, (_, part) in zip(by_region["groups"], frame.groupby("region"), strict=True):
        assert group["outcomes"] == (part.prediction == "good").sum()
        assert group["coverage"] == {"bad": 0, "good": 1}
    for name in ("rows", "metrics", "coverage", "comparison"):
        assert found[name] == sent[name]
    lacking = decide_on(api, "2025-03-10", [{"income": 50}], version=1).decision[0]
    assert lacking in api.post("/evaluate", decisions={}, fails="missing_feature")["detail"]
    api.post("/evaluate", decisions={"until": "2024-12-31"}, fails="empty_table")
    api.post("/evaluate", rows, decisions={}, fails="conflicting_options")


def test_alerts_tell_a_moved_population_from_a_model_that_has_stopped_working(api, decide_on):
    api.train(loans(3000), folds=5)
    tell(api, decide_on(api, "2025-01-10", loans(1500, 1)))
    approved = decide_on(api, "2025-02-10", loans(1500, 2)).query("prediction == 'good'")
    tell(api, approved)
    decide_on(api, "2025-03-10", loans(1500, 3, raise_=60))
    frame = decide_on(api, "2025-04-10", loans(1500, 4))
    tell(api, frame.assign(y=frame.y.to_numpy()[::-1]))
    frame = decide_on(api, "2025-05-10", loans(1500, 5)).query("prediction == 'good'")
    tell(api, frame.assign(y=np.where(frame.ticket < 0.2, "bad", frame.y)))
    assert alerts(api) == [set(), set(), {"drift"}, {"performance"}, {"calibration"}]
    (alert,) = monitor(api)["periods"][-1]["alerts"]
    assert '0% of those predicted "bad" and 100% of those predicted "good"' in alert["message"]


def test_class_weights_raise_no_alert_of_calibration(api, decide_on):
    api.train(loans(3000), class_weight={"bad": 5}, max_depth=2)
    tell(api, decide_on(api, "2025-01-10", loans(1500, 1)))
    assert alerts(api) == [set()]


@pytest.mark.parametrize("options", [{"max_depth": 2}, {"kind": "forest", "n_estimators": 3}])
def test_a_regression_has_means(api, decide_on, options):
    api.train(loans(300), target="ticket", **options)
    frame = decide_on(api, "2025-01-10", loans(200, 1))
    tell(api, frame[:150].assign(ticket=frame.ticket[:150] + 1), "ticket")
    (period,) = monitor(api)["periods"]
    assert period["predicted"]["mean"] == pytest.approx(frame.prediction.mean())
    assert period["observed"]["mean"] == pytest.approx(frame.ticket[:150].mean() + 1)
    assert period["coverage"] == {"all": 0.75}
    assert "calibration" in {each["code"] for each in period["alerts"]}


@pytest.mark.parametrize("options", [{"max_depth": 2}, {"kind": "forest", "n_estimators": 3}])
def test_several_targets_each_have_their_metrics(api, options):
    api.train(loans(300), target=["y", "record"], **options)
    ids = api.predict(rows := loans(100, 1), record=True)["decisions"]
    api.post("/outcomes", [row | {"decision": id_} for row, id_ in zip(rows, ids, strict=True)])
    assert monitor(api)["periods"][0]["metrics"] == api.post("/evaluate", rows)["metrics"]


def test_what_cannot_be_monitored_says_why(api, decide_on):
    monitor(api, "model_not_found")
    api.train(loans(50))
    assert codes(monitor(api)) == {"no_decisions"}
    monitor(api, "invalid_option", since="last week")
    decide_on(api, "2020-01-01", loans(1)), decide_on(api, "2025-01-01", loans(1))
    monitor(api, "too_many_groups", period="day")


def test_the_sample_for_drift_is_even_over_its_pages():
    sample = _Sample(2000)
    for page in range(10):
        sample.add(contents_of([b'[null,{},%d,{"prediction":0}]' % page] * 2000))
    drawn = np.bincount(list(map(int, sample.rows)))
    assert (drawn.sum(), len(drawn)) == (2000, 10)
    assert np.abs(drawn - 200).max() < 45


def test_alerts_are_gauges_that_clear(tmp_path, decide_on):
    def gauge():
        series = r'espalier_alerts{code="drift",model="watched",version="1"} (\S+)'
        return re.findall(series, server.http.get("/metrics").text)

    with App(tmp_path, monitor_minutes=0.002) as server:
        (api := server.api("watched")).train(loans(1000), max_depth=2)
        months = pd.date_range(end=pd.Timestamp.now(), periods=3, freq="MS")
        decide_on(api, months[0], loans(500, 1, raise_=80))
        wait_until(lambda: gauge() == ["1.0"])
        for seed, month in enumerate(months[1:]):
            decide_on(api, month, loans(500, seed + 2))
        wait_until(lambda: gauge() == ["0.0"])
        assert alerts(api) == [{"drift"}, set(), set()]


def test_medians_of_skewed_amounts_raise_no_alert_of_calibration(api, decide_on):
    def claims(seed):
        return [row | {"y": 1000 * row["ticket"] ** 4, "ticket": 0} for row in loans(1000, seed)]

    api.train(claims(0), criterion="absolute_error", max_depth=1)
    tell(api, decide_on(api, "2025-01-10", claims(1)))
    (period,) = monitor(api)["periods"]
    assert period["observed"]["mean"] > 2 * period["expected"]["mean"]
    assert period["alerts"] == []
