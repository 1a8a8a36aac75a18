from tests.server import imports_of


def test_the_engine_needs_only_numpy_and_numba():
    assert imports_of("engine") == {"espalier_engine", "numpy", "numba", "llvmlite"}
