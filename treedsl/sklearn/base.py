"""What the estimators share: settings by name, and scikit-learn's rules for X."""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_into_dataframe
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

import treedsl as td
from treedsl.data.containers import open_table
from treedsl.data.schema import position_names
from treedsl.data.values import is_missing, kind_of
from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats
from treedsl.kernels.workers import Workers
from treedsl.model.base import Model
from treedsl.model.predict import read_for
from treedsl.sklearn.settings import PREFIX, settings_of, with_settings
from treedsl.strategies.learner import Learner, Wrapper, check_learner


class TreeEstimator(BaseEstimator):  # type: ignore[misc]
    learner: Learner | Wrapper | None
    random_state: Any
    threads: int | None
    model_: Model

    def _default_learner(self) -> Learner:
        raise NotImplementedError

    def _chosen_learner(self) -> Learner | Wrapper:
        learner = self._default_learner() if self.learner is None else self.learner
        check_learner(learner, type(self).__name__)
        return learner

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, each of the learner's settings too, as in `learner__max_depth`."""
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.learner, Learner | Wrapper | None):  # Else fit will complain.
            named = settings_of(self._chosen_learner())
            params |= {PREFIX + name: setting.value for name, setting in named.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """A change to one of the learner's settings makes a new learner."""
        nested = [name for name in params if name.startswith(PREFIX)]
        changes = {name.removeprefix(PREFIX): params.pop(name) for name in nested}
        super().set_params(**params)
        if changes:
            self.learner = with_settings(self._chosen_learner(), changes)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def feature_importances_(self) -> Floats:
        """`td.importances`, in the order of the columns of X."""
        check_is_fitted(self)
        by_name = td.importances(self.model_)
        return np.array([by_name[name] for name in self._names or self.model_.features])

    def predict(self, X: Any) -> Any:
        """A label, number or vector for each row."""
        X = self._aligned(X)
        if self.model_.classes is None:
            return td.predict(self.model_, X, threads=self.threads)
        with Workers(self.threads) as workers:
            return self.classes_.take(self.model_.choices(read_for(self.model_, X), workers))

    def _probabilities(self, X: Any) -> Floats:
        X = self._aligned(X)
        return td.predict_proba(self.model_, X, threads=self.threads)

    def _seed(self) -> Any:
        if isinstance(self.random_state, numbers.Integral):
            return self.random_state
        return check_random_state(self.random_state).randint(2**31 - 1)

    @contextmanager
    def _fitting(self, X: Any, y: Any) -> Iterator[Any]:
        """Records the columns of X, and gives it as the core should read it."""
        X = self._table(X)
        validate_data(self, X, y, skip_check_array=True)
        self._names = open_table(X).names
        try:
            yield X
        except TreeDSLError:
            _refuse_odd_objects(X)
            raise

    def _aligned(self, X: Any) -> Any:
        """Where only one of fit and predict had names, scikit-learn warns and goes by position."""
        check_is_fitted(self)
        X = self._table(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        found = open_table(X)
        if set(found.names or ()) == set(self._names or ()):
            return X
        names = self._names or position_names(found.width)
        return {name: found.column(j) for j, name in enumerate(names)}

    def _table(self, X: Any) -> Any:
        """Frames and lists of rows stay as they are, since one array would lose their types."""
        if isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple):
            return X
        if isinstance(X, np.ndarray):
            if X.ndim == 2 and X.size and X.dtype.kind != "c":
                return X
        elif is_into_dataframe(X):
            return X
        return check_array(X, dtype=None, ensure_all_finite=False, estimator=self, input_name="X")


def _refuse_odd_objects(X: Any) -> None:
    """To scikit-learn, a cell that is no kind of value is a TypeError."""
    if not isinstance(X, np.ndarray) or X.dtype != object:
        return
    for cell in {type(cell): cell for cell in X.flat if not is_missing(cell)}.values():
        try:
            kind_of(cell)
        except TreeDSLError as error:
            raise TypeError(
                f"each cell of the X argument must be a string, a number, or the like: {error}."
            ) from None
