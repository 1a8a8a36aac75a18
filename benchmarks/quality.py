"""Test scores of pruned trees on public tables, over five random splits."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.public_tables import PublicTable, as_file, as_table, load_tables
from benchmarks.timing import row, table
from espalier.contract.options import ScoreOptions
from espalier.contract.training_options import TrainOptions
from espalier.operations.context import Context
from espalier.operations.scoring.score import predictions, route
from espalier.operations.training.train import train
from espalier.store.store import Store
from espalier_engine.runtime.threads import Threads

SEEDS = range(5)

# Probabilities in the order of the sorted classes, or numbers; and the number of leaves.
Fitted = tuple[np.ndarray, int]
Contestant = Callable[[PublicTable, int], Fitted]


def run(folder: Path | None) -> None:
    if folder is None or not shutil.which("Rscript"):
        print("\nQuality was not measured: it needs --tables, and R with rpart.")
        return
    contestants = {
        "Espalier": espalier,
        "Without shrinkage": partial(espalier, shrinkage=0),
        "rpart": rpart,
        "scikit-learn": scikit_learn,
    }
    table("Pruned trees: accuracy or R² / AUC / leaves", "Table", *contestants)
    figures = []
    for public in load_tables(folder):
        figures.append([judge(public, contestant) for contestant in contestants.values()])
        row(public.name, *map(shown, figures[-1]))
    row("**Mean**", *map(shown, np.nanmean(figures, axis=0)))


def judge(public: PublicTable, contestant: Contestant) -> np.ndarray:
    figures, classes = [], np.unique(public.frame[public.target])
    for seed in SEEDS:
        actual, (output, leaves) = public.split(seed)[1][public.target], contestant(public, seed)
        if public.task == "regression":
            figures.append([r2_score(actual, output), np.nan, leaves])
        else:
            auc = roc_auc_score(actual, output[:, 1]) if len(classes) == 2 else np.nan
            figures.append([(classes[output.argmax(axis=1)] == actual).mean(), auc, leaves])
    return np.mean(figures, axis=0)


def shown(figures: np.ndarray) -> str:
    score, auc, leaves = figures
    return f"{score:.4f} / {'–' if np.isnan(auc) else f'{auc:.3f}'} / {leaves:,.0f}"


def espalier(public: PublicTable, seed: int, **options: Any) -> Fitted:
    training, test = public.split(seed)
    options = {"model": "m", "target": public.target, "seed": seed} | options
    with tempfile.TemporaryDirectory() as root, Threads(1) as pool:
        train(
            TrainOptions(**options),
            as_file(training),
            Context(store := Store(root).prepared(), pool),
        )
        version = store.version("m", 1)
    answer = predictions(route(version, as_table(test), ScoreOptions(model="m")))
    return np.array(answer.get("probabilities", answer["predictions"])), version.facts.leaves


def rpart(public: PublicTable, seed: int) -> Fitted:
    is_test = public.frame.index.isin(public.split(seed)[1].index)
    with tempfile.TemporaryDirectory() as folder:
        rows, output = Path(folder, "rows.csv"), Path(folder, "output.csv")
        public.frame.assign(**{".test": is_test.astype(int)}).to_csv(rows, index=False)
        script = Path(__file__).with_name("rpart.R")
        command = ["Rscript", script, rows, public.target, public.task, str(seed), output]
        leaves = int(subprocess.run(command, check=True, capture_output=True).stdout)
        return pd.read_csv(output).sort_index(axis=1).to_numpy(), leaves


def scikit_learn(public: PublicTable, seed: int) -> Fitted:
    """One-hot levels, and the best of 30 alphas by 5-fold accuracy or squared error."""
    (training, test), is_classes = public.split(seed), public.task == "classification"
    matrix, target = public.one_hot(training), training[public.target].to_numpy()
    tree = (DecisionTreeClassifier if is_classes else DecisionTreeRegressor)(random_state=seed)
    falling = np.unique(tree.cost_complexity_pruning_path(matrix, target).ccp_alphas.clip(0))[::-1]
    ranks = np.unique(np.geomspace(1, len(falling), 30).round().astype(int)) - 1
    search = GridSearchCV(
        tree,
        {"ccp_alpha": falling[ranks]},
        scoring="accuracy" if is_classes else "neg_mean_squared_error",
        cv=KFold(5, shuffle=True, random_state=seed),
        n_jobs=-1,
    ).fit(matrix, target)
    output = (search.predict_proba if is_classes else search.predict)(public.one_hot(test))
    return output, search.best_estimator_.get_n_leaves()
