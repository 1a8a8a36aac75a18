"""Espalier's server, and its estimators. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from espalier.estimators import EspalierWarning, TreeClassifier, TreeRegressor

__all__ = ["EspalierWarning", "TreeClassifier", "TreeRegressor"]


def __getattr__(name: str) -> object:
    """Import the estimators on demand, since the server starts without scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from espalier import estimators
    except ModuleNotFoundError as error:
        detail = f'{name} needs {error.name}. In a clone of Espalier, pip install ".[sklearn]".'
        raise ModuleNotFoundError(detail, name=error.name) from error
    return getattr(estimators, name)
