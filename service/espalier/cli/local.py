"""Using a store on this machine: checking the settings, and serving it to one command alone."""

import logging
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NoReturn

import typer

from espalier.cli import terminal

if TYPE_CHECKING:
    from espalier.contract.settings import Settings

# These guard a port. Whoever runs a command can already read the store.
_OF_A_PORT = ("HOST", "PORT", "KEYS", "KEYS_FILE", "AUTH", "PREFIX", "TRUSTED_PROXIES")
_OF_SIZE = ("JSON_BYTES", "FILE_BYTES", "ANSWER_BYTES", "CELLS", "RECORDED_ROWS", "RECORDED_BYTES")


@contextmanager
def private_server(store: str | None, may_create: bool, is_unlimited: bool) -> Iterator[str]:
    """Run the application on a thread, and give its Unix socket, which only this user can reach."""
    from espalier_client import EspalierError

    # Job processes start afresh, and read their settings from the environment.
    for name in _OF_A_PORT:
        os.environ.pop(f"ESPALIER_{name}", None)
    for name in _OF_SIZE if is_unlimited else ():
        os.environ.setdefault(f"ESPALIER_MAX_{name}", str(2**62))
    os.environ["ESPALIER_MONITOR_MINUTES"] = "0"  # Nobody reads this server's gauges.
    if store is not None:
        os.environ["ESPALIER_STORE"] = store
    settings = checked_settings()
    if not (may_create or "://" in settings.store or os.path.exists(settings.store)):
        remedy = "Train a model first, or give --store or --url."
        raise EspalierError("not_found", f"There is no store at {settings.store}. {remedy}", 404)
    prepare_store(settings)
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        with terminal.waiting("Starting"):
            from espalier.api.services import Services
            from espalier.server.app import running_on_thread
            from espalier.tables.cells.without_pandas import start_arrow
            from espalier_engine.training.warm_up import compile_all, is_compiled

            if not is_compiled():
                terminal.say(
                    "Compiling the tree kernels. This happens once, and takes under a minute."
                )
                compile_all()
            start_arrow()
            listener = socket.create_server(path := f"{folder}/s", family=socket.AF_UNIX)
            running.enter_context(running_on_thread(Services(settings), listener))
        yield path


def checked_settings() -> "Settings":
    from espalier.contract.settings import Settings

    with refused_settings():
        return Settings()


def prepare_store(settings: "Settings") -> None:
    from espalier.database.connection import engine_for
    from espalier.store.store import Store

    with refused_settings():
        engine_for(settings.database_url)
        Store(settings.store).prepared()


@contextmanager
def refused_settings() -> Iterator[None]:
    """End the command with a message if a setting, or the store that it names, is unusable."""
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        faults = (
            "".join(f"ESPALIER_{str(name).upper()}: " for name in each["loc"][:1])
            + each["msg"].removeprefix("Value error, ")
            for each in error.errors()
        )
        _fail("; ".join(faults))
    except ValueError as error:
        _fail(str(error))
    except OSError as error:
        subject = error.filename or "the store"
        _fail(f"cannot use {subject}: {error.strerror}. Check it, or choose another with --store")


def _fail(reason: str) -> NoReturn:
    typer.echo(f"espalier: {reason}.", err=True)
    raise typer.Exit(2)
