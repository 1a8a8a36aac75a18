"""Tables written in each format, and sent as files."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from tests.server import checked

CSV, TSV = "text/csv", "text/tab-separated-values"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PARQUET, LINES = "application/vnd.apache.parquet", "application/jsonl"
STREAM, FEATHER = (f"application/vnd.apache.arrow.{kind}" for kind in ("stream", "file"))


def as_csv(records, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(records)
    return text.getvalue()


def as_lines(records):
    names, *rows = records
    return "".join(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows)


def as_workbook(records, edit=lambda sheet: None):
    book = openpyxl.Workbook()
    for record in records:
        book.active.append(record)
    edit(book.active)
    return written(book.save)


def as_parquet(table, **options):
    return written(lambda file: pq.write_table(pa.table(table), file, **options))


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def response_to(api, route, body, media_type=CSV, accept="*/*", **options):
    options = ({"target": "y", "folds": 0} if route == "/train" else {}) | options
    headers = {"Content-Type": media_type, "Accept": accept}
    return api.http.post(
        route, content=body, params={"model": api.model} | options, headers=headers
    )


def send(api, route, body, media_type=CSV, fails=None, **options):
    return checked(response_to(api, route, body, media_type, **options), fails)
