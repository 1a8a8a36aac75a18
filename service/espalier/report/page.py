"""Rendering a version's report and its tree's SVG. The templates escape every value."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from espalier.contract.problems import Problem, one_of_each
from espalier.contract.training_options import APPLIES, VersionOptions
from espalier.operations.audit.cutoffs import class_of, stored_cutoffs
from espalier.operations.audit.review import MOST_RULES
from espalier.operations.scoring.outputs import Entry
from espalier.operations.scoring.rules import rule_at
from espalier.report.calibration import calibration_of
from espalier.report.card import printed_card
from espalier.report.filters import FILTERS
from espalier.report.headings import (
    HIGHER_IS_BETTER,
    average_name,
    sample_titles,
    score_titles,
    total_titles,
)
from espalier.report.picture.boxes import PADDING
from espalier.report.picture.colours import GRADIENT
from espalier.report.picture.drawing import draw
from espalier.report.picture.layout import GAP
from espalier.report.picture.lettering import FONT_SIZE, LINE_HEIGHT
from espalier.report.size import depth_chart, pruning_chart
from espalier.report.support import FEW_ROWS, largest_leaves
from espalier.report.survival import survival_chart
from espalier.store.history import History
from espalier.store.log import Event
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.telemetry.logs import timestamp
from espalier_engine.metrics.scores import of_each_target

_DRAWN_LEAVES, _DRAWN_DEPTH = 20, 5
_MOST_LEAVES_IN_A_FILE = 2000
_RECALLS = (0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_FOR_CLASSES = ("cutoff", "class_weight", "loss")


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
    schema, target = model.schema, model.schema.targets[0]
    bands = review["calibration"] or (diagnosis and diagnosis["calibration"])
    followed = class_of(version, None) if schema.has_two_classes else 1
    return _TEMPLATES.get_template("report.html").render(
        version=facts.as_answer() | {"options": vars(version.options)},
        schema=schema,
        target=target,
        names=score_titles(target),
        average=average_name(target),
        totals=total_titles(target),
        features={each.name: each for each in schema.features},
        followed=target.classes[followed] if len(target.classes) == 2 else None,
        of_first=lambda by_name: of_each_target(by_name, schema)[0],
        first_of=lambda by_place: by_place[0] if schema.several else by_place,
        options=_applicable(version),
        printed=timestamp(),
        lineage=_lineage(history, version.number),
        aliases=[name for name, at in history.aliases().items() if at == version.number],
        moves=[m for m in history.every_move() if version.number in (m["from"], m["to"])],
        changed={name for name, value in version.options if value != defaults[name]},
        scores=_scores(version, review["intervals"]),
        titles=sample_titles(version),
        tree=_of_one_tree(store, version, diagnosis) if model.has_leaves else None,
        card=printed_card(version) if model.has_points else None,
        noun="tree" if model.has_leaves else "scorecard" if model.has_points else "ensemble",
        cutoffs=_cutoffs(version),
        calibration=bands and calibration_of(bands, target, followed),
        review=review,
        challenge=challenge,
        diagnosis=diagnosis,
        warnings=one_of_each(facts.warnings + (diagnosis["warnings"] if diagnosis else [])),
    )


def render_tree(version: LoadedVersion, label: str | None = None) -> str:
    """Draw the whole tree, as an SVG file that follows the class `label`."""
    if (leaves := version.model.tree.n_leaves) > _MOST_LEAVES_IN_A_FILE:
        raise Problem(
            "not_exportable",
            f"The tree has {leaves:,} leaves, and a drawing holds {_MOST_LEAVES_IN_A_FILE:,}. "
            "Prune it, or export it as dot.",
        )
    drawing = draw(version, leaves, version.model.tree.depth, label)
    return _TEMPLATES.get_template("tree.svg").render(version=version, drawing=drawing).lstrip()


def render_top(version: LoadedVersion) -> str:
    """Draw the tree as the report draws it, with the smaller branches of a large one folded."""
    drawing = draw(version, _DRAWN_LEAVES, _DRAWN_LEAVES)
    return _TEMPLATES.get_template("top.svg").render(drawing=drawing).lstrip()


def _of_one_tree(store: Store, version: LoadedVersion, diagnosis: Entry | None) -> Entry:
    model, leaves = version.model, largest_leaves(version.model)
    return {
        "drawing": draw(version, _DRAWN_LEAVES, _DRAWN_DEPTH),
        "survival": survival_chart(version),
        "rules": [rule_at(version, leaf) for leaf in leaves[:MOST_RULES].tolist()],
        "by_hand": set(model.tree.ids[model.tree.marks].tolist()),
        "small_leaves": int((model.support[leaves] < FEW_ROWS).sum()),
        "pruning_chart": pruning_chart(store, version, diagnosis),
        "depth_chart": diagnosis and depth_chart(version, diagnosis),
    }


def _lineage(history: History, number: int | None) -> list[Event]:
    found = []
    while number:
        summary = history.publish_event(number)["summary"]
        found.append({"version": number, "is_deleted": not history.find(number), **summary})
        number = summary["parent"]
    return found[::-1]


def _applicable(version: LoadedVersion) -> Entry:
    """Return the options that have an effect on this kind of model."""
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


def _scores(version: LoadedVersion, intervals: Entry) -> list[Entry]:
    """Return each target's scores in each sample, with whatever `intervals` they have."""
    schema = version.model.schema
    found: list[Entry] = [{"target": target, "training": None} for target in schema.targets]
    for part, metrics in dict[str, Any](version.facts.metrics).items():
        for at, scores in enumerate(of_each_target(metrics, schema) if metrics else ()):
            ranges = of_each_target(intervals[part], schema)[at] if part in intervals else {}
            found[at][part] = {"intervals": ranges} | scores
    return found


def _cutoffs(version: LoadedVersion) -> Entry | None:
    """Return the highest cutoff that reaches each of a few recalls."""
    if not version.model.schema.has_two_classes or not (found := stored_cutoffs(version, None)):
        return None
    reaching = (
        next((each for each in found["cutoffs"] if each["recall"] >= recall), None)
        for recall in _RECALLS
    )
    useful = {each["cutoff"]: each for each in reaching if each and not each["flags_everyone"]}
    return found | {"cutoffs": list(useful.values())}


_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= FILTERS
_TEMPLATES.globals |= {"gradient": GRADIENT, "gap": GAP, "padding": PADDING}
_TEMPLATES.globals |= {"higher_is_better": HIGHER_IS_BETTER, "few_rows": FEW_ROWS}
_TEMPLATES.globals |= {"font_size": FONT_SIZE, "line_height": LINE_HEIGHT}
