"""Which processor the kernels are compiled for.

Kernels for this very processor load on no other. An image runs on many, so it holds two sets:
one for x86-64-v3, which brings AVX2, and one for any processor of its architecture.
"""

import os
from collections.abc import Callable
from typing import NamedTuple

import numba
from llvmlite import binding
from numba.core import codegen


class Processor(NamedTuple):
    """A processor as LLVM names it, and its features where they differ from that name's."""

    name: str
    features: str = ""


BASELINE, X86_64_V3 = Processor("generic"), Processor("x86-64-v3")

_VARIABLE = "ESPALIER_KERNEL_TARGET"
_OF_V2 = {"cx16", "popcnt", "sahf", "sse3", "ssse3", "sse4.1", "sse4.2"}
_OF_V3 = _OF_V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}


def choose_processor(is_cached: Callable[[Processor], bool]) -> Processor:
    """The processor that the setting asks for. This machine can always run its code."""
    match target := os.environ.get(_VARIABLE) or "native":
        case "native":
            return _native()
        case "baseline":
            return BASELINE
        case "portable":
            # An image that was built on an older processor holds only the baseline.
            runnable = [X86_64_V3, BASELINE] if _usable_features() >= _OF_V3 else [BASELINE]
            return next(filter(is_cached, runnable), runnable[0])
    raise ValueError(f"{_VARIABLE} is {target!r}. Give native, portable or baseline")


def compile_for(processor: Processor) -> None:
    """Aim Numba at a processor. It makes its code generator once, for the first function."""
    if processor != _native():
        # Numba reads its variables again whenever one changes, and would forget a plain attribute.
        os.environ.update(NUMBA_CPU_NAME=processor.name, NUMBA_CPU_FEATURES=processor.features)
        numba.config.reload_config()


def _native() -> Processor:
    """What Numba compiles for if left alone, which is part of its own cache's key."""
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    return Processor(
        binding.get_host_cpu_name() if name is None else name,
        codegen.get_host_cpu_features() if features is None else features,
    )


def _usable_features() -> set[str]:
    """This processor's features. LLVM omits those whose registers the system does not save."""
    try:
        return {name for name, is_usable in binding.get_host_cpu_features().items() if is_usable}
    except RuntimeError:  # LLVM cannot tell on every system.
        return set()
