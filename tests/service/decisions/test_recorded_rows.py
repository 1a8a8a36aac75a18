"""A log that callers of different habits wrote, against the same rows sent plainly."""

import numpy as np
import pandas as pd
import pytest

from tests.server import checked, codes


def cases(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": random.integers(300, 9000, rows),
            "debt": random.integers(1, 50, rows) * (random.random(rows) < 0.4),
            "opened": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(0, 365, rows), "D"),
            "code": random.choice(["1.200", "1200", "A"], rows),
            "w": random.integers(1000, 3000, rows),
        }
    )
    risk = 0.05 + 0.3 * (frame.amount > 4000) + 0.2 * (frame.debt == 0)
    risk += 0.2 * (frame.opened.dt.month > 6) + 0.2 * (frame.code == "1.200")
    frame["y"] = np.where(random.random(rows) < risk, "bad", "good")
    return frame.assign(opened=frame.opened.dt.strftime("%Y-%m-%d"))


def plain(frame):
    return frame.to_dict("records")


def spelled(frame, thousands, dates):
    written = {n: frame[n].map(lambda x: f"{x:,}".replace(",", thousands)) for n in ("amount", "w")}
    written["opened"] = pd.to_datetime(frame.opened).dt.strftime(dates)
    return frame.assign(**written).to_csv(sep=";", index=False)


def record(api, frame, table, **options):
    ids = api.predict(table, record=True, **options)["decisions"]
    api.post("/outcomes", plain(frame[["y"]].assign(decision=ids)))


def period_of(api):
    (period,) = checked(api.http.get(f"/models/{api.model}/monitor"))["periods"]
    return period


def assert_judged_as(api, frame, **options):
    sent, period = api.post("/evaluate", plain(frame), **options), period_of(api)
    found = api.post("/evaluate", decisions={}, **options)
    for part in ("metrics", "drift", "groups"):
        assert found[part] == sent[part]
    assert period["drift"] == sent["drift"]
    assert period["metrics"]["auc"] == pytest.approx(sent["metrics"]["auc"])
    return found


def test_each_row_keeps_the_spelling_that_it_was_scored_with(api):
    api.train(plain(cases(1500, 0)), weight="w", max_depth=4)
    german, american = cases(200, 1), cases(200, 2)
    record(api, german, spelled(german, ".", "%d.%m.%Y"), decimal=",")
    record(api, american, spelled(american, ",", "%m/%d/%Y"), decimal=".")
    assert_judged_as(api, pd.concat([german, american]), by="amount", bands=[2000])


def test_a_year_of_two_digits_keeps_the_century_of_its_training(api):
    def old(frame):
        return frame.assign(opened=frame.opened.str.replace("2024", "1924"))

    api.train(spelled(old(cases(1500, 0)), "", "%d/%m/%y"), last_year=1999, max_depth=4)
    record(api, frame := old(cases(200, 1)), spelled(frame, "", "%d/%m/%y"))
    assert_judged_as(api, frame)


def test_each_row_keeps_what_its_absent_keys_stood_for(api):
    api.train(plain(cases(1500, 0)), ignore=["w"], max_depth=4)
    sparse, gappy = cases(200, 1), cases(200, 2).astype({"debt": object})
    gappy.loc[:20, "debt"] = None
    for frame, absent, left_out in ((sparse, "zero", 0), (gappy, "missing", None)):
        rows = [{n: cell for n, cell in row.items() if cell != left_out} for row in plain(frame)]
        record(api, frame, rows, absent=absent)
    assert_judged_as(api, pd.concat([sparse, gappy]))


def test_a_row_without_its_weight_weighs_one_and_any_case_of_a_key_finds_its_group(api):
    api.train(plain(cases(1500, 0)), weight="w", max_depth=4)
    first, second = cases(200, 1), cases(200, 2)
    record(api, first, plain(first))
    record(api, second, plain(second.drop(columns="w").rename(columns=str.upper)))
    found = assert_judged_as(api, pd.concat([first, second.assign(w=1)]), by="code")
    assert "unweighted" in codes(found)


def test_a_feature_that_is_not_needed_does_not_drift_by_being_left_out(api):
    api.train(plain(cases(1500, 0)), ignore=["w"], max_depth=1)
    brief, whole = cases(300, 1), cases(300, 2)
    record(api, brief, plain(brief[["amount"]]), absent="missing")
    assert [each["feature"] for each in period_of(api)["drift"]["features"]] == ["amount"]
    api.train(plain(cases(1500, 0)), ignore=["w"], max_depth=4)
    warnings = api.post("/evaluate", decisions={})["warnings"]
    assert '"debt"' in next(each["message"] for each in warnings if each["code"] == "absent_keys")
    found, sent = (
        api.post("/evaluate", rows, version=1)["drift"]["features"]
        for rows in (plain(brief[["amount"]]) + plain(whole), plain(whole))
    )
    assert {each["feature"]: each["psi"] for each in found if each["feature"] != "amount"} == {
        each["feature"]: each["psi"] for each in sent if each["feature"] != "amount"
    }
