"""Warnings about a training table, and about the model that was trained on it."""

from collections.abc import Iterator

import numpy as np

from espalier.contract.problems import Notice, listed, shown
from espalier.contract.training_options import VersionOptions
from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Feature, Schema, label_text, number_text
from espalier_engine.diagnostics.screening import LeakScreen, likely_sentinel
from espalier_engine.metrics.scores import Metrics, of_each_target, skill_name, skill_of
from espalier_engine.model.model import Model
from espalier_engine.runtime.arrays import Floats
from espalier_engine.training.study import Study
from espalier_engine.training.train import Fit

_SAMPLE = 20_000
_OVERFIT = 0.05
_WORSE_LATER = 0.03
_TITLES = {"accuracy": "Accuracy", "auc": "AUC", "r2": "R²", "concordance": "Concordance"}
_TITLES["deviance_explained"] = "The share of deviance explained"


def constant_targets(dataset: Dataset) -> Iterator[Notice]:
    for target, actual in zip(dataset.schema.targets, dataset.targets, strict=True):
        if np.ptp(actual) == 0:
            only = target.classes[int(actual[0])] if target.classes else float(actual[0])
            message = (
                f"{shown(target.name)} is {shown(only)} in every row, so there is nothing to "
                "learn, and perfect scores mean nothing. Check the target, and any filter."
            )
            yield Notice(code="constant_target", message=message, column=target.name)


def table_notices(dataset: Dataset) -> Iterator[Notice]:
    yield from constant_targets(dataset)
    rows = np.random.RandomState(0).permutation(len(dataset))[:_SAMPLE]
    screens = list(map(LeakScreen, dataset.schema.targets, dataset.targets[:, rows]))
    for index, sample in enumerate(dataset.columns.sampled(rows)):
        name = shown((feature := dataset.schema.features[index]).name)
        suspected = (each for each in screens if each.may_leak(sample))
        for sign in filter(None, (_sign_of_leak(feature, sample.in_full(), s) for s in suspected)):
            message = (
                f"{name} {sign}. If it is not known at the time of a decision, name it in ignore."
            )
            yield Notice(code="possible_leak", message=message, column=feature.name)
        if feature.type == "number" and (code := likely_sentinel(*sample.tally())) is not None:
            column = dataset.values[index]
            message = (
                f"{name} is {number_text(code)} in {(column == code).mean():.1%} of the rows, far "
                "from its other values. If that means a gap, name it in missing_values."
            )
            yield Notice(code="possible_sentinel", message=message, column=feature.name)


def _sign_of_leak(feature: Feature, values: Floats, screen: LeakScreen) -> str | None:
    target = screen.target
    if found := screen.class_behind_gaps(values):
        state, label = "filled" if found[1] else "empty", target.classes[found[0]]
        return f"is hardly ever {state} unless {shown(target.name)} is {shown(label)}"
    if screen.is_explained_by(feature, values):
        return f"alone gives {shown(target.name)} away in nearly every row"
    return None


def remarks_of(study: Study) -> list[Notice]:
    """Return the engine's remarks on a study as warnings."""
    return [
        Notice(code=code, message=message, count=rows)
        if rows
        else Notice(code=code, message=message)
        for code, message, rows in study.remarks
    ]


def model_notices(fit: Fit, options: VersionOptions) -> Iterator[Notice]:
    if options.class_weight is not None:
        yield Notice(
            code="weighted_probabilities",
            message="Class weights shift the probabilities, so they no longer match how often each "
            "class occurs. To keep them and change only the decisions, use cutoff.",
        )
    schema, training, validation = fit.model.schema, fit.training, fit.validation.metrics
    if training and schema.has_classes:
        yield from _never_predicted(fit.model, training)
    if fit.model.has_leaves and schema.targets[0].is_rate:
        yield from _zero_rates(fit.model)
    if training and validation and fit.model.has_leaves and "rule" not in (fit.pruning or ()):
        yield from _overfit(schema, training, validation)
    if validation and (later := fit.forward.metrics):
        yield from _worse_later(schema, validation, later)


def _zero_rates(model: Model) -> Iterator[Notice]:
    if count := int((model.tree.value[~model.tree.is_split] == 0).sum()):
        message = (
            f"{'One leaf has' if count == 1 else f'{count:,} leaves have'} a risk of exactly 0, "
            "since nothing happened there in training. Train with shrinkage to keep it above 0."
        )
        yield Notice(code="zero_rate", message=message, count=count)


def _never_predicted(model: Model, training: Metrics) -> Iterator[Notice]:
    schema = model.schema
    for target, own in zip(schema.targets, of_each_target(training, schema), strict=True):
        if never := [each for each in target.classes if own["precision"][label_text(each)] is None]:
            message = f"No training row is predicted as {listed(never)}."
            if schema.has_two_classes and model.decision.loss is None:
                message += " Set a cutoff with /revise to change that."
            elif not schema.several:
                message += " Train with class_weight or loss to change that."
            yield Notice(code="never_predicts_class", message=message, column=target.name)


def _overfit(schema: Schema, *both: Metrics) -> Iterator[Notice]:
    name = _TITLES[score := "accuracy" if schema.has_classes else skill_name(schema)]
    for place, target in enumerate(schema.targets):
        training, validation = (of_each_target(each, schema)[place][score] for each in both)
        if None not in (training, validation) and training - validation > _OVERFIT:
            message = (
                f"{name} is {training:.3f} on the training rows but {validation:.3f} on "
                "held-out ones. /prune finds a smaller tree."
            )
            yield Notice(code="overfit", message=message, column=target.name)


def _worse_later(schema: Schema, validation: Metrics, forward: Metrics) -> Iterator[Notice]:
    usual, later = skill_of(validation, schema), skill_of(forward, schema)
    if usual - later > _WORSE_LATER:
        message = (
            f"{_TITLES[skill_name(schema)]} is {usual:.3f} on rows held out at random, "
            f"but {later:.3f} on later ones ({forward['method']}). Name that date in time, so "
            "that the model is chosen for rows yet to come."
        )
        yield Notice(code="worse_later", message=message)
