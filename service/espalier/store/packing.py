"""The one file that holds a version: a JSON manifest and arrays in a NumPy archive."""

import io
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import orjson

from espalier.contract.problems import Problem
from espalier.contract.training_options import VersionOptions
from espalier.contract.version import Version
from espalier.store.version import FORMAT, LoadedVersion, SetAside, Training, headline_scores
from espalier_engine.data.baseline import Baseline
from espalier_engine.data.profile import OneHot, Profile
from espalier_engine.data.schema import Event, Feature, Schema, Target
from espalier_engine.metrics.scores import ClassScores
from espalier_engine.model.decision import Cutoff, Decision
from espalier_engine.model.model import Model, checked_model
from espalier_engine.model.scorecard import Scale, Scorecard
from espalier_engine.pruning.curve import Curve
from espalier_engine.routing.combiner import Combination
from espalier_engine.training.follow_up import FollowUp
from espalier_engine.training.holdout import Holdout
from espalier_engine.training.shaping import Shaping
from espalier_engine.training.study import Finish, Validation
from espalier_engine.training.train import Fit
from espalier_engine.trees.splits import Splits, Surrogates
from espalier_engine.trees.tree import Statistics, Tree
from espalier_engine.trees.validation import check_tree

_NOT_STORED = ("model", "version", "scores", "samples", "edits", "nodes")
_LISTED = {"profiles": Profile, "one_hot": OneHot}
_OF_SURVIVAL = {"event": Event, "baseline": Baseline}
_PARTS = {
    "curve": Curve,
    "held_out": ClassScores,
    "fitted": ClassScores,
    "forward": ClassScores,
    "follow_up": FollowUp,
}


def require_known_format(number: int) -> None:
    if number > FORMAT:
        raise Problem(
            "newer_format",
            f"The store holds format {number}, and this server reads up to {FORMAT}. Upgrade it.",
        )


def pack(version: LoadedVersion) -> bytes:
    """Write a version as bytes, with its own copy of the grown tree."""
    model, fit = version.model, version.fit
    facts = {name: each for name, each in vars(version.facts).items() if name not in _NOT_STORED}
    manifest = {
        "format": FORMAT,
        "nonce": uuid.uuid4().hex,  # No two versions share a file, so deleting one is safe.
        "facts": facts | {"options": version.options.model_dump()},
        "training": vars(version.training)
        | {name: list(map(list, getattr(version.training, name))) for name in _LISTED},
        "schema": asdict(model.schema),
        "cutoff": model.decision.cutoff and list(model.decision.cutoff),
        "loss": model.decision.loss,
        "combination": None if model.has_leaves else list(model.combination),
    }
    if isinstance(model, Scorecard):
        manifest["scale"] = list(model.scaling)
    arrays = _joined("trees", model.trees)
    if model.has_leaves and version.grown is not model.tree:
        arrays |= _joined("grown", [version.grown])
    if shaping := fit.shaping:
        arrays |= _joined("drafts", shaping.drafts) | {"fixed": shaping.fixed}
        manifest["alpha"] = shaping.alpha
    parts = fit.curve, fit.validation.scores, fit.fitted, fit.forward.scores, fit.follow_up
    for prefix, part in zip(_PARTS, parts, strict=True):
        if part is not None:
            arrays |= {f"{prefix}.{name}": array for name, array in part._asdict().items()}
    if set_aside := version.set_aside:
        assert set_aside.rows
        rows = set_aside.rows._asdict()
        arrays |= {f"holdout.{name}": array for name, array in rows.items() if array is not None}
        arrays["holdout.places"] = set_aside.places
    buffer = io.BytesIO()
    text = np.frombuffer(orjson.dumps(manifest), np.uint8)
    np.savez(buffer, allow_pickle=False, manifest=text, **arrays)
    return buffer.getvalue()


def unpack(stored: bytes, name: str, number: int | None, with_grown: bool) -> LoadedVersion:
    """Read what `pack` wrote. Only `with_grown` reads the grown tree and the holdout's rows."""
    with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
        manifest = orjson.loads(arrays["manifest"].tobytes())
        require_known_format(manifest["format"])
        if manifest["format"] == 1:
            _upgrade_from_format_1(manifest)
        model, grown = _model(manifest, arrays), None
        if with_grown and model.has_leaves:
            (grown,) = _trees(arrays, "grown", model.schema) or model.trees
        drafts = _trees(arrays, "drafts", model.schema)
        shaping = Shaping(arrays["fixed"], drafts, float(manifest["alpha"])) if drafts else None
        curve, held_out, fitted, forward, follow_up = (
            _part(arrays, f"{prefix}.", kind) for prefix, kind in _PARTS.items()
        )
        facts, metrics, set_aside = manifest["facts"], manifest["facts"]["metrics"], None
        if "holdout" in metrics:
            rows = _part(arrays, "holdout.", Holdout) if with_grown else None
            set_aside = SetAside(arrays["holdout.places"], rows, metrics["holdout"]["optimistic"])
    fit = Fit(
        model,
        grown,
        Finish(facts["shrinkage"]),
        pruning=facts["pruning"],
        curve=curve,
        training=metrics["training"],
        fitted=fitted,
        validation=Validation(metrics["validation"], held_out),
        forward=Validation(metrics.get("forward"), forward),
        holdout=metrics.get("holdout"),
        shaping=shaping,
        follow_up=follow_up,
    )
    facts["options"] = VersionOptions.model_construct(**facts["options"])
    lists = {n: [kind(*each) for each in manifest["training"][n]] for n, kind in _LISTED.items()}
    training = Training(**manifest["training"] | lists)
    facts |= {"scores": headline_scores(fit), "samples": training.described_samples()}
    described = Version(model=name, version=number, edits=training.edits, **facts)
    return LoadedVersion(described, fit, training, manifest["format"], set_aside)


def _model(manifest: dict[str, Any], arrays: Mapping[str, Any]) -> Model:
    schema, stated = _schema(manifest["schema"]), manifest["combination"]
    combination = Combination(stated[0], tuple(stated[1])) if stated else None
    is_boosted = combination and combination.start
    trees = _trees(arrays, "trees", schema.of_a_score if is_boosted else schema)
    cutoff, loss = manifest["cutoff"], manifest["loss"]
    decision = Decision(cutoff and Cutoff(*cutoff), loss and tuple(map(tuple, loss)))
    model = checked_model(schema, trees, decision, combination)
    return Scorecard.checked(model, Scale(*manifest["scale"])) if "scale" in manifest else model


def _upgrade_from_format_1(manifest: dict[str, Any]) -> None:
    options = manifest["facts"]["options"]
    options["scale_targets"] = False
    if options["strict"] is True:  # Which then meant these two.
        options["strict"] = ["unseen_category", "outside_training_range"]
    manifest["training"]["one_hot"] = []
    for target in manifest["schema"]["targets"]:
        target["is_count"] = (
            options["criterion"] == "poisson" and not manifest["training"]["library"]
        )


def _schema(stored: dict[str, Any]) -> Schema:
    def frozen(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}

    features = tuple(Feature(**frozen(feature)) for feature in stored["features"])
    targets = []
    for target in map(frozen, stored["targets"]):
        parts = {n: kind(**frozen(target[n])) for n, kind in _OF_SURVIVAL.items() if target.get(n)}
        targets.append(Target(**target | parts))
    return Schema(features, tuple(targets), stored["several"])


def _part(arrays: Mapping[str, Any], prefix: str, kind: Any) -> Any:
    if prefix + kind._fields[0] not in arrays:
        return None
    return kind(**{name: arrays[prefix + name] for name in kind._fields if prefix + name in arrays})


def _joined(prefix: str, trees: Sequence[Tree]) -> dict[str, Any]:
    """Join each field's arrays end to end, so that many trees take no more entries than one."""
    parts = []
    for tree in trees:
        part = {"is_split": tree.is_split, "ids": tree.ids, "value": tree.value}
        part |= tree.splits._asdict() | tree.statistics._asdict()
        if tree.by_hand is not None:
            part["by_hand"] = tree.by_hand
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
    shape = arrays["is_split"], arrays["ids"], arrays["value"]
    tree = Tree(*shape, splits, statistics, surrogates, arrays.get("by_hand"))
    check_tree(tree, schema)
    return tree
