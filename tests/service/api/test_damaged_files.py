"""Files that were damaged on their way. ESPALIER_TEST_EXAMPLES sets how many of each format."""

import io
import os
import random
import re
import zipfile
from datetime import date, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from espalier_client._estimators import estimator_file
from tests.server import Server, checked
from tests.service.api.fuzzing import Fuzzer, stored
from tests.service.exchange.test_import import (
    LEVELS,
    catboost_of,
    lightgbm_of,
    training,
    xgboost_of,
)
from tests.service.exchange.test_rates import repacked
from tests.service.tables.saving import CSV, FEATHER, PARQUET, STREAM, as_parquet, response_to, send
from tests.service.tables.test_files import NAMES, ROWS, SAVED
from tests.tables import arrow_bytes

EXAMPLES = int(os.environ.get("ESPALIER_TEST_EXAMPLES", "15"))
NUMBERS = [b"0", b"-1", b"1", b"99", b"2147483648", b"1e400", b"nan", b"0.5", b"9" * 30, b""]
MARKS = [b'"', b"\0", b"\r", b"\n", b",", b";", b"[", b"{", b"\xff" * 4, b"\xff\xff\xff\x7f"]

ARCHIVES = ["surrogates", "survival", "card", "boosting"]

TYPED = pa.table(
    dict(zip(NAMES, zip(*ROWS, strict=True), strict=True))
    | {
        "amount": [Decimal(row[1]) / 100 for row in ROWS],
        "at": [time(row[1] % 24) for row in ROWS],
        "wait": [timedelta(seconds=row[1]) for row in ROWS],
        "born": pa.array([date(1990, 1, 1)] * len(ROWS)).cast(pa.timestamp("ms", "UTC")),
        "level": pa.array([row[3] for row in ROWS]).dictionary_encode(),
    }
)
TABLES = {way: SAVED[way] for way in ("german", "unicode text", "padded", "xlsx", "lines")} | {
    "parquet": (as_parquet(TYPED, row_group_size=30, compression="none"), PARQUET),
    "deltas": (
        as_parquet(TYPED, use_dictionary=False, column_encoding={"city": "DELTA_BYTE_ARRAY"}),
        PARQUET,
    ),
    "stream": (arrow_bytes(TYPED), STREAM),
    "feather": (arrow_bytes(TYPED, "zstd", pa.ipc.new_file, 30), FEATHER),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A process of its own, since a library may abort on what it reads."""
    with Server(tmp_path_factory.mktemp("store")) as running:
        checked(running.http.post("/decisions/search", json={}))  # Which makes the database.
        yield running


def damaged(sound, dice):
    """Spoil a few bytes: of an archive, mostly in one of its files, which then still unpacks."""
    if sound.startswith(b"PK") and dice.random() < 0.9:
        with zipfile.ZipFile(io.BytesIO(sound)) as old:
            parts = {name: old.read(name) for name in old.namelist()}
        spoiled = dice.choices(list(parts), [len(each) ** 0.5 for each in parts.values()])[0]
        with zipfile.ZipFile(file := io.BytesIO(), "w") as new:
            for name, part in parts.items():
                new.writestr(name, damaged(part, dice) if name == spoiled else part)
        return file.getvalue()
    body = bytearray(sound)
    for _ in range(dice.choice([1, 1, 2, 5])):
        at = dice.randrange(len(body) + 1)
        number = re.compile(rb"-?[0-9][0-9.]*").search(body, at)
        start, stop, new = dice.choice(
            [
                (at, at + 1, dice.randbytes(1)),
                (at, at + len(mark := dice.choice(MARKS)), mark),
                (*(number.span() if number else (at, at)), dice.choice(NUMBERS)),
                (at, at + dice.choice([0, 1, 50, len(body)]), dice.choice([b"", mark])),
            ]
        )
        body[start:stop] = new
    return bytes(body)


def is_accepted(server, api, route, body, media_type=CSV, **options):
    before, response = stored(server.store), response_to(api, route, body, media_type, **options)
    assert response.status_code < 500, (route, body, server.log()[-3000:])
    assert response.is_success or stored(server.store) == before, response.text
    return response.is_success


@pytest.mark.parametrize("way", TABLES)
def test_a_damaged_table_gets_no_500_and_stores_nothing_if_it_is_refused(server, api, way):
    (sound, media_type), dice = TABLES[way], random.Random(0)
    sound = sound.encode() if isinstance(sound, str) else sound
    assert is_accepted(server, api, "/train", sound, media_type)
    for _ in range(EXAMPLES):
        body = damaged(sound, dice)
        is_accepted(server, api, "/predict", body, media_type, version=1, record=True)
        is_accepted(server, api, "/train", body, media_type)


def test_no_damage_to_a_parquet_footer_aborts_the_server(server, api):
    sound = as_parquet({"x": [1, 2], "y": ["a", "b"]}, store_schema=False)
    assert is_accepted(server, api, "/train", sound, PARQUET)
    end = len(sound) - 8
    answers = {
        response_to(
            api, "/predict", sound[:at] + bytes([sound[at] ^ 2]) + sound[at + 1 :], PARQUET
        ).status_code
        for at in range(end - int.from_bytes(sound[end:-4], "little"), end)
    }
    assert (min(answers), max(answers) // 100) == (200, 4)


@pytest.mark.parametrize(
    ("column", "is_read"),
    [
        (pa.array([Decimal("1.5"), Decimal("2.5")], pa.decimal32(5, 1)), True),
        (pa.array([Decimal("1.5"), Decimal("2.5")], pa.decimal64(12, 1)), True),
        (pa.array([1, 2], pa.decimal128(38, 0)).view(pa.decimal128(38, 5000)), False),
        (pa.array([2**62, 1]).view(pa.timestamp("s")), False),
    ],
    ids=["decimal32", "decimal64", "too many decimals", "no such year"],
)
def test_a_rare_arrow_type_is_read_or_refused(server, api, column, is_read):
    body = arrow_bytes(pa.table({"x": column, "z": [1, 2], "y": ["a", "b"]}))
    assert is_accepted(server, api, "/train", body, STREAM, features="x") == is_read
    assert is_accepted(server, api, "/train", "z,y\n1,a\n2,b\n")
    assert is_accepted(server, api, "/predict", body, STREAM, record=True) == is_read


def test_a_null_byte_as_the_separator_is_refused(server, api):
    assert not is_accepted(server, api, "/train", "x,y\n1,a\n2,b\n", separator="\0")


@pytest.fixture(scope="module")
def models(server, tmp_path_factory):
    path = tmp_path_factory.mktemp("catboost") / "model.json"
    catboost_of("number", *training("number"), path)
    task, (table, outcome) = "three classes", training("number")
    boosted = HistGradientBoostingRegressor(max_iter=3).fit(table, outcome)
    found = {
        "xgboost": bytes(xgboost_of(task, *training(task, LEVELS)).save_raw("json")),
        "lightgbm": lightgbm_of(task, *training(task, LEVELS)).model_to_string().encode(),
        "catboost": path.read_bytes(),
        "scikit-learn": estimator_file(boosted, {})[0],
    }
    fuzzer = Fuzzer(server.http, seed=0)
    for kind in ARCHIVES:
        fuzzer.make(kind)
        found[kind] = server.http.get(f"/models/{kind}/versions/1/export?format=espalier").content
    return found


@pytest.mark.parametrize("kind", ["xgboost", "lightgbm", "catboost", "scikit-learn", *ARCHIVES])
def test_a_damaged_model_is_refused_or_else_serves(server, api, models, kind):
    dice, format_ = random.Random(0), "espalier" if kind in ARCHIVES else kind
    binary = "application/octet-stream"
    assert is_accepted(server, api, "/import", models[kind], binary, format=format_)
    for _ in range(EXAMPLES):
        if is_accepted(server, api, "/import", damaged(models[kind], dice), binary, format=format_):
            row = dict.fromkeys(each["name"] for each in api.get()["features"])
            checked(api.http.post("/predict", json={"model": api.model, "rows": [row]}))
            for part in ("rules", "scorecard", "report", "cutoffs", "export?format=onnx"):
                response = api.http.get(f"/models/{api.model}/versions/latest/{part}")
                assert response.status_code < 500, server.log()[-3000:]


@pytest.mark.parametrize(
    ("array", "first"),
    [("held_out.shares", -1e181), ("fitted.shares", 0.999), ("held_out.totals", float("nan"))],
)
def test_an_archive_with_impossible_scores_is_refused(server, api, models, array, first):
    source, binary = server.api("boosting"), "application/octet-stream"
    sound = repacked(source, lambda *_: None)
    send(api, "/import", sound, binary, format="espalier")
    body = repacked(source, lambda _, arrays: arrays[array].put(0, first))
    send(api, "/import", body, binary, fails="invalid_model", format="espalier")
