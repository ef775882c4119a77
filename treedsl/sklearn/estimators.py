"""Any learner as a scikit-learn classifier or regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

import treedsl as td
from treedsl.data.containers import blaming, is_table, open_table
from treedsl.data.sequences import Coded, coded, read_sequence
from treedsl.data.targets import Labels, read_labels
from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats
from treedsl.learn.fit import posed, solve
from treedsl.sklearn.base import TreeEstimator
from treedsl.strategies.learner import Learner, Wrapper


class _Supervised(TreeEstimator):
    def __init__(
        self,
        learner: Learner | Wrapper | None = None,
        *,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.learner = learner
        self.random_state = random_state
        self.threads = threads

    def _suitable_learner(self) -> Learner | Wrapper:
        learner = self._chosen_learner()
        if learner.classifies == is_classifier(self):
            return learner
        task, other, parts = (
            ("classifies", "TreeClassifier", "by=td.variance(), or to boost, td.squared_error()")
            if learner.classifies
            else ("regresses", "TreeRegressor", "by=td.gini(), or to boost, td.log_loss()")
        )
        raise TreeDSLError(
            f"{type(self).__name__} got a learner that {task}: {learner!r}. "
            f"Use {other}, or give the learner {parts}."
        )


class TreeClassifier(ClassifierMixin, _Supervised):  # type: ignore[misc]
    """Classify with any learner; by default, `td.cart()`.

    `random_state` and `threads` are `td.fit`'s seed and threads. Fitting sets `model_`, `classes_`,
    `n_features_in_`, `feature_importances_` and, for a frame, `feature_names_in_`.
    """

    def _default_learner(self) -> Learner:
        return td.cart()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the learner. Labels are text, booleans or any whole numbers."""
        learner = self._suitable_learner()
        with self._fitting(X, y) as X:
            y = _without_lone_column(y)
            with posed(X, y, _sized(sample_weight), self._seed(), self.threads) as problem:
                problem.targets.labels = labels = _any_labels(y, problem.table.n_rows)
                self.model_ = solve(learner, problem)
        dtype = getattr(y, "dtype", None)
        keeps_type = isinstance(dtype, np.dtype) and dtype.kind != "O"
        self.classes_ = np.array(labels.target.array, dtype if keeps_type else None)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes_`."""
        return self._probabilities(X)


class TreeRegressor(RegressorMixin, _Supervised):  # type: ignore[misc]
    """Regress with any learner; by default, `td.cart(by=td.variance())`.

    `random_state` and `threads` are `td.fit`'s seed and threads. Fitting sets `model_`,
    `n_features_in_`, `feature_importances_` and, for a frame, `feature_names_in_`.
    """

    def _default_learner(self) -> Learner:
        return td.cart(by=td.variance())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.learner is None or _takes_vectors(self.learner)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the learner to a number, or a vector of them, for each row."""
        learner = self._suitable_learner()
        with self._fitting(X, y) as X:
            y, weights, seed = _without_lone_column(y), _sized(sample_weight), self._seed()
            self.model_ = td.fit(learner, X, y, weights=weights, seed=seed, threads=self.threads)
        return self


def _takes_vectors(learner: Any) -> bool:
    if isinstance(learner, td.boost):  # It fits a tree to each part.
        return True
    if isinstance(learner, td.tune):
        several = isinstance(learner.candidates, tuple)
        return all(map(_takes_vectors, learner.candidates if several else [learner.candidates]))
    if isinstance(learner, td.bag):
        return _takes_vectors(learner.learner)
    return (
        isinstance(learner, Learner)
        and isinstance(learner.criterion, td.variance | td.deviation | td.gradients)
        and not isinstance(learner.chooser, td.most_significant)
    )


def _sized(values: Any) -> Any:
    """scikit-learn takes anything that can become an array."""
    is_bare = hasattr(values, "__array__") and not hasattr(values, "__len__")
    return np.asarray(values) if is_bare else values


def _without_lone_column(y: Any) -> Any:
    y = _sized(y)
    return column_or_1d(y, warn=True) if is_table(y) and open_table(y, "y").width == 1 else y


def _any_labels(y: Any, n_rows: int) -> Labels:
    """`td.fit` takes many different numbers for a mistake, but here the task is stated."""
    try:
        return read_labels(y, n_rows)
    except TreeDSLError:
        if is_table(y):
            raise
    with blaming("y"):
        raw = read_sequence(y)
    if not isinstance(raw, Coded):
        assert_all_finite(raw, input_name="y")
        check_classification_targets(raw)
    return read_labels(y, n_rows, known=coded(raw).values)
