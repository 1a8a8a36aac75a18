"""From a clean CSV file's bytes to a matrix of float64 with its text coded, on one thread."""

import io
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.memory import status_bytes
from benchmarks.timing import against, race, row, table
from espalier.tables.cells.labelled import Roles, learn_dataset
from espalier.tables.formats.files import FORMATS, File
from espalier.tables.formats.source import Need


def with_espalier(body: bytes) -> np.ndarray:
    cells = File(body, FORMATS["text/csv"]).read(Need(["y"]))
    roles = Roles(["y"], features=[name for name in cells.names if name != "y"])
    return learn_dataset(cells, roles, None).dataset.values


def with_pandas(body: bytes) -> np.ndarray:
    frame = pd.read_csv(io.BytesIO(body))
    columns = (cells for _, cells in frame.items())
    return np.array([c if c.dtype.kind in "if" else c.factorize()[0] for c in columns], np.float64)


def with_pyarrow(body: bytes) -> np.ndarray:
    options = csv.ConvertOptions(auto_dict_encode=True)
    cells = csv.read_csv(pa.py_buffer(body), csv.ReadOptions(use_threads=False), None, options)
    columns = (each.combine_chunks() for each in cells.columns)
    coded = (getattr(each, "indices", each).to_numpy(zero_copy_only=False) for each in columns)
    return np.array(list(coded), np.float64)


READERS = {"Espalier": with_espalier, "pandas": with_pandas, "pyarrow": with_pyarrow}


def files(tables: Path | None) -> Iterator[tuple[str, bytes]]:
    dice = np.random.default_rng(0)
    for rows, width in ((100_000, 20), (1_000_000, 20), (2_000, 1000), (20_000, 1000)):
        columns = {f"x{at}": dice.normal(size=rows).round(4) for at in range(width - 1)}
        text = pa.BufferOutputStream()
        csv.write_csv(pa.table(columns | {"y": dice.integers(2, size=rows)}), text)
        yield f"Numbers, {rows:,} × {width:,}", text.getvalue().to_pybytes()
    if tables:
        header, body = (tables / "credit_data.csv").read_bytes().split(b"\n", 1)
        lines = body.splitlines(keepends=True)
        for rows in (len(lines), 100_000, 1_000_000):
            repeated = (lines * (1 + rows // len(lines)))[:rows]
            yield (
                f"Credit, {rows:,} × 14",
                b"".join([header.replace(b"Status", b"y"), b"\n", *repeated]),
            )


def run(tables: Path | None) -> None:
    headings = "MB", "Espalier", "pandas", "pyarrow", "Peak MB of each"
    table("Reading a CSV file", "Table", *headings)
    for name, body in files(tables):
        seconds = race({n: partial(read, body) for n, read in READERS.items()}, rounds=3)
        peaks = ", ".join(f"{_apart(read, body) / 1e6:.0f}" for read in READERS.values())
        peers = (against(seconds, peer) for peer in ("pandas", "pyarrow"))
        row(name, f"{len(body) / 1e6:.1f}", f"{seconds['Espalier']:.3f} s", *peers, peaks)


def _apart(read: Callable[[bytes], object], body: bytes) -> int:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_peak, read, body).result()


def _peak(read: Callable[[bytes], object], body: bytes) -> int:
    """The most memory beyond the body's."""
    Path("/proc/self/clear_refs").write_text("5")
    idle = status_bytes("VmRSS")
    read(body)
    return status_bytes("VmHWM") - idle
