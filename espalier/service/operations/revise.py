"""The same tree under another policy, as a new version."""

from dataclasses import replace

from espalier.engine.diagnostics.metrics import class_metrics
from espalier.engine.threads import Threads
from espalier.service.operations.conflicts import refuse_conflicts
from espalier.service.operations.facts import facts_of, metrics_without_rows
from espalier.service.operations.policy import settle_policy
from espalier.service.operations.progress import Progress
from espalier.service.options import Policy, ReviseOptions, TrainOptions
from espalier.service.problems import Problem
from espalier.service.store.serving import champion_notices
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource, example_of

_POLICY = set(Policy.model_fields) - {"model"}


def revise(
    store: Store, options: ReviseOptions, source: TableSource, _: Threads, progress: Progress
) -> Version:
    changes = options.model_dump(include=_POLICY | {"description"}, exclude_unset=True)
    if source is not None or not changes:
        raise Problem(
            "invalid_body",
            f"Give some policy, such as cutoff, and no table. {example_of(ReviseOptions)}",
        )
    with progress.stage("read"):
        parent, grown = store.version_and_grown_tree(options.model, options.version)
    settled, schema = parent.options | changes, parent.model.schema
    refuse_conflicts(revised := TrainOptions(model=options.model, **settled))
    decision, spelled = settle_policy(revised, schema)
    if (
        revised.monotonic
        and schema.has_classes
        and spelled["favourable"] != parent.options["favourable"]
    ):
        raise Problem(
            "conflicting_options",
            "This tree's monotonic constraints are on its favourable class, so that cannot change.",
        )
    model, metrics = replace(parent.model, decision=decision), dict(parent.facts["metrics"])
    if decision != parent.model.decision:
        metrics["training"] = metrics_without_rows(model, parent)
        if parent.held_out is not None:
            metrics["validation"] |= class_metrics(schema.target, parent.held_out, decision)
    facts = facts_of(
        model,
        settled | spelled,
        parent=parent.number,
        dataset=parent.facts["dataset"],
        metrics=metrics,
        training=parent.training,
        held_out=parent.held_out,
        pruning=parent.facts["pruning"],
        shrinkage=parent.facts["shrinkage"],
        seconds=progress.seconds,
        notices=champion_notices(store.history(options.model), options.version, parent),
    )
    progress.commit(options.model)
    revision = replace(parent, model=model, facts=facts)
    return store.publish(options.model, revision, grown, progress.job)
