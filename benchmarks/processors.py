"""The same work on kernels for this processor, and on the two sets that the image holds.

Numba compiles for one processor in a process, so each contestant has a process of its own.
"""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import race, row, table
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.routing.router import Router
from espalier_engine.runtime.kernel import PROCESSOR
from espalier_engine.runtime.threads import ONE_THREAD
from espalier_engine.training.ensembles import fit_ensemble
from espalier_engine.training.recipe import EnsembleOptions, Recipe
from espalier_engine.training.warm_up import compile_all

ROWS = 200_000
BOOSTED = GrowthOptions(splitter="histogram", max_leaf_nodes=31, min_samples_leaf=20, l2=1)


def run(_: Path | None) -> None:
    with ExitStack() as stack:
        processes = {}
        for target in ("native", "portable", "baseline"):
            process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            with mock.patch.dict(os.environ, ESPALIER_KERNEL_TARGET=target):
                name, tasks = stack.enter_context(process).submit(prepare).result()
            processes[f"{target} ({name})"] = process
        table("Kernels by processor, 200,000 × 20, one thread", "Work", *processes)
        for task in tasks:
            turns = {name: partial(ask, process, task) for name, process in processes.items()}
            native, *others = race(turns, rounds=5).values()
            slower = (f"{each * 1e3:,.0f} ms ({each / native:.2f}×)" for each in others)
            row(task, f"{native * 1e3:,.0f} ms", *slower)


def ask(process: ProcessPoolExecutor, task: str) -> None:
    process.submit(perform, task).result()


def prepare() -> tuple[str, list[str]]:
    compile_all()
    return PROCESSOR.name, list(workloads())


def perform(task: str) -> None:
    workloads()[task]()


@cache
def workloads() -> dict[str, Callable[[], object]]:
    matrix, target = generate(ROWS, 2)
    dataset, few = (as_dataset(matrix[:rows], target[:rows], 2) for rows in (ROWS, 20_000))
    tree = partial(grow, dataset, GrowthOptions(max_depth=10))
    boost = partial(fit_ensemble, dataset, Recipe(BOOSTED, EnsembleOptions("boosting")), ONE_THREAD)
    bagging = Recipe(GrowthOptions(max_features=4), EnsembleOptions("forest"))
    boosted, forest = boost(), fit_ensemble(few, bagging, ONE_THREAD)

    def routing(score: Callable[[np.ndarray], object], rows: np.ndarray) -> Callable[[], object]:
        batches = np.split(np.ascontiguousarray(rows), ROWS // 1000)
        return lambda: [score(batch) for batch in batches]

    return {
        "Fit one exact tree of depth 10": tree,
        "Fit boosting": boost,
        "Route through that tree": routing(Router(tree(), np.arange(20)).route, matrix),
        "Route through boosting": routing(boosted.answer, matrix[:, boosted.features]),
        "Route through a forest": routing(forest.answer, matrix[:, forest.features]),
    }
