"""One histogram tree of depth 10, binning included. Each contestant gets the layout it prefers."""

from pathlib import Path

import lightgbm
import xgboost

from benchmarks.memory import peak_of
from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import against, race, row, table
from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.runtime.threads import Threads

ROWS = 1_000_000
OPTIONS = {
    2: GrowthOptions("gini", 10, splitter="histogram"),
    0: GrowthOptions("squared_error", 10, splitter="histogram"),
}


def run(_: Path | None) -> None:
    table(
        "Histogram fit, 1,000,000 × 20", "Task", "Threads", "Espalier", "LightGBM", "XGBoost hist"
    )
    for n_classes in OPTIONS:
        for threads in (1, 2):
            compare(n_classes, threads)
    table("Ten times the rows, one thread", "1,000,000", "10,000,000", "Peak memory, in tables")
    small, large = (as_dataset(*generate(rows, 2), 2) for rows in (ROWS, 10 * ROWS))
    seconds = race(
        {"Espalier": lambda: fit(small, 2, 1), "large": lambda: fit(large, 2, 1)}, rounds=3
    )
    peak = peak_of(large, OPTIONS[2]) / large.values.nbytes
    row(f"{seconds['Espalier']:.2f} s", against(seconds, "large"), f"{peak:.2f}×")


def fit(dataset: Dataset, n_classes: int, count: int) -> None:
    with Threads(count) as threads:
        grow(dataset, OPTIONS[n_classes], threads)


def compare(n_classes: int, threads: int) -> None:
    matrix, target = generate(ROWS, n_classes)
    dataset = as_dataset(matrix, target, n_classes)
    light = {"objective": "binary" if n_classes else "l2", "num_leaves": 1024, "max_depth": 10}
    light |= {"min_data_in_leaf": 1, "force_row_wise": True, "num_threads": threads, "verbose": -1}
    extreme = {"objective": "binary:logistic" if n_classes else "reg:squarederror", "max_depth": 10}
    extreme |= {"tree_method": "hist", "max_bin": 255, "nthread": threads}
    contestants = {
        "Espalier": lambda: fit(dataset, n_classes, threads),
        "LightGBM": lambda: lightgbm.train(light, lightgbm.Dataset(matrix, target), 1),
        "XGBoost": lambda: xgboost.train(
            extreme, xgboost.QuantileDMatrix(matrix, target, max_bin=255, nthread=threads), 1
        ),
    }
    seconds = race(contestants, rounds=3)
    peers = against(seconds, "LightGBM"), against(seconds, "XGBoost")
    row("2 classes" if n_classes else "regression", threads, f"{seconds['Espalier']:.2f} s", *peers)
