import gzip
import re
import socket
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

from tests.server import Server, checked, rows_of
from tests.tables import ARROW, arrow_bytes

LIMITS = {
    "JSON_BYTES": "100kB",
    "FILE_BYTES": "1MB",
    "COLUMNS": "5",
    "CLASSES": "3",
    "CELLS": "3000",
    "EXPLAINED_ROWS": "10",
}
JSON, CSV = {"Content-Type": "application/json"}, {"Content-Type": "text/csv"}


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    settings = {f"ESPALIER_MAX_{name}": value for name, value in LIMITS.items()}
    with Server(tmp_path_factory.mktemp("store"), **settings) as running:
        running.api("m").train(rows_of(x=[1, 2], y="ab"))
        yield running


def test_each_limit_admits_its_number_and_names_its_setting_beyond(tight):
    api = tight.api("m")
    for setting, code, most, attempt in [
        (
            "COLUMNS",
            "too_many_columns",
            5,
            lambda n, **o: tight.api("n").train([[1] * n], target=0, **o),
        ),
        (
            "CLASSES",
            "too_many_classes",
            3,
            lambda n, **o: tight.api("n").train(rows_of(x=range(n), y="abcd"[:n]), **o),
        ),
        ("CELLS", "too_many_cells", 1000, lambda n, **o: api.predict([{"x": 1}] * n, **o)),
        (
            "CELLS",
            "too_many_cells",
            600,
            lambda n, **o: api.predict("x,a,b,c,d\n" + "1,,,,\n" * n, **o),
        ),
        (
            "EXPLAINED_ROWS",
            "too_many_rows",
            10,
            lambda n, **o: api.post("/explain", [{"x": 1}] * n, **o),
        ),
    ]:
        attempt(most)
        assert f"ESPALIER_MAX_{setting}" in attempt(most + 1, fails=code)["detail"]
    body = b'{"model": "m", "rows": []}'.ljust(100_000)
    checked(tight.http.post("/predict", content=body, headers=JSON))
    checked(tight.http.post("/predict", content=body + b" ", headers=JSON), "body_too_large")
    assert tight.http.post("/v2/models/m/infer", content=body + b" ").status_code == 413


@pytest.mark.parametrize("route", ["/predict?model=m", "/train?model=m&target=y", "/datasets"])
def test_a_declared_length_is_refused_before_any_of_the_body(tight, route):
    with socket.create_connection(("127.0.0.1", tight.port), timeout=60) as connection:
        head = "Host: localhost\r\nContent-Type: text/csv\r\nContent-Length: 1000001"
        connection.sendall(f"POST {route} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's /proc")
def test_what_passes_a_limit_is_never_held(tight):
    def peak():
        return int(
            re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{tight.process.pid}/status").read_text())[0]
        )

    def post(content, headers, route="/predict?model=m"):
        return tight.http.post(route, content=content, headers=headers)

    checked(post(arrow_bytes({"x": [1]}), ARROW))
    before, megabyte = peak(), b"0" * 2**20
    for route in ("/predict?model=m", "/train?model=m&target=y"):
        checked(post((megabyte for _ in range(200)), CSV, route), "body_too_large")
    zipped = CSV | {"Content-Encoding": "gzip"}
    checked(post(gzip.compress(megabyte * 200), zipped), "body_too_large")
    checked(post(arrow_bytes({"x": [megabyte.decode() * 200]}, "zstd"), ARROW), "body_too_large")
    checked(post(arrow_bytes({"x": pa.nulls(10**8)}, "lz4"), ARROW), "too_many_cells")
    one_text = pl.DataFrame({"x": ["0" * 500_000]})[[0] * 1000].write_ipc(None).getvalue()
    assert len(one_text) < 600_000
    checked(post(one_text, ARROW), "body_too_large")
    assert peak() - before < 50_000


def test_a_compressed_body_is_read_whole_or_refused(tight):
    def post(content, coding="gzip"):
        return tight.http.post(
            "/predict?model=m", content=content, headers=CSV | {"Content-Encoding": coding}
        )

    packed = gzip.compress(b"x\n" + (b"2" + b" " * 999 + b"\n") * 900)
    assert checked(post(packed))["predictions"] == ["b"] * 900
    for broken in (packed[:-9], packed * 2, b"x\n1\n"):
        checked(post(broken), "invalid_encoding")
    checked(post(packed, "br"), "unsupported_media_type")
