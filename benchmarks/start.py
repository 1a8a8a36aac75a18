"""From the command to a ready server, and on to the answer of a first training."""

import tempfile
import time
from pathlib import Path

from benchmarks.timing import row, table
from tests.server import PENGUINS, Server


def run(_: Path | None) -> None:
    table("Start", "Kernels", "Ready after", "First training answered after")
    with tempfile.TemporaryDirectory() as folder:
        for kernels in ("to compile", "cached", "cached", "cached"):
            start = time.perf_counter()
            with Server(Path(folder, "store"), ESPALIER_KERNEL_CACHE=folder) as server:
                ready = time.perf_counter() - start
                server.api("m").train(PENGUINS, target="species")
                row(kernels, f"{ready:.1f} s", f"{time.perf_counter() - start:.1f} s")
