"""Grafting does at least as well as refinement, with no more leaves and within the same rules."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_refine import PLAIN, leaf_weights, shallow

import treedsl as td


def small(leaves, by=None):
    return (
        td.cart(by=by or td.gini()) >> td.order(td.best_first()) >> td.stop(td.max_leaves(leaves))
    )


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    n_classes=st.sampled_from([0, 0, 2, 3, 6]),
    leaves=st.sampled_from([7, 12, 4, 2, 1]),
    depth=st.sampled_from([9, 4, 3]),
    finder=st.sampled_from([PLAIN, td.thresholds() | td.multiway(), td.random_columns(PLAIN, 3)]),
    pool=st.sampled_from([[1], [1], [0, 1, 2], [0.1, 0.7, 1.5]]),
    models=st.sampled_from([False, False, True]),
    least=st.sampled_from([1, 4, 9]),
    rule=st.sampled_from([td.min_leaf_rows, td.min_leaf_weight]),
)
def test_it_is_no_worse_than_refining(
    seed, n_classes, leaves, depth, finder, pool, models, least, rule
):
    X, signal = naive.mixed_table(seed, 120)
    y, by = (
        (naive.classes_of(signal, n_classes), td.gini()) if n_classes else (signal, td.variance())
    )
    weights = np.random.default_rng(seed).choice(pool, 120)
    learner = small(leaves, by) >> td.split(finder) >> td.stop(td.max_depth(depth))
    learner >>= td.require(rule(least))
    if models:
        learner >>= td.leaves((td.logistic if n_classes else td.linear)(columns=["bell"]))
    before = td.fit(learner >> td.refine(), X, y, weights=weights)
    after = naive.fit(learner >> td.graft(), X, y, weights=weights)
    scores = [td.score(tree, X, y, weights=weights) for tree in (before, after)]
    assert scores[1] > scores[0] or after == before
    assert after.n_leaves <= before.n_leaves
    assert after.depth <= depth
    if not models:
        assert leaf_weights(after) == pytest.approx(
            leaf_weights(td.refit(after, X, y, weights=weights))
        )
        counted = weights if rule is td.min_leaf_weight else 1.0 * (weights > 0)
        assert min(leaf_weights(td.refit(after, X, y, weights=counted))) >= least - 1e-9


@pytest.mark.parametrize("by", [td.gini(), td.variance()], ids=repr)
def test_it_finds_a_shape_that_refining_cannot(by):
    X = np.random.default_rng(0).integers(0, 10, (2_000, 3))
    y = np.select([X[:, 0] < 5, X[:, 1] < 5, X[:, 2] < 5], [0, 4, 6], 8)
    y[::100] += 1  # So that breadth-first growth wastes a split on the first branch.
    balanced = td.cart(by=by) >> td.stop(td.max_leaves(4))
    refined, grafted = (td.fit(balanced >> stage, X, y) for stage in (td.refine(), td.graft()))
    assert (refined.n_leaves, refined.depth) == (4, 2)
    assert (grafted.n_leaves, grafted.depth) == (4, 3)
    assert td.score(grafted, X, y) > 0.98 > td.score(refined, X, y)


@pytest.mark.parametrize("by", [td.gini(), td.variance(), td.absolute_error()], ids=repr)
def test_threads_and_row_order_change_nothing(by):
    X, signal = naive.mixed_table(0, 400)
    y = naive.classes_of(signal, 3) if by == td.gini() else signal
    learner = shallow(9, by) >> td.stop(td.max_leaves(12))
    tree = td.fit(learner >> td.graft(), X, y, threads=2)
    assert tree != td.fit(learner >> td.refine(), X, y)
    backwards = naive.take(X, slice(None, None, -1)), y[::-1]
    assert td.fit(learner >> td.graft(), *backwards, threads=1) == tree


def test_with_other_stages():
    X, signal = naive.mixed_table(1, 200)
    y = naive.classes_of(signal, 3)
    assert td.fit(td.optimal(2) >> td.graft(), X, y).depth <= 2
    assert td.fit(td.cart() >> td.graft(), X, y) == td.fit(td.cart(), X, y)
    assert td.fit(small(9) >> td.graft() >> td.prune(td.best_subtree(4)), X, y).n_leaves <= 4
    tree = naive.fit(small(9) >> td.graft() >> td.prune(td.reduced_error()), X, y)
    assert leaf_weights(tree) == leaf_weights(td.refit(tree, X, y))


def test_monotone_is_refused():
    learner = shallow(2) >> td.require(td.monotone(increasing=["x"])) >> td.graft()
    with pytest.raises(td.TreeDSLError, match="monotone cannot hold"):
        td.fit(learner, {"x": [0, 1]}, [0, 1])
