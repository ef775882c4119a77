"""AdaBoost. Its agreement with a plain-Python version is in test_reference.py."""

import math

import naive
import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier

import treedsl as td

STUMP = td.cart() >> td.stop(td.max_depth(1))
ONE_LEAF = td.cart() >> td.stop(td.max_depth(0))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_scikit_learns_samme(n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(300, 4)).astype(np.float32)
    y = naive.classes_of(X @ [1, 1, 0.5, 0] + rng.normal(size=300), n_classes)
    weights = rng.uniform(0.5, 2, 300)
    given = weights.copy()
    model = naive.fit(td.adaboost(STUMP, rounds=20), X, y, weights=given)
    peer = AdaBoostClassifier(n_estimators=20, random_state=0).fit(X, y, weights)
    assert model.votes == pytest.approx(peer.estimator_weights_ / 2, rel=1e-9)
    assert np.array_equal(list(td.staged_predict(model, X)), list(peer.staged_predict(X)))
    assert np.array_equal(given, weights)


def test_probabilities_are_shares_of_the_vote(penguins):
    X, y = penguins
    model = naive.fit(td.adaboost(STUMP, rounds=6), X, y)
    said = [td.predict(tree, X)[:, None] == np.array(model.classes) for tree in model.trees]
    assert np.allclose(td.predict_proba(model, X), np.average(said, 0, model.votes))


@pytest.mark.parametrize("labels", [(0, 1), ("", "a"), (False, True)])
def test_labels_come_back_as_they_went_in(labels):
    X, y = {"x": [1, 2, 3, 4, 5, 6]}, [labels[i] for i in (0, 0, 1, 1, 0, 0)]
    for learner in (td.adaboost(STUMP, 10), td.boost(STUMP, td.log_loss(), rounds=10, rate=1)):
        assert repr(td.predict(naive.fit(learner, X, y), X).tolist()) == repr(y)


def test_a_perfect_first_round_ends_boosting():
    model = naive.fit(td.adaboost(STUMP), {"x": [1, 2]}, ["a", "b"])
    assert model.votes == (1,)


def test_a_perfect_later_round_decides():
    X, y = {"x": [0, 1, 2, 3, 4]}, [0, 0, 0, 0, 1]
    model = naive.fit(td.adaboost(STUMP >> td.require(td.min_leaf_weight(2))), X, y)
    assert 1 < len(model.trees) < 50
    assert sum(model.votes[:-1]) < model.votes[-1] < math.inf
    assert td.predict(model, X).tolist() == td.predict(model.trees[-1], X).tolist() == y


def test_an_accuracy_of_four_tenths_among_four_classes_gets_a_vote():
    model = td.fit(td.adaboost(ONE_LEAF), {"x": range(10)}, list("aaaabbccdd"))
    assert model.votes[0] == pytest.approx((math.log(0.4 / 0.6) + math.log(3)) / 2)


def test_a_first_learner_no_better_than_chance_gives_the_majority():
    class_weights = [td.class_weights({"a": 9}), td.class_weights({"a": 8})]
    contrary = td.tune([ONE_LEAF >> stage for stage in class_weights], folds=2)
    X, y = {"x": range(6)}, list("aabbbb")
    assert set(td.predict(td.fit(contrary, X, y), X)) == {"a"}
    assert set(td.predict(naive.fit(td.adaboost(contrary), X, y), X)) == {"b"}


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_weights_does_not_matter(penguins, scale):
    X, y = penguins
    plain, scaled = (td.fit(td.adaboost(STUMP, 5), X, y, weights=[w] * len(y)) for w in (1, scale))
    assert scaled.votes == pytest.approx(plain.votes)


@pytest.mark.parametrize("weak", [STUMP, td.bag(STUMP, 2), td.tune([STUMP, ONE_LEAF], folds=2)])
def test_class_weights_are_where_boosting_starts(penguins, weak):
    (X, y), learner = penguins, td.adaboost(weak, 3)
    weighted = td.fit(learner, X, y, weights=np.where(y == "Chinstrap", 4, 1))
    assert td.fit(learner >> td.class_weights({"Chinstrap": 4}), X, y) == weighted


def test_a_regressor_is_refused():
    with pytest.raises(td.TreeDSLError, match=r"use td\.boost"):
        td.adaboost(STUMP) >> td.split(by=td.variance())
