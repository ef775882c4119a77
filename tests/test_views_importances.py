import numpy as np
import pytest
from generators import chain, trees
from hypothesis import given
from sklearn import datasets
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treedsl as td


def stump(split, low=0.0, high=1.0, weight=1):
    leaves = [td.Leaf(low, weight=weight), td.Leaf(high, weight=weight)]
    return td.Tree(td.Node(split, leaves), map(td.Feature, "abc"))


@pytest.mark.parametrize("regress", [False, True])
def test_they_are_scikit_learns(regress):
    make = datasets.make_regression if regress else datasets.make_classification
    X, y = make(2000, 6, n_informative=4, random_state=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    peer = (DecisionTreeRegressor if regress else DecisionTreeClassifier)(max_depth=3)
    learner = td.cart(by=td.variance() if regress else td.gini()) >> td.stop(td.max_depth(3))
    found = td.importances(td.fit(learner, X, y, weights=weights))
    assert list(found) == [f"x{j}" for j in range(6)]
    assert list(found.values()) == pytest.approx(peer.fit(X, y, weights).feature_importances_)


@given(trees)
def test_they_add_up_to_one_or_are_all_zero(tree):
    found = td.importances(tree)
    assert tuple(found) == tree.features
    assert min(found.values()) >= 0
    assert sum(found.values()) in (0, pytest.approx(1))


def test_splits_that_gain_nothing():
    assert td.importances(td.Tree(td.Leaf("a"))) == {}
    assert td.importances(td.Tree(td.Leaf(1.5), [td.Feature("a")])) == {"a": 0}
    same = stump(td.Above("a", 0), 1.1, 1.1, 3)
    assert not any(td.importances(same).values())
    assert not any(td.importances(td.Ensemble([same, same], combine="sum")).values())


def test_a_split_of_several_columns_credits_each_once():
    test = td.Above("a", 0) & td.AtMost("a", 5) & td.Above(td.Sum([(1, "a"), (9, "c")]), 0)
    assert td.importances(stump(test)) == {"a": 0.5, "b": 0, "c": 0.5}


def test_leaves_without_weights_count_alike():
    inner = td.Node(td.Above("b", 0), [td.Leaf("x"), td.Leaf("y")])
    tree = td.Tree(td.Node(td.Above("a", 0), [td.Leaf("x"), inner]))
    assert td.importances(tree) == pytest.approx({"a": 1 / 4, "b": 3 / 4})


@pytest.mark.parametrize("scale", [1, 1e-200, 5e307])
def test_ensembles_weigh_their_trees(scale):
    members = [stump(td.Above("a", 0), 0.0, scale), stump(td.Above("b", 0), -scale, scale)]
    mean = td.Ensemble(members, [3, 1])
    assert td.importances(mean) == pytest.approx({"a": 3 / 4, "b": 1 / 4, "c": 0})
    total = td.Ensemble(members, combine="sum")
    assert td.importances(total) == pytest.approx({"a": 1 / 5, "b": 4 / 5, "c": 0})
    nested = td.Ensemble([total, stump(td.Above("c", 0), 0.0, scale)], combine="sum")
    assert td.importances(nested) == pytest.approx({"a": 1 / 6, "b": 4 / 6, "c": 1 / 6})


def test_any_depth():
    assert td.importances(chain(5000)) == {"x": 1}
