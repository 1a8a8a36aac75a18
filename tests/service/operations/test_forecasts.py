"""`expected` and `survival`, by every way that a row is scored."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from espalier.contract.limits import limits
from espalier.operations.scoring import batches
from espalier.operations.scoring.one_row import Scorer
from espalier.tables.formats import json_rows
from tests.risks import CLAIMS, SURVIVAL, patients, policies
from tests.server import checked, codes

ARROW = "application/vnd.apache.arrow.stream"
POLICIES, PATIENTS = policies(600), patients(200)
ROW, TIMES = {"age": 25, "area": "town", "noise": 0.5}, [0, 100, 365.5, 900, 5000]


@pytest.fixture(scope="module")
def claims(server):
    api = server.api("forecast-claims")
    api.train(POLICIES, **CLAIMS, kind="boosting", n_estimators=3)
    api.train(POLICIES, **CLAIMS, max_depth=2, min_samples_leaf=40, missing_values=[999])
    api.train(POLICIES, **CLAIMS, max_depth=2, min_samples_leaf=40)
    return api


@pytest.fixture(scope="module")
def lives(server):
    api = server.api("forecast-lives")
    api.train(PATIENTS, **SURVIVAL, max_depth=2, ignore=["noise"])
    return api


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(json_rows, "BATCH_BYTES", 400)
    monkeypatch.setattr(batches, "_BATCH_BYTES", 700)


def sent(api, route, rows, accept, **options):
    body = {"model": api.model, **options, "rows": rows}
    response = api.http.post(route, json=body, headers={"Accept": accept})
    assert response.is_success, response.text
    return response


def column(response, name):
    """A column of an answer in CSV or Arrow."""
    if response.headers["content-type"] == ARROW:
        return pa.ipc.open_stream(response.content).read_all()[name].to_pylist()
    cells = [row[name] for row in csv.DictReader(io.StringIO(response.text))]
    return [float(each) if each else None for each in cells]


def products(answer, years):
    pairs = zip(answer["predictions"], years, strict=True)
    return [None if each is None else rate * each for rate, each in pairs]


def kaplan_meier(rows, time):
    share = 1.0
    for day in sorted({row["days"] for row in rows if row["died"] and row["days"] <= time}):
        deaths = sum(row["died"] for row in rows if row["days"] == day)
        share *= 1 - deaths / sum(row["days"] >= day for row in rows)
    return share if time <= max(row["days"] for row in rows) else None


def test_expected_claims_add_up_to_those_observed(claims):
    answer = claims.predict(POLICIES)
    assert answer["expected"] == products(answer, [row["years"] for row in POLICIES])
    assert sum(answer["expected"]) == pytest.approx(sum(row["claims"] for row in POLICIES))
    assert "expected" not in claims.predict([ROW, ROW])
    assert claims.predict([], columns=[*ROW, "years"])["expected"] == []


@pytest.mark.parametrize("version", [1, 3])
def test_the_exposure_is_found_however_the_rows_come(claims, version):
    years = [0.5, None, 0, 2]
    rows = [ROW | {"years": each} for each in years]
    table, saved = pa.Table.from_pylist(rows), io.BytesIO()
    pq.write_table(table, saved)
    wanted = products(claims.predict([ROW] * 4, version=version), years)

    def expected(table, **options):
        return claims.predict(table, version=version, **options)["expected"]

    def of_file(content, kind):
        query = {"model": claims.model, "version": version}
        posted = claims.http.post(
            "/predict", params=query, content=content, headers={"Content-Type": kind}
        )
        return checked(posted)["expected"]

    assert expected(rows) == expected(rows, id="age") == expected(rows, record=True) == wanted
    assert expected([ROW | {" Years": each} for each in years]) == wanted
    assert expected([row | {"notes": {"a": [1]}} for row in rows]) == wanted
    assert expected([rows[0], ROW, *rows[2:]]) == wanted
    assert expected([ROW, *rows[1:]]) == [None, *wanted[1:]]
    assert expected([[*row.values()] for row in rows], columns=[*rows[0]]) == wanted
    lines = "".join(f"25;town;0,5;{each}\n" for each in ("0,5", "NA", 0, 2))
    assert expected(f"age;area;noise;YEARS\n{lines}") == wanted
    assert of_file(saved.getvalue(), "application/vnd.apache.parquet") == wanted
    assert of_file("\n".join(map(json.dumps, rows)), "application/jsonl") == wanted
    explained = claims.post("/explain", rows, version=version)["explanations"]
    assert [each["expected"] for each in explained] == wanted
    for route, accept in ("/predict", ARROW), ("/predict", "text/csv"), ("/explain", "text/csv"):
        assert column(sent(claims, route, rows, accept, version=version), "expected") == wanted


@pytest.mark.parametrize("place", [0, 30, 59])
def test_one_exposure_in_any_batch_gives_every_row_its_entry(claims, small_batches, place):
    rows = [ROW | ({"years": 2} if at == place else {}) for at in range(60)]
    wanted = products(answer := claims.predict(rows), [row.get("years") for row in rows])
    assert answer["expected"] == wanted
    for accept in (ARROW, "text/csv"):
        assert column(sent(claims, "/predict", rows, accept), "expected") == wanted
    assert "expected" not in claims.predict([ROW] * 60)


def test_a_bad_exposure_is_refused_by_its_row(claims, small_batches):
    for cell, code in [
        (-1, "invalid_exposure"),
        (1e300, "invalid_exposure"),
        ("a year", "invalid_cell"),
        (True, "invalid_cell"),
        ("1,234", "ambiguous_spelling"),
    ]:
        for before in (0, 40):
            rows = [*[ROW | {"years": 1}] * before, ROW | {"years": cell}]
            detail = claims.predict(rows, fails=code)["detail"]
            assert detail.startswith(f'In "years", row {before}: ')
    assert claims.predict([ROW | {"years": 999}], version=2)["expected"] == [None]


def test_a_number_beyond_a_double_in_another_cell_is_a_plain_refusal(claims):
    query, headers = {"model": claims.model}, {"Content-Type": "application/json"}
    for cell, fails in ("1", None), ("1e999", "invalid_json"), ("9" * 400, "invalid_json"):
        body = f'{{"rows":[{{"age":25,"area":"town","noise":0.5,"other":{cell},"years":2}}]}}'
        checked(claims.http.post("/predict", params=query, content=body, headers=headers), fails)


def test_a_feature_is_not_taken_for_the_exposure_nor_the_reverse(api):
    rows = [
        {"Years": row["age"], "years": row["years"], "claims": row["claims"]} for row in POLICIES
    ]
    api.train(rows, **CLAIMS, max_depth=1)
    assert "expected" not in api.predict([{"Years": 30}])
    api.predict([{"years": 1}], fails="missing_feature")


@pytest.mark.parametrize(("route", "version"), [("/predict", 1), ("/predict", 3), ("/explain", 3)])
def test_one_row_is_answered_quickly_with_the_same_bytes(claims, monkeypatch, route, version):
    rows = [ROW | {"years": each} for each in (0.25, 3, 0, 1e-9)] + [ROW]
    answers, answer = [], Scorer.answer
    monkeypatch.setattr(Scorer, "answer", lambda *a: answers.append(answer(*a)) or answers[-1])
    quick = [sent(claims, route, [row], "*/*", version=version).text for row in rows]
    assert len(answers) == len(rows)
    assert all(answers)
    monkeypatch.setattr(Scorer, "answer", lambda *_: None)
    assert quick == [sent(claims, route, [row], "*/*", version=version).text for row in rows]


def test_survival_is_the_kaplan_meier_estimate_of_the_leaf(lives, small_batches):
    answer = lives.predict(PATIENTS, times=TIMES)
    assert answer["times"] == TIMES
    for leaf in set(ids := answer["leaf_ids"]):
        own = [row for row, at in zip(PATIENTS, ids, strict=True) if at == leaf]
        wanted = [kaplan_meier(own, time) for time in TIMES]
        found = [curve for curve, at in zip(answer["survival"], ids, strict=True) if at == leaf]
        assert found == [pytest.approx(wanted)] * len(own)
    rows, curves = PATIENTS[:12], answer["survival"][:12]
    assert lives.predict(rows[:1], times=TIMES)["survival"] == curves[:1]
    explained = lives.post("/explain", rows, times=TIMES)["explanations"]
    assert [each["survival"] for each in explained] == curves
    for route, accept in ("/predict", ARROW), ("/predict", "text/csv"), ("/explain", "text/csv"):
        response = sent(lives, route, rows, accept, times=[*TIMES, 100])
        assert [column(response, f"survival_{t}") for t in TIMES] == [
            *map(list, zip(*curves, strict=True))
        ]
    text = f"age,stage\n{rows[0]['age']},{rows[0]['stage']}\n"
    assert lives.predict(text, times=TIMES)["survival"] == curves[:1]
    assert lives.predict(text, times=100)["survival"] == [curves[0][1:2]]
    tried = lives.post("/what-if", row=rows[0], times=TIMES)
    assert (tried["times"], tried["explanation"]["survival"]) == (TIMES, curves[0])
    assert lives.predict([], times=TIMES)["survival"] == []
    assert "survival" not in lives.predict(rows)


def test_times_are_bounded_and_only_for_survival(claims, lives, monkeypatch):
    for times in ([-1], [], ["soon"], [None], 365, list(range(1001))):
        assert lives.predict(PATIENTS[:1], times=times, fails="invalid_option")["errors"]
    for route in ("/predict", "/explain"):
        for rows in ([], [ROW]):
            problem = claims.post(route, rows, times=[1], fails="conflicting_options")
            assert problem["errors"][0]["option"] == "times"
    for limit, most in ("max_cells", 10_000), ("max_answer_bytes", 100_000):
        with monkeypatch.context() as patch:
            patch.setattr(limits(), limit, most)
            lives.predict(PATIENTS, times=[1])
            problem = lives.predict(PATIENTS, times=list(range(500)), fails="too_many_cells")
            assert limit.upper() in problem["detail"]


def test_forecasts_are_recorded_and_replayed(claims, lives):
    def replayed(api, route, table, **options):
        answer = api.post(route, table, record=True, **options)
        replay = checked(api.http.get(f"/decisions/{answer['decisions'][0]}"))
        assert (replay["matches"], replay["warnings"]) == (True, [])
        return replay

    (rate,) = claims.predict([ROW])["predictions"]
    for route in ("/predict", "/explain"):
        for rows in ([ROW | {"years": 2}], [ROW | {"years": 2}, ROW]):
            replay = replayed(claims, route, rows)
            assert replay["answer"]["expected"] == replay["explanation"]["expected"] == 2 * rate
        replay = replayed(lives, route, PATIENTS[:1], times=TIMES)
        (curve,) = lives.predict(PATIENTS[:1], times=TIMES)["survival"]
        assert replay["answer"]["survival"] == replay["explanation"]["survival"] == curve
        assert "times" not in replayed(lives, route, PATIENTS[:1])["options"]
    text = lives.http.get(f"/decisions/{replay['id']}", headers={"Accept": "text/plain"}).text
    assert f"  Survival at 100: {curve[1]:.1%}\n" in text
    # Only the second row tells how the first is spelled.
    rows = [ROW | {"years": each} for each in ("1,250", "0,5")]
    assert replayed(claims, "/predict", rows)["explanation"]["expected"] == 1.25 * rate

    def logged(api):
        found = api.http.post(
            "/decisions/search", json={"model": api.model}, headers={"Accept": "text/csv"}
        )
        return list(csv.DictReader(io.StringIO(found.text)))

    assert float(logged(claims)[-2]["expected"]) == 1.25 * rate
    assert json.loads((first := logged(lives)[0])["survival"]) == curve
    assert "expected" not in first


def test_the_inference_protocol_has_both(claims, lives):
    def infer(api, row, **parameters):
        kinds = {name: "BYTES" if isinstance(c, str) else "FP64" for name, c in row.items()}
        inputs = [{"name": n, "datatype": kinds[n], "shape": [1], "data": [row[n]]} for n in row]
        body = {"inputs": inputs, "parameters": parameters}
        answer = checked(api.http.post(f"/v2/models/{api.model}/infer", json=body))
        return {each["name"]: each for each in answer["outputs"]}

    row = ROW | {"years": 0.5}
    assert infer(claims, row)["expected"]["data"] == claims.predict([row])["expected"]
    (curve,) = lives.predict(PATIENTS[:1], times=TIMES)["survival"]
    for times in (TIMES, json.dumps(TIMES)):
        found = infer(lives, PATIENTS[0], times=times)["survival"]
        assert (found["shape"], found["data"]) == ([1, len(TIMES)], curve)


def test_rules_read_as_rates_and_risks(api):
    def rules(accept):
        path = f"/models/{api.model}/versions/latest/rules"
        return api.http.get(path, headers={"Accept": accept}).text

    rows = [{"x": x, "claims": n, "years": 2.5} for x, n in [(0, 0), (0, 1), (1, 4), (1, 6)]]
    api.train(rows, **CLAIMS, max_depth=1)
    # Garwood's limits for 1 and for 10 are 0.02532 to 5.572, and 4.795 to 18.39.
    assert rules("text/plain").splitlines()[2:] == [
        "IF x <= 0.5 THEN claims per years = 0.2",
        "  Leaf 1 holds 2 training rows",
        "  1 claim in an exposure of 5: a rate of 0.2 (95% interval 0.005064 to 1.114)",
        "",
        "IF x > 0.5 THEN claims per years = 2",
        "  Leaf 2 holds 2 training rows",
        "  10 claims in an exposure of 5: a rate of 2 (95% interval 0.9591 to 3.678)",
    ]
    last = [*csv.DictReader(io.StringIO(rules("text/csv")))][-1]
    figures = [float(last[name]) for name in ("claims", "exposure", "low", "high")]
    assert figures == pytest.approx([10, 5, 0.9591, 3.678], rel=1e-3)
    text = sent(api, "/explain", [{"x": 1, "years": 0.25}, {"x": 1}], "text/plain").text
    assert "Row 0: claims per years = 2\n" in text
    assert "exposure: 0.5\n" in text
    assert "exposure: unknown, since it has none\n" in text

    rows = [{"x": day > 3, "days": day, "died": day < 4} for day in range(1, 7)]
    api.train(rows, **SURVIVAL, max_depth=1, min_samples_leaf=3)
    assert ". Median survival 2\n" in (text := rules("text/plain"))
    assert "  0 events where " in text
    assert ". Median survival not reached\n" in text
    listed = csv.DictReader(io.StringIO(rules("text/csv")))
    assert sorted((each["events"], each["median"]) for each in listed) == [("0", ""), ("3", "2.0")]
    text = sent(api, "/explain", [{"x": False}], "text/plain", times=[1, 4]).text
    assert "Survival at 1: 66.7%\n  Survival at 4: unknown, past the leaf's last" in text
    assert "Expected in" not in text


def test_reasons_and_counterfactuals_speak_of_the_risk(lives):
    row, asked = {"age": 80, "stage": "late"}, {"include": ["reasons", "counterfactuals"]}
    for code, given in ("favourable_required", {}), ("desired_required", {"favourable": "low"}):
        include = ["counterfactuals" if given else "reasons"]
        problem = lives.post("/explain", [row], include=include, **given, fails=code)
        assert "relative risk" in problem["detail"]
    answer = lives.post("/explain", [row], **asked, favourable="low", desired=[None, 1])
    (found,) = answer["explanations"]
    assert (found["reasons"][0]["feature"], codes(answer)) == ("age", set())
    assert all(each["contribution"] > 0 for each in found["reasons"])
    nearest = found["counterfactuals"][0]
    assert ", then relative risk ≈ 0." in nearest["text"]
    assert lives.predict([row | nearest["changes"]])["predictions"] == [nearest["prediction"]]
    assert nearest["prediction"] <= 1 < found["prediction"]
