"""LLVM instructions that Numba does not offer. None of them checks bounds."""

from typing import Any

from llvmlite import ir
from numba import extending, types


def address_in(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    """A pointer to an element of a contiguous array, indexed as if the array were flat."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def pack(builder: Any, numbers: Any) -> Any:
    """A vector of these floats."""
    vector = ir.VectorType(ir.DoubleType(), len(numbers))(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to load `array.flat[index]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_in(context, builder, signature, arguments, ir.IntType(8))
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # For reading, keep it, it is data.
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, *flags])

    return types.void(array, index), generate


def _add_pair(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Add two numbers to `array.flat[index]` and the float after it, in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = pack(builder, arguments[2:])
        address = address_in(context, builder, signature, arguments, pair.type)
        builder.store(builder.fadd(builder.load(address, align=8), pair), address, align=8)

    return types.void(array, index, types.float64, types.float64), generate


def _fetch_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to the int64 at `array.flat[index]` atomically, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_in(context, builder, signature, arguments, ir.IntType(64))
        return builder.atomic_rmw("add", address, arguments[2], "seq_cst")

    return types.int64(array, index, types.int64), generate


def _atomic_load(_: Any, array: Any, index: Any) -> Any:
    """Read an int64, and with it all that was written before it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_in(context, builder, signature, arguments, ir.IntType(64))
        return builder.load_atomic(address, "seq_cst", 8)

    return types.int64(array, index), generate


def _atomic_store(_: Any, array: Any, index: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_in(context, builder, signature, arguments, ir.IntType(64))
        builder.store_atomic(arguments[2], address, "seq_cst", 8)

    return types.void(array, index, types.int64), generate


def _is_rare(_: Any, condition: Any) -> Any:
    """Return the condition, with a hint to the compiler that it is seldom true."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flag = ir.IntType(1)
        kind = ir.FunctionType(flag, [flag] * 2)
        expect = builder.module.declare_intrinsic("llvm.expect", [flag], kind)
        return builder.call(expect, [arguments[0], flag(0)])

    return types.boolean(types.boolean), generate


prefetch, add_pair, is_rare = map(extending.intrinsic, (_prefetch, _add_pair, _is_rare))
fetch_add, atomic_load, atomic_store = map(
    extending.intrinsic, (_fetch_add, _atomic_load, _atomic_store)
)
