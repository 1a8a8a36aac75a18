"""A client for Espalier. Only the names here are public."""

from espalier_client._answers import (
    Alias,
    Dataset,
    Decision,
    EnsembleExplanation,
    Explanation,
    Explanations,
    Job,
    Model,
    Models,
    Notice,
    Predictions,
    Rule,
    Rules,
    Version,
)
from espalier_client._bodies import Table
from espalier_client._client import Client
from espalier_client._errors import EspalierError, Fault

__all__ = [
    "Alias",
    "Client",
    "Dataset",
    "Decision",
    "EnsembleExplanation",
    "EspalierError",
    "Explanation",
    "Explanations",
    "Fault",
    "Job",
    "Model",
    "Models",
    "Notice",
    "Predictions",
    "Rule",
    "Rules",
    "Table",
    "Version",
]
