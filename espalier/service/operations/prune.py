"""A smaller tree from a version, as a new version."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from espalier.engine.diagnostics.metrics import training_metrics
from espalier.engine.errors import OneTreeOnlyError
from espalier.engine.model import Model
from espalier.engine.pruning.curve import Curve
from espalier.engine.pruning.path import cost_of, weakest_link_path
from espalier.engine.pruning.validation import Trial, try_on
from espalier.engine.shrinkage import shrink
from espalier.engine.threads import Threads
from espalier.engine.tree import Tree
from espalier.service.operations.facts import facts_of, metrics_without_rows
from espalier.service.operations.progress import Progress
from espalier.service.operations.sources import require_table, warn_if_trained_on
from espalier.service.operations.study import Folding, Study, Validation, kept_study, study_of
from espalier.service.options import PruneOptions
from espalier.service.problems import Notice, Problem, listed
from espalier.service.store.history import LATEST
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource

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
    typical_alpha: float = 0.0


def prune(
    store: Store, options: PruneOptions, source: TableSource, threads: Threads, progress: Progress
) -> Version:
    _refuse_conflicts(options, source is not None)
    notices: list[Notice] = []
    with progress.stage("read"):
        parent, grown = store.version_and_grown_tree(options.model, options.version or LATEST)
        if parent.model.combination:
            raise OneTreeOnlyError
        kept, held_out = kept_study(store, parent, progress), None
        if source is not None:
            table, used = require_table(source, store, options), grown.features
            held_out = study_of(table, parent, options.absent, used.tolist(), progress)
            notices += held_out.labelled.notices
            notices += warn_if_trained_on(table, parent)
    with progress.stage("validate"):
        if options.nodes is not None:
            choice = _snip(parent, options.nodes)
        else:
            study, is_held_out = held_out or kept, held_out is not None
            trials = _trials(grown, study, options, threads, notices, is_held_out)
            whole = replace(parent.model, trees=(grown,))
            choice = choose_from_path(whole, parent.facts["shrinkage"], study, trials, options)
            choice = replace(
                choice, tree=shrink(choice.tree, choice.shrinkage, parent.training.one_row)
            )
        model = replace(parent.model, trees=(choice.tree,))
        training = (
            training_metrics(model, kept.dataset) if kept else metrics_without_rows(model, parent)
        )
    facts = facts_of(
        model,
        parent.options | options.model_dump(include=set(options.given("description"))),
        parent=parent.number,
        dataset=parent.facts["dataset"],
        metrics={"training": training, "validation": choice.validation.metrics},
        training=parent.training,
        held_out=choice.validation.scores,
        pruning=choice.facts,
        shrinkage=choice.shrinkage,
        seconds=progress.seconds,
        notices=notices,
    )
    version = Version(model, facts, parent.training, choice.curve, choice.validation.scores)
    progress.commit(options.model)
    return store.publish(options.model, version, grown, progress.job)


def choose_from_path(
    grown: Model, shrinkage: float, study: Study | None, trials: list[Trial], options: PruneOptions
) -> Choice:
    """The tree is not yet shrunk. `shrinkage` stands unless the trials choose another."""
    path = weakest_link_path(grown.tree, cost_of(options.cost, grown.schema, grown.decision.loss))
    step, chosen_by = None, "held_out" if len(trials) == 1 else "cross_validation"
    if options.alpha is not None:
        step, chosen_by = path.step_at(options.alpha), "alpha"
    elif options.max_leaf_nodes is not None:
        step, chosen_by = path.step_within(options.max_leaf_nodes), "max_leaf_nodes"
    facts: dict[str, Any] = {"alpha": options.alpha, "cost": options.cost, "chosen_by": chosen_by}
    curve, validation, is_direct = None, Validation(), step is not None
    if study and trials:
        facts["metric"] = study.metric(options.metric)
        shrinkage, curve = study.score(path, trials, facts["metric"], step)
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
    typical = float(path.typical_alphas()[step])
    if study and curve is not None:
        facts |= {name: float(figures[step]) for name, figures in curve._asdict().items()}
        optimistic = not is_direct or study.options.shrinkage == "auto"
        validation = study.validate(trials, shrinkage, typical, path.cost, optimistic)
    return Choice(path.subtree(step), shrinkage, facts, curve, validation, typical)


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


def _trials(
    grown: Tree,
    study: Study | None,
    options: PruneOptions,
    threads: Threads,
    notices: list[Notice],
    is_held_out: bool,
) -> list[Trial]:
    if study is None:
        wants_folds = options.folds and options.given("metric", *_FOLD_OPTIONS)
        if options.given("alpha", "max_leaf_nodes") and not wants_folds:
            return []
        raise Problem(
            "data_not_kept",
            "Cross-validation needs the training table, which the store does not hold. Send "
            "held-out rows, or give only alpha, max_leaf_nodes or nodes.",
        )
    if is_held_out:
        return [try_on(grown, study.dataset, np.arange(len(study.dataset)))]
    group = options.group if "group" in options.model_fields_set else study.options.group
    seed = study.options.seed if options.seed is None else options.seed
    folding = Folding(options.folds, bool(options.given("folds")), group, seed)
    return study.cross_validate(folding, threads, notices)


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
