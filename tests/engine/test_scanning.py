"""The scanner's numbers against Python's, which are rounded correctly."""

import math
import random
from decimal import Decimal

import numpy as np
import pytest

from espalier_engine.data.numerals import UNREAD
from espalier_engine.data.scanning import IGNORED, Lexicon, RowForm


def scanned(cells, words=None):
    form = RowForm.of(Lexicon.of([words]), [b"[", b"]"], [0])
    return form.scan(f"[[{'],['.join(cells)}]]".encode())


def near_a_tie(dice):
    """Eighteen digits of a number halfway between two floats, the hardest kind to round."""
    number = dice.choice([dice.random(), 1.0, math.nextafter(1, 0)]) * 2.0 ** dice.randint(-12, 48)
    return f"{(Decimal(number) + Decimal(math.nextafter(number, math.inf))) / 2:.18g}"


@pytest.mark.parametrize(
    ("spell", "share_read"),
    [
        (lambda dice: repr(dice.gauss(0, 10 ** dice.randint(-3, 9))), 0.99),
        (lambda dice: f"{dice.uniform(-1e6, 1e6):.{dice.randint(0, 9)}f}".replace("-0", "0"), 1),
        (lambda dice: f"{dice.getrandbits(dice.randint(1, 70))}E{dice.randint(-30, 30):+}", 0.4),
        (near_a_tie, 0.3),
    ],
)
def test_a_number_is_read_to_the_nearest_float_or_not_at_all(spell, share_read):
    dice = random.Random(0)
    cells = [spell(dice) for _ in range(50_000)]
    values, expected = scanned(cells).values[:, 0], np.array(list(map(float, cells)))
    is_read = values != UNREAD
    assert values[is_read].tobytes() == expected[is_read].tobytes()
    assert is_read.mean() >= share_read


def test_only_a_zero_that_is_no_integer_has_a_sign():
    assert np.signbit(scanned(["-0", "-0.0", "-0e0"]).values[:, 0]).tolist() == [False, True, True]


@pytest.mark.parametrize(
    "cell",
    ["", "-", "+1", "01", "-01", "1.", ".5", "1e", "1e+", "1e999", "NaN", "nul", '"a', "1 2"],
)
def test_scanning_stops_at_what_is_no_cell(cell):
    found = scanned(["1", cell, "2"])
    assert (len(found.values), found.is_whole) == (1, False)


def test_each_feature_has_its_own_words():
    words = [{b'"%d"' % n: float(sign * n) for n in range(1, 500)} for sign in (1, -1)]
    form = RowForm.of(Lexicon.of(words), [b"[", b",", b",", b"]"], [1, IGNORED, 0])
    found = form.scan(b"[%b]" % b",".join(b'["%d",0,"%d"]' % (n, n) for n in range(1, 501)))
    assert found.values.tolist() == [*([n, -n] for n in range(1, 500)), [UNREAD, UNREAD]]


@pytest.mark.parametrize("features", [[0, 0], [0, IGNORED], [0, 2], [0, 1, IGNORED]])
def test_a_form_that_would_leave_a_value_unwritten_is_refused(features):
    with pytest.raises(ValueError, match="each feature once"):
        RowForm.of(Lexicon.of([None, None]), [b"[", b",", b"]"], features)
