"""The `espalier` command. Heavy modules are imported late, so that --help is instant."""

import time
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _flag(meaning: str, default: str) -> Any:
    return typer.Option(help=meaning, show_default=default)


@app.callback()
def main() -> None:
    """Train, prune, serve and explain decision trees."""


@app.command()
def serve(
    host: Annotated[str | None, _flag("The address to listen on.", "127.0.0.1")] = None,
    port: Annotated[int | None, _flag("The port to listen on.", "8000")] = None,
    store: Annotated[str | None, _flag("The folder for models.", "./espalier-data")] = None,
    workers: Annotated[int | None, _flag("Processes that answer requests.", "1")] = None,
    threads: Annotated[int | None, _flag("Threads for each training.", "all cores")] = None,
) -> None:
    """Run the server. Each flag is also an environment variable, such as ESPALIER_PORT."""
    flags: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}

    import uvicorn
    from pydantic import ValidationError

    from espalier.service.settings import Settings

    try:
        settings = Settings(**flags)
    except ValidationError as error:
        _fail("; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors()))
    _check_store(settings.store)
    compile_kernels()
    settings.export()
    uvicorn.run(
        "espalier.service.app:create_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        access_log=False,
    )


@app.command("compile")
def compile_kernels() -> None:
    """Compile the kernels now, as an image's build does, unless they are cached."""
    from espalier.engine.warm_up import compile_all, is_compiled

    if not is_compiled():
        typer.echo("Compiling the tree kernels. This happens once, and takes about 20 s.", err=True)
        start = time.perf_counter()
        compile_all()
        typer.echo(f"Compiled in {time.perf_counter() - start:.0f} s.", err=True)


def _check_store(store: Path) -> None:
    from espalier.service.store.folder import Folder

    if store.parts and store.parts[0].endswith(":"):
        _fail("the store must be a folder, not a URL")
    try:
        Folder(store)
    except OSError as error:
        _fail(f"cannot use {store} as the store: {error.strerror}. Choose another with --store")


def _fail(reason: str) -> NoReturn:
    typer.echo(f"espalier: {reason}.", err=True)
    raise typer.Exit(2)
