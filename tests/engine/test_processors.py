import os
import platform
import subprocess
import sys

import pytest
from llvmlite import binding

from espalier_engine.runtime.processors import BASELINE, X86_64_V3, choose_processor

NEHALEM = "cx16 popcnt sahf sse3 ssse3 sse4.1 sse4.2"
HASWELL = f"{NEHALEM} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
BOTH = {BASELINE, X86_64_V3}


@pytest.fixture
def choose(monkeypatch):
    def choose(target, features, cached):
        known = {name: name in features.split() for name in f"{HASWELL} {features}".split()}
        monkeypatch.setattr(binding, "get_host_cpu_features", lambda: known)
        monkeypatch.setenv("ESPALIER_KERNEL_TARGET", target)
        return choose_processor(cached.__contains__)

    return choose


@pytest.mark.parametrize(
    ("features", "cached", "expected"),
    [
        (HASWELL, BOTH, X86_64_V3),
        (HASWELL, set(), X86_64_V3),
        (HASWELL, {BASELINE}, BASELINE),
        (NEHALEM, BOTH, BASELINE),
        (NEHALEM, {X86_64_V3}, BASELINE),
        (NEHALEM, set(), BASELINE),
        ("neon fp-armv8 lse", set(), BASELINE),
    ],
)
def test_portable_kernels_are_the_best_that_run_and_need_no_compiling(
    choose, features, cached, expected
):
    assert choose("portable", features, cached) == expected


@pytest.mark.parametrize("hidden", HASWELL.split())
def test_a_virtual_machine_that_hides_one_feature_gets_the_baseline(choose, hidden):
    assert choose("portable", " ".join(set(HASWELL.split()) - {hidden}), BOTH) == BASELINE


def test_a_processor_that_cannot_be_read_gets_the_baseline(monkeypatch):
    def fail():
        raise RuntimeError

    monkeypatch.setattr(binding, "get_host_cpu_features", fail)
    monkeypatch.setenv("ESPALIER_KERNEL_TARGET", "portable")
    assert choose_processor(BOTH.__contains__) == BASELINE


def test_an_unknown_target_is_refused(choose):
    with pytest.raises(ValueError, match=r"'avx2'\. Give native, portable or baseline"):
        choose("avx2", HASWELL, BOTH)


def folder_and_code(cache, **variables):
    """In a new process: the cache's folder, and whether a function is compiled to AVX."""
    script = """
from espalier_engine.runtime.kernel import CACHE
import numba
(double := numba.njit(lambda x: 2 * x))(1.0)
print(CACHE.name, "vaddsd" in double.inspect_asm(double.signatures[0]))
"""
    environment = {name: each for name, each in os.environ.items() if "NUMBA_CPU" not in name}
    environment |= {"ESPALIER_KERNEL_CACHE": str(cache), "ESPALIER_KERNEL_TARGET": ""} | variables
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    return printed.split()


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not binding.get_host_cpu_features().get("avx2"),
    reason="needs AVX2",
)
def test_each_processor_has_its_own_code_in_its_own_folder(tmp_path):
    found = [
        folder_and_code(tmp_path),
        folder_and_code(tmp_path, NUMBA_CPU_FEATURES="-avx"),  # One model, with fewer features.
        folder_and_code(tmp_path, ESPALIER_KERNEL_TARGET="portable"),
        folder_and_code(tmp_path, ESPALIER_KERNEL_TARGET="baseline"),
    ]
    folders, with_avx = zip(*found, strict=True)
    assert len(set(folders)) == 4
    assert with_avx == ("True", "False", "True", "False")
