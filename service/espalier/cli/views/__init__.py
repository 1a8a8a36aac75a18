"""Printing each kind of answer for a person to read."""

from espalier.cli.views.evaluation import evaluation
from espalier.cli.views.figures import counted, title
from espalier.cli.views.models import (
    alias,
    edited,
    explanations,
    model,
    models,
    rules,
    scorecard,
    version,
)
from espalier.cli.views.monitoring import monitor, outcomes
from espalier.cli.views.nodes import candidates, tree

__all__ = [
    "alias",
    "candidates",
    "counted",
    "edited",
    "evaluation",
    "explanations",
    "model",
    "models",
    "monitor",
    "outcomes",
    "rules",
    "scorecard",
    "title",
    "tree",
    "version",
]
