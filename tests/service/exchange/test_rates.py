"""Exports of rates and of survival, each run by its real consumer."""

import io
import sqlite3

import numpy as np
import onnx
import onnxruntime
import orjson
import pytest

from tests.risks import CLAIMS, SURVIVAL, patients, policies
from tests.server import checked

POLICIES = policies(400)
PATIENTS = [row | {"copies": 1 + at % 3} for at, row in enumerate(patients(200))]
TREE = {"max_depth": 3, "min_samples_leaf": 15, "shrinkage": 1}
VERSIONS = {
    "rate": (POLICIES, CLAIMS | TREE | {"exposure": "YEARS"}),
    "forest": (POLICIES, CLAIMS | {"kind": "forest", "n_estimators": 3}),
    "boosting": (POLICIES, CLAIMS | {"kind": "boosting", "n_estimators": 3}),
    "risk": (PATIENTS, SURVIVAL | TREE | {"weight": "copies", "holdout": 0.2, "event": "Died"}),
}


@pytest.fixture(scope="module")
def made(server):
    found = {name: server.api(f"exported-{name}") for name in VERSIONS}
    for name, (rows, options) in VERSIONS.items():
        found[name].train(rows, **options)
    return found


def exported(api, format, **query):
    path = f"/models/{api.model}/versions/latest/export"
    response = api.http.get(path, params={"format": format, **query})
    assert response.is_success, response.text
    return response


def imported(api, archive, fails=None):
    query = {"model": api.model, "format": "espalier"}
    return checked(api.http.post("/import", params=query, content=archive), fails)


def meaning(name):
    return "It gives a relative risk" if name == "risk" else "It gives a rate for each unit"


@pytest.mark.parametrize("name", ["rate", "risk"])
def test_python_and_sql_give_the_rate_or_the_risk(made, name):
    api, rows = made[name], VERSIONS[name][0]
    wanted = api.predict(rows)["predictions"]
    exec(exported(api, "python").text, module := {})
    assert [module["predict"](row)["prediction"] for row in rows] == wanted
    assert meaning(name) in module["__doc__"]
    database, sql = sqlite3.connect(":memory:"), exported(api, "sql", dialect="sqlite").text
    database.execute(f"CREATE TABLE t ({', '.join(rows[0])})")
    database.executemany(f"INSERT INTO t VALUES (:{', :'.join(rows[0])})", rows)
    found = [each for (each,) in database.execute(f"SELECT {sql} FROM t")]
    database.close()
    assert found == pytest.approx(wanted, rel=1e-14)
    assert meaning(name) in sql
    assert ("no survival curves" in sql) == (name == "risk")
    assert meaning(name) not in exported(api, "sql", output="leaf").text


def test_python_carries_each_leafs_curve(made):
    api, times = made["risk"], sorted({0, 0.5, 9999, *(row["days"] for row in PATIENTS)})
    exec(exported(api, "python").text, module := {})
    rows = PATIENTS[:40]
    explained = api.post("/explain", rows, times=times)["explanations"]
    assert [module["survival"](row, times) for row in rows] == [e["survival"] for e in explained]
    assert [module["predict"](row)["median"] for row in rows] == [e["median"] for e in explained]
    with pytest.raises(ValueError, match="from 0"):
        module["survival"](rows[0], [-1])


@pytest.mark.parametrize("name", VERSIONS)
def test_onnx_gives_the_rate_or_the_risk(made, name):
    rows, content = VERSIONS[name][0], exported(made[name], "onnx").content
    session = onnxruntime.InferenceSession(content)
    columns = {each.name: [row[each.name] for row in rows] for each in session.get_inputs()}
    inputs = {
        n: np.array(c, object if isinstance(c[0], str) else float) for n, c in columns.items()
    }
    (found,) = session.run(["predictions"], inputs)
    assert found == pytest.approx(made[name].predict(rows)["predictions"], rel=1e-12)
    assert meaning(name) in onnx.load_from_string(content).doc_string


def answers(api, name):
    rows, options = VERSIONS[name][0], {"times": [100, 500]} if name == "risk" else {}
    return api.predict(rows, **options) | {"model": None, "version": None, "warnings": None}


@pytest.mark.parametrize("name", VERSIONS)
def test_an_archive_comes_back_whole(made, api, name):
    copy = imported(api, exported(made[name], "espalier").content)
    assert copy["metrics"] == made[name].get()["metrics"]
    assert answers(api, name) == answers(made[name], name)
    if "kind" not in VERSIONS[name][1]:
        assert api.nodes() == made[name].nodes()


def test_a_pruned_or_edited_survival_tree_comes_back_whole(server, api):
    source = server.api(f"{api.model}-source")
    source.train(PATIENTS, **VERSIONS["risk"][1])
    edits = [{"node": 0, "split": {"feature": "noise"}, "below": "grow"}]
    for route, rows, options in [
        ("/prune", None, {"max_leaf_nodes": 3}),
        ("/edit", None, {"edits": edits, "folds": 0}),
        ("/edit", [row | {"copies": 2} for row in patients(150, 1)], {"folds": 0}),
    ]:
        source.post(route, rows, **options)
        imported(api, exported(source, "espalier").content)
        assert api.nodes() == source.nodes()


def target_of(manifest):
    return manifest["schema"]["targets"][0]


TAMPERINGS = {
    "later times": ("risk", lambda _, a: a.update({"follow_up.times": a["follow_up.times"] * 2})),
    "one more event": ("risk", lambda _, a: np.put(e := a["follow_up.has_event"], e.argmin(), 1)),
    "other weights": ("risk", lambda _, a: a["follow_up.weights"].fill(1)),
    "fewer rows": ("risk", lambda _, a: a.update({"follow_up.times": a["follow_up.times"][1:]})),
    "no rows": ("risk", lambda _, a: a.pop("follow_up.times")),
    "no baseline": ("risk", lambda m, _: target_of(m).update(baseline=None)),
    "a hazard that falls": ("risk", lambda m, _: target_of(m)["baseline"]["hazards"].reverse()),
    "an exposure too": ("risk", lambda m, _: target_of(m).update(exposure="noise")),
    "no exposure": ("rate", lambda m, _: target_of(m).update(exposure=None)),
    "another exposure": ("boosting", lambda m, _: target_of(m).update(exposure="days")),
    "no count": ("rate", lambda m, _: target_of(m).update(is_count=False)),
    "other rates": ("rate", lambda _, a: a["trees.value"].fill(1)),
}


def repacked(api, change):
    arrays = dict(np.load(io.BytesIO(exported(api, "espalier").content)))
    change(manifest := orjson.loads(arrays["manifest"].tobytes()), arrays)
    arrays["manifest"] = np.frombuffer(orjson.dumps(manifest), np.uint8)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def test_a_tampered_archive_is_refused(made, api):
    imported(api, repacked(made["risk"], lambda *_: None))
    for name, change in TAMPERINGS.values():
        imported(api, repacked(made[name], change), fails="invalid_model")
