"""The role of each column in a training: a feature, the target, the weight and so on."""

from typing import Any, cast

from espalier.contract.problems import Problem, listed, shown
from espalier.contract.training_options import VersionOptions
from espalier.operations.scoring.outputs import by_output
from espalier.operations.training.recipe import ADDITIVE, Given, default_max_features
from espalier.tables.cells.labelled import Roles
from espalier.tables.cells.table import CURL_HINT, Table
from espalier_engine.data.schema import Schema, Task

_TASK_OF: dict[str | None, Task] = {
    **dict.fromkeys(("gini", "entropy", "log_loss"), "classification"),
    **dict.fromkeys(("squared_error", "absolute_error", "poisson"), "regression"),
}
_NEVER_ALSO = {
    "protected": ("target", "weight", "exposure", "event", "features"),
    "holdout": ("target", "exposure", "event"),
}


def with_exact_names(table: Table, options: Given) -> Given:
    """Name the columns that divide the rows, and the protected ones, as the table does."""
    if not len(table):
        raise Problem("empty_table", f"The table has no rows. {CURL_HINT}")
    exact: dict[str, Any] = {
        option: table.resolve(getattr(options, option), option)
        for option in options.given("group", "time", "exposure")
    }
    if (event := options.event_column) is not None:
        event, stated = table.resolve(event, "event"), options.event
        exact["event"] = {**stated, "column": event} if isinstance(stated, dict) else event
    if isinstance(asked := options.holdout, dict):
        exact["holdout"] = {**asked, "column": table.resolve(asked["column"], "holdout")}
    protected = dict.fromkeys(table.resolve(name, "protected") for name in options.protected)
    return options.changed(**exact, protected=list(protected))


def column_roles(table: Table, options: VersionOptions) -> Roles:
    """Give each column its role. The options are those of `with_exact_names`."""

    def resolved(option: str, names: list[str] | None) -> list[str]:
        return [table.resolve(name, option) for name in names or ()]

    targets = options.target if isinstance(options.target, list) else [options.target]
    single = {use: getattr(options, use) for use in ("weight", "exposure", "group", "time")}
    single["event"] = options.event_column
    uses = {
        "target": [_target_name(table, target) for target in targets],
        **{use: resolved(use, None if name is None else [name]) for use, name in single.items()},
        "ignore": resolved("ignore", options.ignore),
        "features": resolved("features", options.features),
    }
    if len(set(uses["target"])) < len(targets):
        raise Problem("conflicting_options", "target names a column twice.")
    use_of: dict[str, str] = {}
    for use, names in uses.items():
        for name in names:
            first = use_of.setdefault(name, use)
            if first != use and (use != "ignore" or first == "target"):
                raise _in_both(name, first, use)
    by = [options.holdout["column"]] if isinstance(options.holdout, dict) else []
    for use, names in (("protected", options.protected), ("holdout", by)):
        for name in names:
            if (first := use_of.setdefault(name, use)) in _NEVER_ALSO[use]:
                raise _in_both(name, first, use)
    wanted = None if options.features is None else "features"
    ordered = {table.resolve(name, "ordered"): levels for name, levels in options.ordered.items()}
    if strays := [name for name in ordered if use_of.get(name) != wanted]:
        raise Problem("conflicting_options", f"ordered: {shown(strays[0])} is not a feature.")
    declared = options.missing_values
    if isinstance(declared, dict):
        declared = {table.resolve(n, "missing_values"): cells for n, cells in declared.items()}
    features = [name for name in table.names if use_of.get(name) == wanted]
    categorical = resolved("categorical", options.categorical)
    typed = {name: table.order_of(name) for name in features if name not in categorical}
    ordered = {name: levels for name, levels in typed.items() if levels} | ordered  # type: ignore[assignment]
    return Roles(
        targets=uses["target"],
        weight=next(iter(uses["weight"]), None),
        features=features,
        named_features=options.features is not None,
        categorical=categorical,
        missing_values=declared,
        absent=options.absent,
        ordered=ordered,
        several=isinstance(options.target, list),
        are_counts=options.criterion == "poisson" or bool(options.given("exposure", "event")),
        exposure=options.exposure,
        event=options.event_column,
        event_levels=options.event["levels"] if isinstance(options.event, dict) else None,
    )


def _in_both(name: str, first: str, second: str) -> Problem:
    detail = f"{shown(name)} is in both {first} and {second}. Choose one."
    return Problem("conflicting_options", detail)


def _target_name(table: Table, target: str | int) -> str:
    if isinstance(target, str) or str(target) in table.names:
        return table.resolve(str(target), "target")
    if not -len(table.names) <= target < len(table.names):
        raise Problem(
            "unknown_column",
            f"target is position {target}, but the columns are {listed(table.names, 10)}. "
            "Positions count from 0, and -1 is the last.",
        )
    return table.names[target]


def implied_task(options: VersionOptions, roles: Roles) -> Task | None:
    """The task that the options state or imply, if any."""
    implied = {
        "task": options.task,
        "criterion": None if options.event is not None else _TASK_OF.get(options.criterion),
        "exposure": "regression" if options.exposure is not None else None,
        "event": "survival" if options.event is not None else None,
        "categorical": "classification" if set(roles.targets) & set(roles.categorical) else None,
    }
    sources = {task: option for option, task in implied.items() if task}
    if len(sources) > 1:
        (one, first), (other, second), *_ = sorted(sources.items())
        detail = f"{first} asks for {one}, and {second} for {other}. Change one."
        raise Problem("conflicting_options", detail)
    if options.task == "survival" and options.event is None:
        detail = "survival needs event: the column that says whether each time ended in the event."
        raise Problem("conflicting_options", detail)
    return cast(Task | None, next(iter(sources), None))


def resolved_options(
    table: Table, options: VersionOptions, roles: Roles, schema: Schema
) -> dict[str, Any]:
    """Return the options that depend on the table, with columns under their exact names."""
    used = {feature.name for feature in schema.features}
    of_classes = "log_loss" if options.kind in ADDITIVE else "gini"
    of_numbers = "poisson" if roles.are_counts else "squared_error"
    return {
        "target": by_output(schema, roles.targets),
        "ordered": roles.ordered,
        "monotonic": {table.resolve(n, "monotonic"): way for n, way in options.monotonic.items()},
        "steps": {table.resolve(name, "steps"): step for name, step in options.steps.items()},
        "task": schema.task,
        "features": [name for name in roles.features if name in used],
        "categorical": list(roles.categorical),
        "missing_values": roles.missing_values,
        "weight": roles.weight,
        "criterion": options.criterion or (of_classes if schema.has_classes else of_numbers),
        "max_features": options.max_features or default_max_features(options.kind, schema),
    }
