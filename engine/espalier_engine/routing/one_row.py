"""Scanning one row and routing it to its leaf, in one kernel to save the cost of a call."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from espalier_engine.data.scanning import RowForm, scan_rows
from espalier_engine.routing.router import Router, child_of, is_outside
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Indices, Ints, SmallInts
from espalier_engine.runtime.kernel import kernel, signed, unsigned
from espalier_engine.runtime.structs import Struct
from espalier_engine.trees.splits import NO_SURROGATES

NOT_PLAIN = -1


@dataclass
class RowRouter(Struct):
    """One tree for rows of one form, with room for a row. So it serves one thread."""

    form: RowForm
    values: Annotated[Floats, "row", "feature"]
    spans: Annotated[Ints, "row", "feature", "start or end"]
    ranges: Annotated[Floats, "low or high", "feature"]
    refuses_gaps: Flags
    # The tree's `Nodes`, which as a tuple would take longer to pass than to walk.
    column: Indices
    threshold: Floats
    left: Indices
    gaps_right: Flags
    level_start: SmallInts
    level_bits: Bytes

    @classmethod
    def of(cls, router: Router, form: RowForm, ranges: Floats, is_complete: Flags) -> Self:
        width = len(router.features)
        if (form.width, ranges.shape, len(is_complete)) != (width, (2, width), width):
            raise ValueError("the form and the ranges must be of the router's features")
        values, spans = np.empty((1, width)), np.empty((1, width, 2), np.int64)
        return cls(form, values, spans, ranges, is_complete | router.has_surrogates, *router.nodes)


@kernel
def leaf_of(text: bytes, router: RowRouter) -> int:
    """The leaf of a list's only row, whose values stay in the router.

    It is `NOT_PLAIN` for a row of another form, or with a cell that is unread or out of range.
    """
    rows, is_whole, has_unread, is_checked = scan_rows(
        text, router.form, router.values, router.spans
    )
    if has_unread or not (rows and is_whole and is_checked):
        return NOT_PLAIN
    row, low, high = router.values[0], router.ranges[0], router.ranges[1]
    for at in range(len(row)):
        if is_outside(row[at], low[at], high[at], router.refuses_gaps[at]):
            return NOT_PLAIN
    node = unsigned(0)
    while router.left[node] != node:
        node = child_of(router, NO_SURROGATES, row, node)  # type: ignore[arg-type]
    return signed(node)
