"""Rows that leave out their zeros give what the table with its zeros written out gives."""

import tracemalloc

import numpy as np
import orjson
import pytest

from espalier.contract.limits import limits
from espalier.operations.scoring import batches
from espalier.tables.cells.labelled import Roles, learn_dataset
from espalier.tables.formats.json_rows import read_rows
from tests.server import checked, codes, rows_of

ZERO = {"absent": "zero"}


def tables(seed, size=400, is_number=False):
    """The same rows without their zeros, and with them."""
    random = np.random.default_rng(seed)
    cells = random.normal(size=(size, 24)).round(1 + seed % 2)
    cells[:, 8:16] = np.ceil(np.abs(cells[:, 8:16]))
    cells[:, 16:20] = 1
    cells[random.random(cells.shape) > np.resize([0.6, 0.15, 0.1, 0.02], 24)] = 0
    town = random.choice(["Ayr", "Bath", "Cork"], size)
    score = cells[:, :12].sum(axis=1) + (town == "Ayr") + random.normal(size=size) / 3
    columns = {f"w{at}": each.tolist() for at, each in enumerate(cells.T)}
    for name in ("w0", "w1", "w6"):
        columns[name] = [None if random.random() < 0.03 else each for each in columns[name]]
    columns["w5"] = [each and f"{each:.2f}" for each in columns["w5"]]
    outcomes = score.tolist() if is_number else np.where(score > 1, "high", "low").tolist()
    weights = random.integers(0, 4, size).tolist()
    dense = rows_of(**columns, town=town.tolist(), weight=weights, y=[None, *outcomes[1:]])
    sparse = [
        {k: cell for k, cell in row.items() if cell != 0 or k == "weight" or random.random() < 0.01}
        for row in dense
    ]
    return sparse, dense


def comparable(answer):
    """An answer less what may differ: its origin, and the order in which columns were met."""
    own = {"version", "parent", "against", "created", "seconds", "options", "dataset"}
    answer = {name: each for name, each in answer.items() if name not in own}
    if "features" in answer:
        answer["features"] = sorted(answer["features"], key=lambda each: each["name"])
    return answer | {"warnings": sorted(answer["warnings"], key=str)}


@pytest.mark.parametrize(
    ("is_number", "options"),
    [
        (False, {}),
        (False, {"folds": 3, "weight": "weight"}),
        (True, {"folds": 3, "weight": "weight", "missing": "surrogate"}),
        (False, {"missing_values": [2], "splitter": "histogram"}),
        (False, {"kind": "forest", "n_estimators": 4, "folds": 2}),
        (True, {"kind": "boosting", "n_estimators": 5, "folds": 2}),
    ],
)
def test_training_scoring_and_evaluating_give_the_same(api, monkeypatch, is_number, options):
    monkeypatch.setattr(batches, "_BATCH_BYTES", 5000)
    (sparse, dense), (new_sparse, new_dense) = (tables(seed, 400, is_number) for seed in (0, 1))
    one, other = api.train(sparse, **ZERO, **options), api.train(dense, **options)
    assert comparable(one) == comparable(other)
    new_sparse[7]["w9"] = new_dense[7]["w9"] = None  # Training saw no gap here.
    new_sparse[9]["W2 "], new_dense[9]["w2"] = (
        new_sparse[9].pop("w2", 0) + 1,
        new_dense[9]["w2"] + 1,
    )
    for route in ("/predict", "/explain", "/evaluate"):
        one = api.post(route, new_sparse + sparse[:50], version=1, **ZERO)
        other = api.post(route, new_dense + dense[:50], version=2)
        assert comparable(one) == comparable(other)
    assert one["overlap"]["training_rows"] > 20


def test_the_kept_table_gives_the_same(api):
    (sparse, dense), (new_sparse, new_dense) = tables(2), tables(3)
    api.train(sparse, weight="weight", **ZERO)
    api.train(dense, weight="weight")
    one, other = (api.post("/diagnose", version=n, folds=3, resamples=4) for n in (1, 2))
    assert comparable(one) == comparable(other)
    assert comparable(api.prune(version=1)) == comparable(api.prune(version=2))
    one, other = (api.get("diff", n) for n in (3, 4))
    assert one["outcomes"]["changes"] == other["outcomes"]["changes"] != []
    one = api.prune(new_sparse + sparse[:50], version=1, **ZERO)
    assert comparable(one) == comparable(api.prune(new_dense + dense[:50], version=2))
    assert "not_held_out" in codes(one)


def test_lines_jobs_and_stored_datasets_give_the_same_tree(api):
    sparse, dense = tables(4)
    digest, options = api.train(dense)["digest"], {"model": api.model, "target": "y", "folds": 0}
    lines, kind = b"\n".join(map(orjson.dumps, sparse)), {"Content-Type": "application/jsonl"}
    sent = api.http.post("/train", params=options | ZERO, content=lines, headers=kind)
    assert checked(sent)["digest"] == digest
    api.outcome(api.start(sparse, **ZERO))
    assert api.get(version=3)["digest"] == digest
    stored = checked(api.http.post("/datasets", json={"rows": sparse}))
    assert {each["name"] for each in stored["columns"] if each["type"] != "number"} == {"town", "y"}
    assert api.train(None, dataset=stored["dataset"], **ZERO)["digest"] == digest


def test_warnings_count_the_zeros(api):
    rare = {
        "leak": [int(n % 10 == 0) for n in range(300)],
        "code": [0] * 260 + [*range(2000, 2040)],
        "place": [*range(300)],
        "few": [0] * 297 + [1, 2, 3],
        "nulls": [0] * 297 + [None] * 3,
        "unlabelled": [0, 5] + [0] * 298,
    }
    dense = rows_of(**rare, y=[None if n == 1 else each for n, each in enumerate(rare["leak"])])
    sparse = [{k: cell for k, cell in row.items() if cell != 0 or k == "y"} for row in dense]
    version = api.train(sparse, **ZERO)
    assert comparable(version) == comparable(api.train(dense))
    assert {"possible_leak", "possible_sentinel"} <= codes(version)


def test_a_bad_cell_is_named_by_its_row(api):
    rows = [{"x": n, "y": n % 2} if n % 10 == 0 else {"y": n % 2} for n in range(200)]
    api.train([row | {"y": "x" in row} for row in rows], **ZERO)
    for cell in ([1], "many", "inf"):
        rows[150]["x"] = cell
        for send in (api.train, api.predict):
            assert send(rows, fails="invalid_cell", **ZERO)["errors"][0]["row"] == 150


def wide(cell, size=600, width=200):
    return [{f"w{n % width}": cell, "y": n % 2} for n in range(size)]


def test_a_wide_table_is_read_in_the_memory_of_its_cells():
    table = read_rows(wide(1.5, 26_000), None)
    roles = Roles(["y"], features=table.names[2:], absent="zero")
    learn_dataset(table, roles, None)  # Leaves out of the count what is imported or cached.
    tracemalloc.start()
    values = learn_dataset(table, roles, None).dataset.values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (values.shape, len(values.dense)) == ((199, 26_000), 0)
    assert peak < 2 * 199 * 26_000  # A quarter of the dense table.


def test_the_limits_count_only_the_filled_cells_of_sparse_numbers(api, monkeypatch):
    for name, most in {"max_columns": 50, "max_sparse_columns": 200, "max_cells": 5000}.items():
        monkeypatch.setattr(limits(), name, most)
    assert checked(api.http.post("/datasets", json={"rows": wide(1), "publish": False}))["rows"]
    assert api.train(wide(1), **ZERO)["scores"]
    assert api.predict(wide(1), **ZERO)["predictions"] == [0, 1] * 300
    assert api.post("/evaluate", wide(1), **ZERO)["metrics"]["accuracy"] == 1
    assert "absent" in api.train(wide(1), fails="too_many_columns")["detail"]
    assert "densely" in api.train(wide("a"), fails="too_many_cells", **ZERO)["detail"]
    assert "6,000 more" in api.train(wide(1, 6000), fails="too_many_cells", **ZERO)["detail"]
    problem = api.train(wide(1, width=201), fails="too_many_columns", **ZERO)
    assert "MAX_SPARSE_COLUMNS" in problem["detail"]
