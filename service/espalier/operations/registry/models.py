"""Lists of models and versions, and a version's pruning path."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from espalier.contract.problems import Notice, Problem
from espalier.operations.scoring.outputs import as_entries
from espalier.store.history import LATEST, History
from espalier.store.log import Event
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier_engine.pruning.path import CostName
from espalier_engine.training.train import Fit

# In format 1 only the version's own file has these.
_LATER_FIELDS = {"description": None, "scores": None, "cutoff": None, "edited": 0}


def list_models(store: Store, after: str, limit: int, trainer: str | None) -> dict[str, Any]:
    """List the models, or those in which `trainer` has trained a version."""
    models, notices = [], []
    for name in (name for name in store.names() if name > after):
        try:
            history = store.history(name)
        except Problem as problem:  # One damaged model must not hide the others.
            notices.append(Notice(code=problem.code, message=problem.detail))
            continue
        if (latest := history.find(LATEST)) and (readable := _trained_by(history, trainer)):
            about = {"aliases": history.aliases(), "newest": _summary(store, name, readable[-1])}
            models.append({"model": name, "latest": latest["version"], **about})
        if len(models) > limit:
            break
    following = models[limit - 1]["model"] if len(models) > limit else None
    return {"models": models[:limit], "next": following, "warnings": notices}


def list_versions(
    store: Store, model: str, after: int, limit: int, trainer: str | None
) -> dict[str, Any]:
    history = store.existing(model)
    if not (events := _trained_by(history, trainer)):
        detail = (
            f"The key {trainer} has trained no version of this model, and lacks the scope audit."
        )
        raise Problem("forbidden", detail)
    events = [event for event in events if event["version"] > after]
    versions = [_summary(store, model, event) for event in events[:limit]]
    following = versions[-1]["version"] if len(events) > limit else None
    serving = history.find(None)
    about = {"aliases": history.aliases(), "serving": serving and serving["version"]}
    return {"model": model, "versions": versions, **about, "next": following}


def _trained_by(history: History, trainer: str | None) -> list[Event]:
    return [event for event in history.versions() if trainer in (None, event.get("trainer"))]


def _summary(store: Store, model: str, event: Event) -> dict[str, Any]:
    summary = {"version": event["version"], **_LATER_FIELDS, **event["summary"]}
    if _LATER_FIELDS.keys() - event["summary"].keys():
        with suppress(Problem):
            summary |= store.load(model, event).facts.summary()
    return summary


def pruned_at(version: LoadedVersion, alpha: float, cost: CostName | None) -> LoadedVersion:
    """Take one step of the pruning path, smoothed as the version is."""
    path = version.pruning_path(cost)
    tree = version.smoothing.of(path.subtree(path.step_at(alpha)))
    return replace(version, fit=Fit(replace(version.model, trees=(tree,))))


def pruning_path(version: LoadedVersion, cost: CostName | None) -> dict[str, Any]:
    path, pruning, curve = version.pruning_path(cost), version.fit.pruning, version.fit.curve
    columns = {"alpha": path.alphas, "leaves": path.leaves, "total_cost": path.total_costs}
    answer = {"model": version.name, "version": version.number, "cost": path.cost.name}
    if curve is not None and pruning and pruning["cost"] == path.cost.name:
        columns |= curve._asdict()
        answer["metric"] = pruning["metric"]
    return answer | {"path": as_entries({name: each.tolist() for name, each in columns.items()})}
