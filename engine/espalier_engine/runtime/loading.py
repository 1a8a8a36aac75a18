"""Loading cached kernels without starting Numba's compiler."""

from typing import Any

from numba.core.caching import FunctionCache


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, less the step that readies its compiler before each load.

    That step imports all of Numba's NumPy support, and SciPy, and compiles the allocator. Machine
    code that never allocates needs none of them, and after a miss the compiler readies itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._load_overload(signature, context)
