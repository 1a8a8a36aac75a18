"""The records and arrays through which the search reads a table's features."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from espalier_engine.growth.nodes import Records
from espalier_engine.runtime.arrays import Floats, Indices
from espalier_engine.runtime.structs import Struct

Feature = Any  # A record of `FEATURE`.

FEATURE = np.dtype(
    [
        ("held", np.int64),  # Its line in the values, or -1 if it is sparse.
        ("line", np.int64),  # In the ordering, or -1.
        ("column", np.int64),  # Among the bins, or -1.
        ("level_bytes", np.int64),  # 0 for a feature that is cut by a threshold.
        ("trend", np.int64),
        ("is_subset", np.bool_),
        ("has_gaps", np.bool_),
        ("has_many_levels", np.bool_),
    ],
    align=True,
)
# A cell of a sparse feature that is not 0.
ENTRY = np.dtype([("feature", np.uint32), ("position", np.uint32), ("value", np.float64)])


@dataclass
class Features(Struct):
    records: Annotated[Records, FEATURE]
    values: Annotated[Floats, "line", "row"]  # Of the dense features.
    ordering: Annotated[Indices, "line", "position"]
    entries: Annotated[Records, ENTRY]  # Node by node, and in each by feature and rising value.
