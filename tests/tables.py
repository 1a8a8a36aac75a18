"""Datasets for tests of the engine."""

import numpy as np
import pyarrow as pa

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature, Schema, Target
from espalier_engine.data.sparse import SparseValues
from espalier_engine.routing.router import Router


def make_dataset(table, target, n_classes=0, weights=None, levels=None):
    """`table` is [row, feature], and `levels` gives the level count of each category."""
    table, levels = np.asarray(table, float), levels or {}
    features = tuple(
        Feature(
            f"x{i:03}",
            "category" if i in levels else "number",
            tuple(f"l{level}" for level in range(levels.get(i, 0))),
            has_gaps=bool(np.isnan(table[:, i]).any()),
        )
        for i in range(table.shape[1])
    )
    targets = np.ascontiguousarray(np.atleast_2d(np.transpose(target)), float)
    outputs = tuple(Target(f"y{i}", tuple(range(n_classes))) for i in range(len(targets)))
    return Dataset(
        Schema(features, outputs, several=np.ndim(target) > 1),
        np.ascontiguousarray(table.T),
        targets,
        np.ones(len(table)) if weights is None else np.asarray(weights, float),
    )


def random_dataset(seed, n_classes, rows=None, outputs=None):
    """Small and awkward: repeated values, categories, gaps, and often weights."""
    random = np.random.default_rng(seed)
    rows = rows or int(random.integers(5, 45))
    columns, levels = [], {}
    for i in range(random.integers(1, 5)):
        kind = random.integers(3)
        column = random.normal(size=rows) if kind == 0 else random.integers(0, 6, rows) * 1.0
        if kind == 2:
            levels[i] = 7
        column[random.random(rows) < random.choice([0, 0.2, 0.6])] = np.nan
        columns.append(column)
    shape = (rows, outputs) if outputs else rows
    target = (
        random.integers(0, n_classes, shape) if n_classes else random.normal(size=shape).round(1)
    )
    target = target if n_classes else target.clip(0)
    weights = [None, random.integers(1, 4, rows), random.uniform(0.1, 3, rows)][random.integers(3)]
    return make_dataset(np.transpose(columns), target, n_classes, weights, levels)


def sparse_values(values, is_sparse):
    """Hold the flagged features of a [feature, row] array sparsely."""
    features, rows = np.nonzero((values != 0) & is_sparse[:, None])
    line = np.where(is_sparse, -1, np.cumsum(~is_sparse) - 1)
    bounds = features.searchsorted(np.arange(len(values) + 1))
    dense, numbers = np.ascontiguousarray(values[~is_sparse]), values[features, rows]
    return SparseValues(dense, line, bounds, rows.astype(np.uint32), numbers)


def arrays_of(tree):
    return [tree.is_split, tree.value, *tree.splits, *tree.statistics, *(tree.surrogates or ())]


def rows_at_nodes(tree, dataset):
    """For each node, the training rows that pass through it."""
    rows = [[] for _ in range(len(tree))]
    for row, leaf in enumerate(Router(tree).route_dataset(dataset).tolist()):
        node = leaf
        while node >= 0:
            rows[node].append(row)
            node = tree.parent[node]
    return [np.array(found, int) for found in rows]


def predict(tree, table):
    router = Router(tree)
    return router.route(np.asarray(table, float)[:, router.features])[1]


ARROW = {"Content-Type": "application/vnd.apache.arrow.stream"}


def arrow_bytes(columns, compression=None, begin=pa.ipc.new_stream, rows_in_batch=None):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    with begin(
        sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)
    ) as writer:
        writer.write_table(table, rows_in_batch)
    return sink.getvalue().to_pybytes()
