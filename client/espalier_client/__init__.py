"""A client for Espalier. Only the names here are public."""

from espalier_client._answers import (
    Alias,
    Candidates,
    Dataset,
    Decision,
    EnsembleExplanation,
    Evaluation,
    Explanation,
    Explanations,
    Inspection,
    Job,
    Model,
    Models,
    Monitor,
    Notice,
    Outcomes,
    Predictions,
    Rule,
    Rules,
    Scorecard,
    Version,
)
from espalier_client._bodies import Table
from espalier_client._client import Client
from espalier_client._errors import EspalierError, Fault

__all__ = [
    "Alias",
    "Candidates",
    "Client",
    "Dataset",
    "Decision",
    "EnsembleExplanation",
    "EspalierError",
    "Evaluation",
    "Explanation",
    "Explanations",
    "Fault",
    "Inspection",
    "Job",
    "Model",
    "Models",
    "Monitor",
    "Notice",
    "Outcomes",
    "Predictions",
    "Rule",
    "Rules",
    "Scorecard",
    "Table",
    "Version",
]
