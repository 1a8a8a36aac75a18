"""A JSON list of rows scanned straight into a model's features, with no object for any cell.

A program writes all its rows alike, so the text between cells is compared rather than parsed. The
scanner reads numbers, null and the words that it is given, and marks any other cell `UNREAD`. It
stops at a row of another form, which leaves the text to a JSON parser.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from espalier_engine.data.numerals import LOST, UNREAD, byte_at, read_number
from espalier_engine.runtime.arrays import Bytes, Flags, Floats, Ints, bounds_of
from espalier_engine.runtime.kernel import inlined, kernel, routine, signed, unsigned
from espalier_engine.runtime.structs import Struct

IGNORED = -1

_BRACKET, _END_BRACKET, _COMMA, _QUOTE, _BACKSLASH, _SPACE = b'[],"\\ '
_SPACES = sum(1 << each for each in b" \t\n\r")
_NULL, _TRUE, _FALSE = (np.frombuffer(word, np.uint8) for word in (b"null", b"true", b"false"))
_GOLDEN = 0x61C8864680B583EB


def _end_to_end(texts: Sequence[bytes]) -> tuple[Bytes, Ints]:
    lengths = np.array(list(map(len, texts)), np.int64)
    return np.frombuffer(bytearray().join(texts), np.uint8), bounds_of(lengths)


@dataclass
class Lexicon(Struct):
    """What each feature's cells mean, with a hash table of their words."""

    takes_numbers: Flags
    letters: Bytes
    bounds: Ints
    features: Ints
    meanings: Floats
    slots: Ints  # A word, or -1.

    @classmethod
    def of(cls, words: Sequence[Mapping[bytes, float] | None]) -> Self:
        """Take each feature's words, as JSON spells them, or None where it takes numbers."""
        lexicon = cls(
            np.array([own is None for own in words], np.bool_),
            *_end_to_end([word for own in words for word in own or ()]),
            features := np.repeat(np.arange(len(words)), [len(own or ()) for own in words]),
            np.array([meaning for own in words if own for meaning in own.values()], np.float64),
            np.full(4 << len(features).bit_length(), -1),
        )
        _fill_slots(lexicon, lexicon.letters.tobytes())
        return lexicon


class Scanned(NamedTuple):
    values: Floats  # [row, feature]
    spans: Ints  # [row, feature, start or end]: where each cell lies in the text.
    is_whole: bool  # False if any other text follows these rows.
    has_unread: bool
    is_checked: bool  # False if an unknown string has an escape or is not ASCII.


@dataclass
class RowForm(Struct):
    """How rows are written: the text around their cells, and the feature that each cell holds."""

    lexicon: Lexicon
    letters: Bytes
    bounds: Ints
    features: Ints

    @classmethod
    def of(cls, lexicon: Lexicon, around: Sequence[bytes], features: Sequence[int]) -> Self:
        held = sorted(each for each in features if each != IGNORED)
        if held != list(range(len(lexicon.takes_numbers))) or len(around) != len(features) + 1:
            raise ValueError("a row must hold each feature once")
        return cls(lexicon, *_end_to_end(around), np.array(features, np.int64))

    @property
    def width(self) -> int:
        return len(self.lexicon.takes_numbers)

    def scan(self, text: bytes, most: int | None = None) -> Scanned | None:
        """Scan the rows of this form that begin a text, if there are any."""
        most = most or len(text) // (len(self.letters) + len(self.features) + 1)
        width = self.width
        values, spans = np.empty((most, width)), np.empty((most, width, 2), np.int64)
        rows, is_whole, has_unread, is_checked = scan_rows(text, self, values, spans)
        if rows < most:
            values, spans = values[:rows], spans[:rows]
        return Scanned(values, spans, is_whole, has_unread, is_checked) if rows else None


@kernel
def scan_rows(
    text: bytes, form: RowForm, values: Floats, spans: Ints
) -> tuple[int, bool, bool, bool]:
    at, rows, has_unread, is_checked = 0, 0, False, True
    while rows < len(values) and byte_at(text, at) == (_COMMA if rows else _BRACKET):
        at = _past_spaces(text, at + 1)
        for cell, feature in enumerate(form.features):
            start = _past(text, at, form.letters, form.bounds[cell], form.bounds[cell + 1])
            value, at, is_valid = _cell(text, start, form.lexicon, feature)
            is_checked &= is_valid
            if feature != IGNORED:
                place = unsigned(feature)
                values[rows, place] = value
                spans[rows, place, 0], spans[rows, place, 1] = start, at
                has_unread |= value == UNREAD
        at = _past_spaces(text, _past(text, at, form.letters, form.bounds[-2], form.bounds[-1]))
        rows += at < LOST
    is_whole = at == len(text) - 1 and text[at] == _END_BRACKET
    return rows, is_whole, has_unread, is_checked


@inlined
def _cell(text: bytes, start: int, lexicon: Lexicon, feature: int) -> tuple[float, int, bool]:
    """A cell's value for this feature, its end, and whether it is surely valid."""
    first, is_valid = byte_at(text, start), True
    if first == _QUOTE:
        end, is_valid = _string(text, start)
    elif first == _NULL[0]:
        return math.nan, _past(text, start, _NULL, 0, len(_NULL)), True
    elif first == _TRUE[0] or first == _FALSE[0]:
        word = _TRUE if first == _TRUE[0] else _FALSE
        end = _past(text, start, word, 0, len(word))
    else:
        number, end = read_number(text, start)
        if feature == IGNORED or lexicon.takes_numbers[unsigned(feature)]:
            return number, end, True
    if feature != IGNORED and end < LOST:
        known = lexicon.slots[_slot(lexicon, feature, text, start, end)]
        if known >= 0:
            return lexicon.meanings[known], end, True
    return UNREAD, end, is_valid


@routine
def _string(text: bytes, start: int) -> tuple[int, bool]:
    """The end of the string that begins here, and whether it is ASCII with no escape."""
    at, is_plain = start + 1, True
    while byte_at(text, at) != _QUOTE:
        if byte_at(text, at) < _SPACE:
            return LOST, False
        if byte_at(text, at) == _BACKSLASH or byte_at(text, at) > 127:
            at, is_plain = at + (byte_at(text, at) == _BACKSLASH), False
        at += 1
    return at + 1, is_plain


@inlined
def _past(text: bytes, at: int, letters: Bytes, start: int, end: int) -> int:
    """The place after `letters[start:end]` if they come next, or else `LOST`."""
    if at + end - start > len(text):
        return LOST
    for letter in range(start, end):
        if text[unsigned(at + letter - start)] != letters[unsigned(letter)]:
            return LOST
    return at + end - start


@inlined
def _past_spaces(text: bytes, at: int) -> int:
    while byte_at(text, at) <= _SPACE and _SPACES >> byte_at(text, at) & 1:
        at += 1
    return at


@routine
def _slot(lexicon: Lexicon, feature: int, text: bytes, start: int, end: int) -> int:
    """The slot that holds this word of a feature, or else the free one where it belongs."""
    mixed, last = unsigned(feature), len(lexicon.slots) - 1
    for at in range(start, end):
        mixed = (mixed ^ text[unsigned(at)]) * unsigned(_GOLDEN)
    slot = signed(mixed >> unsigned(32)) & last
    while lexicon.slots[slot] >= 0:
        word = lexicon.slots[slot]
        past = _past(text, start, lexicon.letters, lexicon.bounds[word], lexicon.bounds[word + 1])
        if past == end and lexicon.features[word] == feature:
            break
        slot = (slot + 1) & last
    return slot


@kernel
def _fill_slots(lexicon: Lexicon, letters: bytes) -> None:
    for word, feature in enumerate(lexicon.features):
        start, end = lexicon.bounds[word], lexicon.bounds[word + 1]
        lexicon.slots[_slot(lexicon, feature, letters, start, end)] = word
