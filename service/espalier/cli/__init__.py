"""The `espalier` command. Heavy modules are imported late, so that --help is instant."""

import os
from typing import Any

import typer

from espalier.cli.commands import editing, evidence, files, models, scoring, server, training

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Train, prune, serve and explain decision trees."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, to no purpose.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Or it opens every package for them.


def _add(panel: str, *commands: Any) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_add("Models", training.train, training.prune, training.revise, scoring.predict, scoring.explain)
_add("Models", models.rules, models.scorecard, models.models, models.promote, models.rollback)
_add("Models", files.report, models.delete, files.export)
app.command("import", rich_help_panel="Models")(files.import_model)
_add("Editing", editing.tree, editing.candidates, editing.edit)
_add("Evidence", evidence.evaluate, evidence.outcomes, evidence.monitor)
_add("Server", server.serve, server.verify)
app.command("compile", rich_help_panel="Server")(server.compile_kernels)
