"""The commands that run and look after a server."""

import gc
import os
import time
from collections import Counter
from typing import Annotated, Any

import typer

from espalier.cli.local import checked_settings, prepare_store, refused_settings


def _flag(meaning: str, default: str) -> Any:
    return typer.Option(help=meaning, show_default=default)


def serve(
    host: Annotated[str | None, _flag("The address to listen on.", "127.0.0.1")] = None,
    port: Annotated[int | None, _flag("The port to listen on.", "8000")] = None,
    store: Annotated[str | None, _flag("A folder, or an s3:// URL.", "./espalier-data")] = None,
    database: Annotated[str | None, _flag("For jobs and decisions.", "SQLite in the store")] = None,
    workers: Annotated[int | None, _flag("Processes that answer requests.", "1")] = None,
    threads: Annotated[int | None, _flag("Threads for each training.", "all cores")] = None,
    prefix: Annotated[str | None, _flag("The path that a gateway serves it at.", "none")] = None,
    scheduler: Annotated[str | None, _flag("A Dask scheduler, as tcp://host:port.", "none")] = None,
) -> None:
    """Run the server. Each flag is also an environment variable, such as ESPALIER_PORT."""
    # Workers and training processes start afresh, and read their settings from the environment.
    os.environ |= {f"ESPALIER_{n.upper()}": str(v) for n, v in locals().items() if v is not None}

    gc.disable()  # Until the application has started: collections are a third of that time.
    prepare_store(settings := checked_settings())
    compile_kernels()
    from espalier.server.app import run_server

    run_server(settings)


def compile_kernels() -> None:
    """Compile the kernels now, as an image's build does, unless they are cached."""
    from espalier.telemetry.logs import note, start_logging
    from espalier_engine.training.warm_up import compile_all, is_compiled

    start_logging()
    if not is_compiled():
        note("Compiling the tree kernels. This happens once, and takes under a minute.")
        gc.enable()
        start = time.perf_counter()
        compile_all()
        note(f"Compiled in {time.perf_counter() - start:.0f} s.")


def verify(
    store: Annotated[
        str, typer.Option(help="A folder, or an s3:// URL.", envvar="ESPALIER_STORE")
    ] = "espalier-data",
) -> None:
    """Check every checksum in a store, and load every version. Exits with 1 on any damage."""
    from espalier.contract.problems import counted
    from espalier.store.store import Store
    from espalier.store.verification import faults_in

    tally, faults = Counter(dict.fromkeys(["event", "version", "dataset"], 0)), 0
    with refused_settings():
        for fault in faults_in(Store(store), tally):
            typer.echo(fault)
            faults += 1
    read = ", ".join(counted(count, noun) for noun, count in tally.items())
    typer.echo(f"Checked {read}: {counted(faults, 'fault') if faults else 'all sound'}.")
    raise typer.Exit(1 if faults else 0)
