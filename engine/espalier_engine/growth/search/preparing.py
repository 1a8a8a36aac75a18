"""A dataset's rows, sorted or binned for the search."""

import threading
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from espalier_engine.data.dataset import Dataset
from espalier_engine.data.schema import Schema
from espalier_engine.data.sparse import SparseValues, ValuesBuilder
from espalier_engine.growth.nodes import Records
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.growth.search.bins import Bins, bin_features
from espalier_engine.growth.search.features import ENTRY, FEATURE
from espalier_engine.growth.search.ordering import ordered_features, restrict, sort_features
from espalier_engine.growth.search.sparse import NO_ENTRIES
from espalier_engine.runtime.arrays import Flags, Indices, SmallInts
from espalier_engine.runtime.errors import InfeasibleError
from espalier_engine.runtime.kernel import kernel, unsigned
from espalier_engine.runtime.threads import ONE_THREAD, Threads
from espalier_engine.trees.steps import Multiples
from espalier_engine.trees.tree import level_bytes

MANY_LEVELS = 10  # A category with more pays `category_penalty`.

_PREPARING = threading.Lock()


class Prepared(NamedTuple):
    """Some rows of a dataset, sorted or binned for the search. Growing a tree uses it up."""

    table: SparseValues
    rows: Indices
    ordering: Indices
    bins: Bins | None = None
    entries: Records = NO_ENTRIES

    def whole(self) -> "Prepared":
        """A copy for one tree to use up."""
        ordering = self.ordering.copy() if len(self.ordering) else self.ordering
        entries = self.entries.copy() if len(self.entries) else NO_ENTRIES
        return Prepared(self.table, self.rows.copy(), ordering, self.bins, entries)

    def only(self, kept: Flags) -> "Prepared":
        """A copy with only the `kept` positions, which needs no sorting."""
        if (count := int(np.count_nonzero(kept))) == len(kept):
            return self.whole()
        rows, renumbered = np.empty(count + 1, np.uint32), np.empty(len(kept), np.int32)
        _renumber(self.rows, kept, rows, renumbered)
        entries = self.entries
        if len(entries):
            entries = entries[kept[entries["position"]]]
            entries["position"] = renumbered[entries["position"]]
        ordering = restrict(self.ordering, renumbered, count)
        return Prepared(self.table, rows[:count], ordering, self.bins, entries)


@kernel
def _renumber(rows: Indices, kept: Flags, kept_rows: Indices, renumbered: SmallInts) -> None:
    """List the kept rows, and give each position its new one, or -1."""
    count = 0
    for position in range(unsigned(len(rows))):
        kept_rows[unsigned(count)] = rows[position]
        renumbered[position] = (count + 1) * kept[position] - 1
        count += kept[position]


def on_steps(dataset: Dataset, steps: tuple[float, ...]) -> Dataset:
    """The dataset, with each value of a feature that has a step rounded up to its multiple.

    A value is at most a multiple just when its rounded value is. So the cuts of this table are
    the cuts of the true one at the multiples, and no searcher need know of steps.
    """
    if not any(steps):
        return dataset
    table = dataset.columns
    builder = ValuesBuilder(len(dataset), len(table.dense))
    for index, (feature, step) in enumerate(zip(dataset.schema.features, steps, strict=True)):
        held = table.held(index)
        if step:
            multiples, size = Multiples(step), float(np.fmax.reduce(np.abs(held.cells), initial=0))
            if not multiples.are_exact_up_to(size):
                raise InfeasibleError(
                    f"steps: {feature.name} reaches {size:g}, where multiples of {step} need over "
                    "15 digits. Give a larger step, or one with fewer digits."
                )
            held = held._replace(cells=multiples.above(held.cells))
        builder.add(held, table.line[index] < 0)
    return replace(dataset, values=builder.built())


def _as_searched(dataset: Dataset, options: GrowthOptions) -> Dataset:
    """The dataset, with any sparse feature written out that these options need whole."""
    if options.missing == "surrogate" or options.search == "lookahead" or options.is_dense:
        return dataset.densified()
    if options.splitter == "histogram" and len((table := dataset.columns).rows):
        # With a bin for each value, the search of a feature's entries is that of its histogram.
        is_binned = np.diff(table.bounds) >= options.max_bins
        for feature in np.flatnonzero(is_binned).tolist():
            is_binned[feature] = len(table.held(feature).tally()[0]) > options.max_bins
        return dataset.densified(is_binned)
    return dataset


def prepare(dataset: Dataset, options: GrowthOptions, threads: Threads) -> Prepared:
    """Sort or bin all of a dataset's rows, as these options need."""
    dataset = _as_searched(on_steps(dataset, options.steps), options)
    bins = bin_features(dataset, options, threads) if options.splitter == "histogram" else None
    ordering = np.empty((0, len(dataset)), np.uint32)
    # Surrogates are always found exactly.
    if not (bins or options.has_random_cuts or options.is_preset) or options.missing == "surrogate":
        ordering = sort_features(dataset, threads)
    rows = np.arange(len(dataset), dtype=np.uint32)
    return Prepared(dataset.columns, rows, ordering, bins, _sort_entries(dataset.columns))


def _sort_entries(table: SparseValues) -> Records:
    if not len(table.rows):
        return NO_ENTRIES
    entries = np.empty(len(table.rows), ENTRY)
    entries["feature"], entries["position"] = table.owners, table.rows
    entries["value"] = table.numbers
    return entries[np.lexsort((entries["value"], entries["feature"]))]


def prepared_once(
    dataset: Dataset, options: GrowthOptions, threads: Threads = ONE_THREAD
) -> Prepared:
    """`prepare`, cached on the dataset for many trees. Each grows on a part that `only` copies."""
    key = (
        options.splitter,
        options.max_bins,
        options.thresholds,
        options.missing,
        options.search,
        options.has_random_cuts,
        options.is_preset,
        options.is_dense,
        options.steps,
    )
    with _PREPARING:
        if key not in dataset.derived:
            dataset.derived[key] = prepare(dataset, options, threads)
        return cast(Prepared, dataset.derived[key])


def describe_features(schema: Schema, options: GrowthOptions, prepared: Prepared) -> Records:
    """A `FEATURE` record for each feature."""
    features, table = np.ones(len(schema.features), FEATURE), prepared.table
    ordered = ordered_features(schema, table)
    features["held"] = table.line
    features["line"], features["column"] = -1, prepared.bins.column if prepared.bins else -1
    features["level_bytes"], features["trend"] = level_bytes(schema), options.trends or 0
    features["is_subset"] = [each.takes_subsets for each in schema.features]
    features["has_many_levels"] = [len(each.levels) > MANY_LEVELS for each in schema.features]
    if len(prepared.ordering):  # Copies of a root, as in a rollout, all end alike.
        last_rows = prepared.rows[prepared.ordering[:, -1] >> 1]
        features["line"][ordered] = np.arange(len(ordered))
        features["has_gaps"][ordered] = np.isnan(table.dense[table.line[ordered], last_rows])
    if options.for_dataset_only:  # Any of its rows may be routed, and not only the prepared ones.
        features["has_gaps"][table.line >= 0] = [np.isnan(each).any() for each in table.dense]
    return features
