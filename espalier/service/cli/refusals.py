"""How a bad setting ends a command."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer


@contextmanager
def refused_settings() -> Iterator[None]:
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        _fail(
            "; ".join(
                "".join(f"ESPALIER_{str(name).upper()}: " for name in each["loc"][:1])
                + each["msg"].removeprefix("Value error, ")
                for each in error.errors()
            )
        )
    except ValueError as error:
        _fail(str(error))
    except OSError as error:
        subject = error.filename or "the store"
        _fail(f"cannot use {subject}: {error.strerror}. Check it, or choose another with --store")


def _fail(reason: str) -> NoReturn:
    typer.echo(f"espalier: {reason}.", err=True)
    raise typer.Exit(2)
