"""Rendering a version's report and its tree's SVG. The templates escape every value."""

from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from espalier.contract.problems import Problem, one_of_each
from espalier.contract.training_options import APPLIES, VersionOptions
from espalier.operations.audit.cutoffs import class_of, stored_cutoffs
from espalier.operations.audit.review import MOST_RULES
from espalier.operations.registry.models import pruning_path
from espalier.operations.scoring.rules import rule_at
from espalier.report.card import printed_card
from espalier.report.charts import Chart, Series, chart
from espalier.report.filters import FILTERS
from espalier.report.picture.boxes import PADDING
from espalier.report.picture.colours import GRADIENT
from espalier.report.picture.drawing import draw
from espalier.report.picture.layout import GAP
from espalier.report.picture.lettering import FONT_SIZE, LINE_HEIGHT
from espalier.report.survival import survival_chart
from espalier.store.history import History
from espalier.store.log import Event
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.telemetry.logs import timestamp
from espalier_engine.data.schema import Target
from espalier_engine.metrics.scores import of_each_target, skill_name
from espalier_engine.training.train import HELD_OUT

Entry = dict[str, Any]

_DRAWN_LEAVES, _DRAWN_DEPTH = 20, 5
_MOST_LEAVES_IN_A_FILE = 2000
_CURVE_POINTS = 100
_RECALLS = (0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_FOR_CLASSES = ("cutoff", "class_weight", "loss")
_NAMES = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "ks": "KS",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "loss": "Mean loss",
    "concordance": "Concordance",
    "deviance_explained": "Deviance explained",
    "gini": "Gini index",
    "deviance": "Deviance",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "error": "Error rate",
    "squared_error": "Squared error",
    "absolute_error": "Absolute error",
}
_HIGHER_IS_BETTER = ("accuracy", "auc", "ks", "r2", "concordance", "deviance_explained", "gini")


def render_report(
    store: Store,
    version: LoadedVersion,
    diagnosis: Entry | None,
    review: Entry,
    challenge: Entry | str,
) -> str:
    """Lay out the jobs' findings. In place of a `challenge`, a sentence says why there is none."""
    model, facts, history = version.model, version.facts, store.history(version.name)
    defaults = vars(VersionOptions(target=0, prune=False, shrinkage=0, scale_targets=False))
    schema, bands = model.schema, review["calibration"] or (diagnosis and diagnosis["calibration"])
    followed = class_of(version, None) if schema.has_two_classes else 1
    if bands and not followed:
        bands = _of_the_other_class(bands)
    return _TEMPLATES.get_template("report.html").render(
        version=facts.as_answer() | {"options": vars(version.options)},
        schema=schema,
        target=schema.targets[0],
        names=_names(schema.targets[0]),
        average=_average(schema.targets[0]),
        totals=_totals(schema.targets[0]),
        features={each.name: each for each in schema.features},
        followed=dict(enumerate(schema.targets[0].classes)).get(followed),
        of_first=lambda by_name: of_each_target(by_name, schema)[0],
        first_of=lambda by_place: by_place[0] if schema.several else by_place,
        options=_applicable(version),
        printed=timestamp(),
        lineage=_lineage(history, version.number),
        aliases=[name for name, at in history.aliases().items() if at == version.number],
        moves=[m for m in history.every_move() if version.number in (m["from"], m["to"])],
        changed={name for name, value in version.options if value != defaults[name]},
        scores=_scores(version, review["intervals"]),
        titles=_titles(version),
        tree=_of_one_tree(store, version, diagnosis) if model.has_leaves else None,
        card=printed_card(version) if model.has_points else None,
        noun="tree" if model.has_leaves else "scorecard" if model.has_points else "ensemble",
        cutoffs=_cutoffs(version),
        calibration=bands and _calibration(bands, schema.targets[0]),
        review=review,
        challenge=challenge,
        diagnosis=diagnosis,
        warnings=one_of_each(facts.warnings + (diagnosis["warnings"] if diagnosis else [])),
    )


def render_tree(version: LoadedVersion, label: str | None = None) -> str:
    """The whole tree, as an SVG file that follows the class `label`."""
    if (leaves := version.model.tree.n_leaves) > _MOST_LEAVES_IN_A_FILE:
        raise Problem(
            "not_exportable",
            f"The tree has {leaves:,} leaves, and a drawing holds {_MOST_LEAVES_IN_A_FILE:,}. "
            "Prune it, or export it as dot.",
        )
    drawing = draw(version, leaves, version.model.tree.depth, label)
    return _TEMPLATES.get_template("tree.svg").render(version=version, drawing=drawing).lstrip()


def render_top(version: LoadedVersion) -> str:
    """The tree as the report draws it, with the smaller branches of a large one folded."""
    drawing = draw(version, _DRAWN_LEAVES, _DRAWN_LEAVES)
    return _TEMPLATES.get_template("top.svg").render(drawing=drawing).lstrip()


def _names(target: Target) -> dict[str, str]:
    """The titles of the scores to show. A rate's distance from one row's claims says little."""
    unsuited = ("rmse", "mae", "r2") if target.is_rate else ()
    return {name: title for name, title in _NAMES.items() if name not in unsuited}


def _average(target: Target) -> str:
    """What the figure of several rows is, where they have no classes."""
    return "relative risk" if target.event else "rate" if target.is_rate else "mean"


def _totals(target: Target) -> dict[str, str]:
    """The headings of the two totals behind a rate, by their names in an answer."""
    if target.exposure is not None:
        return {"claims": target.name, "exposure": target.exposure}
    return {"events": "Events", "expected": "Expected events"} if target.event else {}


def _of_one_tree(store: Store, version: LoadedVersion, diagnosis: Entry | None) -> Entry:
    model, leaves = version.model, np.flatnonzero(~version.model.tree.is_split)
    largest = leaves[np.argsort(-model.support[leaves], kind="stable")][:MOST_RULES]
    return {
        "drawing": draw(version, _DRAWN_LEAVES, _DRAWN_DEPTH),
        "survival": survival_chart(version),
        "rules": [rule_at(version, leaf) for leaf in largest.tolist()],
        "by_hand": set(model.tree.ids[model.tree.marks].tolist()),
        "small_leaves": int((model.support[leaves] < 30).sum()),
        "pruning_chart": _pruning_chart(store, version, diagnosis),
        "depth_chart": diagnosis and _depth_chart(version, diagnosis),
    }


def _lineage(history: History, number: int | None) -> list[Event]:
    found = []
    while number:
        summary = history.publish_event(number)["summary"]
        found.append({"version": number, "is_deleted": not history.find(number), **summary})
        number = summary["parent"]
    return found[::-1]


def _applicable(version: LoadedVersion) -> Entry:
    """The options that have an effect on this kind of model."""
    options, schema = version.options, version.model.schema
    unused = {
        name
        for name, applies in APPLIES.items()
        if options.kind not in applies.kinds
        or (applies.needs and getattr(options, applies.needs[0]) != applies.needs[1])
        or (applies.one_target and schema.several)
    }
    unused.update(() if schema.has_classes else _FOR_CLASSES)
    unused.update(name for name in ("exposure", "event") if getattr(options, name) is None)
    unused.update(() if schema.several and not schema.has_classes else ["scale_targets"])
    return {name: value for name, value in options if name not in unused}


def _titles(version: LoadedVersion) -> dict[str, str]:
    """The heading of each sample's scores, in their order."""
    method = (version.fit.validation.metrics or {}).get("method", "")
    other = {"out-of-bag": "Out of bag", HELD_OUT: "Pruning rows"}
    return {
        "training": "Training",
        "validation": other.get(method, "Cross-validated"),
        "forward": "Later rows",
        "holdout": "Holdout",
    }


def _scores(version: LoadedVersion, intervals: Entry) -> list[Entry]:
    """For each target, each sample's scores with whatever `intervals` they have."""
    schema = version.model.schema
    found: list[Entry] = [{"target": target, "training": None} for target in schema.targets]
    for part, metrics in dict[str, Any](version.facts.metrics).items():
        for at, scores in enumerate(of_each_target(metrics, schema) if metrics else ()):
            ranges = of_each_target(intervals[part], schema)[at] if part in intervals else {}
            found[at][part] = {"intervals": ranges} | scores
    return found


def _cutoffs(version: LoadedVersion) -> Entry | None:
    """The highest cutoff that reaches each of a few recalls."""
    if not version.model.schema.has_two_classes or not (found := stored_cutoffs(version, None)):
        return None
    reaching = (
        next((each for each in found["cutoffs"] if each["recall"] >= recall), None)
        for recall in _RECALLS
    )
    useful = {each["cutoff"]: each for each in reaching if each and not each["flags_everyone"]}
    return found | {"cutoffs": list(useful.values())}


def _pruning_chart(store: Store, version: LoadedVersion, diagnosis: Entry | None) -> Chart | None:
    """A chart of the curve that chose this tree, or else of the diagnosis's."""
    if version.fit.curve is not None:
        found = pruning_path(store.with_grown_tree(version.name, version.number), None)
        path, metric = found["path"], found["metric"]
        places = np.geomspace(1, len(path), _CURVE_POINTS).round().astype(int)
        path = [path[-place] for place in np.unique(places)]
    elif diagnosis:
        path, metric = diagnosis["pruning_curve"], diagnosis["metric"]
    else:
        return None
    errors, spreads = np.array([[each["error"], each["standard_error"]] for each in path]).T
    ranges = np.column_stack([errors - spreads, errors + spreads]).tolist()
    series = Series("Validation", [each["leaves"] for each in path], errors.tolist(), ranges)
    return chart("Leaves", _NAMES[metric], series, x_kind="log", mark=version.facts.leaves)


def _depth_chart(version: LoadedVersion, diagnosis: Entry) -> Chart | None:
    schema, curve = version.model.schema, diagnosis["depth_curve"]
    score = "accuracy" if schema.has_classes else skill_name(schema)
    depths = [each["depth"] for each in curve]

    def series(name: str, part: str) -> Series:
        scores = [of_each_target(each[part], schema)[0][score] for each in curve]
        return Series(name, depths, scores)

    both = series("Validation", "validation"), series("Training", "training")
    return chart("Depth", _NAMES[score], *both, x_kind="whole", mark=version.facts.depth)


def _of_the_other_class(bands: list[Entry]) -> list[Entry]:
    """Turn the calibration of the last of two classes into that of the first."""
    rest = FILTERS["rest"]
    figures = ("predicted", "observed", "interval")
    return [each | {name: rest(each[name]) for name in figures} for each in reversed(bands)]


def _calibration(bands: list[Entry], target: Target) -> Entry:
    counts = [_against_expected(each, *_totals(target)) for each in bands if target.is_rate]
    return {"bands": bands, "counts": counts, "chart": _calibration_chart(bands, target)}


def _against_expected(band: Entry, count: str, exposure: str) -> Entry:
    """Set a band's claims or events against those that its predictions add up to."""
    predicted = band["predicted"]
    ratio, *ends = (
        each / predicted if predicted and each is not None else None
        for each in (band["observed"], *(band["interval"] or (None, None)))
    )
    found = {"rows": band["rows"], "observed": band[count], "expected": predicted * band[exposure]}
    return found | {"ratio": ratio, "interval": ends}


def _calibration_chart(bands: list[Entry], target: Target) -> Chart | None:
    predicted, observed, ranges = (
        [each[n] for each in bands] for n in ("predicted", "observed", "interval")
    )
    ends = [min(predicted), max(predicted)]
    both = Series("Observed", predicted, observed, ranges), Series("Perfect", ends, ends)
    across = f"Predicted {_average(target)}" if target.is_rate else "Predicted"
    return chart(across, "Observed", *both)


_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= FILTERS
_TEMPLATES.globals |= {"gradient": GRADIENT, "gap": GAP, "padding": PADDING}
_TEMPLATES.globals |= {"higher_is_better": _HIGHER_IS_BETTER}
_TEMPLATES.globals |= {"font_size": FONT_SIZE, "line_height": LINE_HEIGHT}
