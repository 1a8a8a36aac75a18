"""Trees of claims and of survival beside rpart's: their speed, and their skill on public tables."""

import json
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.public_tables import as_table
from benchmarks.risk_tables import RiskTable, generated, load_risk_tables
from benchmarks.timing import against, row, table
from espalier.operations.training.recipe import recipe_of
from espalier.store.version import LoadedVersion
from espalier.tables.cells.labelled import Roles, read_dataset
from espalier_engine.data.baseline import Baseline
from espalier_engine.data.dataset import Dataset
from espalier_engine.metrics.scores import metrics_of
from espalier_engine.model.decision import LIKELIEST, Scored
from espalier_engine.training.recipe import Recipe
from espalier_engine.training.train import train
from tests.engine.rpart.risks import Case, compare
from tests.server import Server

ROWS = 100_000
AS_RPART = {"min_samples_split": 20, "min_samples_leaf": 7, "max_depth": 30}
SEEDS = range(5)


def run(folder: Path | None) -> None:
    if not shutil.which("Rscript"):
        print("\nClaims and survival were not measured: they need R with rpart and survival.")
        return
    headings = "Target", "Work", "Espalier", "rpart", "Leaves grown"
    table(f"Claims and survival: {ROWS:,} rows, processor time on one thread", *headings)
    for is_survival in (False, True):
        speed(generated(ROWS, is_survival))
    if not (tables := load_risk_tables(folder) if folder else []):
        print("\nTheir skill was not measured: it needs --tables with those of risk_tables.py.")
        return
    agreement(tables)
    headings = "Table", "Rows", "Default tree", "rpart", "Forest", "Boosting"
    table("Deviance explained / Gini index or concordance (leaves), on test rows", *headings)
    for each in tables:
        figures = np.mean([skills(each, seed) for seed in SEEDS], axis=0)
        cells = [f"{share:.4f} / {order:.3f} ({size:,.0f})" for share, order, size in figures]
        row(each.name, f"{len(each.frame):,}", *cells, *[""] * (4 - len(cells)))


def speed(risks: RiskTable) -> None:
    """From columns in memory to a scored tree. rpart seeks no competitors or surrogates."""
    version = risks.trained(max_depth=1, folds=0)
    dataset, settled = dataset_of(risks, version), version.options
    unsized = settled.changed(max_depth=None, prune=True, shrinkage="auto", folds=10)
    works = {
        "One tree, at rpart's size limits": (settled.changed(**AS_RPART), 0),
        "With 10 folds, pruning and shrinkage": (unsized.changed(**AS_RPART), 10),
        "Likewise, at Espalier's default limits": (unsized, 10),
    }
    theirs = {folds: risks.in_rpart("time", folds) for folds in (0, 10)}
    for work, (options, folds) in works.items():
        recipe = recipe_of(options, dataset, LIKELIEST)
        ours, leaves = min(timed(dataset, recipe) for _ in range(3))
        seconds = {"Espalier": ours, "rpart": theirs[folds][0]}
        sizes = f"{leaves:,} / {theirs[folds][1]:,.0f}"
        row(risks.name, work, f"{ours:.2f} s", against(seconds, "rpart"), sizes)


def timed(dataset: Dataset, recipe: Recipe) -> tuple[float, int]:
    """The processor's seconds, and the leaves grown."""
    start = time.process_time()
    if dataset.times is not None:  # rpart's time includes this.
        baseline = Baseline.of(dataset.times, dataset.has_event, dataset.row_weights)
        baseline.exposure(dataset.times, dataset.has_event)
    grown = train(replace(dataset), recipe)[0].grown  # A copy has no sorted columns.
    assert grown
    return time.process_time() - start, grown.n_leaves


def agreement(tables: list[RiskTable]) -> None:
    table("Five levels beside rpart and survival, on the rows with no gaps", "Table", "Found")
    with tempfile.TemporaryDirectory() as store, Server(Path(store)) as server:
        for each in tables:
            case = Case(each.frame.dropna().assign(**{".weight": 1}), each.is_survival, depth=5)
            tally = compare(server.api(each.name.lower()), case, json.loads(case.in_r()))
            row(each.name, ", ".join(f"{count} {name}" for name, count in sorted(tally.items())))


def dataset_of(risks: RiskTable, version: LoadedVersion) -> Dataset:
    schema = version.model.schema
    roles, features = Roles([schema.target.name]), range(len(schema.features))
    return read_dataset(as_table(risks.frame), schema, roles, features).dataset


def skills(risks: RiskTable, seed: int) -> list[tuple[float, float, float]]:
    """Each contestant's scores and size. rpart's relative risks have the same baseline as ours."""
    training, test = risks.split(seed)
    versions = [training.trained(seed=seed)]
    for kind in () if risks.is_survival else ("forest", "boosting"):
        versions.append(training.trained(kind=kind, seed=seed, folds=0))
    dataset = dataset_of(test, versions[0])
    found = [(each.model.score_dataset(dataset), float(each.facts.leaves)) for each in versions]
    both = pd.concat([training.frame.assign(**{".test": 0}), test.frame.assign(**{".test": 1})])
    leaves, *rates = replace(risks, frame=both).in_rpart("predict", seed)
    found.insert(1, (Scored(np.array(rates)[:, None], np.arange(len(rates))), leaves))
    order = "concordance" if risks.is_survival else "gini"
    scores = [(metrics_of(scored, dataset, LIKELIEST), size) for scored, size in found]
    return [(each["deviance_explained"], each[order], size) for each, size in scores]
