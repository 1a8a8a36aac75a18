"""From a table to a new version."""

from dataclasses import replace

from espalier.engine.diagnostics.metrics import class_scores, metrics_of
from espalier.engine.ensembles.fitting import fit
from espalier.engine.growth.grower import grow
from espalier.engine.model import Model
from espalier.engine.profile import profiles_of
from espalier.engine.pruning.path import weakest_link_path
from espalier.engine.shrinkage import shrink
from espalier.engine.threads import Threads
from espalier.engine.tree import Tree
from espalier.service.operations.conflicts import refuse_conflicts
from espalier.service.operations.ensembles import (
    recipe_of,
    validate_ensemble,
    with_defaults_of_kind,
)
from espalier.service.operations.facts import facts_of
from espalier.service.operations.policy import class_weights, settle_policy
from espalier.service.operations.progress import Progress
from espalier.service.operations.prune import Choice, choose_from_path
from espalier.service.operations.roles import column_roles, implied_task, resolved_options
from espalier.service.operations.sources import require_table
from espalier.service.operations.study import Folding, Study
from espalier.service.options import PruneOptions, TrainOptions
from espalier.service.problems import Notice, Problem
from espalier.service.store.store import Store
from espalier.service.store.version import Training, Version
from espalier.service.submission import TableSource
from espalier.service.tables.labelled import learn_dataset


def train(
    store: Store, options: TrainOptions, source: TableSource, threads: Threads, progress: Progress
) -> Version:
    refuse_conflicts(options := with_defaults_of_kind(options))
    with progress.stage("read"):
        table = require_table(source, store, options)
        roles = column_roles(table, options)
        labelled = learn_dataset(table, roles, implied_task(options, roles))
    schema, notices = labelled.dataset.schema, labelled.notices
    decision, policy = settle_policy(options, schema)
    settled = options.model_copy(update=policy | resolved_options(table, options, roles, schema))
    study = Study(table, labelled, settled, decision, progress)
    weights, one_row = class_weights(settled, study.dataset), study.weighted.one_row
    if options.criterion == "poisson" and (study.dataset.targets < 0).any():
        raise Problem(
            "invalid_target", "poisson is for counts and rates: no target may be negative."
        )
    if options.kind == "tree":
        model, grown, choice = _tree(study, options, threads, notices)
    else:
        (model, choice), grown = _ensemble(study, options, threads, notices), None
    with progress.stage("validate"):
        scored = model.score_dataset(study.dataset, threads=threads)
        is_needed = model.combination and schema.has_two_classes
        fitted = class_scores(scored, study.dataset) if is_needed else None
        metrics = {
            "training": metrics_of(scored, study.dataset, decision),
            "validation": choice.validation.metrics,
        }
        profiles = profiles_of(study.dataset)
    progress.commit(options.model)
    dataset = None
    if options.keep_data:
        dataset = source if isinstance(source, str) else store.keep_table(table)
    training = Training(not table.is_named, weights.tolist(), one_row, profiles, len(study.dataset))
    facts = facts_of(
        model,
        settled.model_dump(exclude={"model"}),
        parent=None,
        dataset=dataset,
        metrics=metrics,
        training=training,
        held_out=choice.validation.scores,
        pruning=choice.facts,
        shrinkage=choice.shrinkage,
        seconds=progress.seconds,
        notices=notices,
    )
    version = Version(model, facts, training, choice.curve, choice.validation.scores, fitted)
    return store.publish(options.model, version, grown, progress.job)


def _tree(
    study: Study, asked: TrainOptions, threads: Threads, notices: list[Notice]
) -> tuple[Model, Tree | None, Choice]:
    with study.progress.stage("fit"):
        grown = Model(
            study.dataset.schema, (grow(study.weighted, study.growth, threads),), study.decision
        )
    with study.progress.stage("validate"):
        choice = _validate(grown, study, asked, threads, notices)
        tree = shrink(choice.tree, choice.shrinkage, study.weighted.one_row)
    return replace(grown, trees=(tree,)), grown.tree, choice


def _ensemble(
    study: Study, asked: TrainOptions, threads: Threads, notices: list[Notice]
) -> tuple[Model, Choice]:
    with study.progress.stage("fit"):
        model = fit(study.weighted, recipe_of(study), threads, study.progress.advance)
        model = replace(model, decision=study.decision)
    with study.progress.stage("validate"):
        folding = Folding(asked.folds, bool(asked.given("folds")), study.options.group, asked.seed)
        validation = validate_ensemble(model, study, folding, threads, notices)
    return model, Choice(model.trees[0], 0.0, validation=validation)


def _validate(
    grown: Model, study: Study, asked: TrainOptions, threads: Threads, notices: list[Notice]
) -> Choice:
    """Cross-validate, and prune or choose the shrinkage if that was asked for."""
    is_auto, has_folds = asked.shrinkage == "auto", bool(asked.given("folds"))
    choice = Choice(grown.tree, 0.0 if asked.shrinkage == "auto" else asked.shrinkage)
    if asked.prune:
        defaults = PruneOptions(model=asked.model)
        folding = Folding(defaults.folds, False, study.options.group, asked.seed)
        trials = study.cross_validate(folding, threads, notices)
        choice = choose_from_path(grown, choice.shrinkage, study, trials, defaults)
        if not has_folds or asked.folds == defaults.folds:
            return choice
    folding = Folding(asked.folds, has_folds, study.options.group, asked.seed)
    trials = study.cross_validate(folding, threads, notices)
    if is_auto and trials and not asked.prune:
        strength, _ = study.score(weakest_link_path(grown.tree), trials, study.metric(), 0)
        choice = replace(choice, shrinkage=strength)
    validation = study.validate(
        trials, choice.shrinkage, choice.typical_alpha, optimistic=asked.prune or is_auto
    )
    return replace(choice, validation=validation)
