"""Estimators for scikit-learn, which run the server's operations in the caller's process."""

from espalier.estimators.calls import EspalierWarning
from espalier.estimators.classifier import TreeClassifier
from espalier.estimators.regressor import TreeRegressor

__all__ = ["EspalierWarning", "TreeClassifier", "TreeRegressor"]
