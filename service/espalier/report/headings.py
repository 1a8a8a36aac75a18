"""What the report calls its scores, samples and totals."""

from espalier.store.version import LoadedVersion
from espalier_engine.data.schema import Target
from espalier_engine.training.train import HELD_OUT

SCORE_TITLES = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "ks": "KS",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "loss": "Mean loss",
    "concordance": "Concordance",
    "deviance_explained": "Deviance explained",
    "gini": "Gini index",
    "deviance": "Deviance",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "error": "Error rate",
    "squared_error": "Squared error",
    "absolute_error": "Absolute error",
}
HIGHER_IS_BETTER = ("accuracy", "auc", "ks", "r2", "concordance", "deviance_explained", "gini")


def score_titles(target: Target) -> dict[str, str]:
    """Return the titles of the scores to show. For a rate, a row's error says little."""
    unsuited = ("rmse", "mae", "r2") if target.is_rate else ()
    return {name: title for name, title in SCORE_TITLES.items() if name not in unsuited}


def average_name(target: Target) -> str:
    """Say what the figure of several rows is, where they have no classes."""
    return "relative risk" if target.event else "rate" if target.is_rate else "mean"


def total_titles(target: Target) -> dict[str, str]:
    """Return the headings of the two totals behind a rate, by their names in an answer."""
    if target.exposure is not None:
        return {"claims": target.name, "exposure": target.exposure}
    return {"events": "Events", "expected": "Expected events"} if target.event else {}


def sample_titles(version: LoadedVersion) -> dict[str, str]:
    """Return the heading of each sample's scores, in their order."""
    method = (version.fit.validation.metrics or {}).get("method", "")
    other = {"out-of-bag": "Out of bag", HELD_OUT: "Pruning rows"}
    return {
        "training": "Training",
        "validation": other.get(method, "Cross-validated"),
        "forward": "Later rows",
        "holdout": "Holdout",
    }
