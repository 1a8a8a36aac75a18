"""A tree as chains of tests, for languages that limit how deeply they nest.

Only the smaller side of a split is nested, and the larger carries on the chain. So no tree nests
deeper than the logarithm of its leaves.
"""

from collections.abc import Callable, Iterable, Iterator
from unicodedata import normalize

from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import DATES, Kind, cell_text, level_key, read_cell
from espalier.tables.cells.table import Names
from espalier_engine.data.schema import Feature, Schema
from espalier_engine.explanation.conditions import Range, ways_to
from espalier_engine.trees.tree import Tree

Test = Callable[[Feature, Range], list[str]]  # Any one of these makes the range hold.

_AS_DIGITS = {"true": "1", "false": "0"}  # As SQLite and MySQL hold booleans.


class Branches:
    def __init__(self, tree: Tree, schema: Schema, test: Test, either: str, both: str) -> None:
        self._tree, self._schema = tree, schema
        self._test, self._either, self._both = test, either, both

    def chain(self, node: int) -> Iterator[tuple[str | None, int]]:
        """Each test with the node that it leads to, and at last the leaf that is left."""
        tree = self._tree
        while tree.is_split[node]:
            left = int(tree.left[node])
            small, node = sorted((left, left + 1), key=tree.leaves_below.__getitem__)
            yield self.condition(small), small
        yield None, node

    def condition(self, child: int) -> str:
        """The test by which a row at a split goes to this child."""
        schema, ways = self._schema, []
        for way in ways_to(child, self._tree, schema):
            tests = [self._test(schema.features[each], allowed) for each, allowed in way.items()]
            joined = [self._either.join(each) for each in tests]
            ways.append(joined[0] if len(tests) == 1 else self._both.join(f"({t})" for t in joined))
        return self._either.join(ways)


def origin_of(version: LoadedVersion) -> str:
    """Name a version for a file's heading. It holds no text of a user's but the model's name."""
    trees, text = version.model.trees, f"Model {version.name}, version {version.number}"
    nodes = ", ".join(str(each) for tree in trees for each in tree.ids[tree.marks].tolist())
    return f"{text}: {version.facts.digest}" + f". Nodes set by hand: {nodes}" * bool(nodes)


def meaning_of(version: LoadedVersion, has_curves: bool = False) -> list[str]:
    """Say what a prediction is, if it is not of the target itself. No user's text is in it."""
    target = version.model.schema.targets[0]
    if target.exposure is not None:
        return ["It gives a rate for each unit of exposure. Multiply by exposure for a count."]
    if target.event is None:
        return []
    lacking = [] if has_curves else ["It has no survival curves. The python export has them."]
    return ["It gives a relative risk, where 1 is that of all the training rows.", *lacking]


def level_test(feature: Feature, allowed: Range) -> tuple[bool, list[str]]:
    """Whether a value must be among some levels, or else outside them, and those levels."""
    every = range(len(feature.levels))
    inside = () if allowed.has_no_value else every if allowed.levels is None else allowed.levels
    levels = [feature.levels[at] for at in every if (at in inside) != allowed.missing]
    return not allowed.missing, levels


def spellings(feature: Feature, levels: Iterable[str]) -> dict[str, str]:
    """The usual ways to write these levels, each with its level: in any case, 3.0, 1 for true."""
    known, found = Names(feature.levels, level_key), dict[str, str]()
    is_boolean = set(feature.levels) <= _AS_DIGITS.keys()
    for level in levels:
        usual = [level, level.lower(), level.upper(), level.title(), level.capitalize()]
        usual += [normalize(form, each) for form in ("NFD", "NFKC") for each in usual]
        usual += [f"{level}.0"] * level.removeprefix("-").isdecimal()
        found |= {each: level for each in usual if known.match(cell_text(each)) == level}
        found |= {_AS_DIGITS[level]: level} if is_boolean else {}
    return found


def declared_gaps(feature: Feature) -> list[float]:
    """The numbers or dates that `missing_values` makes gaps."""
    wanted = DATES if feature.type == "date" else (Kind.NUMBER, Kind.THREE_PLACES)
    return [value for kind, value in map(read_cell, feature.missing_values) if kind in wanted]
