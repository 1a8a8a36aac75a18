"""LightGBM's text. It compares in float64, after taking anything within 1e-35 of 0 for 0."""

import re

import numpy as np
import orjson

from espalier.engine.combination import Link
from espalier.engine.schema import Feature, label_text
from espalier.service.exchange.foreign import Foreign, ForeignTree, floats, refusal
from espalier.service.limits import check_cells
from espalier.service.problems import shown

_ZERO = float(np.float32(1e-35))
_IS_SET, _GAPS_LEFT = 1, 2  # Bits of decision_type. The next two say what counts as missing.
_NOTHING, _ZEROS = 0, 1
_LINKS: dict[str, Link] = {
    "binary": "logit",
    "multiclass": "softmax",
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "log"),
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "identity"
    ),
}


def read_lightgbm(body: bytes) -> Foreign:
    text, ending, rest = body.decode().replace("\r\n", "\n").partition("\nend of trees")
    if not ending or ("\npandas_categorical:" not in rest and "end of parameters" not in rest):
        raise ValueError("it is cut short, or of another format")
    about, *parts = (
        dict(line.partition("=")[::2] for line in part.split("\n"))
        for part in text.split("\nTree=")
    )
    objective, *settings = about.get("objective", "custom").split()
    if (link := _LINKS.get(objective)) is None or "sqrt" in settings:
        raise refusal(f"the objective {shown(about.get('objective', 'custom'))}")
    scores = int(about["num_tree_per_iteration"])
    check_cells(scores, 1000, "The model")
    scale = float(dict(each.partition(":")[::2] for each in settings).get("sigmoid", 1))
    trees = [
        _tree(part, scale * scores / len(parts) if "average_output" in about else scale)
        for part in parts
    ]
    classes = range({"logit": 2, "softmax": scores}.get(link, 0))
    return Foreign("boosting", _features(about, rest), trees, link, [0.0] * scores, classes)


def _tree(tree: dict[str, str], scale: float) -> ForeignTree:
    """Its splits are numbered first, and then its leaves."""
    if tree.get("is_linear", "0") != "0":
        raise refusal("linear leaves (linear_tree)")

    def of_splits(name: str) -> np.ndarray:
        return np.append(floats(tree.get(name, "").split()), np.zeros(len(value)))

    value = floats(tree["leaf_value"].split()) * scale
    count, kinds = len(value) - 1, of_splits("decision_type").astype(np.int64)
    is_set, missing, threshold = kinds & _IS_SET > 0, kinds >> 2 & 3, of_splits("threshold")
    if (missing[~is_set] == _ZEROS).any():
        raise refusal("zeros as missing values (zero_as_missing)")
    children = [of_splits(name).astype(np.int64)[:count] for name in ("left_child", "right_child")]
    left, right = (
        np.append(np.where(each < 0, count + ~each, each), np.full(len(value), -1))
        for each in children
    )
    bounds = list(map(int, tree.get("cat_boundaries", "").split()))
    words, sets = np.array(tree.get("cat_threshold", "").split(), "<u4"), {}
    for node in np.flatnonzero(is_set).tolist():
        own = words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]]
        sets[node] = (
            np.flatnonzero(np.unpackbits(own.view(np.uint8), bitorder="little")).tolist(),
            False,
        )
    gaps_right = is_set | np.where(missing == _NOTHING, threshold < 0, kinds & _GAPS_LEFT == 0)
    beside_zero = np.where(threshold < 0, np.nextafter(-_ZERO, -np.inf), _ZERO)
    counts = floats(tree.get("leaf_count", "").split() or [0] * len(value))
    counts += len(value) == 1  # A lone leaf may have no count, and needs none.
    return ForeignTree(
        left,
        right,
        of_splits("split_feature").astype(np.int64),
        np.where(np.abs(threshold) <= _ZERO, beside_zero, threshold),
        gaps_right,
        np.append(np.zeros(count), value)[:, None],
        np.append(np.zeros(count), counts),
        of_splits("split_gain"),
        sets,
    )


def _features(about: dict[str, str], rest: str) -> list[Feature]:
    """A level that a split does not name goes right, as a gap does."""
    names, ranges = about["feature_names"].split(" "), about["feature_infos"].split(" ")
    stated = re.search(r"^\[categorical_feature: (.*)\]", rest, re.M)
    listed = re.search(r"^pandas_categorical:(.*)", rest, re.M)
    levels = {at: each.split(":") for at, each in enumerate(ranges) if each[:1] not in ("[", "n")}
    named = orjson.loads(listed[1]) if listed else None
    if named:
        places = sorted(
            set(levels) | {int(each) for each in re.findall(r"\d+", stated[1] if stated else "")}
        )
        if len(places) != len(named):
            raise refusal(
                "ordered pandas categories, or pandas categories beside integer codes",
                "Train it on unordered pandas categories, or on codes alone",
            )
        known = {at: tuple(map(label_text, each)) for at, each in zip(places, named, strict=True)}
    else:
        highest = {at: max(map(int, each)) for at, each in levels.items()}
        check_cells(sum(highest.values()), 250, "The categories")
        known = {at: tuple(map(str, range(most + 1))) for at, most in highest.items()}
    is_named = any(name != f"Column_{at}" for at, name in enumerate(names))
    return [
        Feature(
            name if is_named else "", "category" if at in known else "number", known.get(at, ())
        )
        for at, name in enumerate(names)
    ]
