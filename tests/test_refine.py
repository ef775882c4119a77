"""Refinement never raises the training loss, and ends where no one split can lower it."""

import itertools

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treedsl as td

PLAIN = td.thresholds() | td.subsets()


def shallow(depth, by=None):
    return td.cart(by=by or td.gini()) >> td.stop(td.max_depth(depth))


def leaf_weights(tree):
    return td.fold(
        tree,
        lambda leaf: [sum(leaf.weights) if tree.classes else leaf.weight],
        lambda _, below: [*itertools.chain(*below)],
    )


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    n_classes=st.sampled_from([0, 0, 2, 3]),
    depth=st.sampled_from([3, 4, 2, 1, 0]),
    finder=st.sampled_from([PLAIN, td.thresholds() | td.multiway(), td.random_columns(PLAIN, 3)]),
    pool=st.sampled_from([[1], [1], [0, 1, 2], [0.1, 0.7, 1.5]]),
    models=st.sampled_from([False, False, True]),
    least=st.sampled_from([1, 4, 9]),
    rule=st.sampled_from([td.min_leaf_rows, td.min_leaf_weight]),
)
def test_the_loss_never_rises(seed, n_classes, depth, finder, pool, models, least, rule):
    X, signal = naive.mixed_table(seed, 80)
    y, by = (
        (naive.classes_of(signal, n_classes), td.gini()) if n_classes else (signal, td.variance())
    )
    weights = np.random.default_rng(seed).choice(pool, 80)
    learner = shallow(depth, by) >> td.split(finder) >> td.require(rule(least))
    if models:
        learner >>= td.leaves((td.logistic if n_classes else td.linear)(columns=["bell"]))
    before = td.fit(learner, X, y, weights=weights)
    after = naive.fit(learner >> td.refine(), X, y, weights=weights)
    scores = [td.score(tree, X, y, weights=weights) for tree in (before, after)]
    assert scores[1] > scores[0] or after == before
    assert (after.n_leaves, after.depth) == (before.n_leaves, before.depth)
    if not models:
        sent = leaf_weights(td.refit(after, X, y, weights=weights))
        assert leaf_weights(after) == pytest.approx(sent)
        counted = weights if rule is td.min_leaf_weight else 1.0 * (weights > 0)
        assert min(leaf_weights(td.refit(after, X, y, weights=counted))) >= least - 1e-9


def answers(node, X):
    if isinstance(node, td.Leaf):
        return np.full(len(X["a"]), node.value)
    return np.where(naive.passes(node.split, X), *(answers(child, X) for child in node.children))


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_it_ends_at_a_local_optimum(seed, regress):
    rng = np.random.default_rng(seed)
    X = {name: rng.integers(0, 10, 150).astype(float) for name in "abc"}
    signal = np.sin(X["a"] * X["b"] / 9) + X["c"] / 9 + rng.normal(scale=0.3, size=150)
    y, by = (signal, td.variance()) if regress else (naive.classes_of(signal, 3), td.gini())
    waiting = [(td.fit(shallow(3, by) >> td.refine(), X, y).root, X, y)]
    for node, X, y in waiting:
        if isinstance(node, td.Node):
            guesses = [answers(part, X) for part in (node, *node.children)]
            now, one, other = ((g - y) ** 2 if regress else g != y for g in guesses)
            lows = [x <= cut for x in X.values() for cut in np.unique(x)[:-1]]
            sides = [*lows, *(~low for low in lows)]
            assert now.sum() <= min(np.where(side, one, other).sum() for side in sides) + 1e-9
            first = naive.passes(node.split, X)
            for child, rows in zip(node.children, (first, ~first), strict=True):
                waiting.append((child, naive.take(X, rows), y[rows]))


def test_it_mends_a_greedy_tree():
    X, signal = naive.mixed_table(0, 300)
    for by, y in ((td.gini(), naive.classes_of(signal, 3)), (td.variance(), signal)):
        learner = shallow(4, by) >> td.refine()
        tree = td.fit(learner, X, y, threads=2)
        assert td.score(tree, X, y) > td.score(td.fit(shallow(4, by), X, y), X, y)
        assert td.fit(learner >> td.refine(), X, y, threads=1) == tree
        assert td.fit(learner, naive.take(X, slice(None, None, -1)), y[::-1]) == tree


@pytest.mark.parametrize("seed", range(4))
def test_with_reduced_error_before_or_after(seed):
    X, signal = naive.mixed_table(seed, 200)
    y, cut = naive.classes_of(signal, 3), td.prune(td.reduced_error())
    learner = shallow(4) >> td.require(td.min_leaf_rows(3))
    before, after = (
        naive.fit(learner >> s, X, y) for s in (cut >> td.refine(), td.refine() >> cut)
    )
    assert before.n_leaves == td.fit(learner >> cut, X, y).n_leaves
    for tree in (before, after):
        assert leaf_weights(tree) == leaf_weights(td.refit(tree, X, y))
        assert min(leaf_weights(tree)) >= 3
        assert td.score(tree, X, y) > 0.5


@pytest.mark.parametrize(("n_rows", "clash"), [(5000, False), (500, True)])
def test_a_very_deep_tree(n_rows, clash):
    x, y = np.arange(n_rows), np.arange(n_rows) % 2
    if clash:  # No split can part these rows, so every node above them has some loss.
        x[-1] = x[-2]
    tree = td.fit(td.cart() >> td.refine(), {"x": x}, y)
    assert tree.depth > 0.9 * n_rows
    assert (td.predict(tree, {"x": x}) != y).sum() == clash


class Wavy:
    classes_ = np.array([0, 1])

    def predict_proba(self, X):
        chance = (1 + np.sin(6 * X.a * X.b + 3 * X.c).to_numpy()) / 2
        return np.column_stack([1 - chance, chance])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.mark.parametrize("seed", range(3))
def test_in_explain(seed):
    X = pd.DataFrame(np.random.default_rng(seed).random((300, 3)), columns=list("abc"))

    def agreement(tree):
        return Wavy().predict_proba(X)[np.arange(300), td.predict(tree, X)].mean()

    before, after = (td.explain(s, Wavy(), X) for s in (shallow(3), shallow(3) >> td.refine()))
    assert agreement(after) > agreement(before)
    learner = shallow(3) >> td.sample(td.marginals(), rows=300)
    before, after = (td.explain(s, Wavy(), X) for s in (learner, learner >> td.refine()))
    assert after.n_leaves == before.n_leaves
    assert sum(leaf_weights(after)) == pytest.approx(sum(leaf_weights(before)), rel=1e-5)
    assert td.fidelity(after, Wavy(), X) > 0.7


def test_monotone_is_refused():
    learner = shallow(2) >> td.require(td.monotone(increasing=["x"])) >> td.refine()
    with pytest.raises(td.TreeDSLError, match="monotone cannot hold"):
        td.fit(learner, {"x": [0, 1]}, [0, 1])
