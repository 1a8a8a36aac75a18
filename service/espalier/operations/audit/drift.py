"""How far some rows have moved from a version's training rows."""

from collections import Counter

from espalier.contract.options import Absent
from espalier.contract.problems import Notice, Notices, Problem, shown
from espalier.operations.scoring.outputs import Entry
from espalier.store.version import LoadedVersion
from espalier.tables.cells.encoding import Encoder
from espalier.tables.cells.table import Table
from espalier_engine.diagnostics.drift import Drift, feature_drift, leaf_drift
from espalier_engine.runtime.arrays import Indices, Ints


def drift_of(
    version: LoadedVersion,
    table: Table,
    rows: Ints,
    leaves: Indices,
    absent: Absent | None,
    notices: list[Notice],
) -> Entry:
    """Measure the drift of `leaves`, and in the table's `rows` of every feature that it has."""
    schema, found = version.model.schema, dict[str | None, Drift]()
    if not (profiles := version.training.profiles):
        message = "The features' drift is unknown, since the imported file had no training values."
        notices.append(Notice(code="statistics_missing", message=message))
    encoder = Encoder(schema, range(len(profiles)))
    needed = {each.name for each in version.encoder.features}
    for index, (feature, profile) in enumerate(zip(schema.features, profiles, strict=False)):
        how = absent or ("missing" if table.has(feature.name) else None)
        if absent == "missing" and feature.name not in needed and not table.has(feature.name):
            continue
        try:
            sent = rows if absent else _with_key(table, feature.name, rows, encoder)
            if not len(sent):
                continue
            held, unseen = encoder.encode_one(table, index, how, sent, Notices())
        except Problem as problem:
            if problem.code != "missing_feature":
                message = f"The drift of {shown(feature.name)} is unknown. {problem.detail}"
                notices.append(Notice(code=problem.code, message=message, column=feature.name))
            continue
        found[feature.name] = feature_drift(feature, profile, held, [*Counter(unseen).values()])
    if version.model.has_leaves:
        found[None] = leaf_drift(version.model, leaves)
    entries: dict[str | None, Entry] = {}
    for name, drift in found.items():
        has_drifted = drift.is_alarming(len(found))
        entries[name] = {"psi": drift.psi, "p_value": drift.p_value, "drifted": has_drifted}
        if has_drifted:
            what = "The rows' spread over the leaves" if name is None else shown(name)
            message = f"{what} has moved from training's by more than chance: PSI {drift.psi:.2f}."
            notices.append(Notice(code="drift", message=message))
            if name is not None:
                notices[-1]["column"] = name
    by_leaf = entries.pop(None, None)
    features = [{"feature": name, **entry} for name, entry in entries.items()]
    return {"leaves": by_leaf, "features": sorted(features, key=lambda each: -each["psi"])}


def _with_key(table: Table, name: str, rows: Ints, encoder: Encoder) -> Ints:
    """A row may leave out a feature that the version does not need, and that is no gap."""
    column = table.find(name, encoder.all_names) if table.has_keys else None
    return rows if column is None or column.absent is None else rows[~column.absent[rows]]
