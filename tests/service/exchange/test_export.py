"""Each export is run by its real consumer, and must give the server's own answers."""

import ast
import datetime as dt
import enum
import json
import sqlite3
import subprocess
from collections import defaultdict
from xml.etree import ElementTree

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

from tests.programs import program
from tests.server import checked, rows_of
from tests.service.exchange.probes import beside, drawn

NUMBER, WHOLE, LEVEL = "in\"come\n`x` '); --", "select", "if \\ 家 */ %s"
LEVELS = ["o'brien", 'say "hi"', "back\\slash\\", "two\nlines", "NULL", "é", "<&>", "e", "a\x07b"]
GRADES, LABELS = ["low", "mid", "high"], ["it's \\", 'no"\nway']
TREES = {
    "learned gaps": {},
    "surrogates": {"missing": "surrogate"},
    "a cutoff": {"cutoff": {LABELS[0]: 0.2}, "max_depth": 5},
    "regression": {"target": "amount", "ignore": ["y"], "max_depth": 7},
    "one leaf": {"max_leaf_nodes": 1},
}
ENSEMBLES = {
    "forest": {"kind": "forest", "cutoff": {LABELS[1]: 0.31}},
    "a loss": {"kind": "extra_trees", "max_depth": 4, "loss": {LABELS[0]: {LABELS[1]: 3}}},
    "boosting": {"kind": "boosting"},
    "many classes": {
        "kind": "boosting",
        "target": "grade",
        "ordered": {},
        "ignore": ["amount", "y"],
    },
    "poisson": {"kind": "boosting", "target": "amount", "ignore": ["y"], "criterion": "poisson"},
    "stumps": {"kind": "boosting", "min_impurity_decrease": 0.02},
}

POINTS = {"kind": "scorecard", "points": {"score": 600, "odds": 50, "double": 20}}
OF_AMOUNT = {"kind": "scorecard", "target": "amount", "ignore": ["y"]}
CARDS = {
    "points": POINTS | {"favourable": LABELS[0], "cutoff": {LABELS[1]: 0.31}},
    "log odds": {"kind": "scorecard", "loss": {LABELS[0]: {LABELS[1]: 3}}},
    "a number": OF_AMOUNT,
    "a count": OF_AMOUNT | {"criterion": "poisson", "max_depth": 1},
}


def table(random, edges=None):
    edges, days = edges or defaultdict(list), np.datetime64("2025-01-01") + np.arange(40)
    return {
        NUMBER: drawn(random, random.normal(size=500) / 3, edges[NUMBER]),
        WHOLE: drawn(random, [*map(float, range(9)), -999.0], edges[WHOLE]),
        LEVEL: drawn(random, LEVELS, edges[LEVEL]),
        "day": drawn(random, [f"{each}T00:00:00" for each in days], edges["day"]),
        "grade": drawn(random, GRADES),
        "flag": drawn(random, [True, False]),
    }


def trained(server, name, options):
    """A version, rows that probe it, and the server's answer to them."""
    api, random = server.api(f"export-{name.replace(' ', '-')}"), np.random.default_rng(0)
    columns = table(random)
    risk = [
        (x or 0) + (w or 0) % 3 / 4 for x, w in zip(columns[NUMBER], columns[WHOLE], strict=True)
    ]
    risk += random.normal(size=len(risk)) / 3 + [len(each or "") / 20 for each in columns[LEVEL]]
    outcomes = {"y": [LABELS[int(each > 0.6)] for each in risk], "amount": np.exp(risk).tolist()}
    usual = {"ignore": ["amount"], "ordered": {"grade": GRADES}, "missing_values": {WHOLE: [-999]}}
    usual |= {} if options.get("kind") in (None, "scorecard") else {"n_estimators": 12}
    made = api.train(rows_of(**columns, **outcomes)[:600], **usual | options)

    edges = defaultdict(list)
    for term in api.get("scorecard")["terms"] if made["kind"] == "scorecard" else ():
        for test in (test for line in term["lines"] for test in line["conditions"]):
            edges[test["feature"]] += [test["value"]] if test["operator"] == "<=" else []
    for node in [] if "kind" in options else api.nodes():
        for test in [node | {"value": node.get("threshold")}, *node["surrogates"]]:
            edges[test["feature"]] += (
                [test["value"]] if isinstance(test["value"], str | float) else []
            )
    moments = [dt.datetime.fromisoformat(each) for each in edges["day"]]
    edges["day"] = [
        (m + dt.timedelta(milliseconds=by)).isoformat() for m in moments for by in (-1, 0, 1)
    ]
    edges[NUMBER], edges[WHOLE] = (
        beside(edges[NUMBER]),
        beside([*edges[WHOLE], *np.arange(9) + 0.5]),
    )
    edges[LEVEL] = [*LEVELS, "never seen", "nor this"]
    rows = rows_of(**table(random, edges))
    return api, made, rows, api.predict(rows)


@pytest.fixture(scope="module", params=TREES)
def tree(server, request):
    return trained(server, request.param, TREES[request.param])


def exported(api, format, fails=None, **options):
    path = f"/models/{api.model}/versions/latest/export"
    response = api.http.get(path, params={"format": format} | options)
    if fails:
        return checked(response, fails)
    assert response.is_success, response.text
    return response.content


def test_python_gives_the_same_answers_with_no_imports(tree):
    (api, _, rows, answer), names = tree, {}
    source = exported(api, "python").decode()
    assert not any(isinstance(n, ast.Import | ast.ImportFrom) for n in ast.walk(ast.parse(source)))
    exec(source, names)
    found = list(map(names["predict"], rows))
    assert [each["leaf"] for each in found] == answer["leaf_ids"]
    assert [each["prediction"] for each in found] == answer["predictions"]
    assert [each.get("probabilities") for each in found] == answer.get(
        "probabilities", [None] * len(rows)
    )


def assert_onnx_agrees(api, rows, answer):
    onnx.checker.check_model(content := exported(api, "onnx"), full_check=True)
    session, feeds = onnxruntime.InferenceSession(content), {}
    for each in session.get_inputs():
        cells = [row[each.name] for row in rows]
        if each.type == "tensor(string)":
            texts = ["" if c is None else c if isinstance(c, str) else json.dumps(c) for c in cells]
            feeds[each.name] = np.array(texts, object)
        elif each.name == "day":
            since = np.array(cells, "datetime64[us]") - np.datetime64(0, "us")
            feeds[each.name] = since / np.timedelta64(1, "us")
        else:
            feeds[each.name] = np.array(cells, float)
    names = [each.name for each in session.get_outputs()]
    assert set(names) == answer.keys() & {"predictions", "probabilities", "leaf_ids", "scores"}
    for name, found in zip(names, session.run(None, feeds), strict=True):
        if found.dtype == float and name != "scores":
            np.testing.assert_allclose(found, answer[name], rtol=1e-12, atol=1e-15)
        else:
            assert found.tolist() == answer[name]


def test_onnx_gives_the_same_answers_or_is_refused(tree):
    api, made, rows, answer = tree
    if made["options"]["missing"] == "surrogate":
        assert "surrogates" in exported(api, "onnx", "not_exportable")["detail"]
    elif made["leaves"] == 1:
        assert "no feature" in exported(api, "onnx", "not_exportable")["detail"]
    else:
        assert_onnx_agrees(api, rows, answer)


@pytest.mark.parametrize("name", ENSEMBLES)
def test_an_ensemble_goes_to_onnx_and_to_no_format_of_one_tree(server, name):
    api, _, rows, answer = trained(server, name, ENSEMBLES[name])
    assert_onnx_agrees(api, rows, answer)
    for format in ("python", "sql", "dot", "svg"):
        exported(api, format, "one_tree_only")


def test_the_drawings_have_every_node_and_keep_names_as_text(tree):
    api, made, *_ = tree
    drawing = ElementTree.fromstring(exported(api, "svg"))
    titles = [each.text for each in drawing.iterfind("{*}g/{*}title")]
    assert len(titles) == 2 * made["leaves"] - 1
    assert not [each for each in drawing.iter() if "script" in each.tag]
    drawn = subprocess.run(
        [program("dot"), "-Tjson"], input=exported(api, "dot"), capture_output=True
    )
    graph = json.loads(drawn.stdout)
    assert (len(graph["objects"]), drawn.stderr) == (len(titles), b"")
    lines = [
        step["text"]
        for edge in graph.get("edges", ())
        for step in edge["_ldraw_"]
        if "text" in step
    ]
    for texts in (titles, lines) if made["leaves"] > 1 else ():
        assert any(json.dumps(NUMBER) in each for each in texts)
        assert any('"<&>"' in each for each in texts)


def test_a_tree_hundreds_deep_still_runs(api):
    rows = rows_of(x=range(1200), y=[0.5 + each % 2 for each in range(1200)])
    assert api.train(rows)["depth"] > 1000
    exec(exported(api, "python"), names := {})
    assert [names["predict"](row)["prediction"] for row in rows] == [row["y"] for row in rows]
    expression = exported(api, "sql", dialect="sqlite").decode()
    database = sqlite3.connect(":memory:")
    assert database.execute(f"SELECT {expression} FROM (SELECT 601 AS x)").fetchall() == [(1.5,)]
    database.close()


def test_a_version_moves_to_another_server_with_its_digest(server, own_server):
    for name, options in {
        "moved": {"missing": "surrogate", "prune": True, "folds": 3},
        **ENSEMBLES,
    }.items():
        api, made, rows, answer = trained(server, f"to {name}", options)
        query = {"model": api.model, "format": "espalier"}
        copy = checked(
            own_server.http.post("/import", params=query, content=exported(api, "espalier"))
        )
        same = made.keys() - {"version", "created"}
        assert {each: copy[each] for each in same} == {each: made[each] for each in same}
        assert own_server.api(api.model).predict(rows) | {"version": made["version"]} == answer
    moved = own_server.api("export-to-moved")
    assert moved.prune(alpha=0)["leaves"] > moved.get(version=1)["leaves"]


def test_options_that_do_not_fit_are_refused(api):
    api.train(rows_of(x=[1, 2], y=["a", "b"], z=["c", "d"]), target=["y", "z"])
    exported(api, "python", "conflicting_options", dialect="mysql")
    exported(api, "pmml", "invalid_option")
    exported(api, "sql", "not_exportable")
    exported(api, "onnx", "not_exportable")
    assert b"<= 1.5e0 THEN 1" in exported(api, "sql", output="leaf")


@pytest.mark.parametrize(
    "cells", [["True", "False"], ["True", "False", "Unknown"], [3.0, 4.0, 5.0]], ids=str
)
def test_exports_read_levels_as_the_training_table_spelled_them(api, cells):
    rows = rows_of(x=cells, y=list("abc")[: len(cells)])
    api.train(rows, categorical=["x"])
    wanted = api.predict(rows)["predictions"]
    assert len(set(wanted)) == len(cells)
    exec(exported(api, "python"), names := {})
    assert [names["predict"](row)["prediction"] for row in rows] == wanted
    query = f"SELECT {exported(api, 'sql', dialect='duckdb').decode()} FROM (SELECT ? AS x)"
    assert [duckdb.execute(query, [cell]).fetchone()[0] for cell in cells] == wanted
    session = onnxruntime.InferenceSession(exported(api, "onnx"))
    assert list(session.run(["predictions"], {"x": list(map(str, cells))})[0]) == wanted


def python_of(api):
    exec(exported(api, "python"), names := {})
    return lambda cell: names["predict"]({"x": cell})["prediction"]


@pytest.mark.parametrize("cells", [[1.5, 9.5], ["2025-01-01", "2025-06-01"], ["<NA>x", "--"]])
def test_python_takes_every_kind_of_gap(api, cells):
    api.train(rows_of(x=[*cells, None], y=["a", "b", "gap"]))
    gaps = [None, pd.NA, pd.NaT, np.nan, np.float32("nan"), np.datetime64("NaT", "s"), "", " "]
    assert list(map(python_of(api), [*cells, np.ma.masked, *gaps])) == ["a", "b", *["gap"] * 9]


NAMES = ["Oak", "oak", "Red Elm", "Érable", "3", "2025-01-01T10:00:00", "İzmir", "Izmir"]
RESPELT = ["OAK", "RED ELM", " Red Elm\r\n", "érable", "E\u0301rable", "3.0", "Erable", "fir"]


def of_each_level(api, levels=NAMES):
    """A tree with a leaf for each level, and one for gaps."""
    api.train(
        rows_of(x=[*levels, None], y=[f"c{at}" for at in range(len(levels) + 1)]), categorical=["x"]
    )


def test_python_matches_levels_as_the_server_does(client, api):
    of_each_level(api)
    cells = [*NAMES, *RESPELT, "rED  elm", "3.00", np.float32(3), dt.datetime(2025, 1, 1, 10)]
    cells.append(enum.Enum("Wood", {"ELM": "Red Elm"}).ELM)
    wanted = client.predict(api.model, rows_of(x=cells))["predictions"]
    assert list(map(python_of(api), cells)) == wanted


def test_python_reads_text_as_the_server_does_or_raises(api):
    api.train("x;y\n0,5;a\n1.500,5;b\n;gap\n")
    predict = python_of(api)
    assert [predict(cell) for cell in ("NA", "1.5", 1.234)] == ["gap", "a", "a"]
    assert api.predictions(x=["NA", "1.5", 1.234]) == ["gap", "a", "a"]
    assert api.predictions(x=["1.234"]) == ["b"]
    with pytest.raises(ValueError, match="thousands"):
        predict("1.234")
    api.train(rows_of(x=["2025-01-01", "2025-06-01"], y="ab"))
    assert python_of(api)(np.datetime64("2025-06-01", "ns")) == "b"
    with pytest.raises(ValueError, match="Give a date"):
        python_of(api)("2025")


@pytest.mark.parametrize("count", [100, 5000])
def test_onnx_takes_many_levels(api, count, capfd):
    rows = rows_of(x=[f"Étage {at} à Paris" for at in range(count)], y=np.arange(count) % 7 / 2)
    api.train(rows, features=["x"], max_depth=2)
    assert_onnx_agrees(api, rows, api.predict(rows))
    assert capfd.readouterr().err == ""


def test_onnx_matches_levels_as_the_server_does_or_fails(api):
    of_each_level(api)
    rows = rows_of(x=[*NAMES, "RED ELM", "érable", "E\u0301rable", "3.0", "Erable", "fir", None])
    assert_onnx_agrees(api, rows, api.predict(rows))
    session = onnxruntime.InferenceSession(exported(api, "onnx"))
    for cell in (" Red Elm", "rED elm", "Red  Elm", "3.00", "Oak\u00a0"):
        with pytest.raises(Exception, match="x has a level in another case or spacing"):
            session.run(None, {"x": [cell]})
