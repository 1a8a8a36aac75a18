"""Large requests, and small ones that expand: a server's peak memory, and what others wait."""

import gzip
import io
import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.memory import status_bytes
from benchmarks.timing import row, table
from tests.server import Server, client

CSV, JSON, PARQUET = "text/csv", "application/json", "application/vnd.apache.parquet"
ARROW = "application/vnd.apache.arrow.stream"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class Request(NamedTuple):
    name: str
    path: str
    media_type: str
    body: bytes
    accept: str = JSON
    is_gzipped: bool = False


def requests(credit: pd.DataFrame) -> Iterator[Request]:
    def repeated(rows: int) -> pd.DataFrame:
        return credit.iloc[np.arange(rows) % len(credit)]

    def packed(name: str, path: str, media_type: str, body: bytes) -> Request:
        return Request(f"{name}, gzipped", path, media_type, gzip.compress(body, 3), JSON, True)

    def parquet(columns: Any, **options: Any) -> bytes:
        pq.write_table(pa.table(columns), file := io.BytesIO(), compression="zstd", **options)
        return file.getvalue()

    def as_json(frame: pd.DataFrame) -> bytes:
        return f'{{"rows":{frame.to_json(orient="records")}}}'.encode()

    sparse, large = "/predict?absent=missing", repeated(1_300_000).to_csv(index=False).encode()
    yield Request("1.3 million rows of CSV, as CSV", "/predict?", CSV, large, CSV)
    yield Request("The same, as JSON", "/predict?", CSV, large)
    yield Request("Recording 90,000 rows", "/predict?record=true", JSON, as_json(repeated(90_000)))
    yield packed("8 million empty rows", sparse, JSON, b'{"rows":[' + b"{}," * 8_000_000 + b"{}]}")
    for length in (900_000, 100_000):
        level = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * length])
        body = parquet(dict(repeated(2000)) | {"Home": level})
        yield Request(
            f"Explaining a level of {length:,} letters 2,000 times", "/explain?", PARQUET, body
        )
    path = "/explain?include=reasons&include=contributions"
    yield Request("Explaining 10,000 rows, with reasons", path, JSON, as_json(repeated(10_000)))
    yield Request("300,000 rows of JSON", "/predict?", JSON, as_json(repeated(300_000)))
    zeros = {"Age": np.zeros(15_000_000)}
    yield Request("15 million zeros in Parquet", sparse, PARQUET, parquet(zeros), ARROW)
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(
        sink := io.BytesIO(),
        (wide := pa.table({"Age": np.zeros(100_000_000)})).schema,
        options=options,
    ) as writer:
        writer.write(wide)
    yield Request("100 million zeros in one Arrow batch", sparse, ARROW, sink.getvalue())
    yield packed("300 million empty lines", sparse, CSV, b"Age\n" + b"\n" * 300_000_000)
    yield packed("One line of 300 million commas", sparse, CSV, b"Age\n" + b"," * 300_000_000)
    lists = b"[" + b"[]," * 20_000_000 + b"[]]"
    yield packed("One cell of 20 million lists", sparse, JSON, b'{"rows":[{"z":' + lists + b"}]}")
    tensor = b'{"inputs":[{"name":"Age","shape":[1],"datatype":"FP64","data":' + lists + b"}]}"
    yield packed("One tensor of 20 million lists", "/v2/models/credit/infer?", JSON, tensor)
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for cells in [list(credit), *repeated(50_000).replace(np.nan, None).to_numpy().tolist()]:
        sheet.append(cells)
    book.save(file := io.BytesIO())
    yield Request("A workbook of 50,000 rows", "/predict?", XLSX, file.getvalue())


def run(tables: Path | None) -> None:
    if tables is None:
        return
    credit = pd.read_csv(tables / "credit_data.csv")
    waits = "A one-row caller's longest wait", "If it records"
    table("Bounded work", "Request", "MB sent", "Answer", "Time", "Peak MB", *waits)
    one_row = {"model": "credit", "rows": json.loads(credit[:1].to_json(orient="records"))}
    with tempfile.TemporaryDirectory() as store:
        with Server(Path(store)) as server:
            server.api("credit").post(
                "/train", credit.to_csv(index=False), target="Status", favourable="good"
            )
        for request in requests(credit):
            with Server(Path(store)) as server, ThreadPoolExecutor() as threads:
                server.http.post("/predict", json=one_row).raise_for_status()
                start, sent = time.perf_counter(), threads.submit(_send, server.url, request)
                bodies = one_row, one_row | {"record": True}
                callers = [threads.submit(_longest_wait, server.url, each, sent) for each in bodies]
                outcome, seconds = sent.result(), time.perf_counter() - start
                peak = status_bytes("VmHWM", server.process.pid)
                size, longest = len(request.body) / 1e6, (f"{c.result():.2f} s" for c in callers)
                row(
                    request.name,
                    f"{size:.2f}",
                    outcome,
                    f"{seconds:.1f} s",
                    f"{peak / 1e6:.0f}",
                    *longest,
                )


def _send(url: str, request: Request) -> str:
    headers = {"Content-Type": request.media_type, "Accept": request.accept}
    headers |= {"Content-Encoding": "gzip"} if request.is_gzipped else {}
    path = request.path if request.path.startswith("/v2") else f"{request.path}&model=credit"
    with (
        client(url) as http,
        http.stream(
            "POST", path, content=io.BytesIO(request.body), headers=headers, timeout=600
        ) as answer,
    ):
        size = sum(map(len, answer.iter_raw()))
    return f"{size / 1e6:.0f} MB" if answer.is_success else str(answer.status_code)


def _longest_wait(url: str, body: dict[str, Any], sent: Any) -> float:
    longest = 0.0
    with client(url) as http:
        while not sent.done():
            start = time.perf_counter()
            http.post("/predict", json=body).raise_for_status()
            longest = max(longest, time.perf_counter() - start)
            time.sleep(0.02)
    return longest
