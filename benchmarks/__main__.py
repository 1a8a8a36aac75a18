import argparse
import importlib
import os
import platform
from importlib.metadata import version
from pathlib import Path

SECTIONS = (
    "reading",
    "bounds",
    "fit",
    "small",
    "estimators",
    "shapes",
    "sparse",
    "threads",
    "memory",
    "histogram",
    "alpha",
    "surrogates",
    "risks",
    "routing",
    "ensembles",
    "processors",
    "serving",
    "audit",
    "monitor",
    "editing",
    "start",
    "defaults",
    "quality",
    "scorecards",
    "lookahead",
    "agreement",
)
PACKAGES = (
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "scikit-learn",
    "xgboost-cpu",
    "lightgbm",
    "catboost",
    "ydf",
    "onnxruntime",
    "pycontree",
    "shap",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--tables", type=Path, help="a folder of CSV files and their datasets.json")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    # Idle BLAS threads spin, and would take a core from whatever is being timed.
    os.environ.update(OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")

    from espalier_engine.training.warm_up import compile_all

    compile_all()
    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores")
    print(", ".join(f"{package} {version(package)}" for package in PACKAGES))
    for section in arguments.sections or SECTIONS:
        importlib.import_module(f"benchmarks.{section}").run(arguments.tables)


if __name__ == "__main__":
    main()
