"""What a second thread gains."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.ensembles import GROWTH
from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import race, row, table
from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.runtime.threads import Threads
from espalier_engine.training.ensembles import fit_ensemble
from espalier_engine.training.folds import make_folds
from espalier_engine.training.recipe import EnsembleOptions, Recipe
from espalier_engine.training.study import cross_validate

Work = Callable[[Dataset, Threads], object]


def ensemble(kind: str, size: int) -> Work:
    recipe = Recipe(GROWTH[kind], EnsembleOptions(kind, size))
    return lambda dataset, threads: fit_ensemble(dataset, recipe, threads)


WORK: dict[str, Work] = {
    "A tree": lambda dataset, threads: grow(dataset, GrowthOptions(), threads),
    "A tree of depth 10": lambda dataset, threads: grow(
        dataset, GrowthOptions(max_depth=10), threads
    ),
    "A tree of 31 leaves": lambda dataset, threads: grow(
        dataset, GrowthOptions(max_leaf_nodes=31), threads
    ),
    "Ten folds": lambda dataset, threads: cross_validate(
        dataset, GrowthOptions(), make_folds(dataset, 10, 0), threads
    ),
    "A forest of 20": ensemble("forest", 20),
    "Boosting": ensemble("boosting", 100),
}


def on_threads(work: Work, dataset: Dataset, count: int) -> None:
    with Threads(count) as threads:
        work(replace(dataset), threads)  # A copy keeps no sorting from the last round.


def run(_: Path | None) -> None:
    datasets = [as_dataset(*generate(rows, 2), 2) for rows in (5000, 200_000)]
    table("Gain from two threads", "Work", *(f"{len(each):,} × 20" for each in datasets))
    for name, work in WORK.items():
        times = [
            race({str(n): partial(on_threads, work, each, n) for n in (1, 2)}, rounds)
            for each, rounds in zip(datasets, (9, 3), strict=True)
        ]
        row(name, *(f"{each['1'] / each['2']:.2f}×" for each in times))
