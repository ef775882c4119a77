"""Weighted accuracy and R²."""

import numpy as np
import pytest

import treedsl as td

X = {"x": [0, 1, 2, 3]}
REGRESS = td.cart(by=td.variance()) >> td.stop(td.max_depth(1))


def test_accuracy_is_weighted_and_a_new_label_is_a_miss():
    tree = td.fit(td.cart(), X, list("aabb"))
    assert td.score(tree, X, list("abbz")) == 0.5
    assert td.score(tree, X, list("abbz"), [1, 2, 5, 0]) == pytest.approx(0.75)


def test_whole_floats_match_whole_labels():
    assert td.score(td.fit(td.cart(), X, [3, 3, 7, 7]), X, [3.0, 3.0, 7.0, 3.0]) == 0.75


def test_a_small_sample_of_many_classes():
    many = np.arange(400)[:, None] % 50
    assert td.score(td.fit(td.cart(), many, many[:, 0]), many[:50], many[:50, 0]) == 1


@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
def test_r_squared(scale):
    y = np.array([0, 2, 10, 12]) * scale
    assert td.score(td.fit(REGRESS, X, y), X, y) == pytest.approx(1 - 4 / 104)


def test_r_squared_of_a_constant_target():
    tree = td.fit(REGRESS, X, [0.1] * 4)
    assert (td.score(tree, X, [0.1] * 4), td.score(tree, X, [0.2] * 4)) == (1, 0)


@pytest.mark.parametrize(
    ("learner", "y", "cause"),
    [
        (td.cart(), list("0011"), "type that it had in training"),
        (td.cart(), [0, 1], "same length"),
        (REGRESS, np.zeros((4, 2)), "2 columns"),
    ],
)
def test_targets_that_do_not_fit_the_model(learner, y, cause):
    tree = td.fit(learner, X, [0, 0, 1, 1])
    with pytest.raises(td.TreeDSLError, match=cause):
        td.score(tree, X, y)


def test_r_squared_of_a_target_that_barely_varies_is_not_that_of_a_constant():
    assert td.score(td.fit(REGRESS, X, [0, 0, 1, 1]), X, [0, 0, 0, 1e-200]) == -np.inf


def test_one_record_with_a_vector_target():
    tree = td.fit(REGRESS, X, [[0, 1], [0, 1], [2, 3], [2, 3]])
    assert td.score(tree, {"x": 3}, [2, 3]) == td.score(tree, {"x": 3}, [[2, 3]]) == 1


def test_no_rows():
    with pytest.raises(td.TreeDSLError, match="no rows"):
        td.score(td.fit(td.cart(), X, [0, 0, 1, 1]), {"x": []}, [])
