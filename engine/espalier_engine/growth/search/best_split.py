"""The best split of one node.

Every feature is scored. The first that ties with the best is then searched again, for its lowest
cut that does. So rounding decides neither the feature nor the cut, and nor does the order in which
features are scored.
"""

import math

from espalier_engine.growth.criteria import TIE, copy
from espalier_engine.growth.nodes import ANY_FEATURE, BITS, Node
from espalier_engine.growth.search.context import Scratch, Search
from espalier_engine.growth.search.cuts import draw
from espalier_engine.growth.search.medians import load_node
from espalier_engine.growth.search.sparse import list_sparse_features
from espalier_engine.growth.search.sweep import prepare_ceilings
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.runtime.intrinsics import fetch_add
from espalier_engine.runtime.kernel import inlined, signed, unsigned

_BELOW_BEST = 2.5  # The bar, in ties: one for a tie itself, and more for what `snapped` has moved.


@inlined
def begin_search(search: Search, scratch: Scratch, index: int) -> int:
    """Make a thread's scratch ready for a node. Return how many features may vary in it."""
    node, total, work = search.nodes.records[index], search.nodes.tally[index], scratch.work
    copy(work.whole, total)
    copy(work.judged, total)
    prepare_ceilings(search.criterion, work)
    if search.criterion.by_medians:
        load_node(scratch.ranked, search.samples, node)
    return list_sparse_features(search, scratch, node)


@inlined
def draw_features(search: Search, node: Node, is_drawn: Flags) -> None:
    """Mark `max_features` by Floyd's method, all choices being equally likely."""
    undrawn = len(is_drawn) - search.max_features
    takes_all = node.feature == ANY_FEATURE and undrawn <= 0
    for feature in range(len(is_drawn)):
        is_drawn[feature] = takes_all
    if node.feature != ANY_FEATURE:
        is_drawn[node.feature] = True
    elif not takes_all:
        for last in range(undrawn, len(is_drawn)):
            feature = int(draw(search.seed, node, -1 - last) * (last + 1))
            is_drawn[last if is_drawn[feature] else feature] = True


@inlined
def choose_features(scratch: Scratch, n_varying: int, is_drawn: bool) -> int:
    """List the varying features that are drawn, or those that are not, and count them."""
    count = unsigned(0)
    for i in range(unsigned(n_varying)):
        scratch.chosen[count] = feature = scratch.varying[i]
        count += unsigned(scratch.is_drawn[unsigned(feature)] == is_drawn)
    return signed(count)


@inlined
def _search(
    search: Search, scratch: Scratch, node: Node, index: int, best: float, is_final: bool
) -> float:
    feature, searcher = search.features.records[unsigned(index)], search.of_thresholds
    if feature.is_subset:
        searcher = search.of_subsets
    elif feature.held < 0:
        searcher = search.of_entries
    return searcher(search, scratch, node, index, best - _BELOW_BEST * (TIE * node.cost), is_final)


@inlined
def score_features(
    search: Search, scratch: Scratch, node: Node, features: Ints, scores: Floats
) -> None:
    """Write each feature's best score in the node. One that cannot win may get less."""
    best, leader = -math.inf, 0
    for i in range(unsigned(len(features))):
        scores[i] = -math.inf
        if best < node.cost or features[i] < leader:  # Else it could at most tie, and lose.
            scores[i] = _search(search, scratch, node, features[i], best, False)
            if scores[i] > best:
                best, leader = scores[i], features[i]


@inlined
def take_best(search: Search, scratch: Scratch, node: Node, count: int) -> bool:
    """Write the best split of the scored features into the node, if they have one."""
    best, feature, nodes = -math.inf, len(scratch.scores), search.nodes
    for i in range(unsigned(count)):
        best = max(best, scratch.scores[i])
    node.gain = node.score = best
    if best == -math.inf:
        return False
    for i in range(unsigned(count)):
        if scratch.scores[i] >= best - TIE * node.cost:
            feature = min(feature, scratch.chosen[i])
    size = search.features.records[feature].level_bytes
    node.feature, node.bits = feature, fetch_add(nodes.taken, BITS, size) if size else 0
    node.threshold = node.next_value = math.inf
    if node.bits + size <= len(nodes.bits):  # Else the tree will be refused.
        _search(search, scratch, node, feature, best, True)
    return True
