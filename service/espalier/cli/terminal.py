"""Printing: answers to standard output, and warnings, errors and progress to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

    from espalier_client import Job

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UNBOUNDED = 10_000
_STAGES = {"read": "reading", "fit": "growing", "validate": "validating"}


@cache
def _console(is_error: bool = False) -> "Console":
    from rich.console import Console

    is_terminal = (sys.stderr if is_error else sys.stdout).isatty()
    width = None if is_terminal else _UNBOUNDED
    return Console(stderr=is_error, width=width, markup=False, emoji=False, highlight=False)


def _escaped(text: str) -> str:
    """Escape control characters, so that no file's cell can steer the terminal."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def line(text: str = "", style: str | None = None) -> None:
    if sys.stdout.isatty():
        _console().print(_escaped(text), style=style, soft_wrap=True)
    else:
        print(_escaped(text))  # Far quicker, for a tree with thousands of rules.


def table(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Iterable[int]) -> None:
    from rich.table import Table

    grid, numeric = Table(box=None, pad_edge=False, header_style="bold"), set(numeric)
    for place, name in enumerate(header):
        grid.add_column(
            _escaped(name), justify="right" if place in numeric else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*map(_escaped, row))
    _console().print(grid)


def say(text: str, label: str = "", style: str = "") -> None:
    from rich.text import Text

    message = Text.assemble((label and f"{label}: ", style), _escaped(text))
    _console(True).print(message, soft_wrap=True)


def warn(answer: Mapping[str, Any]) -> None:
    for notice in answer.get("warnings", ()):
        say(f"{notice['message']} ({notice['code']})", "Warning", "bold yellow")


def print_json(answer: object) -> None:
    print(json.dumps(answer))


def show(answer: Any, as_json: bool, view: Callable[[Any], None]) -> None:
    (print_json if as_json else view)(answer)
    sys.stdout.flush()
    warn(answer)


@contextmanager
def progress(title: str, is_measured: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Show a progress bar, and give a function that takes the share done and a remark."""
    if not sys.stderr.isatty():
        yield lambda share, remark: None
        return
    from rich import progress as bars

    measures = [bars.BarColumn(), bars.TaskProgressColumn()] if is_measured else []
    columns: list[Any] = [bars.SpinnerColumn(), title, *measures, bars.TimeElapsedColumn()]
    remarks = bars.TextColumn("{task.description}", style="dim", markup=False)
    with bars.Progress(
        *columns, remarks, console=_console(True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda share, remark: bar.update(task, completed=share, description=remark)


@contextmanager
def job_bar(title: str) -> Iterator[Callable[["Job"], None]]:
    """Show a progress bar, and give the function that the client tells of a job's state."""
    with progress(title) as update:

        def report(job: "Job") -> None:
            stage = job["stage"] or job["state"]
            update(job["progress"], _STAGES.get(stage, stage))

        yield report


def waiting(title: str) -> AbstractContextManager[object]:
    return progress(title, is_measured=False)
