import io
import json
import random
import struct
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

from tests.server import PENGUINS, checked, codes, rows_of
from tests.tables import ARROW, arrow_bytes

FRAME = pl.read_csv(PENGUINS, null_values=["NA", ""])


def post(api, route, body, accept=None, **options):
    headers = ARROW | ({"Accept": accept} if accept else {})
    return api.http.post(
        route, params={"model": api.model} | options, content=body, headers=headers
    )


def written(write, **options):
    write(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


WITH_LEVELS = FRAME.cast({"island": pl.Categorical, "sex": pl.Enum(["male", "unused", "female"])})
BODIES = {
    "stream": lambda: arrow_bytes(FRAME.to_arrow()),
    "batches": lambda: arrow_bytes(WITH_LEVELS.to_arrow(), "lz4", rows_in_batch=50),
    "file": lambda: arrow_bytes(WITH_LEVELS.to_arrow(), "zstd", pa.ipc.new_file),
    "polars stream": lambda: written(WITH_LEVELS.write_ipc_stream),
    "polars file": lambda: written(WITH_LEVELS.write_ipc, compression="zstd"),
}


@pytest.mark.parametrize("form", BODIES)
def test_arrow_trains_and_scores_as_json_does(api, form):
    body, rows = BODIES[form](), FRAME.to_dicts()
    trained = checked(post(api, "/train", body, target="species", folds=0))
    pruned = api.prune()
    assert api.train(rows, target="species")["digest"] == trained["digest"]
    assert api.prune()["digest"] == pruned["digest"]
    for route in ("/predict", "/explain"):
        assert checked(post(api, route, body, version=1)) == api.post(route, rows, version=1)


@pytest.mark.parametrize("labels", [["a", "b"], [False, True], [3, 7], [0.5, 1.5]], ids=str)
def test_an_arrow_answer_holds_what_the_json_one_does(api, labels):
    api.train(rows_of(x=[1, 2], y=labels))
    for cells in ([2, 1, 9], []):
        body = arrow_bytes({"x": pa.array(cells, pa.int8())})
        expected = checked(post(api, "/predict", body))
        for kind, read in (("stream", pa.ipc.open_stream), ("file", pa.ipc.open_file)):
            table = read(
                post(api, "/predict", body, f"application/vnd.apache.arrow.{kind}").content
            ).read_all()
            predictions, *shares, leaves = table.to_pydict().values()
            assert json.dumps(predictions) == json.dumps(expected["predictions"])
            assert list(map(list, zip(*shares, strict=True))) == expected.get("probabilities", [])
            assert leaves == expected["leaf_ids"]
            assert (
                json.loads(table.schema.metadata[b"espalier"])["warnings"] == expected["warnings"]
            )


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (pa.array([date(2025, 1, 1), date(2025, 1, 3), None]), ["2025-01-01", "2025-01-03", None]),
        (
            pa.array(
                [datetime(2025, 1, 1, h, tzinfo=UTC) for h in (1, 2, 3)],
                pa.timestamp("ns", "Asia/Tokyo"),
            ),
            [f"2025-01-01T0{h}:00:00Z" for h in (1, 2, 3)],
        ),
        (pa.array([Decimal("0.10"), Decimal("0.30"), None]), [0.1, 0.3, None]),
        (pa.array([1.0, 2.0, float("nan")], pa.float16()), [1, 2, None]),
        (pa.array([True, False, None]), [True, False, None]),
        (pa.array([5, 7, None]).dictionary_encode(), [5, 7, None]),
        (pa.array(["007", "7", ""], pa.string_view()), ["007", "7", None]),
    ],
    ids=lambda each: str(getattr(each, "type", "")),
)
def test_each_arrow_type_reads_as_its_json_spelling(api, column, cells):
    body = arrow_bytes({"x": column, "y": list("abc")})
    trained = checked(post(api, "/train", body, target="y", folds=0))
    assert checked(post(api, "/predict", body))["predictions"] == list("abc")
    assert trained["digest"] == api.train(rows_of(x=cells, y="abc"))["digest"]


def test_arrow_cells_meet_the_same_rules(api):
    api.train(rows_of(x=[1, 2], y="ab"))
    for column in ([float("inf")], [True], [[1]], [b"1"], pa.array([2**62], pa.timestamp("s"))):
        checked(post(api, "/predict", arrow_bytes({"x": column})), "invalid_cell")
    checked(post(api, "/predict", arrow_bytes({"z": [1]})), "missing_feature")
    answer = checked(post(api, "/predict", arrow_bytes({" X": [2**53 + 1], "ignored": [[1]]})))
    assert codes(answer) == {"inexact_integers", "outside_training_range"}


def test_damaged_arrow_is_never_a_500(api):
    api.train(FRAME.to_dicts(), target="species")
    dice, whole = random.Random(0), arrow_bytes(FRAME.to_arrow())
    for body in (b"", PENGUINS, whole[:-100], whole * 2):
        checked(post(api, "/predict", body), "invalid_arrow")
    for form in BODIES.values():
        sound = form()
        for _ in range(40):
            body = bytearray(sound)
            body[dice.randrange(dice.choice([1500, len(body)]))] = dice.randrange(256)
            assert post(api, "/predict", bytes(body)).status_code in (200, 413, 422)


def test_a_damaged_stream_is_never_stored_as_an_empty_table(api):
    body = arrow_bytes({"x": ["aaaa", "bbb", "cc"]})
    offsets = struct.pack("<4i", 0, 4, 7, 9)
    assert offsets in body
    body = body.replace(offsets, struct.pack("<4i", 0, 99, 7, 9))
    checked(api.http.post("/datasets", content=body, headers=ARROW), "invalid_arrow")
