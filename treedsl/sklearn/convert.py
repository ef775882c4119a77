"""`from_sklearn`: a fitted scikit-learn estimator as a tree or an ensemble."""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted

from treedsl.data.schema import Classes, Feature, Numbers, Schema, Target, position_names
from treedsl.data.values import Kind, common_kind, is_missing
from treedsl.errors import TreeDSLError, brief
from treedsl.model.base import Model
from treedsl.model.ensemble import SCORE, Ensemble
from treedsl.sklearn.flat import Columns, flat_tree

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BAGS = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_MIMIC = "To mimic it with one tree, use td.explain."


def from_sklearn(estimator: Any) -> Model:
    """A value that predicts as a fitted tree, forest, bag of trees or boosted regressor does."""
    _check(estimator)
    columns, target = _columns(estimator), _target(estimator)
    if isinstance(estimator, BaseDecisionTree):
        return flat_tree(estimator, columns, target)
    if isinstance(estimator, _FORESTS):
        return Ensemble(flat_tree(tree, columns, target) for tree in estimator.estimators_)
    if isinstance(estimator, _BAGS):
        return _bag(estimator, columns, target)
    return _boosted(estimator, columns, target)


def _check(estimator: Any) -> None:
    kinds = (BaseDecisionTree, *_FORESTS, *_BAGS, ensemble.GradientBoostingRegressor)
    if not isinstance(estimator, kinds):
        raise TreeDSLError(
            "from_sklearn takes a fitted decision tree, random forest, extra trees, bag of trees "
            f"or GradientBoostingRegressor; got {brief(estimator)}. {_MIMIC}"
        )
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise TreeDSLError(f"{brief(estimator)} is not fitted. Call its fit first.") from None


def _target(estimator: Any) -> Target:
    width = getattr(estimator, "n_outputs_", 1)
    if not is_classifier(estimator):
        return Numbers([f"y{part}" for part in range(width)] if width > 1 else "y")
    if width > 1:
        raise TreeDSLError(
            f"the classifier has {width} outputs, but a tree here gives one label for each row. "
            "Fit a classifier for each output."
        )
    return Classes("y", estimator.classes_)


def _columns(estimator: Any) -> Columns:
    named = hasattr(estimator, "feature_names_in_")
    names = list(estimator.feature_names_in_ if named else position_names(estimator.n_features_in_))
    features, categories = list(map(Feature, names)), {}
    if _has_categories(estimator):
        listed = estimator._categorical_encoder.categories_
        for j, values in zip(np.flatnonzero(estimator.is_categorical_), listed, strict=True):
            categories[j] = levels = _levels(names[j], values)
            kind = common_kind(levels) or Kind.CATEGORY
            coded = kind in (Kind.CATEGORY, Kind.NUMBER)
            features[j] = Feature(names[j], *((Kind.CATEGORY, levels) if coded else (kind,)))
    if named:
        features.sort(key=lambda feature: feature.name)
    schema = Schema(tuple(features), by_position=not named)
    places = np.array([schema.places[name] for name in names])
    return Columns(schema, places, {int(places[j]): x for j, x in categories.items()})


def _has_categories(estimator: Any) -> bool:
    return getattr(estimator, "is_categorical_", None) is not None


def _levels(name: str, values: Any) -> list[Any]:
    levels = [x for x in values if not (isinstance(x, float | np.floating) and np.isnan(x))]
    for gap in filter(is_missing, levels):
        raise TreeDSLError(
            f"scikit-learn took {gap!r} in the column {name!r} for a category, apart from NaN, but "
            "here both are missing. Replace it with NaN or with text, and fit again."
        )
    return levels


def _bag(bag: Any, columns: Columns, target: Target) -> Ensemble:
    first = bag.estimators_[0]
    if not isinstance(first, BaseDecisionTree) or any(map(_has_categories, bag.estimators_)):
        raise TreeDSLError(
            f"from_sklearn takes a bag of trees with no categorical features; got one of "
            f"{brief(first)}. {_MIMIC}"
        )
    return Ensemble(
        flat_tree(
            tree,
            columns._replace(places=columns.places[drawn]),
            target,
            classes=getattr(tree, "classes_", slice(None)),  # A sample may lack some.
        )
        for tree, drawn in zip(bag.estimators_, bag.estimators_features_, strict=True)
    )


def _boosted(boosted: Any, columns: Columns, target: Target) -> Ensemble:
    if isinstance(boosted.init_, DummyRegressor):
        start = boosted.init_.constant_.ravel()
    elif boosted.init_ == "zero":
        start = None
    else:
        raise TreeDSLError(f"boosting began at {brief(boosted.init_)}, not a constant. {_MIMIC}")
    trees = [flat_tree(tree, columns, SCORE) for tree in boosted.estimators_[:, 0]]
    return Ensemble(trees, [boosted.learning_rate] * len(trees), "sum", target, start)
