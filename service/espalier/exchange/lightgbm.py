"""Reading LightGBM's text. It compares in float64, and takes anything within 1e-35 of 0 for 0."""

import re
from typing import NamedTuple

import numpy as np
import orjson

from espalier.contract.limits import check_cells
from espalier.contract.problems import Problem, shown
from espalier.contract.training_options import ImportOptions
from espalier.exchange.foreign import (
    GIVE_LEVELS,
    Foreign,
    ForeignTree,
    check_fields,
    floats,
    numbered_classes,
    refusal,
    stated_levels,
)
from espalier_engine.data.schema import Feature, label_text
from espalier_engine.routing.combiner import Link

Levels = tuple[str, ...]

_ZERO = float(np.float32(1e-35))
_IS_SET, _GAPS_LEFT = 1, 2  # Bits of decision_type. The next two say what counts as missing.
_NOTHING, _ZEROS, _NAN = 0, 1, 2
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|true|false", re.I)
_LINKS: dict[str, Link] = {
    "binary": "logit",
    "multiclass": "softmax",
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "log"),
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "identity"
    ),
}


class _Column(NamedTuple):
    """What training saw of a feature: numbers or codes from `low` to `high`."""

    is_category: bool
    is_used: bool
    low: float
    high: float

    def may_hold(self, levels: Levels) -> bool:
        return self.low % 1 == self.high % 1 == 0 and self.low >= 0 and self.high < len(levels)

    def is_rival(self, levels: Levels, owner: "_Column") -> bool:
        """Whether these levels could be this column's and not the `owner`'s, unnoticed."""
        if self.is_category or any(map(_NUMBER.fullmatch, levels)):
            return self.may_hold(levels)
        top = len(levels) - 1
        fills, owner_fills = (self.low, self.high) == (0, top), owner.high == top
        if self.is_used:  # Any flag fills two levels. Were they its own, scoring would refuse them.
            return fills and (top > 1 or not owner_fills)
        return fills or (self.may_hold(levels) and not owner_fills)

    def differs(self, one: Levels | None, other: Levels | None) -> bool:
        """Whether a score depends on which of these it has. None stands for bare codes."""
        codes = tuple(map(str, range(len(one or other or ()))))
        return self.is_used and (one or codes) != (other or codes)


def read_lightgbm(body: bytes, options: ImportOptions) -> Foreign:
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
    check_fields([f"version={about['version']}"], "version=v3 version=v4")
    check_fields(
        about.keys() - {""},
        "average_output feature_infos feature_names label_index max_feature_idx "
        "monotone_constraints num_class num_tree_per_iteration objective tree tree_sizes version",
    )
    check_fields((each.partition(":")[0] for each in settings), "num_class sigmoid")
    scores = int(about["num_tree_per_iteration"])
    check_cells(scores, 1000, "The model")
    scale = float(dict(each.partition(":")[::2] for each in settings).get("sigmoid", 1))
    is_mean = "average_output" in about
    trees = [_tree(part, scale * scores / len(parts) if is_mean else scale) for part in parts]
    classes = numbered_classes(link, scores)
    features = _features(about, rest, trees, options)
    return Foreign("boosting", features, trees, link, [0.0] * scores, classes)


def _tree(tree: dict[str, str], scale: float) -> ForeignTree:
    """Read one tree, numbering its splits first and then its leaves."""
    if tree.get("is_linear", "0") != "0":
        raise refusal("linear leaves (linear_tree)")
    check_fields(
        filter(None, list(tree)[1:]),  # The first line is the tree's number.
        "cat_boundaries cat_threshold decision_type internal_count internal_value internal_weight "
        "is_linear leaf_count leaf_value leaf_weight left_child num_cat num_leaves right_child "
        "shrinkage split_feature split_gain threshold",
    )

    def of_splits(name: str) -> np.ndarray:
        return np.append(floats(tree.get(name, "").split()), np.zeros(len(value)))

    value = floats(tree["leaf_value"].split()) * scale
    count, kinds = len(value) - 1, of_splits("decision_type").astype(np.int64)
    check_fields((f"decision_type={each}" for each in kinds[kinds >> 2 > _NAN]), "")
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
        levels = np.flatnonzero(np.unpackbits(own.view(np.uint8), bitorder="little"))
        sets[node] = levels.tolist(), False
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


def _features(
    about: dict[str, str], rest: str, trees: list[ForeignTree], options: ImportOptions
) -> list[Feature]:
    """Read the features. A level that a split does not name goes right, as a gap does."""
    names, infos = about["feature_names"].split(" "), about["feature_infos"].split(" ")
    if all(name == f"Column_{at}" for at, name in enumerate(names)):
        names = [""] * len(names)
    used = {each for tree in trees for each in tree.feature[tree.left >= 0].tolist()}
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", rest, re.M)
    categorical = set(map(int, declared[1].split(","))) if declared else set()
    columns = [_column(info, at in categorical, at in used) for at, info in enumerate(infos)]
    stored = re.search(r"^pandas_categorical:(.*)", rest, re.M)
    lists = [tuple(map(label_text, each)) for each in (stored and orjson.loads(stored[1])) or ()]
    known = {at: each for at, each in sorted(stated_levels(options, names).items()) if each}
    if not known:
        known = _assign_levels(lists, columns)
    elif (lists and list(known.values()) != lists) or not all(
        columns[at].may_hold(levels) for at, levels in known.items()
    ):
        raise Problem("invalid_option", f"levels: these do not fit the file. {GIVE_LEVELS}.")
    coded = {at: int(c.high) for at, c in enumerate(columns) if c.is_category and at not in known}
    check_cells(sum(coded.values()), 250, "The categories")
    known |= {at: tuple(map(str, range(most + 1))) for at, most in coded.items() if most >= 0}
    return [
        Feature(name, "category", known[at], ordered=not column.is_category)
        if known.get(at)
        else Feature(name)
        for at, (name, column) in enumerate(zip(names, columns, strict=True))
    ]


def _column(info: str, is_declared: bool, is_used: bool) -> _Column:
    if info == "none":  # It never varied.
        return _Column(is_declared, is_used, 0, -1)
    values = list(map(float, info.strip("[]").split(":")))
    is_category = not info.startswith("[")
    return _Column(is_category, is_used, 0 if is_category else min(values), max(values))


def _assign_levels(lists: list[Levels], columns: list[_Column]) -> dict[int, Levels]:
    """Each list of levels by its column's place, unless that is in doubt.

    The file has a list for each pandas category, in order but without names. Those are usually the
    categorical columns. But a category may be used as a number, and whole numbers as a category.
    """
    places = [at for at, column in enumerate(columns) if column.is_category]
    owners = dict(zip(places, lists, strict=False))
    cause = "lists of levels that its file does not tie to columns"
    fits = len(places) == len(lists) and all(columns[at].may_hold(owners[at]) for at in places)
    if lists and not fits:
        what = f"{cause}: ordered pandas categories, or codes beside categories"
        raise refusal(what, GIVE_LEVELS)
    # Try every other placing, a column at a time: (lists placed, whether a score would differ).
    rivals = {(0, False)}
    for at, column in enumerate(columns):
        own, before = owners.get(at), rivals
        rivals = {(placed, differs or column.differs(own, None)) for placed, differs in before}
        for placed, differs in before:
            if placed < len(lists) and column.is_rival(lists[placed], columns[places[placed]]):
                rivals.add((placed + 1, differs or column.differs(own, lists[placed])))
    if (len(lists), True) in rivals:
        raise refusal(f"{cause}, and columns of whole numbers that would fit them", GIVE_LEVELS)
    return owners
