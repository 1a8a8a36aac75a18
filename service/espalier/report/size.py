"""The report's charts of how a tree's scores change with its leaves and its depth."""

import numpy as np

from espalier.operations.registry.models import pruning_path
from espalier.operations.scoring.outputs import Entry
from espalier.report.charts import Chart, Series, chart
from espalier.report.headings import SCORE_TITLES
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier_engine.metrics.scores import of_each_target, skill_name

_CURVE_POINTS = 100


def pruning_chart(store: Store, version: LoadedVersion, diagnosis: Entry | None) -> Chart | None:
    """Return a chart of the curve that chose this tree, or else of the diagnosis's."""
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
    return chart("Leaves", SCORE_TITLES[metric], series, x_kind="log", mark=version.facts.leaves)


def depth_chart(version: LoadedVersion, diagnosis: Entry) -> Chart | None:
    schema, curve = version.model.schema, diagnosis["depth_curve"]
    score = "accuracy" if schema.has_classes else skill_name(schema)
    depths = [each["depth"] for each in curve]

    def series(name: str, part: str) -> Series:
        scores = [of_each_target(each[part], schema)[0][score] for each in curve]
        return Series(name, depths, scores)

    both = series("Validation", "validation"), series("Training", "training")
    return chart("Depth", SCORE_TITLES[score], *both, x_kind="whole", mark=version.facts.depth)
