"""The same tree under another policy, as a new version."""

from dataclasses import replace

import numpy as np

from espalier.engine.diagnostics.metrics import class_metrics, metrics_from_leaves
from espalier.engine.threads import Threads
from espalier.service.operations.facts import Stopwatch, facts_of
from espalier.service.operations.policy import settle_policy
from espalier.service.options import Policy, ReviseOptions
from espalier.service.problems import Problem
from espalier.service.store.store import Store
from espalier.service.store.version import Version
from espalier.service.submission import TableSource, example_of

_POLICY = set(Policy.model_fields) - {"model"}


def revise(
    store: Store, options: ReviseOptions, source: TableSource, _: Threads, watch: Stopwatch
) -> Version:
    changes = options.model_dump(include=_POLICY | {"description"}, exclude_unset=True)
    if source is not None or not changes:
        raise Problem(
            "invalid_body",
            f"Give cutoff, favourable or strict, and no table. {example_of(ReviseOptions)}",
        )
    with watch.timing("read"):
        parent, grown = store.version_and_grown_tree(options.model, options.version)
    settled, target = parent.options | changes, parent.model.schema.target
    policy = Policy(model=options.model, **{name: settled[name] for name in _POLICY})
    cutoff, spelled = settle_policy(policy, target)
    model, metrics = replace(parent.model, cutoff=cutoff), dict(parent.facts["metrics"])
    if cutoff != parent.model.cutoff:
        metrics["training"] = metrics_from_leaves(model, np.array(parent.training.class_weights))
        if parent.held_out is not None:
            metrics["validation"] |= class_metrics(target, parent.held_out, cutoff)
    facts = facts_of(
        model,
        settled | spelled,
        parent=parent.number,
        dataset=parent.facts["dataset"],
        metrics=metrics,
        pruning=parent.facts["pruning"],
        seconds=watch.seconds,
        notices=[],
    )
    return store.publish(options.model, replace(parent, model=model, facts=facts), grown)
