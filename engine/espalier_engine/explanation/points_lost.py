"""What a card's line loses against the best of its term, and which features are to blame."""

from typing import NamedTuple

from espalier_engine.explanation.conditions import Range, reachable_regions, side_of_split
from espalier_engine.model.scorecard import Scorecard
from espalier_engine.trees.tree import is_right_child, split_above


class Loss(NamedTuple):
    feature: int
    ticks: float
    side: Range  # The values that lose them.


def losses_of(card: Scorecard, term: int, sign: int) -> dict[int, list[Loss]]:
    """Each leaf's losses, the greatest first. With a `sign` of -1, fewer points are better.

    A split loses the best line before it less the best that is left after it. So a leaf's losses
    add up to its term's best line less its own.
    """
    tree = card.trees[term]
    best = {leaf: sign * card.ticks[term][leaf] for leaf, _ in reachable_regions(tree, card.schema)}
    leaves, parents = list(best), tree.parent.tolist()
    for node in range(len(tree) - 1, 0, -1):  # Children come after their parents.
        if node in best:
            best[parents[node]] = max(best[node], best.get(parents[node], best[node]))
    found = {}
    for leaf in leaves:
        node, losses = leaf, dict[int, Loss]()
        while node:
            if ticks := float(best[parents[node]] - best[node]):
                feature = int(tree.splits.feature[split := split_above(node)])
                side = side_of_split(tree, card.schema, split, is_right_child(node))
                _, more, below = losses.get(feature, Loss(feature, 0.0, Range()))
                losses[feature] = Loss(feature, ticks + more, side.within(below))
            node = parents[node]
        found[leaf] = sorted(losses.values(), key=lambda each: (-each.ticks, each.feature))
    return found
