"""Learners as scikit-learn estimators, and scikit-learn's trees as values."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "treedsl.sklearn needs scikit-learn. Install it with: pip install 'treedsl[sklearn]'",
        name=error.name,
    ) from error

from treedsl.sklearn.convert import from_sklearn
from treedsl.sklearn.estimators import TreeClassifier, TreeRegressor
from treedsl.sklearn.explainer import TreeExplainer

__all__ = ["TreeClassifier", "TreeExplainer", "TreeRegressor", "from_sklearn"]
