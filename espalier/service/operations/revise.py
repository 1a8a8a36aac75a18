"""The same tree under another policy, as a new version."""

from dataclasses import replace
from typing import Any

from espalier.engine.diagnostics.metrics import class_metrics
from espalier.engine.threads import Threads
from espalier.service.operations.conflicts import refuse_conflicts
from espalier.service.operations.facts import facts_of, metrics_without_rows
from espalier.service.operations.inheritance import is_reversed
from espalier.service.operations.policy import settle_policy
from espalier.service.operations.progress import Progress
from espalier.service.operations.publishing import publish
from espalier.service.options import POLICY, ReviseOptions, TrainOptions
from espalier.service.problems import Notice, Problem
from espalier.service.store.serving import champion_notices
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource, example_of


def revise(
    store: Store, options: ReviseOptions, source: TableSource, _: Threads, progress: Progress
) -> Version | dict[str, Any]:
    changes = options.model_dump(include={*POLICY, "description"}, exclude_unset=True)
    if source is not None or not changes:
        raise Problem(
            "invalid_body",
            f"Give some policy, such as cutoff, and no table. {example_of(ReviseOptions)}",
        )
    with progress.stage("read"):
        parent, grown = store.version_and_grown_tree(options.model, options.version)
    refuse_conflicts(settled := TrainOptions(model=options.model, **parent.options | changes))
    notices = champion_notices(store.history(options.model), options.version, parent)
    if "reason_codes" not in changes and is_reversed(settled, parent) and settled.reason_codes:
        settled = settled.model_copy(update={"reason_codes": {}})
        message = "reason_codes were written for another favourable outcome, so they are cleared."
        notices.append(Notice(code="policy_dropped", message=message))
    revision = revised(parent, settled, parent.number, progress.seconds, notices)
    return publish(store, options, revision, grown, progress)


def revised(
    version: Version,
    options: TrainOptions,
    parent: int | None,
    seconds: dict[str, float],
    notices: list[Notice],
) -> Version:
    """The same trees under the policy of these options."""
    schema = version.model.schema
    decision, spelled = settle_policy(options, schema)
    has_changed = spelled["favourable"] != version.options["favourable"]
    if options.monotonic and schema.has_classes and has_changed:
        raise Problem(
            "conflicting_options",
            "This tree's monotonic constraints are on its favourable class, so that cannot change.",
        )
    model, metrics = replace(version.model, decision=decision), dict(version.facts["metrics"])
    if decision != version.model.decision:
        metrics["training"] = metrics_without_rows(model, version)
        for name, scores in (("validation", version.held_out), ("forward", version.forward)):
            if scores is not None:
                metrics[name] = metrics[name] | class_metrics(schema.target, scores, decision)
    facts = facts_of(
        model,
        options.stored() | spelled,
        parent=parent,
        dataset=version.facts["dataset"],
        metrics=metrics,
        training=version.training,
        held_out=version.held_out,
        forward=version.forward,
        pruning=version.facts["pruning"],
        shrinkage=version.facts["shrinkage"],
        seconds=seconds,
        notices=notices,
    )
    return replace(version, model=model, facts=facts)
