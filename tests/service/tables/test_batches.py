"""A row scores the same alone, in any batch, beside any other columns, and in any format."""

import csv
import io
import json
import random
import sys

import pyarrow as pa
import pytest

from espalier.contract.limits import limits
from espalier.contract.problems import Problem
from espalier.tables.formats import delimited
from espalier.tables.formats.files import FORMATS, File
from espalier.tables.formats.source import Need
from tests.server import rows_of
from tests.service.tables.saving import (
    CSV,
    FEATHER,
    LINES,
    PARQUET,
    STREAM,
    TSV,
    XLSX,
    as_csv,
    as_lines,
    as_parquet,
    as_workbook,
    response_to,
    send,
)
from tests.tables import arrow_bytes

JSON = "application/json"
POOLS = {
    "amount": [0, 1.234, 12.5, 850, 7.125, 20_000, -3, None],
    "day": ["2024-01-05", "2024-03-02", "2023-12-31", "2030-01-01", None],
    "home": ["rent", "Own", "own ", 'a "b", c', "two\nlines", "né", "boat", "tent", None],
    "flag": [True, False, None],
}
UNUSED = ["2,5", "13/01/2024", "01/13/2024", "1.234,5", "},{", "\\", "x"]


@pytest.fixture
def small_batches(monkeypatch):
    """Return a function that makes every batch a few rows."""

    def shrink():
        import espalier.tables.formats.parquet
        import espalier.tables.formats.workbook  # noqa: F401

        sizes = {"BATCH_BYTES": 150, "BATCH_CELLS": 20, "_BYTES_PER_COLUMN": 1, "_BATCH_BYTES": 300}
        for module in [m for name, m in sys.modules.items() if name.startswith("espalier.")]:
            for name in sizes.keys() & vars(module).keys():
                monkeypatch.setattr(module, name, sizes[name])
        monkeypatch.setattr("espalier.api.answering._IN_MEMORY", 100)
        monkeypatch.setattr("espalier.api.bodies._IN_MEMORY", 100)

    return shrink


def random_records(dice, rows, unused=0):
    pools = POOLS | {f"note {n}": UNUSED for n in range(unused)}
    names = ["key", *dice.sample(list(pools), len(pools))]
    return [names, *([f"k{n}", *(dice.choice(pools[c]) for c in names[1:])] for n in range(rows))]


def bodies_of(records):
    names, *rows = records
    columns = {name: [row[at] for row in rows] for at, name in enumerate(names)}
    objects = [dict(zip(names, row, strict=True)) for row in rows]
    return [
        (as_csv(records), CSV),
        (as_csv(records, "\t"), TSV),
        (as_lines(records), LINES),
        (as_workbook(records), XLSX),
        (as_parquet(columns, row_group_size=7), PARQUET),
        (arrow_bytes(columns, rows_in_batch=3), STREAM),
        (json.dumps({"rows": objects}, indent=1), JSON),
        (json.dumps({"columns": names, "rows": rows}), JSON),
    ]


@pytest.fixture
def trained(api):
    dice = random.Random(0)
    seen = {name: pool[:-3] + pool[-1:] * (name == "day") for name, pool in POOLS.items()}
    cells = {name: dice.choices(pool or [True, False], k=300) for name, pool in seen.items()}
    api.train(rows_of(**cells, y=dice.choices("abc", k=300)), favourable="a")
    return api


@pytest.mark.parametrize("seed", range(3))
def test_a_row_scores_the_same_however_it_comes(trained, small_batches, seed):
    names, *rows = records = random_records(random.Random(seed), 40, unused=seed)
    alone = [
        trained.predict([{n: c for n, c in zip(names, row, strict=True) if n in POOLS}])
        for row in rows
    ]
    whole = [send(trained, "/predict", *each) for each in bodies_of(records)]
    for answer in whole:
        assert answer["leaf_ids"] == [each["leaf_ids"][0] for each in alone]
        assert answer["warnings"] == whole[0]["warnings"]
    small_batches()
    for body, expected in zip(bodies_of(records), whole, strict=True):
        found = send(trained, "/predict", *body)
        for each in (found, expected):
            each["warnings"].sort(key=lambda notice: (notice["code"], notice["column"]))
        assert found == expected


@pytest.mark.parametrize(
    ("route", "accept", "options"),
    [
        ("/predict", JSON, {"id": ["key", "amount"], "numbered": True}),
        ("/predict", CSV, {"id": "key"}),
        ("/predict", STREAM, {"id": "key"}),
        ("/predict", FEATHER, {"numbered": True}),
        ("/explain", JSON, {"include": ["reasons", "counterfactuals"]}),
        ("/explain", JSON, {"id": "key", "only": ["k3", "k25"]}),
        ("/explain", CSV, {"include": "reasons"}),
        ("/explain", "text/plain", {}),
    ],
)
def test_every_answer_is_the_same_in_batches(trained, small_batches, route, accept, options):
    def answers():
        for body in bodies_of(random_records(random.Random(0), 30)):
            response = response_to(trained, route, *body, accept=accept, **options)
            assert response.is_success, response.text
            if accept == JSON:
                answer = response.json()
                yield answer | {"warnings": sorted(map(json.dumps, answer["warnings"]))}
            elif accept in (STREAM, FEATHER):
                read = pa.ipc.open_stream if accept == STREAM else pa.ipc.open_file
                yield read(response.content).read_all().to_pydict()
            else:
                lines = response.text.splitlines()
                yield [line for line in lines if not line.startswith("Warning")], sorted(lines)

    whole = list(answers())
    small_batches()
    assert list(answers()) == whole


def test_the_whole_column_settles_a_spelling_and_a_replay_remembers_it(api, small_batches):
    api.train(rows_of(x=["2024-01-01", "2024-05-01"], y="ab"))
    small_batches()
    body = "x\n" + "04.02.2024\n" * 60
    answer = api.predict(body + "20.03.2024\n", record=True)
    assert answer["predictions"] == ["a"] * 60 + ["b"]
    assert api.http.get(f"/decisions/{answer['decisions'][0]}").json()["matches"]
    assert set(api.predict(body + "03.20.2024\n")["predictions"]) == {"b"}
    api.predict("x\n20.03.2024\n" + body[2:] + "03.20.2024\n", fails="ambiguous_spelling")


def test_only_a_column_that_is_empty_throughout_is_absent(api, small_batches):
    api.train(rows_of(x=[1, 2], y="ab"))
    small_batches()
    body = "x,z\n" + ",1\n" * 200
    api.predict(body, fails="missing_feature")
    assert api.predict(body + "1,1\n")["warnings"][0]["count"] == 200


def test_a_late_fault_names_its_own_row_and_nothing_is_recorded(trained, small_batches):
    names, *rows = random_records(random.Random(0), 40)
    for at, row in enumerate(rows):
        row[names.index("amount")] = "lots" if at == 35 else "1"
    small_batches()
    for body in bodies_of([names, *rows]):
        assert (
            send(trained, "/predict", *body, record=True, fails="invalid_cell")["errors"][0]["row"]
            == 35
        )
    assert trained.post("/decisions/search")["decisions"] == []


def test_training_is_the_same_in_batches(api, small_batches):
    names, *rows = random_records(dice := random.Random(0), 80)
    records = [[*names[1:], "y"], *([*row[1:], dice.choice("ab")] for row in rows)]
    digest = send(api, "/train", as_csv(records))["digest"]
    small_batches()
    for body in bodies_of(records):
        version = send(api, "/train", *body)
        assert version["digest"] == api.train(None, dataset=version["dataset"])["digest"] == digest


def test_pyarrow_splits_only_what_the_standard_library_splits_alike(small_batches, monkeypatch):
    def outcome(body):
        try:
            table = File(body.encode(), FORMATS[CSV]).read(Need(["p"]))
        except Problem as problem:
            return problem.detail
        return table.cells.to_pydict(), table.lines.tolist(), table.notices

    small_batches()
    dice, odd = random.Random(0), ['"', '""', " ", "\n", "\r", "\r\n", ",", '","', "\n\n", "é"]
    bodies = []
    for _ in range(300):
        rows = [dice.choices(["a", "b c", "", "7", 'd"e', "f,g"], k=3) for _ in range(30)]
        csv.writer(text := io.StringIO(), lineterminator=dice.choice(["\n", "\r\n"])).writerows(
            rows
        )
        at = dice.randrange(len(body := text.getvalue()))
        bodies.append(f"p,q,r\n{body[:at]}{dice.choice(odd)}{body[at:]}")
    quick = list(map(outcome, bodies))
    monkeypatch.setattr(delimited, "_split_at_once", lambda *_: None)
    assert list(map(outcome, bodies)) == quick
    assert {type(each) for each in quick} == {str, tuple}


@pytest.mark.parametrize("damage", ["[{},]", "[{}{}]", "[{}]]", '[{"a":"}]', "[{},,{}]", "{{}]"])
def test_long_rows_that_are_not_json_are_refused(api, small_batches, damage):
    api.train(rows_of(x=[1, 2], y="ab"))
    small_batches()
    for count in range(280, 300):
        body = '{"rows": ' + damage[0] + '{"x": 1},' * count + damage[1:] + "}"
        send(api, "/predict", body, JSON, absent="missing", fails="invalid_json")


def test_what_expands_far_beyond_its_request_is_refused_by_its_limit(api, monkeypatch):
    def repeated(text, rows):
        levels = pa.DictionaryArray.from_arrays([0] * rows, [text])
        return as_parquet({"x": levels}, compression="zstd"), PARQUET

    api.train(rows_of(x="st", y=["a" * 100_000, "b"]))
    assert (
        "131,072"
        in send(api, "/explain", *repeated("s" * 900_000, 2000), fails="invalid_cell")["detail"]
    )
    send(api, "/predict", *repeated("s" * 100_000, 20_000), fails="body_too_large")
    assert (
        "MAX_ANSWER_BYTES" in api.predict("x\n" + "s\n" * 20_000, fails="too_many_cells")["detail"]
    )
    wide = f"x,{'n' * 100_000}\n" + "t,1\n" * 2000
    assert "MAX_RECORDED_BYTES" in api.predict(wide, record=True, fails="too_many_cells")["detail"]
    api.predict("x\n" + "," * (5 << 20), fails="body_too_large")
    api.predict([{"x": "s", "list": [[]] * (3 << 20)}, {"x": "s"}], fails="body_too_large")
    api.predict([], id=[[]] * (2 << 20), fails="body_too_large")
    monkeypatch.setattr(limits(), "max_tensor_cells", 1000)
    tensor = {"name": "x", "shape": [2], "datatype": "BYTES", "data": ["s", "t"]}
    response = api.http.post(f"/v2/models/{api.model}/infer", json={"inputs": [tensor]})
    assert "MAX_TENSOR_CELLS" in response.json()["error"]


def test_a_retry_completes_records_that_were_written_in_parts(api, monkeypatch):
    async def fail(*_):
        raise Problem("database_unavailable", "It is down.")

    def ask():
        body = {"model": api.model, "record": True, "rows": rows_of(x=[1] * 30)}
        return api.http.post("/predict", json=body, headers={"Idempotency-Key": api.model})

    api.train(rows_of(x=[1, 2], y="ab"))
    monkeypatch.setattr("espalier.api.recording._RECORDED_AT_ONCE", 1000)
    with monkeypatch.context() as broken:
        broken.setattr("espalier.decisions.log.DecisionLog.complete", fail)
        assert ask().status_code == 503
    assert 0 < len(api.post("/decisions/search")["decisions"]) < 30
    ids = ask().json()["decisions"]
    assert ask().json()["decisions"] == ids
    assert [each["id"] for each in api.post("/decisions/search")["decisions"]] == ids


def test_the_client_writes_an_answer_to_a_file(client, trained, small_batches, tmp_path):
    (path := tmp_path / "rows.csv").write_text(body := as_csv(random_records(random.Random(0), 40)))
    expected = response_to(trained, "/predict", body, accept=CSV)
    small_batches()
    warnings = client.predict_into(trained.model, path, file := io.BytesIO(b"old" * 9999))
    assert (file.getvalue(), "unseen_category" in warnings) == (expected.content, True)
