"""A tree as frozen flat arrays.

Nodes lie breadth first, so the children of the k-th split are nodes 2k + 1 and 2k + 2. The
shape is therefore one flag a node, and no array can describe a cycle.

      0            node    0  1  2  3  4
     / \\           split   0  -  1  -  -
    1   2          left    1  -  3  -  -
       / \\
      3   4
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from espalier.engine.arrays import Flags, Floats, Ints, SmallInts
from espalier.engine.errors import InvalidTreeError
from espalier.engine.kernel import kernel
from espalier.engine.schema import Schema
from espalier.engine.splits import Splits, take_splits


class Statistics(NamedTuple):
    """What training saw at each node."""

    counts: SmallInts  # [node, class], unweighted. A regression has one column, the row count.
    weight: Floats
    impurity: Floats
    gain: Floats  # [split]: the fall in weight × impurity. Exactly 0 where nothing was gained.


@dataclass(frozen=True, eq=False)
class Tree:
    is_split: Flags
    ids: SmallInts  # The names that users see. They survive pruning, as positions do not.
    value: Floats  # [node, width]: class probabilities, or the predicted number.
    splits: Splits
    statistics: Statistics

    def __len__(self) -> int:
        return len(self.is_split)

    @property
    def n_leaves(self) -> int:
        return (len(self) + 1) // 2

    @cached_property
    def split_nodes(self) -> Ints:
        return np.flatnonzero(self.is_split)

    @cached_property
    def parent(self) -> Ints:
        """The root's is -1."""
        return np.concatenate([[-1], np.repeat(self.split_nodes, 2)])

    @cached_property
    def depths(self) -> SmallInts:
        ends = [1]  # Each depth holds the children of the splits before it.
        while ends[-1] < len(self):
            ends.append(1 + 2 * int(np.searchsorted(self.split_nodes, ends[-1])))
        return np.repeat(np.arange(len(ends), dtype=np.int32), np.diff(ends, prepend=0))

    @property
    def depth(self) -> int:
        return int(self.depths[-1])

    def keeping(self, wanted: Flags) -> Self:
        """The tree with a leaf in place of each unwanted split and all below it."""
        if wanted.all():
            return self
        kept = self.capped_by_ancestors(wanted.astype(np.float64)) > 0
        splits = np.flatnonzero(kept)
        nodes = np.flatnonzero(np.concatenate([[True], np.repeat(kept, 2)]))
        is_split = np.zeros(len(self), np.bool_)
        is_split[self.split_nodes[splits]] = True
        counts, weight, impurity, gain = self.statistics
        return type(self)(
            is_split[nodes],
            self.ids[nodes],
            self.value[nodes],
            take_splits(self.splits, splits),
            Statistics(counts[nodes], weight[nodes], impurity[nodes], gain[splits]),
        )

    def capped_by_ancestors(self, per_split: Floats) -> Floats:
        """For each split, the least of its own figure and those of the splits above it."""
        capped = per_split.copy()
        _cap_by_ancestors(self.split_nodes, capped)
        return capped

    def validate(self, schema: Schema) -> None:
        """Kernels check no bounds, so a tree from outside passes here before it reaches one."""
        self._validate_arrays(schema.target.width)
        splits, count = self.splits, len(self.split_nodes)
        _require(self.split_nodes <= 2 * np.arange(count), "Split {} has no parent.")
        _require(np.isfinite(self.value).all(axis=1), "Node {} has a value that is not finite.")
        _require(~np.isnan(splits.threshold), "Split {} has no threshold.")
        known = (splits.feature >= 0) & (splits.feature < len(schema.features))
        _require(known, "Split {} is on a feature that the model lacks.")
        sizes = level_bytes(schema)[splits.feature]
        _require(np.diff(splits.level_bounds) == sizes, "Split {} has the wrong number of levels.")
        if splits.level_bounds[0] != 0 or splits.level_bounds[-1] != len(splits.level_bits):
            raise InvalidTreeError("The level sets do not fill their pool.")

    def _validate_arrays(self, width: int) -> None:
        count = int(np.count_nonzero(self.is_split))
        nodes = 2 * count + 1
        arrays = {**vars(self), **self.splits._asdict(), **self.statistics._asdict()}
        for name, dtype, shape in [
            ("is_split", "bool", (nodes,)),
            ("ids", "int32", (nodes,)),
            ("value", "float64", (nodes, width)),
            ("feature", "int32", (count,)),
            ("threshold", "float64", (count,)),
            ("gaps_right", "bool", (count,)),
            ("saw_gaps", "bool", (count,)),
            ("level_bounds", "int64", (count + 1,)),
            ("level_bits", "uint8", (self.splits.level_bits.size,)),
            ("counts", "int32", (nodes, width)),
            ("weight", "float64", (nodes,)),
            ("impurity", "float64", (nodes,)),
            ("gain", "float64", (count,)),
        ]:
            if (arrays[name].dtype, arrays[name].shape) != (dtype, shape):
                raise InvalidTreeError(f"The array {name} should be {dtype} of shape {shape}.")


def split_above(node: int) -> int:
    return (node - 1) // 2


def is_right_child(node: int) -> bool:
    return node % 2 == 0


def level_bytes(schema: Schema) -> Ints:
    """The size of a level set for each feature: 0 for a number or a date."""
    return np.array([(len(feature.levels) + 7) // 8 for feature in schema.features], np.int64)


def _require(holds: Flags | np.bool_, message: str) -> None:
    if not holds.all():
        raise InvalidTreeError(message.format(np.argmin(holds)))


@kernel
def _cap_by_ancestors(split_nodes: Ints, figures: Floats) -> None:
    for split in range(1, len(figures)):
        figures[split] = min(figures[split], figures[(split_nodes[split] - 1) // 2])
