"""Folds for cross-validation: at random, by whole groups, or forward in time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.model.decision import HeldOut, Scored
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Ints, bounds_of
from espalier_engine.runtime.kernel import kernel


class Dependence(NamedTuple):
    """What ties rows together, so that one left in training would give another away."""

    groups: Ints | None = None
    times: Floats | None = None
    copies: Ints | None = None  # Likewise groups, of rows that repeat each other.

    @property
    def kept_together(self) -> Ints | None:
        return self.copies if self.groups is None else self.groups


INDEPENDENT = Dependence()


class Folds(NamedTuple):
    """Blocks of rows, each tested by one fold. Forward in time, block 0 is only learned from."""

    block: Bytes
    size: int
    is_forward: bool = False
    purged: tuple[Ints, ...] = ()  # Groups that span blocks. No fold learns from one it tests.

    @property
    def method(self) -> str:
        return f"{'forward ' * self.is_forward}{self.size}-fold"

    def tested(self, fold: int) -> Ints:
        return np.flatnonzero(self.block == fold + self.is_forward)

    def pooled(self, values: Sequence[Floats]) -> HeldOut:
        """Join what each fold gave its tested rows, in the order of the rows."""
        rows = np.concatenate([self.tested(fold) for fold in range(self.size)])
        order = rows.argsort()
        return HeldOut(Scored(np.concatenate(values)[order], np.arange(len(rows))), rows[order])

    def learned(self, fold: int) -> Flags:
        """Mark the rows that this fold trains on."""
        kept = self.block <= fold if self.is_forward else self.block != fold
        for groups in self.purged:
            kept &= ~np.isin(groups, groups[self.tested(fold)])
        return np.asarray(kept)


def make_folds(
    dataset: Dataset, count: int, seed: int, dependence: Dependence = INDEPENDENT
) -> Folds | None:
    """Up to `count` folds, or None if no row can be held out."""
    groups, times, copies = dependence
    if times is not None:
        block, spanning = _later_blocks(times, count), [groups, copies]
        folds = Folds(block, int(block.max()), True)
    else:
        together, spanning = dependence.kept_together, [] if groups is None else [copies]
        count = min(count, len(dataset) if together is None else len(np.unique(together)))
        if count < 2:
            return None
        folds = Folds(deal_rows(dataset, count, seed, together).astype(np.uint8), count)
    for each in (each for each in spanning if each is not None):
        # Where every group spans the whole table, as in a panel, new rows will be of them too.
        stricter = folds._replace(purged=(*folds.purged, each))
        if all(stricter.learned(fold).any() for fold in range(folds.size)):
            folds = stricter
    return folds if folds.size else None


def deal_rows(dataset: Dataset, count: int, seed: int, groups: Ints | None = None) -> Ints:
    """Assign each row a part, spreading classes or events, and keeping `groups` together.

    There must be at least `count` rows, or groups.
    """
    random = np.random.RandomState(seed)  # Unlike a Generator's, its stream never changes.
    strata = (dataset.targets[0] * dataset.schema.has_classes).astype(np.int64)
    strata += dataset.has_event & (dataset.exposure is not None)
    if groups is None:
        shuffled, parts = random.permutation(len(dataset)), np.empty(len(dataset), np.int64)
        parts[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(parts)) % count
        return parts
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled, part_of_group = random.permutation(len(sizes)), np.empty(len(sizes), np.int64)
    row_share = 1 / np.maximum(np.bincount(strata), 1)
    _deal_groups(
        shuffled[np.argsort(-sizes[shuffled], kind="stable")],
        bounds_of(sizes),
        strata[np.argsort(group_of_row, kind="stable")],
        row_share,
        np.zeros((count, len(row_share))),
        part_of_group,
    )
    return part_of_group[group_of_row]


def _later_blocks(times: Floats, count: int) -> Bytes:
    """Number the later half of the rows in up to `count` blocks. Rows of one time stay together.

    So every fold learns from at least half as many rows as the model will.
    """
    ends = np.quantile(times, 0.5 + np.arange(count) / (2 * count), method="lower")
    before_last = times[times < times.max()].max(initial=times.min())
    return np.searchsorted(np.unique(np.minimum(ends, before_last)), times).astype(np.uint8)


@kernel
def _deal_groups(
    order: Ints, bounds: Ints, classes: Ints, row_share: Floats, filled: Floats, part_of: Ints
) -> None:
    """Put each group in the part that is shortest of its classes. `filled` is [part, class]."""
    for turn in range(len(order)):
        own, chosen, least = classes[bounds[order[turn]] : bounds[order[turn] + 1]], turn, np.inf
        if turn >= len(filled):
            for part in range(len(filled)):
                crowding = 0.0
                for label in own:
                    crowding += row_share[label] * filled[part, label]
                if crowding < least:
                    chosen, least = part, crowding
        part_of[order[turn]] = chosen
        for label in own:
            filled[chosen, label] += row_share[label]
