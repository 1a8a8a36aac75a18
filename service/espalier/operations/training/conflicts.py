"""Refusing training options that cannot go together, so that none is ever ignored."""

from collections.abc import Iterator

from espalier.contract.problems import Problem, listed, shown
from espalier.contract.training_options import APPLIES, VersionOptions
from espalier.operations.training.recipe import ADDITIVE

_MAY_BE_OFF = ("prune", "shrinkage", "reason_codes", "fixed")
_BY_TALLIES = ("gini", "entropy", "squared_error", "poisson")
_CRITERIA = {
    "tree": (*_BY_TALLIES, "absolute_error"),
    "forest": (*_BY_TALLIES, "absolute_error"),
    "extra_trees": _BY_TALLIES,
    "boosting": ("log_loss", "squared_error", "poisson"),
    "scorecard": ("log_loss", "squared_error", "poisson"),
}


def refuse_conflicts(options: VersionOptions) -> None:
    if reason := next(_conflicts(options), None):
        raise Problem("conflicting_options", reason)


def _conflicts(options: VersionOptions) -> Iterator[str]:
    if options.kind == "scorecard" and options.splitter != "histogram":
        yield "A scorecard cuts between quantile bins. Leave splitter out."
    yield from _inapplicable(options)
    is_histogram, has_several = options.splitter == "histogram", isinstance(options.target, list)
    if options.criterion and options.criterion not in _CRITERIA[options.kind]:
        yield f"For {options.kind}, criterion is one of {listed(_CRITERIA[options.kind])}."
    for name in (
        options.given("exposure", "event") if options.criterion not in (None, "poisson") else ()
    ):
        yield f"With {name}, the criterion is poisson. Leave criterion out."
    if options.scale_targets and (not has_several or options.task == "classification"):
        yield "scale_targets is for a list of targets that are numbers."
    if options.kind in ADDITIVE and has_several:
        yield f"{options.kind} has one target. Train a model for each, or use a forest."
    may_fold = options.folds or options.prune or options.early_stopping or options.keep_data
    if options.group and not (may_fold or options.holdout):
        yield "group only shapes folds, and with folds 0 and keep_data false there are none."
    if is_histogram and options.criterion == "absolute_error":
        yield "absolute_error needs the exact splitter, since a histogram holds no medians."
    if options.search == "lookahead":
        if not (options.max_depth or options.max_leaf_nodes):
            yield "lookahead needs max_depth or max_leaf_nodes, or every subtree would be perfect."
        if is_histogram:
            yield "lookahead needs the exact splitter. On a large table it samples rows instead."
        if options.min_impurity_decrease:
            yield (
                "lookahead may make a split for the sake of later ones, which "
                "min_impurity_decrease would forbid. Use ccp_alpha."
            )
    if options.loss is not None and options.cutoff is not None:
        yield "loss and cutoff each decide the class. Give one."
    if options.shrinkage == "auto" and not (options.folds or options.prune):
        yield 'shrinkage "auto" is chosen by cross-validation, so folds cannot be 0.'


def _inapplicable(options: VersionOptions) -> Iterator[str]:
    """Complain of each option that is set where it is declared not to apply."""
    changed = options.model_dump(exclude_defaults=True)
    asked = {name for name, value in changed.items() if value or name not in _MAY_BE_OFF}
    # A version's own options, sent back whole, name the kind. Without that, a default is a slip.
    if not options.given("kind"):
        asked.update(options.given("n_estimators", "learning_rate"))
    declared = {name: applies for name, applies in APPLIES.items() if name in asked}
    for name, applies in declared.items():
        if options.kind not in applies.kinds:
            yield f"{name} is only for kind {' or '.join(map(shown, applies.kinds))}."
    for name, applies in declared.items():
        if applies.needs and getattr(options, applies.needs[0]) != applies.needs[1]:
            yield f"{name} has no effect unless {applies.needs[0]} is {shown(applies.needs[1])}."
        if applies.one_target and isinstance(options.target, list):
            yield f"{name} cannot apply to a list of targets. Train a model for each."
