"""Writing a file so that it appears whole, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer


@contextmanager
def draft_of(output: Path, source: Path | None = None) -> Iterator[Path]:
    """Give a draft that replaces `output` at the end. It is made first, to fail before any work."""
    target = output.resolve()
    if target.exists() and not target.is_file():
        raise typer.BadParameter(f"{output} is not a file.", param_hint="--output")
    if target.exists() and source and target.samefile(source):
        raise typer.BadParameter(f"{output} is the input. Name another.", param_hint="--output")
    draft = target.with_name(f".espalier-{os.urandom(6).hex()}{output.suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(output)) from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
