"""The same trees under another policy, as a new version."""

from dataclasses import replace

from espalier.contract.examples import example_of
from espalier.contract.problems import Notice, Problem
from espalier.contract.training_options import POLICY, ReviseOptions, VersionOptions
from espalier.contract.version import Version
from espalier.operations.context import Context
from espalier.operations.scoring.policy import settle_policy
from espalier.operations.training.conflicts import refuse_conflicts
from espalier.operations.training.inheritance import is_reversed
from espalier.operations.training.publishing import metrics_without_rows, publish, version_of
from espalier.store.serving import champion_notices
from espalier.store.version import LoadedVersion
from espalier.tables.submission import TableSource
from espalier_engine.metrics.scores import class_metrics
from espalier_engine.model.model import Model
from espalier_engine.training.study import Validation


def revise(options: ReviseOptions, source: TableSource, context: Context) -> Version:
    """Publish the same tree under another policy."""
    changes = options.model_dump(include={*POLICY, "description"}, exclude_unset=True)
    if source is not None or not changes:
        detail = f"Give some policy, such as cutoff, and no table. {example_of(ReviseOptions)}"
        raise Problem("invalid_body", detail)
    with context.progress.stage("read"):
        parent = context.store.with_grown_tree(options.model, options.version)
    refuse_conflicts(settled := parent.options.changed(**changes))
    notices = champion_notices(context.store.history(options.model), options.version, parent)
    if "reason_codes" not in changes and is_reversed(settled, parent) and settled.reason_codes:
        settled = settled.changed(reason_codes={})
        message = "reason_codes were written for another favourable outcome, so they are cleared."
        notices.append(Notice(code="policy_dropped", message=message))
    return publish(revised(parent, settled, notices, context.progress.seconds), options, context)


def revised(
    old: LoadedVersion, options: VersionOptions, notices: list[Notice], seconds: dict[str, float]
) -> LoadedVersion:
    """Put a version's trees under the policy of these options."""
    schema, fit = old.model.schema, old.fit
    decision, policy = settle_policy(options, schema)
    if options.monotonic and schema.has_classes and policy["favourable"] != old.options.favourable:
        raise Problem(
            "conflicting_options",
            "This tree's monotonic constraints are on its favourable class, so that cannot change.",
        )
    if options.points and policy["favourable"] != old.options.favourable:
        detail = "This card's points are for its favourable class, so that cannot change."
        raise Problem("conflicting_options", detail)
    if decision != old.model.decision:
        model = replace(old.model, decision=decision)
        validation, forward = (_rescored(each, model) for each in (fit.validation, fit.forward))
        training = metrics_without_rows(model, old)
        fit = replace(fit, model=model, training=training, validation=validation, forward=forward)
    options = options.changed(**policy)
    lineage = old.facts.version, old.facts.dataset, old.set_aside
    return version_of(old.name, fit, options, old.training, notices, seconds, *lineage)


def _rescored(validation: Validation, model: Model) -> Validation:
    metrics, scores = validation
    if metrics is None or scores is None:
        return validation
    return Validation(metrics | class_metrics(model.schema.target, scores, model.decision), scores)
