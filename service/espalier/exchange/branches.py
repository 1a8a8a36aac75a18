"""A tree as chains of tests, for languages that limit how deeply they nest.

Only the smaller side of a split is nested, and the larger carries on the chain. So no tree nests
deeper than the logarithm of its leaves.
"""

from collections.abc import Callable, Iterator

from espalier_engine.data.schema import Feature, Schema
from espalier_engine.explanation.conditions import Range, ways_to
from espalier_engine.trees.tree import Tree

Test = Callable[[Feature, Range], list[str]]  # Any one of these makes the range hold.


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


def level_test(feature: Feature, allowed: Range) -> tuple[bool, list[str]]:
    """Whether a value must be among some levels, or else outside them, and those levels."""
    every = range(len(feature.levels))
    inside = () if allowed.has_no_value else every if allowed.levels is None else allowed.levels
    levels = [feature.levels[at] for at in every if (at in inside) != allowed.missing]
    return not allowed.missing, levels
