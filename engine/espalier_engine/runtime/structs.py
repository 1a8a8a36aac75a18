"""Structs: objects that Python fills in and kernels read through one pointer.

Numba passes a tuple by value, eight words for each array in it. With the grower's fifty arrays
that is slow to compile and slow to call, and its `structref` needs the allocator.

A field holds a number, an array, another struct or a function. An array's annotation names its
axes if it has several, and its dtype if that is a record. A function is called by its address, so
it is compiled and cached by itself, and only if some struct holds it.
"""

import ctypes
import struct
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils, typing
from numba.extending import NativeValue, models, register_model, unbox

UNUSED: Any = None  # In place of a struct or a function that no kernel will reach for.

_WORD = 8
_SCALARS = {bool: types.boolean, int: types.int64, float: types.float64, None: types.none}


class Struct:
    """The base of a dataclass that kernels can take. Change no field while one is running."""

    _numba_type_: ClassVar[Any]
    _words: Any
    _address: int

    def __init_subclass__(cls) -> None:
        cls._numba_type_ = _StructType(cls)

    def __new__(cls, *_: object, **__: object) -> Any:
        words = ctypes.create_string_buffer(
            sum(field.packing.size for field in _fields(cast(Any, cls)).values())
        )
        vars(self := super().__new__(cls)).update(_words=words, _address=ctypes.addressof(words))
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if (values := self.__dict__).get(name) is not value:  # Words begin as 0, like UNUSED.
            offset, packing, words_of, _ = _fields(cast(Any, type(self)))[name]
            packing.pack_into(self._words, offset, *words_of(value))
        values[name] = value  # Which keeps an array alive.


class _Field(NamedTuple):
    offset: int
    packing: struct.Struct
    words_of: Callable[[Any], tuple[Any, ...]]
    type: Any


@cache
def _fields(cls: Any) -> dict[str, _Field]:
    fields, offset = {}, 0
    for name, hint in get_type_hints(cls, include_extras=True).items():
        if not name.startswith("_"):
            kind = _type_of(hint)
            code = "d" if kind == types.float64 else f"{1 + getattr(kind, 'ndim', 0)}q"
            fields[name] = _Field(offset, struct.Struct(code), _words_of(kind), kind)
            offset += fields[name].packing.size
    return fields


def _type_of(hint: Any) -> Any:
    hint, *notes = get_args(hint) if get_origin(hint) is Annotated else [hint]
    records = [numba.from_dtype(note) for note in notes if isinstance(note, np.dtype)]
    if hint is Any:
        return records[0]
    if get_origin(hint) is Callable:
        parameters, result = get_args(hint)
        return _FunctionType(_type_of(result)(*map(_type_of, parameters)))
    if get_origin(hint) is None:
        return _SCALARS.get(hint) or hint._numba_type_
    scalar = get_args(hint)[-1]
    element = records[0] if records else numba.from_dtype((get_args(scalar) or [scalar])[0])
    return types.Array(element, max(len(notes) - len(records), 1), "C")


def _words_of(kind: Any) -> Callable[[Any], tuple[Any, ...]]:
    if isinstance(kind, _StructType):
        return lambda value: (0 if value is UNUSED else value._address,)
    if isinstance(kind, _FunctionType):
        return lambda value: (0 if value is UNUSED else _address_of(value, kind.signature),)
    if not isinstance(kind, types.Array):
        return lambda value: (value,)
    dtype, ndim = numba.np.numpy_support.as_dtype(kind.dtype), kind.ndim

    def of_array(array: np.ndarray) -> tuple[int, ...]:
        if not (array.dtype == dtype and array.ndim == ndim and array.flags.c_contiguous):
            raise TypeError(f"this field holds an {kind}")
        return array.ctypes.data, *array.shape

    return of_array


@cache
def _address_of(function: Any, signature: Any) -> int:
    function.compile(signature)
    compiled = function.overloads[signature.args]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def compile_field(cls: type, name: str, function: object) -> None:
    """Compile a function for a struct's field, or load it from the cache."""
    _fields(cls)[name].words_of(function)


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, cls: type) -> None:
        self.cls = cls
        super().__init__(f"{cls.__module__}.{cls.__name__}")


class _FunctionType(types.Callable):  # type: ignore[misc]
    def __init__(self, signature: Any) -> None:
        self.signature = signature
        super().__init__(f"function {signature}")

    def get_call_type(self, context: Any, arguments: Any, _: Any) -> Any:
        fits = context.resolve_overload(self, [self.signature], arguments, {})
        return fits and fits.replace(recvr=self)

    def get_call_signatures(self) -> Any:
        return [self.signature], False

    def get_impl_key(self, _: Any) -> Any:
        return _FunctionType


class _Attributes(typing.templates.AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, kind: _StructType, name: str) -> Any:
        return getattr(_fields(kind.cls).get(name), "type", None)


def _unbox(_: Any, value: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(value, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


def _read_field(context: Any, builder: Any, kind: _StructType, pointer: Any, name: str) -> Any:
    field = _fields(kind.cls)[name]

    def word(index: int, held: Any) -> Any:
        address = builder.gep(pointer, [ir.IntType(64)(field.offset + _WORD * index)])
        loaded = builder.load(builder.bitcast(address, held.as_pointer()))
        # So that a loop need not read it again after each store.
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
        return loaded

    if field.type == types.boolean:
        return cgutils.as_bool_bit(builder, word(0, ir.IntType(64)))
    if not isinstance(field.type, types.Array):
        return word(0, context.get_value_type(field.type))
    array = context.make_array(field.type)(context, builder)
    shape = [word(1 + axis, ir.IntType(64)) for axis in range(field.type.ndim)]
    strides = [size := ir.IntType(64)(context.get_abi_sizeof(array.data.type.pointee))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = word(0, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    result, parameters, convention = signature.return_type, signature.args[1:], context.call_conv
    kind = convention.get_function_type(result, parameters).as_pointer()
    status, returned = convention.call_function(
        builder, builder.bitcast(arguments[0], kind), result, parameters, arguments[1:]
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return returned


register_model(_StructType)(register_model(_FunctionType)(models.OpaqueModel))
typing.templates.infer_getattr(_Attributes)
unbox(_StructType)(_unbox)
imputils.lower_getattr_generic(_StructType)(_read_field)
imputils.lower_builtin(_FunctionType, _FunctionType, types.VarArg(types.Any))(_call)
