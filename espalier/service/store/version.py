"""A version, and the one file that holds it: a JSON manifest and arrays in a NumPy archive."""

import io
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import orjson

from espalier.engine.combination import Combination
from espalier.engine.decision import Cutoff, Decision
from espalier.engine.diagnostics.metrics import ClassScores
from espalier.engine.errors import OneTreeOnlyError
from espalier.engine.model import Model
from espalier.engine.profile import Profile
from espalier.engine.pruning.curve import Curve
from espalier.engine.pruning.path import Cost, CostName, cost_of
from espalier.engine.schema import Feature, Schema, Target
from espalier.engine.soundness import check_combination, check_tree
from espalier.engine.splits import Splits
from espalier.engine.surrogates import Surrogates
from espalier.engine.tree import Statistics, Tree
from espalier.service.problems import Problem
from espalier.service.tables.encoding import Encoder

FORMAT = 1

_PARTS = {"curve": Curve, "held_out": ClassScores, "fitted": ClassScores}


@dataclass(frozen=True)
class Training:
    """What later requests need to know of the training, beyond its options."""

    positional: bool  # The rows were arrays without names.
    class_weights: list[float]
    one_row: float  # The weight that shrinkage counts as one row.
    profiles: list[Profile]  # One for each feature.
    rows: int


@dataclass(frozen=True, eq=False)
class Version:
    model: Model
    facts: dict[str, Any]  # As the API shows them, less the model's name and the number.
    training: Training
    curve: Curve | None = None  # Held-out error along the grown tree's pruning path.
    held_out: ClassScores | None = None  # For two classes, to score any cutoff without the rows.
    fitted: ClassScores | None = None  # Likewise in training, where no leaves hold that.
    name: str = field(default="", kw_only=True)
    number: int = field(default=0, kw_only=True)

    @property
    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = self.facts["options"]
        return options

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.model.schema, self.model.features.tolist())

    @cached_property
    def heading(self) -> dict[str, Any]:
        """How every answer about this version begins."""
        named, classes = {"model": self.name, "version": self.number}, self.facts["classes"]
        return named | ({"classes": classes} if classes else {})

    @cached_property
    def cells_per_row(self) -> int:
        """What scoring one row takes, and gives."""
        return len(self.model.features) + self.model.schema.width

    @cached_property
    def work_per_row(self) -> int:
        """Roughly, in cells, by which a request is judged too long for the event loop."""
        return self.cells_per_row + (len(self.model.trees) - 1) * 5

    def pruning_cost(self, name: CostName | None = None) -> Cost:
        """By default the one that pruned this version."""
        if self.model.combination:
            raise OneTreeOnlyError
        own = (self.facts["pruning"] or {}).get("cost")
        return cost_of(name or own or "impurity", self.model.schema, self.model.decision.loss)

    def made_ready(self) -> Self:
        """Compile now what the first request would otherwise wait for."""
        model = self.model
        _ = self.encoder, model.combiner if model.combination else (model.router, model.predictions)
        return self

    def described(self) -> dict[str, Any]:
        return {"model": self.name, "version": self.number, **self.facts}


def require_known_format(number: int) -> None:
    if number > FORMAT:
        raise Problem(
            "newer_format",
            f"The store holds format {number}, and this server reads up to {FORMAT}. Upgrade it.",
        )


def pack(version: Version, grown: Tree | None) -> bytes:
    """`grown` is the tree before any pruning or shrinkage. Each version holds its own copy."""
    model, arrays = version.model, dict[str, Any]()
    manifest = {
        "format": FORMAT,
        "nonce": uuid.uuid4().hex,  # No two versions share a file, so deleting one is safe.
        "facts": version.facts,
        "training": vars(version.training)
        | {"profiles": list(map(list, version.training.profiles))},
        "schema": asdict(model.schema),
        "cutoff": model.decision.cutoff and list(model.decision.cutoff),
        "loss": model.decision.loss,
        "trees": len(model.trees),
        "combination": model.combination and list(model.combination),
    }
    trees = {f"tree{index}": tree for index, tree in enumerate(model.trees)}
    for prefix, tree in (
        trees | ({} if grown is None or grown in model.trees else {"grown": grown})
    ).items():
        parts = {"is_split": tree.is_split, "ids": tree.ids, "value": tree.value}
        parts |= tree.splits._asdict() | tree.statistics._asdict()
        if parts["observed"] is tree.value:
            del parts["observed"]
        if tree.surrogates:
            parts |= {
                f"surrogates.{name}": each for name, each in tree.surrogates._asdict().items()
            }
        arrays |= {f"{prefix}.{name}": array for name, array in parts.items()}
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
        schema = _schema(manifest["schema"])
        combination = None
        if stated := manifest["combination"]:
            combination = Combination(stated[0], tuple(stated[1]))
            check_combination(combination, schema, manifest["trees"])
        of_trees = schema.of_a_score if combination and combination.start else schema
        trees = tuple(_tree(arrays, f"tree{index}", of_trees) for index in range(manifest["trees"]))
        parts = [_part(arrays, *each) for each in _PARTS.items()]
    cutoff, loss = manifest["cutoff"], manifest["loss"]
    decision = Decision(cutoff and Cutoff(*cutoff), loss and tuple(map(tuple, loss)))
    model = Model(schema, trees, decision, combination)
    profiles = [Profile(*each) for each in manifest["training"].pop("profiles")]
    training = Training(**manifest["training"], profiles=profiles)
    return Version(model, manifest["facts"], training, *parts, name=name, number=number)


def unpack_grown(stored: bytes, version: Version) -> Tree:
    """An ensemble has none, and gives its first tree."""
    with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
        if "grown.ids" not in arrays:
            return version.model.trees[0]
        return _tree(arrays, "grown", version.model.schema)


def _schema(stored: dict[str, Any]) -> Schema:
    def frozen(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}

    features = tuple(Feature(**frozen(feature)) for feature in stored["features"])
    return Schema(
        features, tuple(Target(**frozen(each)) for each in stored["targets"]), stored["several"]
    )


def _part(arrays: Mapping[str, Any], prefix: str, kind: Any) -> Any:
    if f"{prefix}.{kind._fields[0]}" not in arrays:
        return None
    return kind(*(arrays[f"{prefix}.{name}"] for name in kind._fields))


def _tree(arrays: Mapping[str, Any], prefix: str, schema: Schema) -> Tree:
    is_split, ids, value = (arrays[f"{prefix}.{name}"] for name in ("is_split", "ids", "value"))
    statistics = Statistics(*(arrays.get(f"{prefix}.{name}", value) for name in Statistics._fields))
    splits, surrogates = (
        _part(arrays, prefix, Splits),
        _part(arrays, f"{prefix}.surrogates", Surrogates),
    )
    tree = Tree(is_split, ids, value, splits, statistics, surrogates)
    check_tree(tree, schema)
    return tree
