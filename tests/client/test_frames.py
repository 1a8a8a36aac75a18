import io
import warnings

import numpy as np
import pandas as pd
import pytest

from espalier import TreeClassifier
from espalier_client import EspalierError, EspalierWarning
from tests.loans import loans
from tests.risks import patients, policies

pytestmark = pytest.mark.filterwarnings("ignore::espalier_client.EspalierWarning")

EVERYTHING = ["reasons", "counterfactuals", "contributions"]


def indexed(rows):
    """A frame whose index has repeats, and no order."""
    frame = pd.DataFrame(rows)
    return frame.set_axis(pd.Index([f"r{at * 7 % 31}" for at in range(len(frame))], name="ref"))


def assert_is_the_csv(frame, response):
    theirs = pd.read_csv(io.StringIO(response.text))
    ours = frame.reset_index(drop=True)[theirs.columns]
    pd.testing.assert_frame_equal(*(each.astype(object).fillna("") for each in (ours, theirs)))


@pytest.mark.parametrize(
    ("rows", "training", "asked"),
    [
        (loans(300), {"target": "y", "favourable": "good"}, {"include": EVERYTHING}),
        (
            loans(300),
            {"target": "y", "favourable": "good", "kind": "scorecard"},
            {"include": EVERYTHING},
        ),
        (loans(300), {"target": "y", "kind": "forest", "n_estimators": 3}, {}),
        (loans(300), {"target": ["y", "record"], "max_depth": 2}, {"id": ["region"]}),
        (policies(900), {"target": "claims", "exposure": "years", "max_depth": 2}, {}),
        (patients(300), {"target": "days", "event": "died", "max_depth": 3}, {"times": [9, 1e5]}),
    ],
    ids=["tree", "scorecard", "forest", "several", "claims", "survival"],
)
def test_scored_frames_are_the_csv_typed_and_on_the_index(
    server, client, name, rows, training, asked
):
    client.train(name, rows, **training)
    table = indexed(rows[:40])
    for path, method in [("/predict", client.predict_frame), ("/explain", client.explain_frame)]:
        options = {k: v for k, v in asked.items() if path == "/explain" or k != "include"}
        frame, body = method(name, table, **options), {"model": name, "rows": rows[:40], **options}
        assert frame.index.equals(table.index)
        assert frame.attrs == {"model": name, "version": 1}
        assert_is_the_csv(frame, server.http.post(path, json=body, headers={"Accept": "text/csv"}))
    figures = frame.filter(regex="^(probability|median|survival|expected|reason_points)")
    assert set(figures.dtypes) == {np.dtype(float)}


@pytest.mark.parametrize("labels", [["007", "=7"], [True, False], [3, -1]])
def test_labels_keep_their_type(client, name, labels):
    table = pd.DataFrame({"x": [1, 2], "y": labels})
    client.train(name, table, target="y", categorical=["y"], prune=False)
    for frame in (client.predict_frame(name, table), client.rules_frame(name, 1)):
        assert frame["prediction"].tolist() == labels
        assert frame["prediction"].dtype == table["y"].dtype


def test_warnings_are_issued_at_the_callers_line(client, name):
    table = indexed(loans(300))
    client.train(name, table, target="y", max_depth=3)
    with pytest.warns(EspalierWarning, match=r'never saw "perhaps".*\(unseen_\w+\)') as heard:
        client.predict_frame(name, table.assign(record="perhaps"))
    assert heard[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        frame = client.predict_frame(name, table)
    frame.loc[:, "leaf_id"] = 0  # Arrow's own memory could not be written.
    assert client.predict_frame(name, table[:0]).columns.equals(frame.columns)
    with pytest.raises(EspalierError, match="send those rows"):
        client.explain_frame(name, table, only=[3])


def test_a_row_of_nothing_but_gaps_keeps_its_place(client, name):
    client.train(name, pd.DataFrame({"x": [1, 2, 2], "y": list("abb")}), target="y", prune=False)
    table = pd.DataFrame({"x": [None, 1, None, 1]}, index=[9, 8, 7, 6])
    found = client.predict_frame(name, table)["prediction"]
    assert found.to_dict() == {9: "b", 8: "a", 7: "b", 6: "a"}


@pytest.mark.parametrize(
    ("rows", "training", "query", "route"),
    [
        (loans(400), {"target": "y", "holdout": 0.3, "max_depth": 2}, {"class": "bad"}, "rules"),
        (policies(900), {"target": "claims", "exposure": "years", "max_depth": 2}, {}, "rules"),
        (patients(300), {"target": "days", "event": "died", "max_depth": 2}, {}, "rules"),
        (loans(400), {"target": "y", "kind": "scorecard"}, {}, "scorecard"),
    ],
)
def test_rules_are_those_of_the_csv(server, client, name, rows, training, query, route):
    client.train(name, rows, **training)
    options = {"class_": query.get("class"), "dialect": "standard"} if route == "rules" else {}
    path = f"/models/{name}/versions/1/{route}"
    answer = server.http.get(path, params=query, headers={"Accept": "text/csv"})
    assert_is_the_csv(client.rules_frame(name, "latest", **options), answer)


@pytest.mark.parametrize("kind", ["tree", "scorecard"])
def test_an_estimator_gives_the_frames_that_its_published_version_does(client, name, kind):
    table = indexed(loans(300))
    fitted = TreeClassifier(kind=kind, favourable="good").fit(table.drop(columns="y"), table["y"])
    fitted.publish(client, name)
    pd.testing.assert_frame_equal(fitted.rules(), client.rules_frame(name, 1))
    served = client.explain_frame(name, table, include=EVERYTHING)
    pd.testing.assert_frame_equal(fitted.explain(table, include=EVERYTHING), served)


def test_decisions_and_the_monitor(client, name):
    client.train(name, loans(400), target="y", max_depth=2)
    assert client.decisions_frame(model=name).empty
    assert client.monitor_frame(name).empty
    new = pd.DataFrame(loans(200, 1)).assign(ref=[f"{name}{at:03}" for at in range(200)], time=1)
    scored = client.predict_frame(name, new.drop(columns="y"), record=True, subject="ref")
    client.outcomes(name, new[["ref", "y"]][:150], subject="ref")

    decided = client.decisions_frame(model=name).set_index("id").loc[scored["decision"]]
    assert decided["subject"].tolist() == new["ref"].tolist()
    assert decided["prediction"].tolist() == scored["prediction"].tolist()
    assert decided["outcome"].dropna().tolist() == new["y"][:150].tolist()
    assert decided["income"].to_numpy() == pytest.approx(new["income"].to_numpy(), nan_ok=True)
    assert (decided["time"].dt.tz, set(decided["input_time"])) == (pd.Timestamp.now("UTC").tz, {1})

    (period,) = client.monitor_frame(name).to_dict("records")
    assert (period["version"], period["decisions"], period["outcomes"]) == (1, 200, 150)
    assert period["observed_bad"] == pytest.approx((new["y"][:150] == "bad").mean())
    assert period["expected_bad"] == pytest.approx(scored["probability_bad"][:150].mean())
    assert period["low_bad"] < period["observed_bad"] < period["high_bad"]
    assert {"metrics_auc", "psi_income", "alert_drift"} <= period.keys()
