"""Exporting any model as ONNX, with an input for each feature that it consults.

A TreeEnsemble's leaf holds one number. Here that is the leaf's place in a table of values, so a
tree is written once however many classes there are.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from espalier.contract.problems import Problem
from espalier.exchange.arithmetic import turn_of
from espalier.exchange.headings import meaning_of
from espalier.exchange.matching import declared_gaps, spellings
from espalier.operations.scoring.outputs import typed_labels
from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import Feature
from espalier_engine.model.model import Model
from espalier_engine.model.scorecard import Scorecard
from espalier_engine.runtime.arrays import bounds_of
from espalier_engine.trees.splits import levels_going_right

_AT_MOST, _MEMBER = 0, 6
_ML = "ai.onnx.ml"
_LONGEST_PATTERN = 2000  # Characters of levels. Far beyond this, a runtime's matcher gives up.


class _Graph:
    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._taken = taken

    def name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output's name. An input that is not a name is a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = self.name(attributes.pop("output", f"{operator}_{len(self.nodes)}"))
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = self.name(f"constant_{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def as_onnx(version: LoadedVersion) -> bytes:
    model, schema = version.model, version.model.schema
    features = [schema.features[index] for index in model.features]
    for is_so, reason in [
        (any(t.surrogates and len(t.surrogates.feature) for t in model.trees), "has surrogates"),
        (schema.several, "has several targets"),
        (not features, "consults no feature"),
    ]:
        if is_so:
            other = "python" if model.has_leaves else "espalier"
            detail = f"ONNX cannot hold this model, which {reason}. Try {other}."
            raise Problem("not_exportable", detail)
    graph = _Graph({feature.name for feature in features})
    matrix = graph.add("Concat", *(_column(graph, feature) for feature in features), axis=1)
    places = graph.add("TreeEnsemble", matrix, domain=_ML, **_trees(model))
    outputs = _outputs(graph, model, graph.add("Cast", places, to=TensorProto.INT64))
    inputs = [_by_row(each.name, np.str_ if each.levels else np.float64) for each in features]
    whole = helper.make_model(
        helper.make_graph(graph.nodes, version.name, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)],
        ir_version=10,
        producer_name="espalier",
        model_version=version.number,
        doc_string="\n".join([version.facts.digest, *meaning_of(version)]),
    )
    return bytes(whole.SerializeToString())


def _by_row(name: str, kind: Any, *shape: int) -> Any:
    """Describe an input or output that has an entry for each row."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    return helper.make_tensor_value_info(name, element, ["rows", *shape])


def _column(graph: _Graph, feature: Feature) -> str:
    column = feature.name
    if feature.levels:
        places = {level: float(at) for at, level in enumerate(feature.levels)}
        codes = {each: places[level] for each, level in spellings(feature, places).items()}
        gaps = replace(feature, levels=feature.missing_values)
        codes |= dict.fromkeys(["", *spellings(gaps, gaps.levels)], np.nan)
        unseen = len(feature.levels) - 1.0 if feature.has_other else np.nan
        column = graph.add(
            "LabelEncoder",
            column,
            domain=_ML,
            keys_strings=list(codes),
            values_tensor=numpy_helper.from_array(np.array(list(codes.values()))),
            default_tensor=numpy_helper.from_array(np.array([unseen])),
        )
        column = graph.add("Add", column, _zero_unless_misspelt(graph, feature, list(codes)))
    for gap in [] if feature.levels else declared_gaps(feature):
        column = graph.add("Where", graph.add("Equal", column, gap), np.nan, column)
    return graph.add("Unsqueeze", column, [1])


def _zero_unless_misspelt(graph: _Graph, feature: Feature, known: list[str]) -> str:
    """A zero for each row. The run fails on a cell with stray spaces, or a level's odd case.

    The server would mend such a cell. ONNX cannot, and would take it for an unseen level.
    """
    patterns = [r"\s.*|.*\s|.*(\s\s|[\t\x{a0}]).*"]
    if sum(map(len, feature.levels)) <= _LONGEST_PATTERN:
        patterns += [
            _escaped(each) + r"\.0*" * each.removeprefix("-").isdecimal() for each in feature.levels
        ]
    is_near = graph.add("RegexFullMatch", feature.name, pattern=f"(?is){'|'.join(patterns)}")
    is_unknown = graph.add(
        "LabelEncoder",
        feature.name,
        domain=_ML,
        keys_strings=known,
        values_int64s=[0] * len(known),
        default_int64=1,
    )
    # It has no operator that raises an error, so a misspelt cell asks for a row out of bounds.
    shift = graph.add("Mul", graph.add("Cast", is_near, to=TensorProto.INT64), is_unknown)
    name = graph.name(f"{feature.name} has a level in another case or spacing. Send it as trained")
    return graph.add("Gather", [0.0], shift, name=name)


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)


def _trees(model: Model) -> dict[str, Any]:
    """TreeEnsemble's attributes. True is left of a threshold, or the levels that gaps avoid."""
    parts, members, first = list[np.ndarray](), list[float](), 0
    starts, roots = bounds_of(np.array([*map(len, model.trees)])), []
    for tree, start in zip(model.trees, starts, strict=False):
        splits, count = tree.splits, len(tree.split_nodes)
        roots.append(first)
        if not count:  # A lone leaf is written as a test with that leaf on both sides.
            parts.append(np.array([[0, 0, _AT_MOST, 0, start, 1, start, 1]], np.float64))
            first += 1
            continue
        is_set = np.diff(splits.level_bounds) > 0
        for split in np.flatnonzero(is_set).tolist():
            n_levels = len(model.schema.features[splits.feature[split]].levels)
            right = levels_going_right(splits, split, n_levels)
            levels = np.flatnonzero(right != splits.gaps_right[split]).tolist()
            # No level is -1, which keeps a set from being empty.
            members += [*(levels or [-1]), np.nan]
        target = np.where(tree.is_split, first + tree.left // 2, start + np.arange(len(tree)))
        is_flipped, left = is_set & ~splits.gaps_right, 2 * np.arange(count) + 1
        true, false = left + is_flipped, left + ~is_flipped
        feature = np.searchsorted(model.features, splits.feature)
        columns = [feature, np.where(is_set, 0, splits.threshold)]
        columns += [np.where(is_set, _MEMBER, _AT_MOST), ~is_set & ~splits.gaps_right]
        columns += [target[true], ~tree.is_split[true], target[false], ~tree.is_split[false]]
        parts.append(np.column_stack(columns))
        first += count
    feature, threshold, mode, *others = np.concatenate(parts).T
    names = "missing_value_tracks_true", "truenodeids", "trueleafs", "falsenodeids", "falseleafs"
    return {
        "n_targets": len(model.trees),
        "tree_roots": roots,
        "nodes_featureids": feature.astype(int).tolist(),
        "nodes_splits": numpy_helper.from_array(threshold),
        "nodes_modes": numpy_helper.from_array(mode.astype(np.uint8)),
        **{
            f"nodes_{name}": each.astype(int).tolist()
            for name, each in zip(names, others, strict=True)
        },
        **({"membership_values": numpy_helper.from_array(np.array(members))} if members else {}),
        "leaf_targetids": np.repeat(np.arange(len(model.trees)), np.diff(starts)).tolist(),
        "leaf_weights": numpy_helper.from_array(np.arange(starts[-1], dtype=np.float64)),
    }


def _outputs(graph: _Graph, model: Model, places: str) -> list[Any]:
    schema, link = model.schema, model.combination.link
    if model.has_points:
        values, decided, scores = _added_up(graph, model.card, places)
    else:
        values, decided, scores = _combined(graph, model, places), None, None
    if link == "logit":
        values = graph.add("Mul", values, [0.0, 1.0])
    if link in ("logit", "softmax", "log"):
        values = graph.add("Exp" if link == "log" else "Softmax", values)
    if not schema.has_classes:
        outputs = [_by_row(graph.add("Squeeze", values, [1], output="predictions"), np.float64)]
    else:
        labels = typed_labels(schema.target.classes)
        decided = decided or _decided(graph, model, places, values)
        predictions = graph.add("Gather", labels, decided, output="predictions")
        shares = graph.add("Identity", values, output="probabilities")
        outputs = [_by_row(predictions, labels.dtype.type)]
        outputs.append(_by_row(shares, np.float64, schema.width))
    if model.has_leaves:
        at = graph.add("Squeeze", places, [1])
        leaves = graph.add("Gather", model.tree.ids, at, output="leaf_ids")
        outputs.append(_by_row(leaves, np.int32))
    return [*outputs, _by_row(scores, np.float64)] if scores else outputs


def _combined(graph: _Graph, model: Model, places: str) -> str:
    """The trees' values as one, before the link."""
    start = model.combination.start
    values = graph.add("Gather", np.concatenate([tree.value for tree in model.trees]), places)
    if start:
        rounds = graph.add("Reshape", values, [-1, len(model.trees) // len(start), len(start)])
        return graph.add("Add", graph.add("ReduceSum", rounds, [1], keepdims=0), start)
    total = graph.add("ReduceSum", values, [1], keepdims=0)
    return graph.add("Div", total, float(len(model.trees)))


def _added_up(graph: _Graph, card: Scorecard, places: str) -> tuple[str, str | None, str]:
    """A card's value before the link, its class if it has classes, and its score."""
    (zero, slope, decimals), decided = card.scaling, None
    lines = graph.add("Gather", np.concatenate(card.ticks), places)
    ticks = graph.add("Add", graph.add("ReduceSum", lines, [1], keepdims=0), card.base_ticks)
    operator = "Div" if decimals > 0 else "Mul"
    scores = graph.add(operator, ticks, 10.0 ** abs(decimals), output="scores")
    values = graph.add("Mul", graph.add("Sub", graph.add("Unsqueeze", scores, [1]), zero), slope)
    if card.schema.has_classes:
        below, turn, above = turn_of(card)
        decided = graph.add("Where", graph.add("GreaterOrEqual", ticks, float(turn)), above, below)
    return values, decided, scores


def _decided(graph: _Graph, model: Model, places: str, shares: str) -> str:
    if model.has_leaves:
        return graph.add("Gather", model.at_nodes.decided[0], graph.add("Squeeze", places, [1]))
    if cutoff := model.decision.cutoff:
        share = graph.add("Gather", shares, cutoff.label, axis=1)
        reaches = graph.add("GreaterOrEqual", share, cutoff.probability)
        return graph.add("Where", reaches, cutoff.label, 1 - cutoff.label)
    if model.decision.loss:
        risks = graph.add("MatMul", shares, model.decision.loss)
        return graph.add("ArgMin", risks, axis=1, keepdims=0)
    return graph.add("ArgMax", shares, axis=1, keepdims=0)
