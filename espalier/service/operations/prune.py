"""A smaller tree from a version, as a new version."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from espalier.engine.answers import HeldOut
from espalier.engine.diagnostics.metrics import training_metrics
from espalier.engine.errors import OneTreeOnlyError
from espalier.engine.model import Model
from espalier.engine.pruning.curve import Curve
from espalier.engine.pruning.folds import Folds
from espalier.engine.pruning.path import Cost, cost_of, weakest_link_path
from espalier.engine.pruning.validation import Trial, try_on
from espalier.engine.threads import Threads
from espalier.engine.tree import Tree
from espalier.service.operations.facts import facts_of, metrics_without_rows
from espalier.service.operations.forward import validate_forward
from espalier.service.operations.overlap import training_rows_in
from espalier.service.operations.progress import Progress
from espalier.service.operations.publishing import publish
from espalier.service.operations.sources import require_table
from espalier.service.operations.study import Folding, Study, Validation, kept_study, study_of
from espalier.service.options import PruneOptions
from espalier.service.problems import Notice, Problem, counted, listed
from espalier.service.store.history import LATEST
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource
from espalier.service.tables.labelled import Labelled

_HELD_OUT = "held-out rows"
_FOLD_OPTIONS = ("folds", "group", "seed")
_UNUSED_BY = {
    "nodes": ("cost", "rule", "metric", "absent", *_FOLD_OPTIONS),
    "alpha": ("rule", "absent"),
    "max_leaf_nodes": ("rule", "absent"),
    "a table": _FOLD_OPTIONS,
    "cross-validation": ("absent",),
}


@dataclass(frozen=True)
class Choice:
    tree: Tree
    shrinkage: float
    facts: dict[str, Any] | None = None
    curve: Curve | None = None
    validation: Validation = field(default_factory=Validation)
    price: tuple[float, Cost] | None = None  # The alpha at which a fold's tree is pruned alike.


def prune(
    store: Store, options: PruneOptions, source: TableSource, threads: Threads, progress: Progress
) -> Version | dict[str, Any]:
    _refuse_conflicts(options, source is not None)
    notices: list[Notice] = []
    with progress.stage("read"):
        parent, grown = store.version_and_grown_tree(options.model, options.version or LATEST)
        if parent.model.combination:
            raise OneTreeOnlyError
        kept, held_out = kept_study(store, parent, progress), None
        if kept and "group" in options.model_fields_set:
            kept = _regrouped(kept, options.group)
        if source is not None:
            table, used = require_table(source, store, options), grown.features
            held_out = study_of(table, parent, options.absent, used.tolist(), progress)
            notices += held_out.labelled.notices
            held_out = _without_training_rows(held_out, kept, notices)
    with progress.stage("validate"):
        if options.nodes is not None:
            choice = _snip(parent, options.nodes)
        else:
            if held_out:
                rows = np.arange(len(held_out.dataset))
                trials, method = [try_on(grown, held_out.dataset, rows)], _HELD_OUT
            else:
                trials, method = _cross_validate(kept, options, threads, notices)
            whole, strength = replace(parent.model, trees=(grown,)), parent.facts["shrinkage"]
            study = held_out or kept
            choice = choose_from_path(whole, strength, study, trials, method, options, threads)
        tree = parent.smoothing._replace(strength=choice.shrinkage).of(choice.tree)
        model = replace(parent.model, trees=(tree,))
        training = (
            training_metrics(model, kept.dataset) if kept else metrics_without_rows(model, parent)
        )
        forward = Validation()
        if kept and choice.validation.metrics:
            forward = validate_tree_forward(model, kept, choice, threads)
    facts = facts_of(
        model,
        parent.options | options.model_dump(include=set(options.given("description"))),
        parent=parent.number,
        dataset=parent.facts["dataset"],
        metrics={"training": training, "validation": choice.validation.metrics}
        | forward.named("forward"),
        training=parent.training,
        held_out=choice.validation.scores,
        forward=forward.scores,
        pruning=choice.facts,
        shrinkage=choice.shrinkage,
        seconds=progress.seconds,
        notices=notices,
    )
    version = Version(
        model,
        facts,
        parent.training,
        choice.curve,
        choice.validation.scores,
        forward=forward.scores,
    )
    return publish(store, options, version, grown, progress)


def choose_from_path(
    grown: Model,
    shrinkage: float,
    study: Study | None,
    trials: list[Trial],
    method: str,
    options: PruneOptions,
    threads: Threads,
) -> Choice:
    """The tree is not yet smoothed. `shrinkage` stands unless the trials choose another."""
    path = weakest_link_path(grown.tree, cost_of(options.cost, grown.schema, grown.decision.loss))
    step, chosen_by = None, "held_out" if method == _HELD_OUT else "cross_validation"
    if options.alpha is not None:
        step, chosen_by = path.step_at(options.alpha), "alpha"
    elif options.max_leaf_nodes is not None:
        step, chosen_by = path.step_within(options.max_leaf_nodes), "max_leaf_nodes"
    facts: dict[str, Any] = {"alpha": options.alpha, "cost": options.cost, "chosen_by": chosen_by}
    curve, validation, is_direct = None, Validation(), step is not None
    if study and trials:
        facts["metric"] = study.metric(options.metric)
        shrinkage, curve = study.score(path, trials, facts["metric"], step, threads)
    if step is None:
        if curve is None and len(path.alphas) > 1:
            raise Problem(
                "too_few_rows",
                "Choosing a subtree takes at least 2 folds. Give alpha, max_leaf_nodes or held-out "
                "rows instead.",
            )
        step, facts["rule"] = 0 if curve is None else curve.choose(options.rule), options.rule
    if options.alpha is None:
        facts["alpha"] = float(path.alphas[step])
    price = float(path.typical_alphas()[step]), path.cost
    if study and curve is not None:
        facts |= {name: float(figures[step]) for name, figures in curve._asdict().items()}
        optimistic = not is_direct or study.options.shrinkage == "auto"
        held_out = study.predictions(study.served(trials, shrinkage, price))
        validation = study.validation(held_out, method, optimistic)
    return Choice(path.subtree(step), shrinkage, facts, curve, validation, price)


def validate_tree_forward(
    model: Model, study: Study, choice: Choice, threads: Threads
) -> Validation:
    def predict(folds: Folds) -> HeldOut:
        trials = study.cross_validate(folds, threads)
        return study.predictions(study.served(trials, choice.shrinkage, choice.price))

    return validate_forward(model, study, predict)


def _refuse_conflicts(options: PruneOptions, has_table: bool) -> None:
    if not has_table and (unused := options.given("decimal", "date_order")):
        raise Problem("conflicting_options", f"{unused[0]} is for held-out rows. Leave it out.")
    ways = options.given("alpha", "max_leaf_nodes", "nodes") + ["a table"] * has_table
    if len(ways) > 1:
        raise Problem(
            "conflicting_options", f"{ways[0]} and {ways[1]} each choose the tree. Give one."
        )
    way = ways[0] if ways else "cross-validation"
    if unused := options.given(*_UNUSED_BY[way]):
        raise Problem(
            "conflicting_options", f"{unused[0]} has no effect on pruning by {way}. Leave it out."
        )


def _regrouped(kept: Study, group: str | None) -> Study:
    if group is not None and not kept.table.has(group):
        raise Problem(
            "unknown_column",
            f"group: the kept table has only the columns that training used, which are "
            f"{listed(kept.table.names, 10)}. Train again with group, or from a stored dataset.",
        )
    return replace(kept, options=kept.options.model_copy(update={"group": group}))


def _without_training_rows(
    held_out: Study, kept: Study | None, notices: list[Notice]
) -> Study | None:
    """They would choose the largest tree. None if there are no others."""
    is_trained_on = training_rows_in(held_out, kept, notices)
    if is_trained_on is None or not (count := int(is_trained_on.sum())):
        return held_out
    rows = np.flatnonzero(~is_trained_on)
    outcome = "they are left out" if len(rows) else "cross-validation chose the tree instead"
    message = f"The table holds {counted(count, 'training row')}, so {outcome}."
    notices.append(Notice(code="not_held_out", message=message, count=count))
    if not len(rows):
        return None
    dataset, places, own = held_out.labelled
    return replace(held_out, labelled=Labelled(dataset.take(rows), places[rows], own))


def _cross_validate(
    kept: Study | None, options: PruneOptions, threads: Threads, notices: list[Notice]
) -> tuple[list[Trial], str]:
    if kept is None:
        wants_folds = options.folds and options.given("metric", *_FOLD_OPTIONS)
        if options.given("alpha", "max_leaf_nodes") and not wants_folds:
            return [], ""
        raise Problem(
            "data_not_kept",
            "Cross-validation needs the training table, which the store does not hold. Send "
            "held-out rows, or give only alpha, max_leaf_nodes or nodes.",
        )
    seed = kept.options.seed if options.seed is None else options.seed
    folds = kept.deal(Folding(options.folds, bool(options.given("folds")), seed), notices)
    return kept.cross_validate(folds, threads), folds.method if folds else ""


def _snip(version: Version, ids: list[int]) -> Choice:
    tree = version.model.tree
    if strangers := np.setdiff1d(ids, tree.ids[tree.is_split]).tolist():
        raise Problem(
            "unknown_node",
            f"Version {version.number} has no split at node {listed(strangers)}. "
            f"GET /models/{version.name}/versions/{version.number}/tree lists its nodes.",
        )
    facts = {"alpha": None, "cost": None, "chosen_by": "nodes", "nodes": ids}
    return Choice(
        tree.keeping(~np.isin(tree.ids[tree.is_split], ids)), version.facts["shrinkage"], facts
    )
