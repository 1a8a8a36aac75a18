"""A tree as chains of tests, for languages that limit how deeply they nest.

Only the smaller side of a split is nested, and the larger carries on the chain. So no tree nests
deeper than the logarithm of its leaves.
"""

from collections.abc import Callable, Iterable, Iterator

from espalier.engine.explanation.conditions import Range, ways_to
from espalier.engine.model import Model
from espalier.engine.schema import Feature
from espalier.service.tables.cells import Kind, level_key, read_cell
from espalier.service.tables.table import Names

Test = Callable[[Feature, Range], list[str]]  # Any one of these makes the range hold.


class Branches:
    def __init__(self, model: Model, test: Test, either: str, both: str) -> None:
        self._model, self._test, self._either, self._both = model, test, either, both

    def chain(self, node: int) -> Iterator[tuple[str | None, int]]:
        """Each test with the node that it leads to, and at last the leaf that is left."""
        tree = self._model.tree
        while tree.is_split[node]:
            left = int(tree.left[node])
            small, node = sorted((left, left + 1), key=tree.leaves_below.__getitem__)
            yield self._condition(small), small
        yield None, node

    def _condition(self, child: int) -> str:
        schema, ways = self._model.schema, []
        for way in ways_to(child, self._model.tree, schema):
            tests = [self._test(schema.features[each], allowed) for each, allowed in way.items()]
            joined = [self._either.join(each) for each in tests]
            ways.append(joined[0] if len(tests) == 1 else self._both.join(f"({t})" for t in joined))
        return self._either.join(ways)


def level_test(feature: Feature, allowed: Range) -> tuple[bool, list[str]]:
    """Whether a value must be among some levels, or outside them as an unseen level is."""
    every = range(len(feature.levels))
    inside = () if allowed.has_no_value else every if allowed.levels is None else allowed.levels
    return not allowed.missing, [
        feature.levels[at] for at in every if (at in inside) != allowed.missing
    ]


def spellings(feature: Feature, levels: Iterable[str], with_points: bool = True) -> list[str]:
    """With the other ways in which programs write a boolean, or a whole number held as a float."""
    known, found = Names(feature.levels, level_key), []
    for level in levels:
        usual = [level]
        if (word := level.lower()) in ("true", "false"):
            usual += [word, word.title(), word.upper()]
        elif with_points and level.removeprefix("-").isdecimal():
            usual.append(f"{level}.0")
        found += [each for each in dict.fromkeys(usual) if known.match(each) == level]
    return found


def declared_gaps(feature: Feature) -> list[float]:
    """The numbers or dates that `missing_values` makes gaps."""
    wanted = Kind.DATE if feature.type == "date" else Kind.NUMBER
    return [value for kind, value in map(read_cell, feature.missing_values) if kind == wanted]
