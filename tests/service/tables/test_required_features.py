"""The quick reading of JSON rows against the full one, which is the authority."""

import json
import random

import msgspec
import numpy as np
import pytest

from espalier.contract.problems import Problem
from espalier.tables.cells.encoding import Encoder
from espalier.tables.formats.json_rows import JsonRows
from espalier.tables.formats.source import Need
from espalier_engine.data.schema import Feature, Schema, Target

DAY = 86_400e6
FEATURES = [
    (Feature("n", low=-5, high=1e300), [1, 2.5, None, -0.0, 5e-324, 0.1 + 0.2]),
    (Feature("wide", low=-1e308, high=1e308), [1e-5, 123456789.12345679, 2**53 - 1]),
    (Feature("gappy", low=-1e4, high=9, missing_values=("-999", "none")), [3, -999, "None", "4"]),
    (
        Feature("d", "date", low=0, high=30_000 * DAY),
        ["2025-04-03", "2025-04-03T01:00+02:00", "NA"],
    ),
    (Feature("c", "category", ("1", "2.5", "Oak", "oak", "true")), ["oak", " Oak", 1, True, None]),
    (Feature("o", "category", ("n/a", "x"), missing_values=("n/a",), ordered=True), ["x", "n/a"]),
]
ODD = [-6, 2**53 + 1, 2**64 + 1, 1e20, 1.0, 2.5, -999.0, True, [1]]
ODD += ["7", "", "NA", "OAK", "ash", "-9.99e2", "9999-01-01"]


def outcome(encoder, read, strict):
    try:
        encoded = encoder.encode(read(), strict=strict)
    except Problem as problem:
        return problem.code, problem.detail, problem.errors
    values = np.where(np.isnan(encoded.values), None, encoded.values).tolist()
    gaps = {place: flags.tolist() for place, (_, flags) in encoded.gaps.items()}
    return values, encoded.notices, encoded.unseen, gaps


@pytest.mark.parametrize("seed", range(4))
def test_picked_rows_read_as_whole_rows_do(seed):
    dice, picked = random.Random(seed), 0
    for _ in range(150):
        chosen = dice.sample(FEATURES, dice.randint(1, 4))
        encoder = Encoder(Schema(tuple(f for f, _ in chosen), (Target("y"),)), range(len(chosen)))
        cells = {f.name: usual for f, usual in chosen} | {"extra": [{"a": [1]}, "text"]}
        names = dice.sample(list(cells), len(cells))
        rows = [
            [dice.choice(ODD if dice.random() < 0.1 else cells[name]) for name in names]
            for _ in range(dice.randrange(4))
        ]
        columns = dice.choice([None, tuple(names)])
        rows = rows if columns else [dict(zip(names, row, strict=True)) for row in rows]
        unread = JsonRows(msgspec.Raw(json.dumps(rows).encode()), columns)
        if (table := encoder.feature_decoder.decode(*unread)) is not None:
            picked += 1
            strict = dice.choice([(), ("unseen_category", "outside_training_range")])
            assert outcome(encoder, lambda table=table: table, strict) == outcome(
                encoder, lambda unread=unread: unread.read(Need()), strict
            )
    assert picked > 100


def test_any_float_is_picked_to_the_last_bit():
    bits = np.random.default_rng(0).integers(0, 0x4330 << 48, 20_000)
    numbers, encoder = bits.view(np.float64), Encoder(Schema((Feature("x"),), (Target("y"),)), [0])
    for spelling in ("{!r}", "{:.30e}"):
        text = ",".join(f"[{spelling.format(each)}]" for each in numbers.tolist())
        table = encoder.feature_decoder.decode(msgspec.Raw(f"[{text}]".encode()), ("x",))
        assert (encoder.encode(table).values[0] == numbers).all()
