"""Exporting a tree or a scorecard as Python if-statements, which need no package."""

import builtins
import keyword
import math
import re
from collections.abc import Callable, Iterator

import numpy as np

from espalier.exchange.arithmetic import score_of, turn_of, value_of
from espalier.exchange.branches import Branches, level_test
from espalier.exchange.headings import meaning_of, meaning_of_ticks, origin_of
from espalier.exchange.matching import declared_gaps, spellings
from espalier.operations.scoring.outputs import by_class, by_output
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import MARKERS, level_key
from espalier.tables.cells.table import Names
from espalier_engine.data.schema import Feature, date_text
from espalier_engine.explanation.conditions import Range
from espalier_engine.model.scorecard import Scorecard
from espalier_engine.trees.tree import Tree

_MIDNIGHT = "0000-00-00T00:00:00.000000"
_READERS = {
    "number": f"""def _number(value, *gaps, decimal="."):
    if _is_gap(value) or str(value).strip().lower() in {tuple(sorted(MARKERS))}:
        return None
    if decimal == "," and isinstance(value, str) and value.strip()[-4:-3] == ".":
        raise ValueError("In training, a point marked thousands. Give a number, not text.")
    return None if float(value) in gaps else float(value)""",
    "date": f'''def _date(value, *gaps):
    """As ISO 8601 text of one length, which sorts as the times do."""
    if _is_gap(value):
        return None
    if getattr(value, "tzinfo", None):
        value = value.replace(tzinfo=None) - value.utcoffset()
    text = str(value).strip().replace(" ", "T")
    shape = "".join("0" if each.isdigit() else each for each in text)
    if len(text) < 10 or not "{_MIDNIGHT}000".startswith(shape):
        raise ValueError("Give a date, a datetime, or text such as 2025-04-03T14:30:00.")
    text = text[:{len(_MIDNIGHT)}] + "{_MIDNIGHT}"[len(text) :]
    return None if text in gaps else text''',
    "category": '''def _category(value, *alike):
    """Without its case and spacing, unless only those tell two levels apart."""
    if _is_gap(value):
        return None
    value = getattr(value, "_value_", value)  # Of an Enum.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value.isoformat() if hasattr(value, "isoformat") else str(value).strip()
    whole, _, fraction = text.partition(".")
    is_whole = whole.lstrip("+-").isdecimal() and not fraction.strip("0")
    key = whole if is_whole else " ".join(text.casefold().split())
    return text if key in alike else key''',
}
_IS_GAP = """def _is_gap(value):
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    return value != value or not str(value).strip()"""
_SURVIVAL = '''def survival(row, times):
    """The Kaplan-Meier estimate of the row's leaf at each time, or None past its last follow-up."""
    last, steps = _CURVES[predict(row)["leaf"]]
    found = []
    for time in times:
        if not time >= 0:
            raise ValueError("A time is a number from 0.")
        low, high = 0, len(steps)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if steps[middle][0] <= time else (low, middle)
        found.append(None if time > last else steps[low - 1][1] if low else 1.0)
    return found'''
_TAKEN = {*keyword.kwlist, *dir(builtins), "row", "predict"}
_OF_A_CARD = {"exp", "points", "score"}


def as_python(version: LoadedVersion) -> str:
    model = version.model
    features = [model.schema.features[each] for each in model.features]
    card = model.card if model.has_points else None
    variables, taken = dict[str, str](), _TAKEN | _OF_A_CARD if card else _TAKEN
    for feature in features:
        name = re.sub("[^a-z0-9]+", "_", feature.name.lower()).strip("_")[:40]
        name = name if name[:1].isalpha() else f"x_{name}"
        is_free = name not in taken and name not in variables.values()
        variables[feature.name] = name if is_free else f"{name}__{len(variables)}"

    def branches(tree: Tree) -> Branches:
        def test(feature: Feature, allowed: Range) -> list[str]:
            return _test(variables[feature.name], feature, allowed)

        return Branches(tree, model.schema, test, " or ", " and ")

    body = _sum(card, branches) if card else _returns(version, branches(model.tree), 0)
    lines = [
        '"""`row` maps each feature\'s exact name to its value, with None for a gap."""',
        *(f"{variables[each.name]} = {_reading(each)}" for each in features),
        *body,
    ]
    remarks = [origin_of(version), *meaning_of(version, has_curves=True)]
    remarks += meaning_of_ticks(card) if card else []
    heading = '"""' + "\n\n".join(remarks) + '"""'
    heading += "\n\nfrom math import exp" if card and card.combination.link != "identity" else ""
    parts = [heading, "\n".join(["def predict(row):", *map(_indented, lines)])]
    parts += [_SURVIVAL, _curves(version)] if model.schema.targets[0].event else []
    readers = [text for kind, text in _READERS.items() if any(f.type == kind for f in features)]
    return "\n\n\n".join([*parts, *readers, *[_IS_GAP] * bool(features)]) + "\n"


def _indented(line: str) -> str:
    return line and f"    {line}"


def _returns(version: LoadedVersion, branches: Branches, node: int) -> Iterator[str]:
    for condition, child in branches.chain(node):
        if condition is None:
            yield f"return {_answer(version, child)!r}"
        else:
            yield f"if {condition}:"
            yield from map(_indented, _returns(version, branches, child))


def _sum(card: Scorecard, branches: Callable[[Tree], Branches]) -> Iterator[str]:
    """The statements that add up a card's lines, and answer."""
    yield f"points = {int(card.base_ticks)}"
    for tree, ticks in zip(card.trees, card.ticks, strict=True):
        yield ""
        yield from _additions(branches(tree), ticks.tolist(), 0)
    yield ""
    is_whole = card.written(np.zeros(1)).dtype == np.int64
    yield f"score = {'points' if is_whole else score_of(card, 'float(points)', repr)}"
    values = [value_of(card, "score", position, repr) for position in range(card.schema.width)]
    yield "return {"
    if card.schema.has_classes:
        (below, turn, above), labels = turn_of(card), card.schema.target.classes
        yield f'    "prediction": {labels[above]!r} if points >= {turn} else {labels[below]!r},'
        yield from ('    "probabilities": [', *(f"        {each}," for each in values), "    ],")
    else:
        yield f'    "prediction": {values[0]},'
    yield from ('    "score": score,', "}")


def _additions(branches: Branches, ticks: list[float], node: int) -> Iterator[str]:
    for place, (condition, child) in enumerate(branches.chain(node)):
        if condition is None and not place:
            yield f"points += {int(ticks[child])}"
        else:
            yield "else:" if condition is None else f"{'elif' if place else 'if'} {condition}:"
            yield from map(_indented, _additions(branches, ticks, child))


def _curves(version: LoadedVersion) -> str:
    tree = version.model.tree
    lines = ["# By leaf: its last follow-up, and the estimate from each event's time on."]
    lines.append("_CURVES = {")
    for leaf in np.flatnonzero(~tree.is_split).tolist():
        curve = version.curve_at(leaf)
        steps = tuple(zip(curve.times.tolist(), curve.survival.tolist(), strict=True))
        lines.append(f"    {tree.ids[leaf]}: {(curve.last, steps)!r},")
    return "\n".join([*lines, "}"])


def _reading(feature: Feature) -> str:
    if feature.levels:
        others = list(map(repr, _alike(feature)))
    else:
        others = [_literal(feature, each) for each in declared_gaps(feature)]
        others += ['decimal=","'] * (feature.spelling == ",")
    return f"_{feature.type}({', '.join([f'row[{feature.name!r}]', *others])})"


def _key(text: str) -> str:
    """What the exported `_category` makes of text, with no Unicode tables to import."""
    return level_key(text) if text.isascii() else " ".join(text.casefold().split())


def _alike(feature: Feature) -> list[str]:
    """The keys of the levels that match only exactly."""
    groups = Names(feature.levels, level_key).alike.values()
    return sorted({_key(level) for group in groups if len(group) > 1 for level in group})


def _literal(feature: Feature, value: float) -> str:
    if feature.type == "number":
        return repr(value)
    text = date_text(value)
    return repr(text + _MIDNIGHT[len(text) :])


def _test(name: str, feature: Feature, allowed: Range) -> list[str]:
    if feature.levels:
        is_among, levels = level_test(feature, allowed)
        alike = set(_alike(feature))
        texts = [each if _key(each) in alike else _key(each) for each in spellings(feature, levels)]
        return [f"{name} {'in' if is_among else 'not in'} {tuple(dict.fromkeys(texts))!r}"]
    if allowed.has_no_value:
        return [f"{name} is None" if allowed.missing else "False"]
    comparison = f"> {_literal(feature, allowed.above)}" if allowed.above > -math.inf else None
    if allowed.up_to < math.inf:
        comparison = f"<= {_literal(feature, allowed.up_to)}"
    if comparison is None:
        return ["True" if allowed.missing else f"{name} is not None"]
    if allowed.missing:
        return [f"{name} is None", f"{name} {comparison}"]
    return [f"{name} is not None and {name} {comparison}"]


def _answer(version: LoadedVersion, leaf: int) -> dict[str, object]:
    model, schema = version.model, version.model.schema
    answer = {"prediction": by_output(schema, model.at_nodes.predictions[leaf].tolist())}
    if schema.has_classes:
        (answer["probabilities"],) = by_class(schema, model.tree.value[leaf : leaf + 1])
    if schema.targets[0].event:
        answer["median"] = version.curve_at(leaf).median
    return answer | {"leaf": int(model.tree.ids[leaf])}
