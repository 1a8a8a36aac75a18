"""How kernels are compiled, and where the machine code is kept.

Kernels run without the GIL and without Numba's allocator. So they cannot create an array,
and in return slicing one or passing it on costs no reference count.
"""

import atexit
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from espalier_engine.runtime.loading import KernelCache
from espalier_engine.runtime.processors import Processor, choose_processor, compile_for

Function = TypeVar("Function", bound=Callable[..., Any])

_CACHE_VARIABLE = "ESPALIER_KERNEL_CACHE"
_FLAGS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def source_digest() -> str:
    """A hash of the engine's source files."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def _folder_for(processor: Processor) -> Path:
    """The cache's folder. Its key, unlike Numba's own, covers callees in other files."""
    root = Path(os.path.expanduser(os.environ.get(_CACHE_VARIABLE, "~/.cache/espalier")))
    key = [__file__, source_digest(), numba.__version__, numba.config.BOUNDSCHECK, *processor]
    key.append(sys.implementation.cache_tag)  # Numba keeps each Python's kernels apart.
    return root / f"{processor.name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"


def _writable(folder: Path) -> Path:
    """The folder, or a copy if that is read-only, since Numba would not read it then."""
    try:
        for each in reversed([folder, *folder.parents]):
            if not each.is_dir():
                each.mkdir(0o700, exist_ok=True)  # Whoever can write here can run code as us.
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        root = Path(tempfile.mkdtemp(prefix="espalier-kernels-"))
        atexit.register(shutil.rmtree, root, ignore_errors=True)
        os.environ[_CACHE_VARIABLE] = str(root)  # Child processes share the copy.
        copy = root / folder.name
        copy.mkdir()
        for source in folder.glob("*/*") if os.path.isdir(folder) else ():
            target = copy / source.relative_to(folder)
            target.parent.mkdir(exist_ok=True)
            shutil.copyfile(source, target)
        return copy
    return folder


PROCESSOR = choose_processor(is_cached=lambda processor: os.path.isdir(_folder_for(processor)))
compile_for(PROCESSOR)
CACHE = _writable(_folder_for(PROCESSOR))

KERNELS: list[Any] = []


def _cached(function: Function, **flags: bool) -> Function:
    # Numba reads its folder here and only here, so others' functions keep theirs.
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    try:
        KERNELS.append(numba.njit(**_FLAGS, **flags)(function))
        KERNELS[-1]._cache = KernelCache(function)  # In place of `cache=True`.
    finally:
        numba.config.CACHE_DIR = usual
    return cast(Function, KERNELS[-1])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return _cached(function)


def callee(function: Function) -> Function:
    """Compile a function that kernels call through a struct's field."""
    return _cached(function, no_cpython_wrapper=True)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_FLAGS)(function))


def inlined(function: Function) -> Function:
    """Compile a small routine into its callers' loops."""
    compile_inlined = numba.njit(no_cpython_wrapper=True, forceinline=True, **_FLAGS)
    return cast(Function, compile_inlined(function))


def spliced(function: Function) -> Function:
    """Inline a routine before it is typed, so that it is compiled only as part of its caller.

    What it calls is then optimised once less. Without the allocator, no other kind can return an
    array.
    """
    return cast(Function, numba.njit(no_cpython_wrapper=True, inline="always", **_FLAGS)(function))


unsigned = cast(Callable[[Any], int], np.uint64)
signed = cast(Callable[[Any], int], np.int64)
