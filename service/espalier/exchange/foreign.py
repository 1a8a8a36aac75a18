"""Another library's model in its own numbering, and its checked conversion into one of ours."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from espalier.contract.limits import check_cells
from espalier.contract.problems import Notice, Problem, listed, shown
from espalier.contract.training_options import ImportOptions
from espalier_engine.data.schema import Feature, Label, Schema, Target, label_text
from espalier_engine.model.decision import LIKELIEST
from espalier_engine.model.model import Model, checked_model
from espalier_engine.routing.combiner import Combination, Link
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.runtime.errors import InvalidTreeError
from espalier_engine.trees.splits import blank_splits
from espalier_engine.trees.tree import Statistics, Tree, level_bytes
from espalier_engine.trees.validation import check_tree

_LEAST_SHARE = 1e-12  # Of the weight, for a leaf that had no rows: a row may still reach it.
_ROUNDING = 1e-11
GIVE_LEVELS = (
    "Give levels for each pandas category: {name: frame[name].cat.categories for name in "
    'frame.select_dtypes("category")}'
)


@dataclass
class ForeignTree:
    """Another library's tree, by node, root first. A row at most `threshold` goes left."""

    left: Ints  # Negative at a leaf.
    right: Ints
    feature: Ints
    threshold: Floats
    gaps_right: Flags
    value: Floats  # [node, width]
    weight: Floats  # Only the leaves' entries are read.
    gain: Floats
    sets: dict[int, tuple[list[int], bool]] = field(default_factory=dict)  # Levels; go right?
    impurity: Floats | None = None
    rows: Ints | None = None


@dataclass
class Foreign:
    kind: Literal["tree", "forest", "extra_trees", "boosting"]
    features: list[Feature]  # A name may be empty, where the file has none.
    trees: list[ForeignTree]
    link: Link = "mean"
    start: Sequence[float] = ()
    classes: Sequence[Label] = ()
    criterion: str | None = None
    notices: list[Notice] = field(default_factory=list)
    missing_values: Sequence[float] = ()  # Besides those that the caller states.
    recoded: Collection[int] = ()  # Features whose cells are never compared with those numbers.


def refusal(what: str, remedy: str = "Train it without that") -> Problem:
    """The problem to raise for a model that has something which cannot be imported."""
    detail = f"This model has {what}, which cannot be reproduced. {remedy}."
    return Problem("not_importable", detail)


def check_fields(found: Iterable[str], known: str) -> None:
    """Refuse any field that is not among the `known` words, since it could change a score."""
    if unknown := sorted(set(found).difference(known.split())):
        raise refusal(
            f"what this Espalier does not know, {listed(unknown)}",
            "Upgrade Espalier, or train it with an earlier release of its library",
        )


def stated_levels(options: ImportOptions, names: Sequence[str]) -> dict[int, tuple[str, ...]]:
    """The `levels` option by each feature's place. `names` are the file's own."""
    places = {name or f"x{at}": at for at, name in enumerate(names)}
    places |= zip(options.features or (), range(len(names)), strict=False)
    if unknown := sorted(options.levels.keys() - places.keys()):
        detail = f"levels: the model has no {shown(unknown[0])}. Its features are {listed(places)}."
        raise Problem("invalid_option", detail)
    return {places[name]: tuple(map(label_text, each)) for name, each in options.levels.items()}


def numbered_classes(link: Link, scores: int) -> range:
    """The classes of a boosted model whose file does not name them. A regression has none."""
    return range({"logit": 2, "softmax": scores}.get(link, 0))


def floats(values: Any) -> Floats:
    return np.array(values, np.float64)


def up_to_float32(highest: np.ndarray) -> Floats:
    """The greatest float64 that rounds to each of these float32 values, or to a lower one."""
    with np.errstate(over="ignore"):
        above = np.nextafter(highest, np.float32(np.inf)).astype(np.float64).clip(max=2.0**128)
        middle = highest.astype(np.float64) / 2 + above / 2
        rounds_down = middle.astype(np.float32) <= highest
        return floats(np.where(rounds_down, middle, np.nextafter(middle, -np.inf)))


def to_model(foreign: Foreign, target: str) -> Model:
    """Convert to a checked model, with its features sorted by name and its classes by label."""
    by_name = sorted(range(len(foreign.features)), key=lambda each: foreign.features[each].name)
    order = sorted(range(len(foreign.classes)), key=foreign.classes.__getitem__)
    classes = tuple(foreign.classes[each] for each in order)
    schema = Schema(tuple(foreign.features[each] for each in by_name), (Target(target, classes),))
    trees, start = foreign.trees, list(foreign.start)
    if foreign.link == "mean" and classes:
        trees = [replace(tree, value=tree.value[:, order]) for tree in trees]
    elif foreign.link == "logit" and order == [1, 0]:
        trees, start = [replace(tree, value=-tree.value) for tree in trees], [-start[0]]
    elif foreign.link == "softmax":
        rounds = range(0, len(trees), len(order))
        trees = [trees[first + each] for first in rounds for each in order]
        start = [start[each] for each in order]
    combination = None if foreign.kind == "tree" else Combination(foreign.link, tuple(start))
    of_trees, places = schema.of_a_score if start else schema, np.argsort(by_name)
    converted = tuple(_tree(tree, places, of_trees) for tree in trees)
    return checked_model(schema, converted, LIKELIEST, combination)


def _breadth_first(tree: ForeignTree) -> Ints:
    left, right, order = tree.left.tolist(), tree.right.tolist(), [0]
    seen = {0}
    for node in order:
        for child in (left[node], right[node]) if left[node] >= 0 else ():
            if child in seen or not 0 <= child < len(left):
                raise InvalidTreeError(f"Node {node} leads to {child}, which is not a new node.")
            seen.add(child)
            order.append(child)
    return np.array(order)


def _tree(foreign: ForeignTree, places: Ints, schema: Schema) -> Tree:
    order = _breadth_first(foreign)
    is_split = foreign.left[order] >= 0
    at = order[is_split]
    if ((foreign.feature[at] < 0) | (foreign.feature[at] >= len(places))).any():
        raise InvalidTreeError("A split is on a feature that the model lacks.")
    feature = places[foreign.feature[at]].astype(np.int32)
    sizes = level_bytes(schema)[feature]
    check_cells(int(sizes.sum()), 1, "The model's level sets")
    splits = blank_splits(feature, sizes)
    splits.threshold[sizes == 0] = foreign.threshold[at][sizes == 0]
    splits.gaps_right[:] = foreign.gaps_right[at]
    splits.saw_gaps[:] = True  # The file fixes their side, whatever the reason was.
    if {int(node) for node in at[sizes > 0]} != foreign.sets.keys() & set(at.tolist()):
        raise InvalidTreeError("A split's kind does not fit its feature's.")
    for split in np.flatnonzero(sizes).tolist():
        levels, go_right = foreign.sets[at[split]]
        if any(not 0 <= level < len(schema.features[feature[split]].levels) for level in levels):
            raise InvalidTreeError("A split names a level that its feature lacks.")
        is_right = np.full(8 * sizes[split], not go_right)
        is_right[list(levels)] = go_right
        start, stop = splits.level_bounds[split : split + 2]
        splits.level_bits[start:stop] = np.packbits(is_right, bitorder="little")
    value = np.ascontiguousarray(foreign.value[order])
    tree = Tree(is_split, order.astype(np.int32), value, splits, _statistics(foreign, order, value))
    check_tree(tree, schema)
    return tree


def _statistics(foreign: ForeignTree, order: Ints, value: Floats) -> Statistics:
    parents, weight = np.flatnonzero(foreign.left[order] >= 0), foreign.weight[order]
    gain, impurity = foreign.gain[order][parents], np.zeros(len(order))
    if not (np.isfinite(weight) & (weight >= 0)).all() or not np.isfinite(gain).all():
        raise InvalidTreeError("A node's weight or gain is not a usable number.")
    weight = np.maximum(weight, _LEAST_SHARE * weight.max())  # All 0 where the file has none.
    for split, node in reversed(list(enumerate(parents.tolist()))):
        weight[node] = weight[2 * split + 1] + weight[2 * split + 2]
    counts = np.zeros(value.shape, np.int32)
    if foreign.impurity is not None and foreign.rows is not None:
        impurity, rows = foreign.impurity[order], foreign.rows[order, None]
        cost = weight * impurity
        gain = cost[parents] - cost[1::2] - cost[2::2]
        gain[~(gain > _ROUNDING * cost[parents])] = 0
        # By rounding the running total, so that they add up even where weights blur them.
        shares = value.cumsum(axis=1) if value.shape[1] > 1 else 1
        counts[:] = np.diff(np.rint(shares * rows), axis=1, prepend=0)
    return Statistics(counts, value, weight, impurity, np.maximum(gain, 0.0))
