"""A scorecard's exports give the very score and decision that the server does."""

import math
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnxruntime
import pytest

from tests.risks import CLAIMS, policies
from tests.server import checked, rows_of
from tests.service.exchange.test_export import CARDS, POINTS, assert_onnx_agrees, exported, trained


@pytest.fixture(scope="module", params=CARDS)
def card(server, request):
    return trained(server, f"card {request.param}", CARDS[request.param])


def in_python(api, rows):
    exec(exported(api, "python"), names := {})
    return list(map(names["predict"], rows))


def in_duckdb(api, cells, **options):
    expression = exported(api, "sql", dialect="duckdb", **options).decode()
    query = f"SELECT {expression} FROM (SELECT unnest(?) AS x)"
    return [each for (each,) in duckdb.execute(query, [cells]).fetchall()]


def test_python_gives_the_same_answers(card):
    api, made, rows, answer = card
    found = in_python(api, rows)
    assert len(set(answer["scores"])) > 20
    assert [repr(each["score"]) for each in found] == list(map(repr, answer["scores"]))
    if made["classes"]:
        assert [each["prediction"] for each in found] == answer["predictions"]
    own, served = ("probabilities",) * 2 if made["classes"] else ("prediction", "predictions")
    np.testing.assert_allclose([each[own] for each in found], answer[served], rtol=1e-14)


def test_onnx_gives_the_same_answers(card):
    api, _, rows, answer = card
    assert_onnx_agrees(api, rows, answer)


def test_the_archive_brings_the_card_back(server, card):
    api, made, rows, answer = card
    copy, content = server.api(f"{api.model}-copy"), exported(api, "espalier")
    query = {"model": copy.model, "format": "espalier"}
    imported = checked(api.http.post("/import", params=query, content=content))
    assert (imported["digest"], imported["options"]) == (made["digest"], made["options"])
    assert copy.get("scorecard") | {"model": api.model} == api.get("scorecard")
    assert copy.predict(rows) | {"model": api.model} == answer


@pytest.mark.parametrize("favourable", ["bad", "good"])
def test_a_row_whose_probability_is_the_very_cutoff_is_decided_alike(api, favourable):
    outcomes = ["good"] * 25 + ["bad"] * 5 + ["good", "bad"] * 15 + ["good"] * 4 + ["bad"] * 26
    api.train(rows_of(x=sorted([1, 2, 3] * 30), y=outcomes), **POINTS, favourable=favourable)
    rows = rows_of(x=(cells := [1.0, 2.0, 3.0]))
    share = api.predict(rows)["probabilities"][1][0]
    for cutoff, flagged in [(share, 2), (math.nextafter(share, 1), 1)]:
        api.post("/revise", cutoff={"bad": cutoff})
        wanted = api.predict(rows)["predictions"]
        assert wanted.count("bad") == flagged
        assert [each["prediction"] for each in in_python(api, rows)] == wanted
        assert in_duckdb(api, cells) == wanted
        session = onnxruntime.InferenceSession(exported(api, "onnx"))
        assert list(session.run(["predictions"], {"x": np.array(cells)})[0]) == wanted


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-7), (0, 1e6), (-3e10, 1)])
def test_numbers_of_any_size_add_up_exactly(api, offset, unit):
    cells = np.arange(100.0).tolist()
    api.train(rows_of(x=cells, y=[offset + x**1.5 * unit for x in cells]), kind="scorecard")
    wanted = api.predict(rows := rows_of(x=cells))
    assert len(set(wanted["scores"])) > 3
    assert [each["score"] for each in in_python(api, rows)] == wanted["scores"]
    assert in_duckdb(api, cells, output="score") == wanted["scores"]
    assert_onnx_agrees(api, rows, wanted)


def test_a_card_of_rates_says_so_and_keeps_its_own_names_apart(api):
    rows = [
        {"points": r["age"], "exp": r["area"], "years": r["years"], "claims": r["claims"]}
        for r in policies(1500)
    ]
    api.train(rows, **CLAIMS, kind="scorecard", max_splits=4)
    assert b"a rate for each unit of exposure" in exported(api, "python")
    found = [each["prediction"] for each in in_python(api, rows)]
    assert found == pytest.approx(api.predict(rows)["predictions"], rel=1e-14)


def test_a_card_with_no_terms_is_its_base(api):
    api.train(rows := rows_of(x=[1] * 4, y="abbb"), kind="scorecard")
    (wanted,) = set(api.predict(rows)["scores"])
    assert in_python(api, [{}])[0]["score"] == in_duckdb(api, [1], output="score")[0] == wanted
    assert in_duckdb(api, [1]) == ["b"]


def test_a_cell_that_the_database_would_misread_gives_no_score(api):
    api.train(rows_of(x=range(60), y=[0.5] * 30 + [7.5] * 30), kind="scorecard")
    query = f"SELECT {exported(api, 'sql', dialect='sqlite', output='score').decode()}"
    with closing(sqlite3.connect(":memory:")) as database:
        cells = "SELECT '50' AS x UNION ALL SELECT '50 kg'"
        found = database.execute(f"{query} FROM ({cells})").fetchall()
    assert found == [(api.predict([{"x": 50}])["scores"][0],), (None,)]


def test_what_a_kind_lacks_is_refused(api):
    api.train(rows := rows_of(x=range(60), y="a" * 30 + "b" * 30))
    exported(api, "sql", "scorecard_only", output="score")
    api.train(rows, kind="scorecard")
    assert "no one leaf" in exported(api, "sql", "not_exportable", output="leaf")["detail"]
    exported(api, "dot", "one_tree_only")
