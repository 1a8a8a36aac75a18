"""From a table to a new version."""

from typing import Any

from espalier.engine.diagnostics.metrics import training_metrics
from espalier.engine.growth.grower import grow
from espalier.engine.model import Model
from espalier.engine.schema import Schema, Task
from espalier.engine.threads import Threads
from espalier.service.operations.facts import Stopwatch, facts_of
from espalier.service.operations.policy import class_weights, settle_policy
from espalier.service.operations.prune import Choice, choose_from_path
from espalier.service.operations.sources import require_table
from espalier.service.operations.study import Folding, Study
from espalier.service.options import PruneOptions, TrainOptions
from espalier.service.problems import Problem, listed, shown
from espalier.service.store.store import Store
from espalier.service.store.version import Training, Version
from espalier.service.submission import TableSource
from espalier.service.tables.labelled import Roles, learn_dataset
from espalier.service.tables.table import CURL_HINT, Table

_TASK_OF: dict[str | None, Task] = {
    "gini": "classification",
    "entropy": "classification",
    "squared_error": "regression",
}


def train(
    store: Store, options: TrainOptions, source: TableSource, threads: Threads, watch: Stopwatch
) -> Version:
    with watch.timing("read"):
        table = require_table(source, store, options)
        roles = _roles(table, options)
        labelled = learn_dataset(table, roles, _task(options, roles))
    schema, notices = labelled.dataset.schema, labelled.notices
    cutoff, policy = settle_policy(options, schema.target)
    settled = options.model_copy(update=policy | _resolved(table, options, roles, schema))
    study = Study(table, labelled, settled)
    weights = class_weights(settled, study.dataset)
    with watch.timing("fit"):
        grown = grow(study.weighted, study.growth, threads)
    with watch.timing("validate"):
        choice = Choice(grown)
        if options.prune:
            defaults = PruneOptions(model=options.model)
            choice = choose_from_path(grown, study, defaults, cutoff, threads, notices)
        validation = choice.validation
        if not options.prune or options.given("folds"):
            folding = Folding(
                options.folds, bool(options.given("folds")), settled.group, options.seed
            )
            trials = study.cross_validate(folding, threads, notices)
            validation = study.validate(
                trials, cutoff, choice.typical_alpha, optimistic=options.prune
            )
        model = Model(schema, (choice.tree,), cutoff)
        metrics = {
            "training": training_metrics(model, study.dataset),
            "validation": validation.metrics,
        }
    facts = facts_of(
        model,
        settled.model_dump(exclude={"model"}),
        parent=None,
        dataset=store.keep_table(table) if options.keep_data else None,
        metrics=metrics,
        pruning=choice.facts,
        seconds=watch.seconds,
        notices=list({(each["code"], each.get("column")): each for each in notices}.values()),
    )
    training = Training(not table.is_named, weights.tolist())
    version = Version(model, facts, training, choice.curve, validation.scores)
    return store.publish(options.model, version, grown)


def _roles(table: Table, options: TrainOptions) -> Roles:
    if not len(table):
        raise Problem("empty_table", f"The table has no rows. {CURL_HINT}")

    def resolved(option: str, names: list[str] | None) -> list[str]:
        return [table.resolve(name, option) for name in names or ()]

    uses = {
        "target": [_target_name(table, options.target)],
        "weight": resolved("weight", [options.weight] if options.weight is not None else None),
        "group": resolved("group", [options.group] if options.group is not None else None),
        "ignore": resolved("ignore", options.ignore),
        "features": resolved("features", options.features),
    }
    use_of: dict[str, str] = {}
    for use, names in uses.items():
        for name in names:
            first = use_of.setdefault(name, use)
            if first != use and (use != "ignore" or first == "target"):
                raise Problem(
                    "conflicting_options",
                    f"{shown(name)} is in both {first} and {use}. Choose one.",
                )
    wanted = None if options.features is None else "features"
    declared = options.missing_values
    if isinstance(declared, dict):
        declared = {
            table.resolve(name, "missing_values"): cells for name, cells in declared.items()
        }
    return Roles(
        uses["target"][0],
        next(iter(uses["weight"]), None),
        [name for name in table.names if use_of.get(name) == wanted],
        options.features is not None,
        resolved("categorical", options.categorical),
        declared,
        options.absent,
    )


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


def _task(options: TrainOptions, roles: Roles) -> Task | None:
    """The task that the options state or imply, if any."""
    implied = {
        "task": options.task,
        "criterion": _TASK_OF.get(options.criterion),
        "categorical": "classification" if roles.target in roles.categorical else None,
    }
    votes = {task: option for option, task in implied.items() if task}
    if len(votes) > 1:
        raise Problem(
            "conflicting_options",
            f"{votes['classification']} asks for classification, and {votes['regression']} for "
            "regression. Change one.",
        )
    return "classification" if "classification" in votes else "regression" if votes else None


def _resolved(table: Table, options: TrainOptions, roles: Roles, schema: Schema) -> dict[str, Any]:
    """The options that the table settled."""
    used = {feature.name for feature in schema.features}
    pruning_folds = options.prune and not options.given("folds")
    return {
        "folds": PruneOptions.model_fields["folds"].default if pruning_folds else options.folds,
        "target": roles.target,
        "task": schema.task,
        "features": [name for name in roles.features if name in used],
        "categorical": list(roles.categorical),
        "missing_values": roles.missing_values,
        "weight": roles.weight,
        "group": options.group and table.resolve(options.group, "group"),
        "criterion": options.criterion or ("gini" if schema.target.classes else "squared_error"),
    }
