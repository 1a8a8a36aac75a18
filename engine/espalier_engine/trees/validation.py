"""Validation of trees from outside, since kernels check no bounds."""

from typing import Any

import numpy as np

from espalier_engine.data.schema import Schema
from espalier_engine.runtime.arrays import Flags, Ints
from espalier_engine.runtime.errors import InvalidTreeError
from espalier_engine.trees.splits import Splits, Surrogates
from espalier_engine.trees.tree import Tree, level_bytes


def check_tree(tree: Tree, schema: Schema) -> None:
    """Raise `InvalidTreeError` unless the kernels can safely read this tree."""
    count = int(np.count_nonzero(tree.is_split))
    nodes = 2 * count + 1
    arrays = vars(tree) | tree.splits._asdict() | tree.statistics._asdict()
    _check_shapes(arrays, (nodes,), is_split="bool", ids="int32", weight="f8", impurity="f8")
    _check_shapes(arrays, (nodes, schema.width), value="f8", observed="f8", counts="int32")
    _check_shapes({"by_hand": tree.marks}, (nodes,), by_hand="bool")
    _check_shapes(arrays, (count,), gaps_right="bool", saw_gaps="bool", gain="f8")
    _require(tree.split_nodes <= 2 * np.arange(count), "Split {} has no parent.")
    _require(np.isfinite(tree.value).all(axis=1), "Node {} has a value that is not finite.")
    for figures in (tree.statistics.weight, tree.statistics.gain):
        _require(np.isfinite(figures) & (figures >= 0), "Node {} has no usable weight or gain.")
    _check_tests("Split", tree.splits, count, level_bytes(schema))
    if surrogates := tree.surrogates:
        arrays, total = surrogates._asdict(), surrogates.feature.size
        _check_shapes(arrays, (count + 1,), bounds="int64")
        _check_shapes(arrays, (count,), improvement="f8")
        _check_shapes(arrays, (total,), flipped="bool", agreement="f8", adjusted="f8")
        _check_bounds("surrogates", surrogates.bounds, total)
        _check_tests("Surrogate", surrogates, total, 2 * level_bytes(schema))


def _check_tests(kind: str, tests: Splits | Surrogates, count: int, set_sizes: Ints) -> None:
    arrays = tests._asdict()
    _check_shapes(arrays, (count,), feature="int32", threshold="f8")
    _check_shapes(arrays, (count + 1,), level_bounds="int64")
    _check_shapes(arrays, (tests.level_bits.size,), level_bits="uint8")
    _require(~np.isnan(tests.threshold), kind + " {} has no threshold.")
    known = (tests.feature >= 0) & (tests.feature < len(set_sizes))
    _require(known, kind + " {} is on a feature that the model lacks.")
    fits = np.diff(tests.level_bounds) == set_sizes[tests.feature]
    _require(fits, kind + " {} has the wrong number of levels.")
    _check_bounds("level sets", tests.level_bounds, len(tests.level_bits))


def _check_shapes(arrays: dict[str, Any], shape: tuple[int, ...], **dtypes: str) -> None:
    for name, dtype in dtypes.items():
        if (arrays[name].dtype, arrays[name].shape) != (dtype, shape):
            raise InvalidTreeError(f"The array {name} should be {dtype} of shape {shape}.")
        if not arrays[name].flags.c_contiguous:
            raise InvalidTreeError(f"The array {name} should be laid out row by row.")


def _check_bounds(kind: str, bounds: Ints, total: int) -> None:
    if bounds[0] != 0 or bounds[-1] != total or (bounds[1:] < bounds[:-1]).any():
        raise InvalidTreeError(f"The {kind} do not fill their pool.")


def _require(holds: Flags | np.bool_, message: str) -> None:
    if not holds.all():
        raise InvalidTreeError(message.format(np.argmin(holds)))
