"""Contributions beside the shap package, and finding a subject in a growing log."""

import tempfile
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import shap
from sklearn.tree import DecisionTreeRegressor

from benchmarks.synthetic import as_dataset, generate
from benchmarks.timing import race, row, table
from espalier_engine.explanation.contributions import contributions
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.model.model import TreeModel
from tests.server import Api, Server, rows_of

BATCH = 50_000


def run(_: Path | None) -> None:
    table("Contributions, 20 features, one thread", "Depth", "Leaves", "Rows", "Espalier", "shap")
    for depth in (4, 10, None):
        against_shap(depth)
    finding_a_subject()


def against_shap(depth: int | None) -> None:
    """A regression, so that both work out one output."""
    matrix, target = generate(50_000, 0)
    matrix, limits = matrix.astype(np.float32).astype(float), {"max_depth": depth}
    dataset, limits = as_dataset(matrix, target, 0), limits | {"min_samples_leaf": 10}
    model = TreeModel(dataset.schema, (grow(dataset, GrowthOptions("squared_error", **limits)),))
    explainer = shap.TreeExplainer(DecisionTreeRegressor(**limits).fit(matrix, target))
    for size in (1, 1000):
        rows, used = matrix[:size], model.routers[0].features
        contestants = {
            "Espalier": partial(contributions, model, rows[:, used], np.zeros(size, int)),
            "shap": partial(explainer.shap_values, rows, check_additivity=False),
        }
        ours, theirs = (work() for work in contestants.values())
        assert np.abs(ours.values - theirs[:, used]).mean() < 1e-3 * np.abs(theirs).mean()
        ours, theirs = race(contestants, rounds=5, calls=1 if size > 1 else 50).values()
        times = f"{ours * 1e3:,.2f} ms", f"{theirs * 1e3:,.2f} ms ({theirs / ours:.1f}×)"
        row(depth or "any", f"{model.tree.n_leaves:,}", f"{size:,}", *times)


def finding_a_subject() -> None:
    with ExitStack() as stack:
        contestants = {}
        for size in (100_000, 1_000_000):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            api = stack.enter_context(Server(folder)).api("m")
            api.train(rows_of(x=[1, 2], y="ab"))
            for start in range(0, size, BATCH):  # Five decisions for each subject, far apart.
                subjects = np.arange(start, start + BATCH) % (size // 5)
                rows = [[1, each] for each in subjects.tolist()]
                api.predict(rows, columns=["x", "who"], record=True, subject="who")
            contestants[f"{size:,}"] = partial(find, api, count())
        seconds = race(contestants, rounds=5, calls=200)
    table("Finding a subject's five decisions over HTTP, on SQLite", *seconds)
    few, many = seconds.values()
    row(f"{few * 1e3:.2f} ms", f"{many * 1e3:.2f} ms ({many / few:.2f}×)")


def find(api: Api, subjects: count) -> None:
    assert len(api.post("/decisions/search", subject=next(subjects) * 17)["decisions"]) == 5
