"""Whatever is said of a row is true of it, and can be traced back to it."""

import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from tests.loans import loans
from tests.server import checked, rows_of
from tests.tables import ARROW

TABLE = loans(600)


def ask(api, route, accept, rows, **options):
    body = {"model": api.model, "rows": rows} | options
    response = api.http.post(route, json=body, headers={"Accept": accept})
    assert response.is_success, response.text
    return response


def test_constrained_leaves_keep_the_base_rate_and_say_when_they_are_pooled(api):
    options = {"favourable": "good", "monotonic": {"income": "increasing", "ticket": "increasing"}}
    base_rate = np.mean([row["y"] == "good" for row in TABLE])
    api.train(TABLE, min_samples_leaf=5, **options)
    rules = api.get("rules")["rules"]
    for rule in rules:
        is_own = rule["probabilities"][1] == pytest.approx(rule["counts"][1] / rule["support"])
        assert rule["pooled"] is not is_own
    assert any(rule["pooled"] for rule in rules)
    assert "pooled with other leaves" in ask(api, "/explain", "text/plain", TABLE).text
    api.prune(max_leaf_nodes=12)
    api.prune(nodes=[1], version=1)
    api.post("/train", TABLE, target="y", **options)
    for version in (1, 2, 3, 4):
        shares = np.array(api.predict(TABLE, version=version)["probabilities"])[:, 1]
        assert shares.mean() == pytest.approx(base_rate)
        richer = [row | {"income": row["income"] and row["income"] + 9} for row in TABLE]
        assert (
            np.array(api.predict(richer, version=version)["probabilities"])[:, 1] >= shares
        ).all()


def test_a_weighted_probability_has_the_observed_share_beside_it(api):
    api.train(TABLE, max_depth=1, class_weight={"bad": 9})
    explained, path = api.explain(TABLE[0]), f"/models/{api.model}/versions/1"
    share = explained["counts"][0] / explained["support"]
    assert explained["probabilities"][0] > share + 0.1
    (node,) = (each for each in api.nodes() if each["id"] == explained["leaf"])
    for observed in (explained["observed"], node["observed"], *api.predict(TABLE[:1])["observed"]):
        assert observed == pytest.approx([share, 1 - share])
    assert f"Observed: {share:.1%} bad" in ask(api, "/explain", "text/plain", TABLE[:1]).text
    assert "observed_bad" in ask(api, "/predict", "text/csv", TABLE[:1]).text
    drawing = api.http.get(f"{path}/export?format=svg").text
    assert f">{share:.1%}<" in drawing
    assert f">{explained['probabilities'][0]:.1%}<" in drawing
    assert f"{share:.1%}<small>" in api.http.get(f"{path}/report").text
    api.train(TABLE, kind="boosting", n_estimators=20, class_weight={"bad": 9}, folds=3)
    answer, base_rate = api.predict(TABLE), np.mean([row["y"] == "bad" for row in TABLE])
    assert np.mean(answer["probabilities"], axis=0)[0] > base_rate + 0.2
    assert np.mean(answer["observed"], axis=0)[0] == pytest.approx(base_rate, abs=0.04)


@pytest.mark.parametrize("options", [{}, {"kind": "boosting", "n_estimators": 20}], ids=str)
def test_a_reason_code_is_never_given_where_its_words_are_false(api, options):
    incomes = [*range(200), *[None] * 30]
    outcomes = ["good" if income and 90 < income < 178 else "bad" for income in incomes]
    wording = {"income": {"code": "R1", "text": "Income too low"}}
    api.train(
        rows_of(income=incomes, y=outcomes), favourable="good", reason_codes=wording, **options
    )

    def said(income):
        (reason,) = api.explain({"income": income}, include=["reasons"])["reasons"]
        return reason["code"], reason["text"].partition(",")[0]

    assert said(20) == ("R1", "Income too low")
    assert (said(None), said(195)) == ((None, "income is missing"), (None, "income is 195"))
    (reason,) = api.explain({"income": 120}, include=["reasons"], favourable="bad")["reasons"]
    assert reason["code"] is None
    assert api.post("/revise", favourable="bad")["options"]["reason_codes"] == {}


@pytest.mark.parametrize("flag", [int, bool])
@pytest.mark.parametrize("first", [0, 1])
def test_a_counterfactual_on_one_hot_columns_is_a_row_that_could_exist(api, flag, first):
    random, homes = np.random.default_rng(0), ["rent", "own", "parents", "other"]
    home, income = random.choice(homes, 400), random.integers(20, 200, 400)
    flags = {name: list(map(flag, home == name)) for name in homes[first:]}
    outcomes = np.where((home == "own") | ((home != "rent") & (income > 150)), "good", "bad")
    table = rows_of(**flags, income=income.tolist(), y=outcomes.tolist())
    api.train(table, favourable="good")
    found = api.post("/explain", table, include=["counterfactuals"])["explanations"]
    changed = [
        row | each["changes"]
        for row, explanation in zip(table, found, strict=True)
        for each in explanation["counterfactuals"]
    ]
    counts = {sum(row[name] in (1, "true") for name in flags) for row in changed}
    assert len(changed) > 200
    assert counts <= ({0, 1} if first else {1})
    assert set(api.predict(changed)["predictions"]) == {"good"}


def test_fixed_is_policy_that_a_request_adds_to(api):
    api.train(TABLE, max_depth=2, favourable="good", cutoff={"bad": 0.7})
    row = {"income": 40, "record": "yes"}

    def changed(**options):
        found = api.explain(row, include=["counterfactuals"], **options)["counterfactuals"]
        return {name for each in found for name in each["changes"]}

    assert changed() == {"income", "record"}
    assert api.post("/revise", fixed=["Record"])["options"]["fixed"] == ["record"]
    assert (changed(), changed(fixed=["income"])) == ({"income"}, set())
    api.post("/revise", fixed=["age"], fails="unknown_column")


def test_no_id_takes_the_place_of_another_or_of_the_rows_number(api):
    api.train(TABLE, max_depth=2)
    ids = {"row": "a", "prediction": "b", "input_prediction": "c"}
    answer = ask(api, "/predict", "text/csv", [TABLE[0] | ids], id=[*ids], numbered=True)
    header, cells = csv.reader(io.StringIO(answer.text))
    assert header[:4] == ["row", "input_row", "input_input_prediction", "input_prediction"]
    assert cells[:4] == ["0", "a", "b", "c"]


def test_ids_come_back_beside_each_answer_in_every_format(api):
    api.train(TABLE, max_depth=2)
    ids = {"who": ["007", "=x", None], "prediction": [3, 1, 2]}
    rows = [row | own for row, own in zip(TABLE, rows_of(**ids), strict=False)]
    for route in ("/predict", "/explain"):
        assert api.post(route, rows, id=list(ids))["ids"] == ids
        header, *lines = csv.reader(io.StringIO(ask(api, route, "text/csv", rows, id=[*ids]).text))
        assert header[:3] == ["who", "input_prediction", "prediction"]
        assert [line[:2] for line in lines] == [["007", "3"], ["'=x", "1"], ["", "2"]]
    stream = ask(api, "/predict", ARROW["Content-Type"], rows, id=list(ids)).content
    assert [*pa.ipc.open_stream(stream).read_all().to_pydict().values()][:2] == [*ids.values()]
    assert "Row 0 (who 007): y =" in ask(api, "/explain", "text/plain", rows, id="who").text
    assert api.predict("who,income,record\n007,50,no", id="WHO")["ids"] == {"who": ["007"]}
    inputs = [("who", "BYTES", "007"), ("income", "FP64", 50), ("record", "BYTES", "no")]
    tensors = [{"name": n, "datatype": kind, "shape": [1], "data": [v]} for n, kind, v in inputs]
    body = {"inputs": tensors, "parameters": {"id": "who"}}
    last = checked(api.http.post(f"/v2/models/{api.model}/infer", json=body))["outputs"][-1]
    assert (last["name"], last["data"]) == ("who", ["007"])
    api.predict(rows, id="nobody", fails="unknown_column")


def test_the_id_is_the_subject_unless_another_is_given(api):
    api.train(TABLE, max_depth=2)
    row = TABLE[0] | {"who": api.model, "case": 7}

    def subject(**options):
        (decision,) = api.predict([row], record=True, **options)["decisions"]
        return checked(api.http.get(f"/decisions/{decision}"))["subject"]

    assert (subject(id="who"), subject(id="who", subject="case")) == (api.model, "7")
    api.predict([row], record=True, id=["case", "who"], fails="conflicting_options")
    assert checked(api.http.post("/decisions/erase", json={"subject": api.model}))["erased"] == 1


@pytest.mark.parametrize("kind", ["tree", "forest"])
def test_explanations_come_as_csv_and_a_replay_as_text(api, kind):
    wording = {"income": {"code": "R1", "text": "=Too low"}}
    api.train(TABLE, kind=kind, max_depth=2, favourable="good", reason_codes=wording)
    rows = [TABLE[0] | {"income": 40, "who": "A"}, TABLE[0] | {"income": 190, "record": "no"}]
    options = {"include": ["reasons", "contributions"], "max_reasons": 2}
    first, _ = api.post("/explain", rows, **options)["explanations"]
    bad, good = csv.DictReader(io.StringIO(ask(api, "/explain", "text/csv", rows, **options).text))
    assert (bad["prediction"], bad.get("rule")) == ("bad", first.get("rule"))
    assert (bad["reason_1"], bad["reason_code_1"], good["reason_1"]) == ("'=Too low", "R1", "")
    assert float(bad["contribution_income"]) == first["contributions"]["values"]["income"]
    (decision,) = api.post("/explain", rows[:1], record=True, id="who", **options)["decisions"]
    text = api.http.get(f"/decisions/{decision}", headers={"Accept": "text/plain"}).text
    for part in (decision, "Subject: A", "Matches: true", "Answered: y = bad", "(R1): =Too low"):
        assert part in text
