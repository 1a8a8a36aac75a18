"""From a table to a new version."""

from dataclasses import replace
from functools import partial
from typing import Any

from espalier.engine.diagnostics.metrics import class_scores, metrics_of
from espalier.engine.ensembles.fitting import fit
from espalier.engine.explanation.one_hot import find_one_hot
from espalier.engine.growth.grower import grow
from espalier.engine.model import Model
from espalier.engine.profile import profiles_of
from espalier.engine.pruning.folds import Folds
from espalier.engine.pruning.path import weakest_link_path
from espalier.engine.threads import Threads
from espalier.engine.tree import Tree
from espalier.service.operations.conflicts import refuse_conflicts
from espalier.service.operations.ensembles import (
    predict_by_folds,
    recipe_of,
    validate_ensemble,
    with_defaults_of_kind,
)
from espalier.service.operations.facts import facts_of
from espalier.service.operations.forward import validate_forward
from espalier.service.operations.inheritance import with_inherited_policy
from espalier.service.operations.policy import class_weights, settle_policy
from espalier.service.operations.progress import Progress
from espalier.service.operations.prune import Choice, choose_from_path, validate_tree_forward
from espalier.service.operations.publishing import publish
from espalier.service.operations.roles import column_roles, implied_task, resolved_options
from espalier.service.operations.screening import screen
from espalier.service.operations.sources import require_table
from espalier.service.operations.study import Folding, Study, Validation
from espalier.service.options import PruneOptions, TrainOptions
from espalier.service.problems import Notice, Problem
from espalier.service.store.checksums import checksum
from espalier.service.store.store import Store
from espalier.service.store.version import Training, Version
from espalier.service.submission import TableSource
from espalier.service.tables.labelled import learn_dataset
from espalier.service.tables.spellings import DATE_ORDERS, MARKS

_SIZING = ("max_depth", "max_leaf_nodes", "ccp_alpha", "min_impurity_decrease")
_PRUNING_FOLDS: int = PruneOptions.model_fields["folds"].default
_FEWEST_TO_PRUNE = 2 * _PRUNING_FOLDS


def train(
    store: Store, options: TrainOptions, source: TableSource, threads: Threads, progress: Progress
) -> Version | dict[str, Any]:
    with progress.stage("read"):
        study = _read(store, options, source, progress)
    dataset, notices, grown = study.dataset, study.labelled.notices, None
    folding = Folding(options.folds, bool(options.given("folds")), options.seed)
    if options.kind == "tree":
        study, folds = _plan_tree(study, folding, notices)
        model, grown, choice = _tree(study, folds, threads)
    else:
        study = _with_options(
            study, prune=False, shrinkage=0.0, scale_targets=bool(options.scale_targets)
        )
        model, choice = _ensemble(study, folding, threads, notices)
    with progress.stage("validate"):
        scored = model.score_dataset(dataset, threads=threads)
        is_needed = model.combination and dataset.schema.has_two_classes
        fitted = class_scores(scored, dataset) if is_needed else None
        metrics = {
            "training": metrics_of(scored, dataset, study.decision),
            "validation": choice.validation.metrics,
        }
        forward = Validation()
        if choice.validation.metrics and model.combination:
            forward = validate_forward(model, study, partial(predict_by_folds, study, threads))
        elif choice.validation.metrics:
            forward = validate_tree_forward(model, study, choice, threads)
        training = Training(
            not study.table.is_named,
            class_weights(study.options, dataset).tolist(),
            study.weighted.one_row,
            profiles_of(dataset),
            len(dataset),
            one_hot=find_one_hot(dataset),
        )
    dataset_id, table = None, None
    if options.keep_data and isinstance(source, str) and store.datasets.is_posted(source):
        dataset_id = source
    elif options.keep_data and options.publish:
        study, table = _used_columns(study)
        dataset_id = checksum(table)
    facts = facts_of(
        model,
        study.options.stored(),
        parent=None,
        dataset=dataset_id,
        metrics=metrics | forward.named("forward"),
        training=training,
        held_out=choice.validation.scores,
        forward=forward.scores,
        pruning=choice.facts,
        shrinkage=choice.shrinkage,
        seconds=progress.seconds,
        notices=notices,
    )
    version = Version(
        model, facts, training, choice.curve, choice.validation.scores, fitted, forward.scores
    )
    return publish(store, options, version, grown, progress, table)


def _read(store: Store, options: TrainOptions, source: TableSource, progress: Progress) -> Study:
    table = require_table(source, store, options)
    refuse_conflicts(options := with_defaults_of_kind(options, len(table)))
    roles = column_roles(table, options)
    labelled = learn_dataset(table, roles, implied_task(options, roles))
    dataset, notices = labelled.dataset, labelled.notices
    if options.criterion == "poisson" and (dataset.targets < 0).any():
        raise Problem(
            "invalid_target", "poisson is for counts and rates: no target may be negative."
        )
    weights = class_weights(options, dataset)
    options = with_inherited_policy(store, options, dataset.schema, weights, notices)
    decision, policy = settle_policy(options, dataset.schema)
    settled = policy | resolved_options(table, options, roles, dataset.schema)
    notices += screen(dataset)
    return Study(table, labelled, options.model_copy(update=settled), decision, progress)


def _with_options(study: Study, **changes: Any) -> Study:
    return replace(study, options=study.options.model_copy(update=changes))


def _plan_tree(study: Study, folding: Folding, notices: list[Notice]) -> tuple[Study, Folds | None]:
    """Settles `prune`, `shrinkage` and `folds`. A tree is pruned unless the request sizes it."""
    options, prunes = study.options, bool(study.options.prune)
    if options.prune is None and options.folds and not options.given(*_SIZING):
        prunes = len(study.dataset) >= _FEWEST_TO_PRUNE
        if not prunes:
            message = f"With under {_FEWEST_TO_PRUNE} rows to choose by, the tree is not pruned."
            notices.append(Notice(code="too_few_rows", message=message))
    count = _PRUNING_FOLDS if prunes and not folding.is_chosen else folding.count
    if prunes and not (folding.is_chosen and folding.count):
        folding = Folding(_PRUNING_FOLDS, False, folding.seed)
    folds = study.deal(folding, notices)
    if prunes and not (folds or options.prune):
        prunes, message = False, "No row can be held out, so the tree is not validated or pruned."
        notices.append(Notice(code="too_few_rows", message=message))
    shrinkage = ("auto" if prunes else 0.0) if options.shrinkage is None else options.shrinkage
    # Or pruning would keep only the splits of the target with the largest numbers.
    are_numbers = study.dataset.schema.several and not study.dataset.schema.has_classes
    scales = prunes and are_numbers if options.scale_targets is None else options.scale_targets
    settled = {"prune": prunes, "shrinkage": shrinkage, "folds": count, "scale_targets": scales}
    return _with_options(study, **settled), folds


def _tree(study: Study, folds: Folds | None, threads: Threads) -> tuple[Model, Tree, Choice]:
    options, schema = study.options, study.dataset.schema
    with study.progress.stage("fit"):
        grown = Model(schema, (grow(study.weighted, study.growth, threads),), study.decision)
    with study.progress.stage("validate"):
        trials, is_auto = study.cross_validate(folds, threads), options.shrinkage == "auto"
        strength = 0.0 if options.shrinkage == "auto" else options.shrinkage or 0.0
        method = folds.method if folds else ""
        if options.prune:
            defaults = PruneOptions(model=options.model)
            choice = choose_from_path(grown, strength, study, trials, method, defaults, threads)
            choice = choice if options.folds else replace(choice, validation=Validation())
        elif trials:
            if is_auto:
                path = weakest_link_path(grown.tree)
                strength, _ = study.score(path, trials, study.metric(), 0, threads)
            held_out = study.predictions(study.served(trials, strength))
            validation = study.validation(held_out, method, is_auto)
            choice = Choice(grown.tree, strength, validation=validation)
        else:
            choice = Choice(grown.tree, strength)
        tree = study.smoothing(choice.shrinkage).of(choice.tree)
    return replace(grown, trees=(tree,)), grown.tree, choice


def _ensemble(
    study: Study, folding: Folding, threads: Threads, notices: list[Notice]
) -> tuple[Model, Choice]:
    with study.progress.stage("fit"):
        model = fit(study.weighted, recipe_of(study), threads, study.progress.advance)
        model = replace(model, decision=study.decision)
    with study.progress.stage("validate"):
        validation = validate_ensemble(model, study, folding, threads, notices)
    return model, Choice(model.trees[0], 0.0, validation=validation)


def _used_columns(study: Study) -> tuple[Study, bytes]:
    """The table to keep. A spelling that only the other columns settled becomes an option."""
    options, table = study.options, study.table
    used = {*(options.features or ()), options.weight, options.group, options.time}
    used |= {target.name for target in study.dataset.schema.targets}
    if used.issuperset(table.names):
        return study, table.to_bytes()
    kept = table.select([name for name in table.names if name in used])
    for option, family in (("decimal", MARKS), ("date_order", DATE_ORDERS)):
        proven = table.proven & family
        if len(proven) == 1 and kept.proven.isdisjoint(family) and not getattr(options, option):
            study = _with_options(study, **{option: proven.pop()})
    return study, kept.to_bytes()
