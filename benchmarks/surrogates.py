"""Growing with surrogates and 10-fold validation, at rpart's size limits."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.public_tables import PublicTable, load_tables
from benchmarks.timing import against, race, row, table
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.pruning.curve import score_path
from espalier_engine.pruning.path import weakest_link_path
from espalier_engine.runtime.threads import Threads
from espalier_engine.training.folds import make_folds
from espalier_engine.training.study import cross_validate

OPTIONS = GrowthOptions(
    "squared_error",
    30,
    min_samples_split=20,
    min_samples_leaf=7,
    category_penalty=0,
    missing="surrogate",
)


def run(folder: Path | None) -> None:
    if folder is None or not shutil.which("Rscript"):
        print("\nSurrogates were not measured: they need --tables, and R with rpart.")
        return
    headings = "Table", "Columns with 10% gaps", "Espalier", "rpart", "Two threads", "Leaves"
    table("Surrogates and 10-fold validation", *headings)
    for public in load_tables(folder):
        for every in (5, 1) if public.task == "regression" else ():
            compare(public, every)


def compare(public: PublicTable, every: int) -> None:
    columns = public.frame.columns
    gaps = np.random.RandomState(0).random_sample(public.frame.shape) < 0.1
    frame = public.frame.mask(
        gaps & (columns != public.target) & (np.arange(len(columns)) % every == 0)
    )
    dataset, leaves = public.dataset(frame), []

    def ours(count: int) -> None:
        with Threads(count) as threads:
            path = weakest_link_path(grow(dataset, OPTIONS, threads))
            trials = cross_validate(dataset, OPTIONS, make_folds(dataset, 10, 0), threads)
        score_path(path, trials, dataset, "squared_error")
        leaves.append(path.leaves[0])

    seconds = race({"Espalier": lambda: ours(1), "two": lambda: ours(2)}, rounds=3)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame.to_csv(file.name, index=False)
        command = ["Rscript", Path(__file__).with_name("rpart_time.R"), file.name, public.target]
        seconds["rpart"], theirs = map(float, subprocess.check_output(command).split())
    row(
        public.name,
        "all" if every == 1 else f"one in {every}",
        f"{seconds['Espalier']:.2f} s",
        against(seconds, "rpart"),
        f"{seconds['two']:.2f} s ({seconds['rpart'] / seconds['two']:.1f}×)",
        f"{leaves[0]:,} / {theirs:,.0f}",
    )
