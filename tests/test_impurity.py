"""`@td.impurity`: a user's function as a criterion."""

import math
import pickle
import statistics

import naive
import numpy as np
import pytest
from impurities import lopsided, tsallis

import treedsl as td

X, Y = {"x": [0, 1, 2, 3, 4, 5]}, [0, 0, 1, 1, 2, 2]


def test_it_grows_the_tree_of_the_same_built_in():
    X, signal = naive.mixed_table(0, 1000)
    y, weights = naive.classes_of(signal, 6), np.arange(1000) % 7 / 10
    del X["level"]
    expected = td.fit(td.cart(), X, y, weights=weights)
    assert naive.fit(td.cart(by=tsallis()), X, y, weights=weights) == expected
    assert td.fit(td.cart(by=tsallis(q=0.5)), X, y, weights=weights) != expected


def test_it_is_a_value_like_the_built_in_ones():
    assert (repr(tsallis()), repr(tsallis(1.5))) == ("tsallis()", "tsallis(q=1.5)")
    assert len({tsallis(), tsallis(q=2.0), tsallis(q=1.5), lopsided(1.5)}) == 3
    learner = td.cart(by=tsallis(q=1.5))
    assert pickle.loads(pickle.dumps(learner)) == learner
    assert td.loads(td.dumps(learner), using=[tsallis]) == learner


def test_it_receives_raw_weights_for_every_class_and_never_all_zeros():
    @td.impurity
    def strict(class_weights):
        total = class_weights.sum()
        sound = len(class_weights) == 6 and class_weights.min() >= 0 and total % 10 == 0 < total
        return 1 - class_weights.max() / total if sound else math.nan

    x = np.arange(90)
    tree = td.fit(td.cart(by=strict()), {"x": x}, x // 15, weights=[10] * 90)
    assert td.score(tree, {"x": x}, x // 15) == 1


def test_a_changed_outside_value_is_noticed():
    factor = 1.0

    @td.impurity
    def scaled(class_weights):
        return factor * class_weights[0] / (class_weights[0] + class_weights[1])

    learner = td.split(td.multiway(), by=scaled())
    assert td.fit(learner, {"c": ["a", "b"]}, [0, 1]).n_leaves == 2
    factor = math.nan
    with pytest.raises(td.TreeDSLError, match="NaN"):
        td.fit(learner, {"c": ["a", "b"]}, [0, 1])


@pytest.mark.parametrize("q", [1.0, -1.0], ids=["always NaN", "infinite for an absent class"])
@pytest.mark.parametrize("column", [X["x"], list("aabbcc")], ids=["thresholds", "multiway"])
@pytest.mark.filterwarnings("error")
def test_a_result_that_is_not_finite(q, column):
    finder = td.thresholds() if column is X["x"] else td.multiway()
    with pytest.raises(td.TreeDSLError, match=f"tsallis\\(q={q}\\) returned NaN or infinity"):
        td.fit(td.split(finder, by=tsallis(q)), {"x": column}, Y)


def uses_a_library(class_weights):
    return statistics.fmean(class_weights)


def returns_an_array(class_weights):
    return class_weights / class_weights.sum()


def returns_nothing(class_weights):
    class_weights.sum()


def writes_to_its_input(class_weights):
    class_weights /= class_weights.sum()
    return 1 - class_weights.max()


def reads_past_the_end(class_weights):
    return class_weights[5]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (uses_a_library, "cannot be compiled \\(line \\d+\\).*fmean"),
        (returns_an_array, "must return one number"),
        (returns_nothing, "must return one number"),
        (reads_past_the_end, "IndexError"),
    ],
)
def test_a_function_that_cannot_be_used(function, cause):
    with pytest.raises(td.TreeDSLError, match=f"{function.__name__}.*{cause}") as caught:
        td.fit(td.cart(by=td.impurity(function)()), X, Y)
    assert len(str(caught.value)) < 400


def test_a_function_cannot_change_the_sums():
    with pytest.raises(td.TreeDSLError, match="writes_to_its_input.*read-only"):
        td.fit(td.cart(by=td.impurity(writes_to_its_input)()), X, Y)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: td.impurity(len), "plain function"),
        (lambda: td.impurity(lambda: 0), "class weights"),
        (lambda: td.impurity(lambda weights, *more: 0), "no \\*args"),
        (lambda: td.impurity(lambda weights, mode="fast": 0), "default of mode"),
        (lambda: tsallis(q="two"), "q must be a number"),
        (lambda: td.cart(by=tsallis), "Call it: tsallis"),
    ],
)
def test_mistakes(build, cause):
    with pytest.raises(td.TreeDSLError, match=cause):
        build()
