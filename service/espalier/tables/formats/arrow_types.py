"""Arrow's many types, as the few that cells are held in."""

from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from espalier.contract.problems import Problem, shown
from espalier.tables.cells.arrays import FIRST_MOMENT, LAST_MOMENT, MIXED
from espalier_engine.runtime.arrays import Ints

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_VIEWS = (pa.string_view(), pa.binary_view())
_BYTES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# pandas counts periods from 1970: NumPy's unit, the units in a period, and those before the first.
_PERIODS = {"Y-DEC": ("Y", 1, 0), "A-DEC": ("Y", 1, 0), "Q-DEC": ("M", 3, 0), "M": ("M", 1, 0)}
_PERIODS |= {"W-SUN": ("D", 7, 10), "D": ("D", 1, 0), "h": ("h", 1, 0), "min": ("m", 1, 0)}


def is_number(field: pa.Field) -> bool:
    return (types.is_integer(field.type) or types.is_floating(field.type)) and not _period(field)


def readable(field: pa.Field, array: pa.Array) -> pa.Array:
    """Cast a column's array to numbers, decimals, booleans, text or timestamps."""
    kind = array.type
    if types.is_dictionary(kind):
        is_viewed = kind.value_type in _VIEWS  # Views cannot be taken.
        entries = array.dictionary.cast(pa.large_string()) if is_viewed else array.dictionary
        return readable(field, entries.take(array.indices))
    if period := _period(field):
        return _moments(field, _starts(field, getattr(array, "storage", array), period))
    if types.is_timestamp(kind) or types.is_date(kind):
        return _moments(field, array)
    if types.is_duration(kind):
        seconds = pc.divide(
            array.cast(pa.int64()).cast(pa.float64(), safe=False), _PER_SECOND[kind.unit]
        )
        signs = pc.if_else(pc.less(seconds, 0), "-PT", "PT")
        texts = pc.abs(seconds).cast(pa.decimal128(25, 6), safe=False).cast(pa.string())
        return pc.binary_join_element_wise(signs, texts, "S", "")
    if types.is_float16(kind):
        return array.cast(pa.float64())
    if types.is_decimal(kind):
        return _decimals(field, array)
    if kind in _TEXTS or types.is_time(kind) or types.is_null(kind):
        return array.cast(pa.string())
    if is_number(pa.field("", kind)) or kind in (pa.bool_(), MIXED):
        return array
    raise _unreadable(field, f"has the Arrow type {shown(str(kind))}")


def _decimals(field: pa.Field, array: pa.Array) -> pa.Array:
    kind = array.type
    if abs(kind.scale) > (38 if kind.bit_width <= 128 else 76):  # Arrow could not write its digits.
        raise _unreadable(field, f"has the Arrow type {shown(str(kind))}")
    # Few of Arrow's functions take the narrow ones.
    return array.cast(pa.decimal128(38, kind.scale)) if kind.bit_width < 128 else array


def _period(field: pa.Field) -> bytes | None:
    """Return the description of a pandas period. Its type is known only once pandas has used it."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return bytes(field.type.__arrow_ext_serialize__())
    about = field.metadata or {}
    is_period = about.get(b"ARROW:extension:name") == b"pandas.period"
    return about.get(b"ARROW:extension:metadata", b"?") if is_period else None


def _starts(field: pa.Field, counts: pa.Array, period: bytes) -> pa.Array:
    try:
        unit, length, before = _PERIODS[orjson.loads(period)["freq"]]
        units = counts.cast(pa.int32()).fill_null(0).to_numpy().astype(np.int64) * length - before
    except (ValueError, LookupError, TypeError):
        raise _unreadable(field, "holds periods of an unusual length") from None
    gaps = counts.is_null().to_numpy(zero_copy_only=False)
    return pa.array(units.astype(f"M8[{unit}]").astype("M8[s]"), mask=gaps)


def _moments(field: pa.Field, array: pa.Array) -> pa.Array:
    zone, unit = getattr(array.type, "tz", None), getattr(array.type, "unit", None)
    try:
        array = array.cast(pa.timestamp("us", zone), safe=unit != "ns")
        first, last = pc.min_max(array.cast(pa.int64())).as_py().values()
        if (first or 0) >= FIRST_MOMENT and (last or 0) <= LAST_MOMENT:
            return array
    except pa.ArrowInvalid:
        pass
    detail = f"{shown(field.name)} holds a time that is out of range. Check its unit."
    raise Problem("invalid_cell", detail)


def _unreadable(field: pa.Field, cause: str) -> Problem:
    remedy = "A column must hold numbers, text, booleans or dates: convert it, or leave it out."
    return Problem("invalid_cell", f"{shown(field.name)} {cause}. {remedy}")


def text_bytes(array: Any) -> Ints | None:
    """Return each row's bytes of text, which a dictionary or views may show many times over."""
    kind = array.type
    if (kind.value_type if types.is_dictionary(kind) else kind) not in (*_BYTES, *_VIEWS):
        return None
    if isinstance(array, pa.ChunkedArray):
        return np.concatenate([np.empty(0, np.int64), *map(text_bytes, array.chunks)])
    if types.is_dictionary(kind):
        lengths = pa.array(text_bytes(array.dictionary)).take(array.indices)
    elif kind in _VIEWS and len(array):
        views = np.frombuffer(array.buffers()[1], "<u4", 4 * len(array), 16 * array.offset)
        lengths = pc.if_else(array.is_valid(), pa.array(views[::4]), None)
    else:
        lengths = pc.binary_length(array.cast(pa.large_binary()) if kind in _VIEWS else array)
    return np.asarray(lengths.fill_null(0).to_numpy(), np.int64)


def unpacked_bytes(array: pa.Array) -> int:
    """Return about how many bytes an array of any type stands for, or else more."""
    kind, size = array.type, 8 * len(array)
    if (lengths := text_bytes(array)) is not None:
        return size + int(lengths.sum())
    if types.is_struct(kind):
        return size + sum(map(unpacked_bytes, array.flatten()))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return size + unpacked_bytes(array.flatten())
    may_repeat = kind.num_fields or types.is_dictionary(kind)
    return size + int(array.nbytes) * (len(array) if may_repeat else 1)
