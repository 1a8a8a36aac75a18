"""The `espalier` command. Heavy modules are imported late, so that --help is instant."""

import os

import typer

from espalier.cli.commands import editing, evidence, models, scoring, server, training

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Train, prune, serve and explain decision trees."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, to no purpose.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Or it opens every package for them.


for command in (
    *(training.train, training.prune, training.revise, scoring.predict, scoring.explain),
    *(models.rules, models.scorecard, models.models, models.promote, models.rollback),
    *(models.report, models.delete),
):
    app.command(rich_help_panel="Models")(command)
app.command(rich_help_panel="Models")(models.export)
app.command("import", rich_help_panel="Models")(models.import_model)
for shaping in (editing.tree, editing.candidates, editing.edit):
    app.command(rich_help_panel="Editing")(shaping)
for judging in (evidence.evaluate, evidence.outcomes, evidence.monitor):
    app.command(rich_help_panel="Evidence")(judging)
app.command(rich_help_panel="Server")(server.serve)
app.command("compile", rich_help_panel="Server")(server.compile_kernels)
app.command(rich_help_panel="Server")(server.verify)
