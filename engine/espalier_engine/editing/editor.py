"""Editing a tree: setting, growing and snipping its nodes, and refitting what lies beneath."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from espalier_engine.editing.candidates import Candidates
from espalier_engine.editing.regrowth import grown_by_depth, grown_by_recipe
from espalier_engine.growth.grower import fit_sketch
from espalier_engine.model.model import TreeModel
from espalier_engine.pruning.path import weakest_link_path
from espalier_engine.routing.router import Router
from espalier_engine.runtime.arrays import Ints, SmallInts
from espalier_engine.training.folds import Folds
from espalier_engine.training.shaping import Shaping
from espalier_engine.training.study import UNVALIDATED, Finish, Study
from espalier_engine.training.train import Fit, with_scores
from espalier_engine.trees.sketch import Sketch
from espalier_engine.trees.splits import Splits
from espalier_engine.trees.tree import Tree


@dataclass(frozen=True)
class Place:
    """A node that is about to be edited, and the rows that reach it."""

    id: int
    in_sketch: int  # Its position there.
    tree: Tree
    rows: Ints
    was_split: bool
    study: Study

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates(self.study.weighted.only(self.rows), self.study.recipe.growth)


class State(NamedTuple):
    """An editor's settled edits, to which it can be restored."""

    sketch: Sketch
    tree: Tree
    fixed: frozenset[int]
    drafts: tuple[Tree, ...]


class Editor:
    """A tree that is being edited on a study's rows. Nodes are named by their ids."""

    def __init__(self, tree: Tree, grown: Tree, study: Study) -> None:
        """Begin with `tree`, which is `grown` or a pruning of it."""
        shaping, self.study = study.recipe.shaping, study
        self._original, self._grown = tree, grown
        self._tree: Tree | None = None
        self.drawn = tree  # As its editor last saw it: before the edits that are not yet settled.
        self._fixed = set(shaping.fixed.tolist() if shaping else ())
        self._drafts = list(shaping.drafts[:-1] if shaping else ())
        # An id that pruning took away may still be in a draft, so it is not used again.
        last = max(int(each.ids.max()) for each in (tree, *(shaping.drafts if shaping else ())))
        self._sketch = Sketch.of(tree)._replace(last_id=last)

    @property
    def tree(self) -> Tree:
        """The tree as it stands, less the splits that are left with no rows on one side."""
        self._tree = self._tree or self._fitted(self._sketch)
        return self._tree

    @cached_property
    def _alpha(self) -> float:
        """The price at which the original tree was pruned, and so new branches are."""
        path, shaping = weakest_link_path(self._grown), self.study.recipe.shaping
        alpha = float(path.alphas[path.step_holding(self._original)])
        return max(alpha, shaping.alpha if shaping else 0)

    def at(self, node: int) -> Place | None:
        """The node with the rows that now reach it, or None if none does."""
        if node not in self._sketch.ids:
            return None
        tree, in_sketch = self.tree, self._sketch.ids.tolist().index(node)
        if node not in tree.ids:  # Its own split may be what is left with an empty side.
            tree = self._fitted(self._sketch.snipped(in_sketch))
        if node not in tree.ids:
            return None
        leaves = Router(tree).route_dataset(self.study.dataset)
        rows = np.flatnonzero(tree.within(tree.place_of(node))[leaves])
        return Place(node, in_sketch, tree, rows, bool(self._sketch.left[in_sketch]), self.study)

    def snip(self, place: Place) -> None:
        self._change(place, self._sketch.snipped(place.in_sketch), by_hand=True)

    def grow(self, place: Place, max_depth: int | None) -> int:
        """Grow a node afresh, and return how many splits that made."""
        (branch,) = self._branches(place, [place.rows], 0, max_depth)
        self._change(place, self._sketch.grafted(place.in_sketch, branch), False)
        self._fixed.discard(place.id)
        self._drafts = [
            each.with_splits(each.ids[each.is_split] != place.id) for each in self._drafts
        ]
        return len(branch.left) // 2

    def set_split(self, place: Place, split: Splits, keeps_below: bool) -> None:
        """Give a node this split, above either its present branches or two leaves."""
        node = place.in_sketch
        if keeps_below and place.was_split:
            self._drafts.append(self.tree)
            self._change(place, self._sketch.with_split(node, split), by_hand=True)
        else:
            self._change(place, self._sketch.grafted(node, Sketch.stump(split)), by_hand=True)
        self._fixed.add(place.id)

    def grow_sides(self, place: Place, stump: Tree, max_depth: int | None) -> int:
        """Grow both sides of a split that has just been set. Return how many splits that made."""
        goes_to = Router(stump).route_dataset(self.study.dataset, place.rows)
        branches = self._branches(
            place, [place.rows[goes_to == side] for side in (1, 2)], 1, max_depth
        )
        sketch = self._sketch
        for child, branch in enumerate(branches, sketch.left[place.in_sketch]):
            sketch = sketch.grafted(child, branch)
        self._change(place, sketch, by_hand=True)
        return sum(len(branch.left) // 2 for branch in branches)

    def settle(self) -> tuple[SmallInts, SmallInts]:
        """Forget the splits that are not made. Return their ids: of all, and of the hand-set."""
        sketch, self.drawn = self._sketch, self.tree
        self._sketch = Sketch.of(self.tree)._replace(last_id=sketch.last_id)
        splits = sketch.split_nodes()
        dropped = splits[~np.isin(sketch.ids[splits], self.tree.ids)]
        return sketch.ids[dropped], sketch.ids[dropped[sketch.by_hand[dropped]]]

    def saved(self) -> State:
        """The settled edits, with none of the rows."""
        return State(self._sketch, self.tree, frozenset(self._fixed), tuple(self._drafts))

    def restore(self, state: State) -> None:
        self._sketch, self._tree, self.drawn = state.sketch, state.tree, state.tree
        self._fixed, self._drafts = set(state.fixed), list(state.drafts)

    def fix_all(self) -> None:
        """Keep every split in the folds, for a tree that was grown on other rows."""
        self._fixed, self._drafts = set(self.tree.ids[self.tree.is_split].tolist()), []

    def finished(self, shrinkage: float, folds: Folds | None) -> tuple[Fit, Study]:
        """The edited tree as it is served, validated by repeating the edits in each fold."""
        shaping, recipe, finish = self._shaping(), self.study.recipe, Finish(shrinkage)
        study = replace(self.study, recipe=replace(recipe, shaping=shaping))
        served, validation = study.smoothing(shrinkage).of(self.tree), UNVALIDATED
        if folds:
            validation = study.validation(study.predict(folds, finish), folds.method, True)
        model = TreeModel(study.dataset.schema, (served,), recipe.decision)
        fit = Fit(model, self.tree, finish, validation=validation, shaping=shaping)
        return with_scores(fit, study), study

    def _fitted(self, sketch: Sketch) -> Tree:
        return fit_sketch(self.study.weighted, self.study.recipe.growth, sketch)

    def _branches(
        self, place: Place, sides: list[Ints], below: int, max_depth: int | None
    ) -> list[Sketch]:
        if max_depth is not None:
            return [Sketch.of(grown_by_depth(self.study, rows, max_depth)) for rows in sides]
        tree, node = place.tree, place.tree.place_of(place.id)
        depth, others = int(tree.depths[node]) + below, tree.n_leaves - int(tree.leaves_below[node])
        return list(map(Sketch.of, grown_by_recipe(self.study, sides, depth, others, self._alpha)))

    def _change(self, place: Place, sketch: Sketch, by_hand: bool) -> None:
        self._sketch, self._tree = sketch.marked(place.in_sketch, by_hand), None
        node = place.tree.place_of(place.id)
        while (node := place.tree.parent[node]) >= 0:
            self._fixed.add(int(place.tree.ids[node]))

    def _shaping(self) -> Shaping:
        """Keep only the drafts in which some split that is still free was grown."""
        ids = self.tree.ids[self.tree.is_split]
        is_fixed, drafts = np.isin(ids, list(self._fixed)), []
        free = ids[~is_fixed]
        for draft in self._drafts:
            if (is_own := np.isin(free, draft.ids[draft.is_split])).any():
                drafts.append(draft)
                free = free[~is_own]
        return Shaping(ids[is_fixed], (*drafts, self.tree), self._alpha)
