"""The `espalier` command. Heavy modules are imported late, so that --help is instant."""

import os
from collections.abc import Callable

import typer

from espalier.cli.commands import editing, evidence, files, models, scoring, server, training

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Train, prune, serve and explain decision trees."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, to no purpose.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Or it opens every package for them.


_PANELS: dict[str, list[Callable[..., None]]] = {
    "Models": [
        *(training.train, training.prune, training.revise, scoring.predict, scoring.explain),
        *(models.rules, models.scorecard, models.models, models.promote, models.rollback),
        *(files.report, models.delete, files.export, files.import_model),
    ],
    "Editing": [editing.tree, editing.candidates, editing.edit],
    "Evidence": [evidence.evaluate, evidence.outcomes, evidence.monitor],
    "Server": [server.serve, server.compile_kernels, server.verify],
}
_RENAMED = {"import_model": "import", "compile_kernels": "compile"}

for panel, commands in _PANELS.items():
    for command in commands:
        app.command(_RENAMED.get(command.__name__), rich_help_panel=panel)(command)
