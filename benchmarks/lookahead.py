"""Lookahead beside greedy trees and ConTree's optimal ones.

The peers get levels one-hot and gaps filled with the median. Beside ConTree Espalier gets the same
numbers, and on test rows it is measured both on those and on the table as it is.
"""

import time
from pathlib import Path

import numpy as np
from pycontree import ConTree
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from benchmarks.public_tables import PublicTable, load_tables
from benchmarks.quality import espalier
from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import race, row, table
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions, SearchName
from espalier_engine.routing.router import Router
from espalier_engine.trees.tree import Tree

CONTREE_SECONDS = 60
Part = tuple[np.ndarray, np.ndarray]


def run(folder: Path | None) -> None:
    if folder is not None:
        tables = [each for each in load_tables(folder, 300) if each.task == "classification"]
        against_the_optimum(tables)
        on_test_rows(tables)
    on_noise()
    on_large_tables()


def fit(part: Part, depth: int, search: SearchName) -> Tree:
    return grow(
        as_dataset(*part, int(part[1].max()) + 1), GrowthOptions(max_depth=depth, search=search)
    )


def errors(tree: Tree, part: Part) -> int:
    shares = Router(tree).route(part[0][:, tree.features])[1]
    return int((shares.argmax(axis=1) != part[1]).sum())


def parts(public: PublicTable, seed: int) -> list[Part]:
    frames, classes = public.split(seed), np.unique(public.frame[public.target])
    matrices = [public.one_hot(frame) for frame in frames]
    medians = np.nanmedian(matrices[0], axis=0)
    return [
        (
            np.where(np.isnan(matrix), medians, matrix),
            np.searchsorted(classes, frame[public.target]),
        )
        for matrix, frame in zip(matrices, frames, strict=True)
    ]


def against_the_optimum(tables: list[PublicTable]) -> None:
    headings = "Greedy", "Lookahead", "ConTree", "Gap closed", "Lookahead's time", "ConTree's time"
    table("Training errors at depth 3", "Table", *headings)
    found = []
    for public in tables:
        part = parts(public, 0)[0]
        start, optimal = time.perf_counter(), ConTree(max_depth=3, time_limit=CONTREE_SECONDS)
        optimal.fit(*part)
        theirs, fewest = time.perf_counter() - start, (optimal.predict(part[0]) != part[1]).sum()
        ours = race({"": lambda part=part: fit(part, 3, "lookahead")}, rounds=2)[""]
        counts = [errors(fit(part, 3, search), part) for search in ("greedy", "lookahead")]
        found.append([*counts, fewest, ours, theirs])
        gap_row(public.name, *found[-1])
    gap_row("**All**", *np.sum(found, axis=0))


def gap_row(
    name: str, greedy: int, ours: int, fewest: int, our_time: float, their_time: float
) -> None:
    counts = [int(each) for each in (greedy, ours, fewest)]
    closed = (greedy - ours) / (greedy - fewest)
    row(name, *counts, f"{closed:.0%}", f"{our_time:.2f} s", f"{their_time:.2f} s")


def accuracies(training: Part, test: Part, depth: int) -> list[float]:
    ours = [
        1 - errors(fit(training, depth, each), test) / len(test[1])
        for each in ("lookahead", "greedy")
    ]
    return [
        *ours,
        DecisionTreeClassifier(max_depth=depth, random_state=0).fit(*training).score(*test),
    ]


def as_it_is(public: PublicTable, seed: int, depth: int) -> float:
    shares, _ = espalier(public, seed, search="lookahead", max_depth=depth, prune=False, folds=0)
    return float((shares.argmax(axis=1) == parts(public, seed)[1][1]).mean())


def on_test_rows(tables: list[PublicTable]) -> None:
    title = "Test accuracy: lookahead on the table / lookahead / greedy / scikit-learn"
    table(title, "Table", "Depth 3", "Depth 4")
    found = []
    for public in tables:
        by_seed = [
            [
                [as_it_is(public, seed, depth), *accuracies(*parts(public, seed), depth)]
                for depth in (3, 4)
            ]
            for seed in range(5)
        ]
        found.append(np.mean(by_seed, axis=0))
        accuracy_row(public.name, found[-1])
    accuracy_row("**Mean**", np.mean(found, axis=0))


def accuracy_row(name: str, by_depth: np.ndarray) -> None:
    row(name, *(" / ".join(f"{figure:.4f}" for figure in figures) for figures in by_depth))


def on_noise() -> None:
    table(
        "Mostly noise: lookahead / greedy / scikit-learn", "Labels at random", "Depth 3", "Depth 4"
    )
    for noise in (0.5, 0.7, 0.9):
        found = []
        for seed in range(10):
            matrix, target = make_classification(
                21_000,
                20,
                n_informative=3,
                n_redundant=0,
                weights=[0.8],
                flip_y=noise,
                random_state=seed,
            )
            halves = (matrix[:1000], target[:1000]), (matrix[1000:], target[1000:])
            found.append([accuracies(*halves, depth) for depth in (3, 4)])
        accuracy_row(f"{noise:.0%}", np.mean(found, axis=0))


def on_large_tables() -> None:
    table("Lookahead's cost at depth 4, 20 features", "Rows", "Lookahead", "Greedy")
    for rows in (10_000, 100_000, 1_000_000):
        part = generate(rows, 2)
        contestants = {
            each: lambda each=each, part=part: fit(part, 4, each)
            for each in ("lookahead", "greedy")
        }
        row(f"{rows:,}", *(f"{seconds:.2f} s" for seconds in race(contestants, rounds=1).values()))
