"""Training: from a dataset and a recipe to a validated model."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from espalier_engine.data.dataset import Dataset
from espalier_engine.growth.grower import grow
from espalier_engine.metrics.scores import ClassScores, Metrics, class_scores, metrics_of
from espalier_engine.model.model import Model, TreeModel
from espalier_engine.pruning.curve import Curve, Trial
from espalier_engine.pruning.path import cost_of, weakest_link_path
from espalier_engine.pruning.smoothing import Smoothing
from espalier_engine.runtime.errors import InfeasibleError, TooFewRowsError
from espalier_engine.runtime.threads import ONE_THREAD, Progress, Threads
from espalier_engine.training.ensembles import fit_ensemble, out_of_bag
from espalier_engine.training.folds import Folds
from espalier_engine.training.follow_up import FollowUp
from espalier_engine.training.recipe import PRUNING_FOLDS, VALIDATION_FOLDS, Recipe, SubtreeChoice
from espalier_engine.training.scorecards import choose_splits
from espalier_engine.training.shaping import Shaping
from espalier_engine.training.study import (
    AS_GROWN,
    UNVALIDATED,
    Finish,
    Remark,
    Study,
    Validation,
    with_copies_found,
)
from espalier_engine.trees.tree import Tree

HELD_OUT = "held-out rows"

_FEWEST_TO_PRUNE = 2 * PRUNING_FOLDS


@dataclass(frozen=True)
class Fit:
    """A model, with how it was chosen and how it scores."""

    model: Model
    grown: Tree | None = None  # One tree's, before any pruning or smoothing.
    finish: Finish = AS_GROWN
    pruning: dict[str, Any] | None = None
    curve: Curve | None = None  # Held-out error along the grown tree's pruning path.
    training: Metrics | None = None
    fitted: ClassScores | None = None  # Of two classes in training, where no leaves hold that.
    validation: Validation = UNVALIDATED
    forward: Validation = UNVALIDATED
    holdout: Metrics | None = None  # On the rows that were set aside before training.
    shaping: Shaping | None = None  # If the grown tree was edited.
    follow_up: FollowUp | None = None  # Of a survival tree.


class Evidence(NamedTuple):
    """Trees and the rows that they never saw, by which a subtree is judged."""

    study: Study
    trials: list[Trial]
    method: str


def train(
    dataset: Dataset,
    recipe: Recipe,
    threads: Threads = ONE_THREAD,
    progress: Progress | None = None,
) -> tuple[Fit, Study]:
    """Train and validate a model. The study has the recipe as it was settled, and any remarks."""
    recipe = with_copies_found(dataset, recipe) if recipe.holds_rows_out else recipe
    study = Study(dataset, recipe, threads, progress or Progress())
    if recipe.ensemble:
        study = _with_defaults(study, False, recipe.folds)
        is_card = recipe.ensemble.kind == "scorecard"
        fit, study = _train_scorecard(study) if is_card else (_train_ensemble(study), study)
    else:
        study, folds = _plan_tree(study)
        fit = _train_tree(study, folds)
    with study.progress.stage("validate"):
        return with_scores(fit, study), study


def with_scores(fit: Fit, study: Study) -> Fit:
    """Add the scores on the training rows, and on later rows where a date calls for that."""
    model, dataset = fit.model, study.dataset
    scored = model.score_dataset(dataset, threads=study.threads)
    fit = replace(fit, training=metrics_of(scored, dataset, model.decision))
    if dataset.schema.has_two_classes and not model.has_leaves:
        fit = replace(fit, fitted=class_scores(scored, dataset))
    if fit.grown and dataset.times is not None:
        fit = replace(fit, follow_up=FollowUp.of(fit.grown, dataset))
    if fit.validation.metrics:
        fit = replace(fit, forward=study.validate_forward(model, fit.finish))
    return fit


def prune(
    grown: Model, choice: SubtreeChoice, smoothing: Smoothing, evidence: Evidence | None
) -> Fit:
    """Take a subtree on the weakest-link path. Evidence may change the strength of `smoothing`."""
    path = weakest_link_path(grown.tree, cost_of(choice.cost, grown.schema, grown.decision.loss))
    step, curve, strength, validation = None, None, smoothing.strength, UNVALIDATED
    chosen_by = "held_out" if evidence and evidence.method == HELD_OUT else "cross_validation"
    if choice.alpha is not None:
        step, chosen_by = path.step_at(choice.alpha), "alpha"
    elif choice.max_leaf_nodes is not None:
        if choice.max_leaf_nodes < path.leaves[-1]:
            raise InfeasibleError(
                f"The splits that were set by hand make {path.leaves[-1]} leaves, and pruning "
                "keeps them. Allow that many, or snip some with /edit."
            )
        step, chosen_by = path.step_within(choice.max_leaf_nodes), "max_leaf_nodes"
    pruning: dict[str, Any] = {"alpha": choice.alpha, "cost": choice.cost, "chosen_by": chosen_by}
    if evidence:
        pruning["metric"] = metric = choice.metric or evidence.study.metric
        strength, curve = evidence.study.curve(path, evidence.trials, metric, step)
    if step is None:
        if curve is None and len(path.alphas) > 1:
            raise TooFewRowsError(
                "Choosing a subtree takes at least 2 folds. Give alpha, max_leaf_nodes or held-out "
                "rows instead."
            )
        step, pruning["rule"] = 0 if curve is None else curve.choose(choice.rule), choice.rule
    if choice.alpha is None:
        pruning["alpha"] = float(path.alphas[step])
    finish = Finish(strength, (float(path.typical_alphas()[step]), path.cost))
    if evidence and curve is not None:
        study, trials, method = evidence
        pruning |= {name: float(figures[step]) for name, figures in curve._asdict().items()}
        optimistic = "rule" in pruning or study.recipe.shrinkage == "auto"
        held_out = study.pooled(study.finished(trials, finish))
        validation = study.validation(held_out, method, optimistic)
    tree = smoothing._replace(strength=strength).of(path.subtree(step))
    model = replace(grown, trees=(tree,))
    return Fit(model, grown.tree, finish, pruning, curve, validation=validation)


def _with_defaults(study: Study, prune: bool, folds: int | None) -> Study:
    recipe, schema = study.recipe, study.dataset.schema
    shrinkage = ("auto" if prune else 0.0) if recipe.shrinkage is None else recipe.shrinkage
    # Or pruning would keep only the splits of the target with the largest numbers.
    scales = prune and schema.several and not schema.has_classes
    scales = scales if recipe.scale_targets is None else recipe.scale_targets
    settled = replace(recipe, prune=prune, shrinkage=shrinkage, scale_targets=scales, folds=folds)
    return replace(study, recipe=settled)


def _plan_tree(study: Study) -> tuple[Study, Folds | None]:
    """Settle the recipe and deal the folds. A tree is pruned unless the recipe sizes it."""
    recipe, prunes = study.recipe, bool(study.recipe.prune)
    if recipe.prune is None and recipe.folds != 0 and not recipe.is_sized:
        prunes = len(study.dataset) >= _FEWEST_TO_PRUNE
        if not prunes:
            message = f"With under {_FEWEST_TO_PRUNE} rows to choose by, the tree is not pruned."
            study.remarks.append(Remark(code="too_few_rows", message=message))
    usual = PRUNING_FOLDS if prunes else VALIDATION_FOLDS
    folds = study.deal(recipe.folds or None if prunes else recipe.folds, usual)
    if prunes and not (folds or recipe.prune):
        prunes, message = False, "No row can be held out, so the tree is not validated or pruned."
        study.remarks.append(Remark(code="too_few_rows", message=message))
    return _with_defaults(study, prunes, usual if recipe.folds is None else recipe.folds), folds


def _train_tree(study: Study, folds: Folds | None) -> Fit:
    """Grow one tree, prune and shrink it as the settled recipe says, and validate it."""
    recipe = study.recipe
    with study.progress.stage("fit"):
        tree = grow(study.weighted, recipe.growth, study.threads, advance=study.progress.advance)
        grown = TreeModel(study.dataset.schema, (tree,), recipe.decision)
    with study.progress.stage("validate"):
        evidence = folds and Evidence(study, study.trials(folds), folds.method)
        strength = 0.0 if recipe.shrinkage == "auto" else recipe.shrinkage or 0.0
        if recipe.prune:
            fit = prune(grown, SubtreeChoice(), study.smoothing(strength), evidence)
            return replace(fit, validation=UNVALIDATED) if recipe.folds == 0 else fit
        validation, is_auto = UNVALIDATED, recipe.shrinkage == "auto"
        if evidence:
            if is_auto:
                strength, _ = study.curve(weakest_link_path(tree), evidence.trials, study.metric, 0)
            held_out = study.pooled(study.finished(evidence.trials, Finish(strength)))
            validation = study.validation(held_out, evidence.method, is_auto)
        model = replace(grown, trees=(study.smoothing(strength).of(tree),))
        return Fit(model, tree, Finish(strength), validation=validation)


def _train_ensemble(study: Study) -> Fit:
    """Fit and validate an ensemble. By default a forest of independent rows needs no folds."""
    recipe, threads, progress = study.recipe, study.threads, study.progress
    assert recipe.ensemble
    with progress.stage("fit"):
        model = fit_ensemble(study.weighted, recipe, threads, progress.advance)
    needs_folds = recipe.folds is not None or any(each is not None for each in recipe.dependence)
    with progress.stage("validate"):
        if recipe.ensemble.kind == "forest" and not needs_folds:
            if held_out := out_of_bag(study.dataset, model.trees, recipe.ensemble, threads):
                return Fit(model, validation=study.validation(held_out, "out-of-bag"))
        elif folds := study.deal(recipe.folds, VALIDATION_FOLDS):
            return Fit(model, validation=study.validation(study.predict(folds), folds.method))
    return Fit(model)


def _train_scorecard(study: Study) -> tuple[Fit, Study]:
    """Let the folds choose the number of splits, which the study then keeps."""
    recipe, validation, progress = study.recipe, UNVALIDATED, study.progress
    assert recipe.ensemble
    with progress.stage("validate"):
        if folds := study.deal(recipe.folds, VALIDATION_FOLDS):
            splits, held_out = choose_splits(
                study.weighted, recipe, folds, study.threads, progress.advance
            )
            validation = study.validation(held_out, folds.method, optimistic=True)
            recipe = replace(recipe, ensemble=replace(recipe.ensemble, chosen_splits=splits))
        model = fit_ensemble(study.weighted, recipe, study.threads)
    return Fit(model, validation=validation), replace(study, recipe=recipe)
