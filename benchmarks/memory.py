"""Peak resident memory of a fit, table included, in a process of its own. Linux only."""

import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import row, table
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.runtime.threads import Threads
from espalier_engine.training.warm_up import warm_up_training


def run(_: Path | None) -> None:
    table(
        "Peak memory, 1,000,000 × 20 (160 MB)", "Task", "Depth", "Above the idle process", "Tables"
    )
    for name, criterion, n_classes in (
        ("2 classes", "gini", 2),
        ("regression", "squared_error", 0),
    ):
        dataset = as_dataset(*generate(1_000_000, n_classes), n_classes)
        for depth in (10, None):
            peak = peak_of(dataset, GrowthOptions(criterion, depth))
            row(
                name, depth or "any", f"{peak / 1e6:.0f} MB", f"{peak / dataset.values.nbytes:.2f}×"
            )


def peak_of(dataset: Dataset, options: GrowthOptions) -> int:
    with (
        tempfile.NamedTemporaryFile(suffix=".npz") as file,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        np.savez(file.name, values=dataset.values, target=dataset.target)
        return process.submit(peak_bytes, file.name, dataset.schema, options).result()


def peak_bytes(file: str, schema: Schema, options: GrowthOptions) -> int:
    warm_up_training()
    idle = status_bytes("VmRSS")
    with np.load(file) as arrays:
        target = arrays["target"]
        dataset = Dataset(schema, arrays["values"], target[None, :], np.ones(len(target)))
    with Threads(2) as threads:
        grow(dataset, options, threads)
    return status_bytes("VmHWM") - idle


def status_bytes(field: str, pid: int | str = "self") -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
