"""The one file that holds a version: a JSON manifest and arrays in a NumPy archive."""

import io
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import orjson

from espalier.engine.combination import Combination
from espalier.engine.decision import Cutoff, Decision
from espalier.engine.diagnostics.metrics import ClassScores
from espalier.engine.explanation.one_hot import OneHot
from espalier.engine.model import Model
from espalier.engine.profile import Profile
from espalier.engine.pruning.curve import Curve
from espalier.engine.schema import Feature, Schema, Target
from espalier.engine.soundness import check_combination, check_tree
from espalier.engine.splits import Splits
from espalier.engine.surrogates import Surrogates
from espalier.engine.tree import Statistics, Tree
from espalier.service.problems import Problem
from espalier.service.store.version import FORMAT, Training, Version

_LISTED = {"profiles": Profile, "one_hot": OneHot}
_PARTS = {"curve": Curve, "held_out": ClassScores, "fitted": ClassScores, "forward": ClassScores}


def require_known_format(number: int) -> None:
    if number > FORMAT:
        raise Problem(
            "newer_format",
            f"The store holds format {number}, and this server reads up to {FORMAT}. Upgrade it.",
        )


def pack(version: Version, grown: Tree | None) -> bytes:
    """`grown` is the tree before any pruning or shrinkage. Each version holds its own copy."""
    model = version.model
    manifest = {
        "format": FORMAT,
        "nonce": uuid.uuid4().hex,  # No two versions share a file, so deleting one is safe.
        "facts": version.facts,
        "training": vars(version.training)
        | {name: list(map(list, getattr(version.training, name))) for name in _LISTED},
        "schema": asdict(model.schema),
        "cutoff": model.decision.cutoff and list(model.decision.cutoff),
        "loss": model.decision.loss,
        "combination": model.combination and list(model.combination),
    }
    arrays = _joined("trees", model.trees)
    if grown is not None and grown not in model.trees:
        arrays |= _joined("grown", [grown])
    for prefix, extra in ((name, getattr(version, name)) for name in _PARTS):
        if extra is not None:
            arrays |= {f"{prefix}.{name}": array for name, array in extra._asdict().items()}
    buffer = io.BytesIO()
    text = np.frombuffer(orjson.dumps(manifest), np.uint8)
    np.savez(buffer, allow_pickle=False, manifest=text, **arrays)
    return buffer.getvalue()


def unpack(stored: bytes, name: str, number: int) -> Version:
    with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
        manifest = orjson.loads(arrays["manifest"].tobytes())
        require_known_format(manifest["format"])
        if manifest["format"] == 1:
            _upgrade_from_format_1(manifest)
        schema = _schema(manifest["schema"])
        stated = manifest["combination"]
        combination = Combination(stated[0], tuple(stated[1])) if stated else None
        is_boosted = combination and combination.start
        trees = _trees(arrays, "trees", schema.of_a_score if is_boosted else schema)
        parts = [_part(arrays, f"{prefix}.", kind) for prefix, kind in _PARTS.items()]
    check_combination(combination, schema, len(trees))
    cutoff, loss = manifest["cutoff"], manifest["loss"]
    decision = Decision(cutoff and Cutoff(*cutoff), loss and tuple(map(tuple, loss)))
    model = Model(schema, trees, decision, combination)
    lists = {n: [kind(*each) for each in manifest["training"][n]] for n, kind in _LISTED.items()}
    training = Training(**manifest["training"] | lists)
    return Version(
        model,
        manifest["facts"],
        training,
        *parts,
        name=name,
        number=number,
        format=manifest["format"],
    )


def unpack_grown(stored: bytes, version: Version) -> Tree:
    """An ensemble has none, and gives its first tree."""
    with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
        return (_trees(arrays, "grown", version.model.schema) or version.model.trees)[0]


def _upgrade_from_format_1(manifest: dict[str, Any]) -> None:
    options = manifest["facts"]["options"]
    options |= {"time": None, "scale_targets": False, "fixed": []}
    if options["strict"] is True:  # Which then meant these two.
        options["strict"] = ["unseen_category", "outside_training_range"]
    manifest["training"]["one_hot"] = []


def _schema(stored: dict[str, Any]) -> Schema:
    def frozen(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}

    features = tuple(Feature(**frozen(feature)) for feature in stored["features"])
    return Schema(
        features, tuple(Target(**frozen(each)) for each in stored["targets"]), stored["several"]
    )


def _part(arrays: Mapping[str, Any], prefix: str, kind: Any) -> Any:
    if prefix + kind._fields[0] not in arrays:
        return None
    return kind(*(arrays[prefix + name] for name in kind._fields))


def _joined(prefix: str, trees: Sequence[Tree]) -> dict[str, Any]:
    """Each field's arrays end to end, so that a thousand trees take no more entries than one."""
    parts = []
    for tree in trees:
        part = {"is_split": tree.is_split, "ids": tree.ids, "value": tree.value}
        part |= tree.splits._asdict() | tree.statistics._asdict()
        if tree.surrogates:
            part |= {f"surrogates.{name}": each for name, each in tree.surrogates._asdict().items()}
        parts.append(part)
    is_observed = all(tree.statistics.observed is tree.value for tree in trees)
    joined = {}
    for name in (each for each in parts[0] if not (each == "observed" and is_observed)):
        joined[f"{prefix}.{name}"] = np.concatenate([part[name] for part in parts])
        joined[f"{prefix}.{name}.ends"] = np.cumsum([len(part[name]) for part in parts])
    return joined


def _trees(arrays: Mapping[str, Any], prefix: str, schema: Schema) -> tuple[Tree, ...]:
    entries = [each for each in arrays if each.startswith(prefix) and not each.endswith(".ends")]
    names = [entry.partition(".")[2] for entry in entries]
    fields = [np.split(arrays[entry], arrays[f"{entry}.ends"][:-1]) for entry in entries]
    parts = (dict(zip(names, each, strict=True)) for each in zip(*fields, strict=True))
    return tuple(_tree(part, schema) for part in parts)


def _tree(arrays: dict[str, Any], schema: Schema) -> Tree:
    statistics = _part({"observed": arrays["value"]} | arrays, "", Statistics)
    splits, surrogates = _part(arrays, "", Splits), _part(arrays, "surrogates.", Surrogates)
    tree = Tree(arrays["is_split"], arrays["ids"], arrays["value"], splits, statistics, surrogates)
    check_tree(tree, schema)
    return tree
