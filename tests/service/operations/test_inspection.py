"""An inspection foretells what training makes of a table."""

import numpy as np
import pytest

from tests.server import checked, rows_of


def loans(**more):
    random = np.random.default_rng(0)
    y = random.choice(["bad", "good"], 120).tolist()
    columns = {
        "loan": [f"L-{n}" for n in range(120)],
        "income": random.integers(20, 200, 120).tolist(),
        "home": random.choice(["rent", "owner", "NA"], 120).tolist(),
        "opened": [f"2024-{1 + n % 12:02}-13" for n in range(120)],
        "written_off": [int(each == "bad") for each in y],
        "blank": [None] * 120,
        "y": y,
    }
    return rows_of(**columns | more)


def inspected(server, rows, fails=None, **options):
    return checked(server.http.post("/inspect", json={"rows": rows, **options}), fails)


def by_name(found, part):
    return {each["name"]: each[part] for each in found["columns"]}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ignore": ["written_off"], "missing_values": ["NA"], "categorical": ["opened"]},
        {"features": ["loan", "blank", "income"]},
        {"holdout": 0.3, "protected": ["home"], "weight": "income"},
        {"holdout": {"column": "opened", "from": "2024-10"}},
        {"target": "income", "ordered": {"home": ["NA", "rent", "owner"]}},
    ],
)
def test_the_features_types_and_warnings_are_those_of_training(server, api, options):
    found = inspected(server, loans(), **{"target": "y"} | options)
    trained = api.train(loans(), max_depth=3, **options)
    features = [each for each in found["columns"] if each["role"] == "feature"]
    assert {each["name"]: (each["type"], each["levels"]) for each in features} == {
        each["name"]: (each["type"], len(each.get("levels", ())) or None)
        for each in trained["features"]
    }
    assert (found["task"], found["problems"]) == (trained["task"], [])
    assert found["warnings"] == trained["warnings"]


def test_each_column_has_its_role_and_some_cells(server):
    found = inspected(server, loans(), target="y", protected=["home"], time="opened")
    roles = ["left_out", "feature", "protected", "time", "feature", "left_out", "target"]
    assert list(by_name(found, "role").values()) == roles
    assert by_name(found, "cells")["loan"] == [f"L-{n}" for n in range(5)]
    assert by_name(found, "cells")["blank"] == []
    assert ("possible_leak", "written_off") in {(w["code"], w["column"]) for w in found["warnings"]}
    inspected(server, loans(), target="z", fails="unknown_column")


@pytest.mark.parametrize("options", [{}, {"target": "y"}, {"target": "y", "holdout": 0.5}])
def test_every_column_that_training_would_refuse_is_named_at_once(server, api, options):
    rows = loans(age=[*range(119), "old"], debt=["much", *range(119)])
    found = inspected(server, rows, **options)
    problems = {each["column"]: each["message"] for each in found["problems"]}
    assert problems.keys() == {"age", "debt"}
    assert problems["age"] == api.train(rows, fails="invalid_cell")["detail"]
    assert (by_name(found, "role")["age"], by_name(found, "type")["income"]) == (
        "refused",
        "number",
    )
    assert inspected(server, rows, missing_values=["old", "much"], **options)["problems"] == []


def test_a_target_that_cannot_be_read_leaves_the_other_columns_described(server):
    found = inspected(server, loans(), target="home", task="regression")
    assert [each["column"] for each in found["problems"]] == ["home"]
    assert (found["task"], by_name(found, "type")["opened"]) == (None, "date")


def test_no_cell_stays_on_the_server(own_server):
    headers = {"Prefer": "respond-async", "Idempotency-Key": "again"}
    for _ in range(2):
        answer = own_server.http.post("/inspect", json={"rows": loans()}, headers=headers)
        assert "L-3" in by_name(checked(answer), "cells")["loan"]
    assert [job["result"] for job in own_server.http.get("/jobs").json()["jobs"]] == [None, None]
    files = [each for each in own_server.store.rglob("*") if each.is_file()]
    assert any(each.suffix == ".sqlite" for each in files)
    assert not any(b"L-3" in each.read_bytes() for each in files)
