"""Sets of flags that exclude each other, as the columns of one category do when it is one-hot."""

from typing import NamedTuple

import numpy as np

from espalier_engine.data.dataset import Dataset

_CHANCE = 0.001  # That a flag would miss all the others' rows by luck.
_FIRST_BYTES = 64


class OneHot(NamedTuple):
    """At most one of these features is 1 in any training row."""

    features: list[int]  # The commonest first.
    is_exhaustive: bool  # Every row has one.


def find_one_hot(dataset: Dataset) -> list[OneHot]:
    """From the commonest flag down, each joins the first set whose rows it never shares."""
    flags = {
        index: np.packbits(values == 1)
        for index, (feature, values) in enumerate(
            zip(dataset.schema.features, dataset.values, strict=True)
        )
        if len(feature.levels) == 2
        or ((feature.low, feature.high) == (0, 1) and not (values % 1 > 0).any())
    }
    counts = {index: int(np.bitwise_count(bits).sum()) for index, bits in flags.items()}
    members, shares = list[list[int]](), np.zeros(len(flags))
    covered = np.zeros((len(flags), (len(dataset) + 7) // 8), np.uint8)
    for index in sorted(flags, key=lambda each: -counts[each]):
        bits, sets = flags[index], np.arange(len(members))
        share = counts[index] / len(dataset)
        is_telling = (1 - shares[sets]).clip(0) ** counts[index] < _CHANCE
        sets = sets[is_telling | np.isclose(shares[sets] + share, 1, 0, 1e-12)]
        for part in (np.flatnonzero(bits)[:_FIRST_BYTES], np.flatnonzero(bits)):  # Most fail early.
            sets = sets[~(covered[sets[:, None], part] & bits[part]).any(axis=1)]
        if not len(sets):
            sets = np.array([len(members)])
            members.append([])
        members[sets[0]].append(index)
        covered[sets[0]] |= bits
        shares[sets[0]] += share
    return [
        OneHot(own, sum(map(counts.__getitem__, own)) == _rows_without_gaps(dataset, own))
        for own in members
        if len(own) > 1
    ]


def _rows_without_gaps(dataset: Dataset, features: list[int]) -> int:
    return int((~np.isnan(dataset.values[features]).any(axis=0)).sum())
