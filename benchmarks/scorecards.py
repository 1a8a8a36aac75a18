"""Scorecards beside the models that fit on a page, and between a tuned CART and tuned LightGBM."""

import signal
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from imodels import FIGSClassifier, FIGSRegressor
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks.defaults import tuned_scikit_learn
from benchmarks.public_tables import PublicTable, as_table, load_tables
from benchmarks.synthetic import generate
from benchmarks.timing import race, row, table
from espalier.tables.cells.labelled import Roles, read_dataset
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature, Schema, Target
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.model.model import Model
from espalier_engine.runtime.threads import Threads
from espalier_engine.training.recipe import EnsembleOptions, Recipe
from espalier_engine.training.train import train

SPLITS, SEED, MOST_ROWS = 31, 0, 10_000
MOST_SECONDS = 90  # On breast_cancer, an EBM with its defaults runs for over ten minutes.

Fitted = tuple[np.ndarray, int]  # What each test row is given, and the lines or leaves in all.


def run(folder: Path | None) -> None:
    warnings.simplefilter("ignore")
    tables = load_tables(folder) if folder else []
    speed(next((each for each in tables if each.name == "credit_data"), None))
    quality([each for each in tables if _suits(each)])


def speed(credit: PublicTable | None) -> None:
    if credit:
        table("The credit table, with 31 splits", "Espalier, with its five folds", "FIGS, one fit")
        matrix, target = _filled(credit, credit.frame), _outcome(credit, credit.frame)
        dataset = credit.dataset(credit.frame)
        figs = partial(FIGSClassifier(max_rules=SPLITS).fit, matrix, target)
        ours, theirs = race({"Espalier": partial(card, dataset), "FIGS": figs}, 5).values()
        row(f"{ours * 1000:.0f} ms", f"{theirs * 1000:.0f} ms ({theirs / ours:.1f}×)")
    table("Time by rows, with 20 features", "Rows", "Seconds", "µs a row")
    for rows in (10_000, 100_000, 1_000_000):
        matrix, target = generate(rows, 2)
        features = tuple(Feature(f"x{at:02}") for at in range(matrix.shape[1]))
        values, schema = (
            np.ascontiguousarray(matrix.T, float),
            Schema(features, (Target("y", (0, 1)),)),
        )
        dataset = Dataset(schema, values, target[None].astype(float), np.ones(rows))
        (seconds,) = race({"Espalier": partial(card, dataset)}, 1 if rows > 100_000 else 2).values()
        row(f"{rows:,}", f"{seconds:.2f}", f"{seconds / rows * 1e6:.0f}")


def quality(tables: list[PublicTable]) -> None:
    contestants: dict[str, Callable[[PublicTable], Fitted]] = {
        "Tuned CART": tuned_cart,
        "Espalier": espalier,
        "FIGS": figs,
        "OptBinning": optbinning,
        "EBM": ebm,
        "Tuned LightGBM": tuned_lightgbm,
    }
    table("Brier skill or R² on test rows (lines or leaves, seconds)", "Table", *contestants)
    found = []
    for public in tables:
        found.append([_judged(public, each) for each in contestants.values()])
        row(public.name, *map(_cell, found[-1]))
    if not found:
        return
    figures = np.array(found)  # [table, contestant, figure]
    skill, medians = figures[..., 0], np.nanmedian(figures[..., 1:], axis=0)
    row("**Mean** (medians)", *map(_cell, zip(np.nanmean(skill, axis=0), *medians.T, strict=True)))
    gained = skill - skill[:, :1]
    shares = np.nansum(gained, axis=0) / (gained[:, -1] @ ~np.isnan(skill))
    row("Of the distance, where finished", *(f"{each:.0%}" for each in shares))


def card(dataset: Dataset) -> Model:
    """Train with the defaults of /train, on a copy that has nothing prepared."""
    criterion = "log_loss" if dataset.schema.has_classes else "squared_error"
    growth = GrowthOptions(
        criterion, max_depth=3, min_samples_leaf=10, splitter="histogram", max_bins=64
    )
    with Threads(2) as threads:
        afresh = dataset.take(np.arange(len(dataset)))
        return train(afresh, Recipe(growth, EnsembleOptions("scorecard")), threads)[0].model


def espalier(public: PublicTable) -> Fitted:
    training, test = public.split(SEED)
    model = card(public.dataset(training))
    tested = read_dataset(as_table(test), model.schema, Roles([public.target]), None).dataset
    return model.score_dataset(tested).values[:, -1], sum(tree.n_leaves for tree in model.trees)


def tuned_cart(public: PublicTable) -> Fitted:
    output, leaves = tuned_scikit_learn(public, SEED)
    return output.reshape(len(output), -1)[:, -1], leaves


def figs(public: PublicTable) -> Fitted:
    training, test = public.split(SEED)
    model = (FIGSClassifier if _has_classes(public) else FIGSRegressor)(max_rules=SPLITS)
    model.fit(_filled(public, training), _outcome(public, training))
    return _output(public, model, _filled(public, test)), model.complexity_ + len(model.trees_)


def optbinning(public: PublicTable) -> Fitted:
    training, test = (part.drop(columns=public.target) for part in public.split(SEED))
    binning = BinningProcess(list(training), categorical_variables=public.categorical)
    estimator = LogisticRegression() if _has_classes(public) else LinearRegression()
    shift = 0 if _has_classes(public) else np.pi  # It takes whole numbers for classes.
    outcome = _outcome(public, public.split(SEED)[0]) + shift
    training, test = (
        part.astype(dict.fromkeys(public.categorical, object)) for part in (training, test)
    )
    with warnings.catch_warnings(action="ignore"):
        model = Scorecard(binning, estimator).fit(training, outcome, metric_missing="empirical")
        lines = int((model.table(style="detailed")["Count"] > 0).sum())
        return _output(public, model, test) - shift, lines


def ebm(public: PublicTable) -> Fitted:
    training, test = public.split(SEED)
    kind = ExplainableBoostingClassifier if _has_classes(public) else ExplainableBoostingRegressor
    model = kind(random_state=SEED, n_jobs=2).fit(
        _typed(public, training), _outcome(public, training)
    )
    lines = sum(int(np.count_nonzero(each)) for each in model.bin_weights_)
    return _output(public, model, _typed(public, test)), lines


def tuned_lightgbm(public: PublicTable) -> Fitted:
    """Five folds choose the leaves and the rounds, by the score that is judged."""
    training, test = public.split(SEED)
    rows = partial(lightgbm.Dataset, _typed(public, training), _outcome(public, training))
    usual = {"objective": "binary" if _has_classes(public) else "l2", "metric": "l2", "verbose": -1}
    usual |= {"learning_rate": 0.05, "feature_fraction": 0.7, "min_data_in_leaf": 10}
    tried = []
    for options in (usual | {"num_leaves": leaves} for leaves in (4, 12, 31)):
        stop = [lightgbm.early_stopping(30, verbose=False)]
        losses = lightgbm.cv(options, rows(), 2000, stratified=False, callbacks=stop)[
            "valid l2-mean"
        ]
        tried.append((losses[-1], options, len(losses)))
    _, options, rounds = min(tried, key=lambda each: each[0])
    model = lightgbm.train(options, rows(), rounds)
    leaves = sum(each["num_leaves"] for each in model.dump_model()["tree_info"])
    return model.predict(_typed(public, test)), leaves


def _judged(public: PublicTable, contestant: Callable[[PublicTable], Fitted]) -> Sequence[float]:
    """The skill, size and seconds of a contestant, or NaNs if it ran out of time."""
    training, test = (_outcome(public, part) for part in public.split(SEED))
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(MOST_SECONDS)
    start = time.perf_counter()
    try:
        output, size = contestant(public)
    except TimeoutError:
        return [np.nan] * 3
    finally:
        signal.alarm(0)
    skill = 1 - ((test - output) ** 2).sum() / ((test - training.mean()) ** 2).sum()
    return skill, size, time.perf_counter() - start


def _give_up(*_: object) -> None:
    raise TimeoutError


def _cell(figures: Sequence[float]) -> str:
    return "unfinished" if np.isnan(figures[0]) else "{:.3f} ({:,.0f}, {:.2f})".format(*figures)


def _suits(public: PublicTable) -> bool:
    is_many = _has_classes(public) and public.frame[public.target].nunique() > 2
    return len(public.frame) <= MOST_ROWS and not is_many


def _has_classes(public: PublicTable) -> bool:
    return public.task == "classification"


def _outcome(public: PublicTable, part: pd.DataFrame) -> np.ndarray:
    target = part[public.target]
    if _has_classes(public):
        return (target == public.frame[public.target].max()).to_numpy(int)
    return target.to_numpy(float)


def _output(public: PublicTable, model: Any, rows: Any) -> np.ndarray:
    return model.predict_proba(rows)[:, 1] if _has_classes(public) else model.predict(rows)


def _typed(public: PublicTable, part: pd.DataFrame) -> pd.DataFrame:
    typed = public.frame.astype(dict.fromkeys(public.categorical, "category"))
    return typed.drop(columns=public.target).loc[part.index]


def _filled(public: PublicTable, part: pd.DataFrame) -> np.ndarray:
    """FIGS takes no gaps, so each is put below its column's least value, where one cut finds it."""
    matrix = public.one_hot(part)
    return np.where(np.isnan(matrix), np.nanmin(public.one_hot(public.frame), axis=0) - 1, matrix)
