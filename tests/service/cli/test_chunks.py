"""However a file is cut up, the outcome is the whole file's."""

import random

import httpx
import polars as pl
import pytest
from openpyxl import Workbook

from espalier.cli.chunks import predict_in_chunks
from espalier.cli.source import Source
from espalier_client import Client, EspalierError
from tests.server import App, rows_of

ROWS = rows_of(x=[1, 2, 3, 4], y=["a", "a", "b", "b"])


class Gateway(httpx.HTTPTransport):
    """Refuses a body over its limit."""

    def __init__(self, limit):
        super().__init__()
        self.limit = limit

    def handle_request(self, request):
        is_over = int(request.headers.get("content-length", 0)) > self.limit
        return httpx.Response(413) if is_over else super().handle_request(request)


def chunked(client, name, path, size=2, update=lambda *_: None, **options):
    return predict_in_chunks(client, name, Source(path, options), options, size, update)


def outcome(work, *arguments, **options):
    try:
        return work(*arguments, **options)
    except EspalierError as error:
        return error.code, error.detail, error.errors


def write(path, rows):
    if path.suffix == ".xlsx":
        book = Workbook()
        for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
            book.active.append(cells)
        book.save(path)
    elif path.suffix in (".csv", ".txt"):
        pl.DataFrame(rows).write_csv(path, separator="," if path.suffix == ".csv" else ";")
    else:
        writer = {".jsonl": "write_ndjson", ".parquet": "write_parquet", ".arrow": "write_ipc"}
        getattr(pl.DataFrame(rows), writer[path.suffix])(path)
    return path


@pytest.mark.parametrize("ending", [".csv", ".txt", ".jsonl", ".parquet", ".arrow", ".xlsx"])
def test_ambiguous_cells_fare_as_in_the_whole_file(client, name, tmp_path, ending):
    days, sums = ["13/01/2025", "20/06/2025"] * 2, ["1,5", "1,5", "2000,5", "2000,5"]
    client.train(name, rows_of(day=days, sum=sums, y=list("abcd")), target="y", folds=0)
    pools = {
        "day": ["03/04/2025", "2025-02-01", "25/04/2025", "04/25/2025"],
        "sum": ["1,234", "7", "2,5", "2.5"],
        "other": ["x", "", "04/25/2025", "0.5"],
    }
    luck, kinds = random.Random(0), set()
    for _ in range(12):
        cells = {n: luck.choices(pool, [5, 12, 1, 1], k=8) for n, pool in pools.items()}
        path = write(tmp_path / f"rows{ending}", rows_of(**cells))
        whole = outcome(client.predict, name, path)
        assert outcome(chunked, client, name, path) == whole, cells
        kinds.add(type(whole))
    assert kinds == {dict, tuple}


def test_warnings_count_the_whole_files_rows(client, name, tmp_path):
    client.train(name, ROWS, target="y", folds=0)
    (path := tmp_path / "rows.csv").write_text('x\n9\n\n1\n""\n' + "9\n" * 30)
    answer = chunked(client, name, path, 7)
    assert answer == client.predict(name, path)
    assert [each["count"] for each in answer["warnings"]] == [1, 31, 1]


def test_infinity_in_parquet_is_refused(client, name, tmp_path):
    client.train(name, ROWS, target="y", folds=0)
    path = write(tmp_path / "rows.parquet", rows_of(x=[1.0, 2.0, 3.0, float("inf")]))
    assert outcome(chunked, client, name, path)[2][0]["row"] == 3


def test_a_promotion_meanwhile_does_not_split_the_file(client, name, tmp_path):
    client.train(name, ROWS, target="y", folds=0)
    client.train(name, rows_of(x=[1, 2], y=["c", "d"]), target="y", folds=0)
    client.promote(name, 1)
    path = write(tmp_path / "rows.csv", ROWS)
    answer = chunked(client, name, path, 1, lambda *_: client.promote(name, 2))
    assert (answer["version"], answer["predictions"]) == (1, list("aabb"))


def test_each_row_is_recorded_once_or_none_is(client, name, tmp_path):
    client.train(name, ROWS, target="y", folds=0)
    path = write(tmp_path / "rows.csv", rows_of(x=["1", "2", "3", "oops"]))
    assert outcome(chunked, client, name, path, record=True)[0] == "invalid_cell"
    ids = chunked(client, name, write(path, ROWS), record=True)["decisions"]
    assert sorted(ids) == [each["id"] for each in client.decisions(model=name)]


def test_a_file_over_the_limit_is_cut_to_fit_and_errors_name_its_lines(
    server, client, name, tmp_path
):
    client.train(name, ROWS, target="y", folds=0)
    path = write(tmp_path / "rows.csv", ROWS * 20)
    with Client(server.url, transport=Gateway(100)) as limited:
        assert chunked(limited, name, path, 1000) == client.predict(name, path)
        path.write_text(path.read_text() + "oops,a\n")
        assert outcome(chunked, limited, name, path, 30) == outcome(client.predict, name, path)


@pytest.mark.parametrize("ending", [".csv", ".parquet", ".xlsx"])
def test_a_lacking_column_is_warned_of_once(client, name, tmp_path, ending):
    client.train(name, ROWS, target="y", folds=0)
    path = write(tmp_path / f"rows{ending}", rows_of(z=[1, 2, 3]))
    answer = chunked(client, name, path, absent="missing")
    assert [each["code"] for each in answer["warnings"]] == ["absent_keys"]


def test_a_late_row_without_a_subject_leaves_nothing_in_the_log(client, name, tmp_path):
    client.train(name, ROWS, target="y", folds=0)
    (path := tmp_path / "rows.csv").write_text("who,x\na,1\nb,2\nc,3\n,4\n")
    assert outcome(chunked, client, name, path, record=True, subject="who")[0] == "invalid_cell"
    assert list(client.decisions(model=name)) == []


def test_a_server_that_records_always_gets_each_row_once(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with App(tmp_path / "s", record="always") as server, Client(server.url) as client:
        client.train("m", ROWS, target="y", folds=0)
        (path := tmp_path / "rows.csv").write_text("who,x\na,1\nb,2\nc,3\n")
        chunked(client, "m", path, record=True, subject="who")
        assert [each["subject"] for each in client.decisions()] == ["a", "b", "c"]
