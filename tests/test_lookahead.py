"""Lookahead, against a naive rollout."""

import itertools

import naive
import numpy as np
import pandas as pd
import pytest

import treedsl as td

PLAIN = td.thresholds() | td.subsets()


def ahead(finder=PLAIN, levels=3, by=None, **settings):
    return td.split(td.lookahead(finder, **settings), by=by) >> td.stop(td.max_depth(levels))


def parity(n_rows, n_values):
    """XOR of a and b, among columns that gain more at first."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.integers(0, n_values, n_rows) for name in "abc"})
    y = (X.a >= n_values / 2) ^ (X.b >= n_values / 2)
    return X.assign(decoy=y ^ (rng.random(n_rows) < 0.3)), y.to_numpy()


def loss(y):
    return y.var() * len(y)


def best_cut(x, y):
    """The loss, and the greatest value on the low side."""
    cuts = [(loss(y[x <= cut]) + loss(y[x > cut]), cut) for cut in np.unique(x)[:-1]]
    return min(cuts, default=(np.inf, np.inf))


def rollout(X, y, low, depth):
    """The loss when `depth` levels are grown greedily on each side."""
    total = 0
    for own, target in ((X[low], y[low]), (X[~low], y[~low])):
        cuts = [(*best_cut(x, target), j) for j, x in enumerate(own.T) if depth]
        least, cut, j = min(cuts, default=(np.inf, 0, 0))
        total += (
            rollout(own, target, own[:, j] <= cut, depth - 1) if least < np.inf else loss(target)
        )
    return total


def best_rollout(X, y, width, depth):
    cuts = sorted((*best_cut(x, y), j) for j, x in enumerate(X.T) if np.ptp(x))[:width]
    tried = sorted((rollout(X, y, X[:, j] <= cut, depth), cut, j) for _, cut, j in cuts)
    losses = [tried[0][0]]
    for _, cut, j in tried[:4]:
        x = X[:, j]
        others = [best_cut(x[side], y[side])[1] for side in (x <= cut, x > cut)]
        losses += [rollout(X, y, x <= other, depth) for other in others if other < np.inf]
    return min(losses)


@pytest.mark.parametrize(("n_rows", "n_values"), [(50, 12), (2500, 4)])
@pytest.mark.parametrize(("width", "depth"), [(1, 1), (2, 2), (16, 1), (16, 2)])
def test_each_split_has_the_best_rollout(n_rows, n_values, width, depth):
    rng = np.random.default_rng([width, depth])
    X = rng.integers(0, n_values, (n_rows, 5)).astype(float)
    y = np.sin(X[:, 0] * X[:, 1]) + np.cos(X[:, 2] * X[:, 3]) + rng.normal(size=n_rows)
    tree = td.fit(ahead(by=td.variance(), width=width, depth=depth), X, y)
    waiting = [(tree.root, X, y, 2)]
    for node, X, y, left in waiting:
        if isinstance(node, td.Node):
            first = naive.passes(node.split, {f"x{j}": x for j, x in enumerate(X.T)})
            below = min(depth, left)
            assert rollout(X, y, first, below) == pytest.approx(best_rollout(X, y, width, below))
            sides = zip(node.children, (first, ~first), strict=True)
            waiting += [(child, X[rows], y[rows], left - 1) for child, rows in sides]
    assert len(waiting) > 7


@pytest.mark.parametrize("n_rows", [200, 3000])
@pytest.mark.parametrize(
    "finder",
    [PLAIN, td.thresholds(bins=8), td.multiway(numbers=True), td.random_columns(PLAIN, 4)],
    ids=repr,
)
def test_it_solves_xor(finder, n_rows):
    X, y = parity(n_rows, 2)
    assert td.score(naive.fit(ahead(finder, 2), X, y), X, y) == 1
    assert td.score(td.fit(td.split(finder) >> td.stop(td.max_depth(2)), X, y), X, y) < 0.9


@pytest.mark.parametrize("n_rows", [150, 2500])
@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize(
    "finder",
    [
        td.lookahead(PLAIN),
        td.lookahead(td.thresholds(bins=8) | td.multiway(), 3),
        td.lookahead(td.random_columns(PLAIN, 3)),
        td.random_columns(td.lookahead(PLAIN), 3),
        td.lookahead(td.m_of_n(PLAIN), 2, depth=1),
        td.m_of_n(td.lookahead(PLAIN, 2, depth=1)),
        td.lookahead(td.thresholds()) | td.subsets(),
    ],
    ids=repr,
)
def test_it_composes_with_finders(finder, regress, n_rows):
    X, signal = naive.mixed_table(1, n_rows)
    X = pd.DataFrame(X).round(0)
    y, by = (signal, td.variance()) if regress else (naive.classes_of(signal, 3), td.gini())
    learner = td.split(finder, by=by) >> td.stop(td.max_depth(3)) >> td.require(td.min_leaf_rows(5))
    tree = naive.fit(learner, X, y, threads=2)
    assert tree == td.fit(learner, X[X.columns[::-1]], y, threads=1)
    assert td.score(tree, X, y) > td.score(td.fit(learner >> td.stop(td.max_depth(1)), X, y), X, y)
    sizes = td.fold(
        tree,
        lambda leaf: [leaf.weight if regress else sum(leaf.weights)],
        lambda _, b: [*itertools.chain(*b)],
    )
    assert min(sizes) >= 5
    np.testing.assert_allclose(td.predict(td.refit(tree, X, y), X), td.predict(tree, X))


@pytest.mark.parametrize("n_rows", [150, 2500])
@pytest.mark.parametrize("seed", range(3))
def test_it_does_no_worse_than_greedy_when_it_sees_to_the_bottom(seed, n_rows):
    X, y = naive.mixed_table(seed, n_rows)
    X, weights = pd.DataFrame(X).round(0), np.random.default_rng(seed).random(n_rows)
    greedy = td.cart(by=td.variance()) >> td.stop(td.max_depth(3))
    scores = [
        td.score(td.fit(learner, X, y, weights=weights), X, y, weights=weights)
        for learner in (greedy, greedy >> ahead())
    ]
    assert scores[0] <= scores[1] + 1e-12


@pytest.mark.parametrize("n_rows", [200, 2500])
def test_monotone_holds(n_rows):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (n_rows, 3))
    y = X[:, 0] / 2 + 2 * np.sin(X[:, 0] * X[:, 1]) + rng.normal(size=n_rows)
    learner = ahead(levels=4, by=td.variance()) >> td.require(td.monotone(increasing=["x0"]))
    grid = np.array(list(itertools.product(range(6), repeat=3)))
    steps = np.diff(td.predict(td.fit(learner, X, y), grid).reshape(6, -1), axis=0)
    assert steps.min() >= 0 < steps.max()


@pytest.mark.parametrize("n_rows", [200, 2500])
@pytest.mark.parametrize("order", [td.breadth_first(), td.best_first(), td.depth_first()], ids=repr)
def test_it_works_under_max_leaves(order, n_rows):
    X, y = parity(n_rows, 2)
    learner = td.split(td.lookahead(PLAIN, depth=1)) >> td.order(order) >> td.stop(td.max_leaves(4))
    tree = td.fit(learner, X, y)
    assert (tree.n_leaves, td.score(tree, X, y)) == (4, 1)


@pytest.mark.parametrize("n_rows", [200, 2500])
def test_it_works_in_bag_and_explain(n_rows):
    X, y = parity(n_rows, 2)
    assert td.score(td.fit(td.bag(ahead(levels=2), 3), X, y), X, y) == 1
    for each_node in (False, True):
        learner = ahead(levels=2) >> td.sample(td.marginals(), rows=400, each_node=each_node)
        tree = td.explain(learner, lambda rows: (rows.a > 0.5) ^ (rows.b > 0.5), X)
        assert td.score(tree, X, y) == 1


def test_bad_arguments_are_refused():
    with pytest.raises(td.TreeDSLError, match="cannot hold another"):
        td.lookahead(td.random_columns(td.lookahead(PLAIN), 2))
    with pytest.raises(td.TreeDSLError, match="width"):
        td.lookahead(PLAIN, width=0)
