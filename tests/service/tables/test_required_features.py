"""The quick reading of JSON rows against the full one, which is the authority."""

import json
import random
from functools import partial

import msgspec
import numpy as np
import orjson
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


def by_the_rules(unread):
    table = unread.read(Need())
    table.plain = lambda wanted: None
    return table


@pytest.mark.parametrize("seed", range(4))
def test_picked_rows_read_as_whole_rows_do(seed):
    dice, picked = random.Random(seed), 0
    for _ in range(150):
        chosen = dice.sample(FEATURES, dice.randint(1, 4))
        encoder = Encoder(Schema(tuple(f for f, _ in chosen), (Target("y"),)), range(len(chosen)))
        cells = {f.name: usual for f, usual in chosen} | {
            "extra": [{"a": [1]}, "text", "é\n", 1e30, False]
        }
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
                encoder, partial(by_the_rules, unread), strict
            )
        assert outcome(encoder, partial(unread.read, Need()), ()) == outcome(
            encoder, partial(by_the_rules, unread), ()
        )
    assert picked > 80


def test_any_float_is_picked_to_the_last_bit():
    bits = np.random.default_rng(0).integers(0, 0x4330 << 48, 20_000)
    numbers, encoder = bits.view(np.float64), Encoder(Schema((Feature("x"),), (Target("y"),)), [0])
    for spelling in ("{!r}", "{:.30e}"):
        text = ",".join(f"[{spelling.format(each)}]" for each in numbers.tolist())
        table = encoder.feature_decoder.decode(msgspec.Raw(f"[{text}]".encode()), ("x",))
        assert (encoder.encode(table).values[0] == numbers).all()


NAMES = ["n", 'a "b"/é', "c"]
ROWS = [
    dict(zip([*NAMES, "note"], cells, strict=True))
    for cells in [(-1.5e3, 10, "oak", "x\\"), (0, None, "é", "}],"), (2, 0.25, 7, None)]
]


def decoder_of_names():
    level = Feature("c", "category", ("7", "oak", "é"))
    features = (Feature(NAMES[0]), Feature(NAMES[1]), level)
    return Encoder(Schema(features, (Target("y"),)), range(3)).feature_decoder


@pytest.mark.parametrize("how", [{}, {"indent": "\t"}, {"ensure_ascii": False}])
def test_rows_are_scanned_however_they_are_spaced_or_escaped(how):
    table = decoder_of_names().scan(json.dumps(ROWS, **how).encode(), (None, None))
    np.testing.assert_array_equal(table.values, [[-1500, 10, 1], [0, np.nan, 2], [2, 0.25, 0]])
    assert list(map(json.loads, table.records())) == ROWS


def test_damaged_text_is_declined_or_read_as_a_json_parser_reads_it():
    dice, decoder, taken = random.Random(0), decoder_of_names(), 0
    harms = [bytes([each]) for each in b'01.eE+-"\\,:[]{} ntu\n\x00\x0b\xff\xc3']
    harms += [b"", b"", b"e999", b"\\ud800", b"true", b',"n":4', b"9" * 400]
    for _ in range(20_000):
        text = bytearray(json.dumps(ROWS, ensure_ascii=dice.random() < 0.5).encode())
        for _ in range(dice.randint(1, 2)):
            at = dice.randrange(len(text))
            text[at : at + dice.randint(0, 1)] = dice.choice(harms)
        if (table := decoder.scan(bytes(text), (None, None))) is not None:
            rows, taken = orjson.loads(text), taken + 1
            for place, name in enumerate(NAMES):
                assert table.cells(place) == [row[name] for row in rows]
            for row, values in zip(rows, table.values[:, :2].tolist(), strict=True):
                for name, value in zip(NAMES, values, strict=False):
                    assert type(row[name]) not in (int, float) or float(row[name]) == value
    assert taken > 500


def test_rows_that_are_unlike_each_other_are_still_read_quickly_and_recorded_as_sent():
    decoder = Encoder(Schema((Feature("a"), Feature("b")), (Target("y"),)), [0, 1]).feature_decoder
    rows = [b'{"a":1.50,"b":2,"more":{"a":9}}', b'{"b": 4, "a": 3}']
    table = decoder.decode(b"[%b]" % b",".join(rows), None)
    assert (table.values.tolist(), table.records()) == ([[1.5, 2], [3, 4]], rows)
    with pytest.raises(Problem, match="not JSON"):
        decoder.decode(b'[{"a":1,"b":2,"more":1e999}]', None).records()


def test_a_row_that_ends_in_many_spaces_is_read_and_one_past_the_limit_is_not_learned():
    decoder = Encoder(Schema((Feature("a"),), (Target("y"),)), [0]).feature_decoder
    assert decoder.scan(b'[{"a":1%b}]' % (b" " * 250_000), (None, None)).values.tolist() == [[1]]
    assert decoder.scan(b'[{"a":1%b}]' % (b" " * 270_000), (None, None)) is None
