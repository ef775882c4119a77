"""`explain` as a scikit-learn estimator."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import ClassifierTags, RegressorTags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

import treedsl as td
from treedsl.data.schema import Classes
from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats
from treedsl.model.base import Model
from treedsl.sklearn.base import TreeEstimator
from treedsl.strategies.learner import Learner, Wrapper


class TreeExplainer(TreeEstimator):
    """Mimic `predictor` with any learner; by default, `td.distill(max_leaves=16)`.

    A predictor that can already answer is used as it is, even by a clone. An unfitted estimator is
    cloned and fitted to X and y first. Fitting sets `predictor_`, and what `TreeClassifier` or
    `TreeRegressor` would.
    """

    def __init__(
        self,
        predictor: Any,
        learner: Learner | Wrapper | None = None,
        *,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.predictor = predictor
        self.learner = learner
        self.random_state = random_state
        self.threads = threads

    def _default_learner(self) -> Learner:
        given = self.predictor
        regresses = (
            is_regressor(given)
            if isinstance(given, BaseEstimator)
            else isinstance(given, Model) and given.classes is None
        )
        return td.distill(max_leaves=16, by=td.variance() if regresses else td.entropy())

    def _classifies(self) -> bool:
        return getattr(self.learner or self._default_learner(), "classifies", True)

    def _must_fit_predictor(self) -> bool:
        if not isinstance(self.predictor, BaseEstimator):
            return False
        try:
            check_is_fitted(self.predictor)
        except NotFittedError:
            return True
        return False

    def __sklearn_clone__(self) -> Any:
        if self._must_fit_predictor():
            return super().__sklearn_clone__()
        bare = copy.copy(self)
        bare.predictor = None
        cloned = BaseEstimator.__sklearn_clone__(bare)
        cloned.predictor = self.predictor
        return cloned

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """A predictor's own settings are listed only if it is yet to be fitted."""
        params = super().get_params(deep)
        if self._must_fit_predictor():
            return params
        return {name: x for name, x in params.items() if not name.startswith("predictor__")}

    def set_params(self, **params: Any) -> Self:
        """A predictor's own settings can be changed only if it is yet to be fitted."""
        self.predictor = params.pop("predictor", self.predictor)
        for name in params:
            if name.startswith("predictor__") and not self._must_fit_predictor():
                raise TreeDSLError(
                    f"{name} would have no effect, since the predictor is used as it is. "
                    "Pass an unfitted estimator, and give y to fit."
                )
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._must_fit_predictor()
        if self._classifies():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        if isinstance(self.predictor, BaseEstimator):
            own = get_tags(self.predictor)
            tags.input_tags.allow_nan = own.input_tags.allow_nan
            tags.input_tags.categorical = own.input_tags.categorical
            tags.target_tags.multi_output = own.target_tags.multi_output and not self._classifies()
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Explain the predictor on the rows of X. Only an unfitted predictor is shown y."""
        learner, predictor = self._chosen_learner(), self.predictor
        with self._fitting(X, y) as X:
            if self._must_fit_predictor():
                predictor = clone(predictor).fit(X, y)
            self.model_ = td.explain(learner, predictor, X, seed=self._seed(), threads=self.threads)
        self.predictor_ = predictor
        if isinstance(self.model_.target, Classes):
            dtype = getattr(getattr(predictor, "classes_", None), "dtype", None)
            self.classes_ = np.array(self.model_.target.array, dtype)
        return self

    @available_if(_classifies)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes_`."""
        return self._probabilities(X)

    def score(self, X: Any, y: Any = None) -> float:
        """Fidelity: the share of rows on which tree and predictor agree, or R². y is not used."""
        self._aligned(X)
        return td.fidelity(self.model_, self.predictor_, X)
