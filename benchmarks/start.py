"""From the command to a ready server, and on to its first prediction, explanation and training."""

import tempfile
import time
from pathlib import Path

from benchmarks.timing import row, table
from tests.server import PENGUINS, Server

_ROW = {"island": "Dream", "bill_length_mm": 40, "flipper_length_mm": 190}


def run(_: Path | None) -> None:
    firsts = ("First prediction", "First explanation", "First training")
    table("Start, in time since the command", "Kernels", "Ready", *firsts)
    with tempfile.TemporaryDirectory() as folder:
        row("to compile", *_start(folder, has_model=False))
        for _round in range(5):
            row("cached", *_start(folder, has_model=True))


def _start(folder: str, has_model: bool) -> list[str]:
    def elapsed() -> str:
        return f"{time.perf_counter() - start:.2f} s"

    start = time.perf_counter()
    with Server(Path(folder, "store"), ESPALIER_KERNEL_CACHE=folder) as server:
        api, ready, predicted, explained = server.api("m"), elapsed(), "", ""
        if has_model:
            api.predict([_ROW], absent="missing")
            predicted = elapsed()
            api.explain(_ROW, absent="missing")
            explained = elapsed()
        api.train(PENGUINS, target="species")
        return [ready, predicted, explained, elapsed()]
