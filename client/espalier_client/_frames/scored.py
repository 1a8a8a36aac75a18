"""Predictions and explanations as a frame, from the server's answer in Arrow."""

import json
from typing import Any

import pandas as pd
import pyarrow as pa

from espalier_client._frames.columns import DataFrame, Entry


def scored_frame(stream: bytes, table: Any) -> tuple[DataFrame, Entry]:
    """Return the answer's rows on the index of the table that was sent, and its heading."""
    answer = pa.ipc.open_stream(stream).read_all()
    index = table.index if isinstance(table, pd.DataFrame) else None
    return on_index(answer, index), json.loads(answer.schema.metadata[b"espalier"])


def on_index(rows: pa.Table | pa.RecordBatch, index: Any) -> DataFrame:
    """Return Arrow's rows as a frame that owns its cells. Without an index they count from 0."""
    frame = rows.to_pandas().copy()
    return frame if index is None else frame.set_axis(index)
