"""Training options that cannot go together. None is ever ignored."""

from collections.abc import Iterator
from typing import get_args

from espalier.engine.ensembles.options import EnsembleKind
from espalier.service.options import TrainOptions
from espalier.service.problems import Problem, listed, shown

_FOR_ONE_TARGET = (
    "class_weight",
    "loss",
    "cutoff",
    "favourable",
    "reason_codes",
    "fixed",
    "monotonic",
)
_ENSEMBLES = get_args(EnsembleKind)
_KINDS = {
    **dict.fromkeys(("search", "missing", "shrinkage", "prune"), ("tree",)),
    **dict.fromkeys(("n_estimators", "max_features"), _ENSEMBLES),
    **dict.fromkeys(
        ("learning_rate", "l2_regularization", "subsample", "early_stopping"), ("boosting",)
    ),
    **dict.fromkeys(("splitter", "thresholds"), ("tree", "forest", "boosting")),
    "ccp_alpha": ("tree", "forest", "extra_trees"),
}
_BY_TALLIES = ("gini", "entropy", "squared_error", "poisson")
_CRITERIA = {
    "tree": (*_BY_TALLIES, "absolute_error"),
    "forest": (*_BY_TALLIES, "absolute_error"),
    "extra_trees": _BY_TALLIES,
    "boosting": ("log_loss", "squared_error", "poisson"),
}


def refuse_conflicts(options: TrainOptions) -> None:
    if reason := next(_conflicts(options), None):
        raise Problem("conflicting_options", reason)


def _conflicts(options: TrainOptions) -> Iterator[str]:
    changed = options.model_dump(exclude_defaults=True)
    for name in ("prune", "shrinkage", "scale_targets", "reason_codes", "fixed"):  # When off.
        if not changed.get(name):
            changed.pop(name, None)
    is_histogram = options.splitter == "histogram"
    # A version's own options, sent back whole, name the kind. Without that, a default is a slip.
    asked = (
        changed
        if options.given("kind")
        else [*changed, *options.given("n_estimators", "learning_rate")]
    )
    for name in (name for name in asked if options.kind not in _KINDS.get(name, _CRITERIA)):
        yield f"{name} is only for kind {' or '.join(map(shown, _KINDS[name]))}."
    for name in ("validation_fraction", "n_iter_no_change"):
        if name in changed and not options.early_stopping:
            yield f"{name} has no effect unless early_stopping is true."
    if options.criterion and options.criterion not in _CRITERIA[options.kind]:
        yield f"For {options.kind}, criterion is one of {listed(_CRITERIA[options.kind])}."
    if options.scale_targets and (
        not isinstance(options.target, list) or options.task == "classification"
    ):
        yield "scale_targets is for a list of targets that are numbers."
    if options.kind == "boosting" and isinstance(options.target, list):
        yield "boosting has one target. Train a model for each, or use a forest."
    if options.group and not (
        options.folds or options.prune or options.early_stopping or options.keep_data
    ):
        yield "group only shapes folds, and with folds 0 and keep_data false there are none."
    if "max_bins" in changed and not is_histogram:
        yield 'max_bins has no effect unless splitter is "histogram".'
    for name in ("max_surrogates", "surrogate_style"):
        if name in changed and options.missing != "surrogate":
            yield f'{name} has no effect unless missing is "surrogate".'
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
    if "loss" in changed and "cutoff" in changed:
        yield "loss and cutoff each decide the class. Give one."
    if options.shrinkage == "auto" and not (options.folds or options.prune):
        yield 'shrinkage "auto" is chosen by cross-validation, so folds cannot be 0.'
    for name in _FOR_ONE_TARGET if isinstance(options.target, list) else ():
        if name in changed:
            yield f"{name} cannot apply to a list of targets. Train a model for each."
