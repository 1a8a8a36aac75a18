"""Four floats in one vector register, for loops that LLVM will not vectorise by itself.

Arithmetic works lane by lane, with a number standing for four of itself, and rounds as it would
on each alone. Arrays are contiguous and indexed as if flat. Nothing here checks bounds.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types

from espalier_engine.runtime.arrays import Floats
from espalier_engine.runtime.intrinsics import address_in, pack
from espalier_engine.runtime.kernel import inlined

Four = Any

LANES = 4

_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)


class _FourType(types.Type):  # type: ignore[misc]
    pass


_FOUR = _FourType("four floats")


@extending.register_model(_FourType)
class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _instruction(result: Any, emit: Any, *given: Any) -> Any:
    """Type an operation on vectors, of which some may be given as numbers."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        vectors = [a if a.type == _VECTOR else pack(builder, [a] * LANES) for a in arguments]
        return emit(builder, *vectors)

    return result(*(kind if kind == _FOUR else types.float64 for kind in given)), generate


def _define(symbol: Any, name: str) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, name)(left, right)

    call = extending.intrinsic(lambda _, left, right: _instruction(_FOUR, emit, left, right))
    extending.overload(symbol)(
        lambda left, right: (
            (lambda left, right: call(left, right)) if _FOUR in (left, right) else None
        )
    )


for _symbol in ("add", "sub", "mul"):
    _define(getattr(operator, _symbol), f"f{_symbol}")
_define(operator.truediv, "fdiv")


def _four(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return _FOUR(*[types.float64] * LANES), lambda _, builder, __, numbers: pack(builder, numbers)


def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address_in(context, builder, signature, arguments, _VECTOR), align=8)

    return _FOUR(array, index), generate


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_in(context, builder, signature, arguments, _VECTOR)
        builder.store(arguments[2], address, align=8)

    return types.void(array, index, _FOUR), generate


def _lane_of_each(_: Any, lane: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Gather one lane of four vectors: a row of their transpose."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return pack(builder, [builder.extract_element(v, arguments[0]) for v in arguments[1:]])

    return _FOUR(types.int32, a, b, c, d), generate


def _if_above(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left > right else otherwise`."""

    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return _instruction(_FOUR, emit, left, right, then, otherwise)


def _lanes(_: Any, vector: Any) -> Any:
    """Return the four floats as a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = [builder.extract_element(arguments[0], _INDEX(i)) for i in range(LANES)]
        return context.make_tuple(builder, signature.return_type, numbers)

    return types.UniTuple(types.float64, LANES)(vector), generate


four, load, store = map(extending.intrinsic, (_four, _load, _store))
lane_of_each, if_above, lanes = map(extending.intrinsic, (_lane_of_each, _if_above, _lanes))


@inlined
def add_four(array: Floats, index: int, vector: Four) -> None:
    store(array, index, load(array, index) + vector)
