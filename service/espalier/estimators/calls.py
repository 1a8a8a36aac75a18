"""A call from Python in place of a request: its options, its threads and its errors."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from espalier.contract.parsing import Chosen, validate
from espalier.contract.problems import Problem
from espalier.telemetry.logs import problem_of
from espalier_client._cells import plain_option
from espalier_engine.runtime.errors import OneTreeOnlyError, ScorecardOnlyError
from espalier_engine.runtime.threads import Progress, Threads
from espalier_engine.training.warm_up import is_compiled

NAME = "estimator"  # Of the model, until it is published.

_COMPILE = "from espalier_engine.training.warm_up import compile_all; compile_all()"


class OwnWorkers(NamedTuple):
    threads: Threads
    progress: Progress


def checked(options: Mapping[str, Any], kind: type[Chosen]) -> Chosen:
    """Validate options as the server would after the client had sent them."""
    return validate(json.loads(json.dumps(plain_option({"model": NAME, **options}))), kind)


@contextmanager
def as_value_errors() -> Iterator[None]:
    """Raise a refusal as the ValueError that scikit-learn's tools expect."""
    try:
        yield
    except (Problem, OneTreeOnlyError, ScorecardOnlyError) as error:
        raise ValueError(problem_of(error, "").detail) from None


def compile_kernels() -> None:
    """Fill the kernels' cache from a fresh process, whose children will not rerun the caller."""
    if not is_compiled():
        message = "Compiling the tree kernels. This happens once, and takes under a minute."
        print(message, file=sys.stderr)
        subprocess.run([sys.executable, "-c", _COMPILE], check=True)
