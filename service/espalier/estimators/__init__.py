"""Estimators for scikit-learn, which run the server's operations in the caller's process."""

from espalier.estimators.classifier import TreeClassifier
from espalier.estimators.regressor import TreeRegressor
from espalier_client import EspalierWarning

__all__ = ["EspalierWarning", "TreeClassifier", "TreeRegressor"]
