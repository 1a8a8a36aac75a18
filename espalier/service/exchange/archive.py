"""Espalier's own file, from another server. The store trusts its files, and this must not."""

import io
import zipfile
from dataclasses import asdict, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from espalier.engine.arrays import Floats
from espalier.engine.schema import Schema
from espalier.engine.tree import Tree
from espalier.service.limits import check_unpacked
from espalier.service.operations.facts import Pruning, ScoresOfVersion, facts_of
from espalier.service.operations.policy import settle_policy
from espalier.service.options import TrainOptions
from espalier.service.problems import Notice
from espalier.service.store.packing import unpack, unpack_grown
from espalier.service.store.version import Training, Version


class _Kept(TypedDict):
    """The facts that cannot be worked out again from the model."""

    dataset: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None
    metrics: ScoresOfVersion
    pruning: Pruning | None
    shrinkage: Annotated[float, Field(ge=0)]
    seconds: dict[str, float]
    warnings: list[Notice]


def read_archive(body: bytes, name: str) -> tuple[Version, Tree]:
    check_unpacked(sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(body)).infolist()))
    version = unpack(body, name, 0)
    options = TrainOptions(model=name, **version.options)
    TypeAdapter(Schema).validate_python(asdict(version.model.schema))
    TypeAdapter(Training).validate_python(vars(version.training))
    TypeAdapter(_Kept).validate_python(version.facts, strict=True)
    if not _is_consistent(version, options):
        raise ValueError("its parts do not agree with each other, or with its digest")
    kept: dict[str, Any] = {each: version.facts[each] for each in _Kept.__annotations__}
    facts = facts_of(
        version.model,
        options.stored(),
        parent=None,
        training=version.training,
        held_out=version.held_out,
        forward=version.forward,
        notices=kept.pop("warnings"),
        **kept,
    )
    return replace(version, facts=facts), unpack_grown(body, version)


def _is_consistent(version: Version, options: TrainOptions) -> bool:
    model, schema, training = version.model, version.model.schema, version.training
    names = [feature.name for feature in schema.features]
    return (
        settle_policy(options, schema)[0] == model.decision
        and model.digest() == version.facts["digest"]
        and (options.kind == "tree") == (model.combination is None)
        and names == sorted(set(names)) == sorted(options.features or ())
        and len(training.profiles) in (0, len(names))
        and np.shape(training.class_weights) == (schema.width,)
        and all(bool(each.levels) == (each.type == "category") for each in schema.features)
        and all(model.combination or not each.has_other for each in schema.features)
        and min(training.one_row, *training.class_weights) > 0
        and _are_alike(version.held_out, (2,))
        and _are_alike(version.fitted, (2,))
        and _are_alike(version.forward, (2,))
        and (version.forward is None or "forward" in version.facts["metrics"])
        and all(0 <= at < len(names) for each in training.one_hot for at in each.features)
        and _are_alike(version.curve, ())
    )


def _are_alike(pair: tuple[Floats, Floats] | None, row_shape: tuple[int, ...]) -> bool:
    return pair is None or all(
        each.dtype == np.float64 and each.shape == (len(pair[0]), *row_shape) for each in pair
    )
