"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import treedsl as td
from treedsl.sklearn import TreeClassifier, TreeExplainer, TreeRegressor

SHALLOW = td.stop(td.max_depth(3))
SAMPLE = td.stop(td.max_depth(6)) >> td.sample(td.smearing(), rows=300, each_node=False)
ESTIMATORS = [
    TreeClassifier(),
    TreeClassifier(td.id3(numbers=True)),
    TreeClassifier(td.adaboost(td.cart() >> td.stop(td.max_depth(1)), 10)),
    TreeRegressor(),
    TreeRegressor(td.cart(by=td.variance()) >> SHALLOW >> td.leaves(td.linear())),
    TreeExplainer(TreeClassifier(), td.cart() >> SAMPLE),
    TreeExplainer(TreeRegressor(), td.cart(by=td.variance()) >> SAMPLE),
]


class Unrounded:
    """The checks round their data for an estimator that takes categories. This one is spared."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = False
        return tags


class UnroundedClassifier(Unrounded, TreeClassifier):
    pass


class UnroundedRegressor(Unrounded, TreeRegressor):
    pass


@parametrize_with_checks([*ESTIMATORS, UnroundedClassifier(), UnroundedRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [ESTIMATORS[0], ESTIMATORS[3], ESTIMATORS[5]], ids=type)
def test_scikit_learns_check_of_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
