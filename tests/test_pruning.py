"""Each pruner against a search over every subtree, or a plain recursive twin."""

import itertools
import math
import pickle
import statistics

import naive
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treedsl as td

MIXED = td.split(td.thresholds() | td.multiway())
REGRESS = td.split(by=td.variance())


def sample(seed, n=80):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.random(n), "b": rng.random(n), "c": rng.choice(list("pqr"), n)})
    y = np.sin(6 * X.a) + X.b * (X.c == "p") + rng.normal(0, 0.5, n)
    return X, y.to_numpy(), np.digitize(y, [-0.3, 0.5])


def parted(node, X, rows):
    branch = node.split.route(X.iloc[rows]) if len(rows) else rows
    return [rows[branch == b] for b in range(len(node.children))]


def least_costs(node, X, rows, cost):
    """For each number of leaves, the least cost of any subtree that has so many."""
    found = {1: cost(rows)}
    if isinstance(node, td.Node):
        below = zip(node.children, parted(node, X, rows), strict=True)
        for picks in itertools.product(*(least_costs(c, X, r, cost).items() for c, r in below)):
            size, total = map(sum, zip(*picks, strict=True))
            found[size] = min(found.get(size, math.inf), total)
    return found


def cheapest(costs, alpha):
    least = min(cost + alpha * size for size, cost in costs.items())
    return min(size for size, cost in costs.items() if cost + alpha * size <= least + 1e-11)


def wrong(tree, X, y):
    return (td.predict(tree, X) != y).sum()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["gini", "errors", "squares", "logistic"])
def test_the_path_and_the_best_subtree_match_exhaustive_search(kind, seed):
    X, numbers, labels = sample(seed)
    y, learner = (numbers, MIXED >> REGRESS) if kind == "squares" else (labels, MIXED)
    learner >>= td.stop(td.max_depth(4))
    cost_name, given = "errors" if kind in ("errors", "logistic") else "impurity", {}
    if kind == "logistic":  # Here a split can add errors. One column keeps the scaling alike.
        model = td.logistic(columns=["b"], ridge=1e-9)
        learner, given = learner >> td.leaves(model), {"X": X, "y": y, "leaves": model}

    def cost(rows):
        if kind == "squares":
            return y[rows].var() * len(rows) / len(y)
        if kind == "logistic":
            leaf = td.fit(learner >> td.stop(td.max_depth(0)), X.iloc[rows], y[rows].astype(str))
            return wrong(leaf, X.iloc[rows], y[rows].astype(str)) / len(y)
        counts = np.bincount(y[rows])
        kept = counts.max() if kind == "errors" else counts @ counts / len(rows)
        return (len(rows) - kept) / len(y)

    tree = td.fit(learner, X, y)
    costs = least_costs(tree.root, X, np.arange(len(y)), cost)
    path = td.pruning_path(tree, cost=cost_name, **given)
    assert path.n_leaves[-1] == 1
    assert path.costs == pytest.approx([costs[size] for size in path.n_leaves])
    for alpha, size in zip(path.alphas, path.n_leaves, strict=True):
        pruner = td.cost_complexity(alpha, cost=cost_name)
        cut = td.pruned(tree, pruner, **given)
        assert cut.n_leaves == size == cheapest(costs, alpha)
        assert naive.splits(cut) == naive.splits(td.fit(learner >> td.prune(pruner), X, y))
    assert [cheapest(costs, a * (1 - 1e-6)) for a in path.alphas[1:]] == path.n_leaves[:-1].tolist()
    for budget in (1, 2, 3, 5, 8, 100):
        cut = td.pruned(tree, td.best_subtree(budget, cost=cost_name), **given)
        best = cheapest({size: c for size, c in costs.items() if size <= budget}, 0)
        assert cut.n_leaves == best
        assert least_costs(cut.root, X, np.arange(len(y)), cost)[best] == pytest.approx(costs[best])


@pytest.mark.parametrize("task", ["gini", "entropy", "variance"])
def test_scikit_learn_finds_the_same_path(task):
    rng = np.random.default_rng(0)
    X = rng.permuted(np.tile(np.arange(1000.0), (3, 1)), axis=1).T / 512
    weights, y = rng.random(1000) + 0.5, np.sin(X[:, 0] * X[:, 1]) + rng.normal(size=1000)
    by, peer = getattr(td, task)(), DecisionTreeRegressor(min_samples_leaf=10)
    if task != "variance":
        y, peer = (
            np.digitize(y, [0, 1]),
            DecisionTreeClassifier(criterion=task, min_samples_leaf=10),
        )
    tree = td.fit(td.cart(by=by) >> td.require(td.min_leaf_rows(10)), X, y, weights=weights)
    expected = peer.cost_complexity_pruning_path(X, y, weights)
    for path in td.pruning_path(tree, by=by), td.pruning_path(tree, X, y, weights=weights, by=by):
        assert path.alphas == pytest.approx(expected.ccp_alphas)
        assert path.costs == pytest.approx(expected.impurities)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("regress", [False, True])
def test_reduced_error_keeps_the_smallest_subtree_that_does_best_on_held_rows(regress, seed):
    (X, y), (held, truth) = ((s[0], s[2 - regress]) for s in (sample(seed), sample(seed + 9)))
    learner = (MIXED >> REGRESS if regress else MIXED) >> td.stop(td.max_depth(4))
    tree = td.fit(learner, X, y)

    def loss(guess, truth):
        return ((guess - truth) ** 2 if regress else guess != truth).sum()

    def best(node, rows, own):
        alone = loss(y[own].mean() if regress else np.bincount(y[own]).argmax(), truth[rows]), 1
        if isinstance(node, td.Leaf):
            return alone
        below = map(best, node.children, parted(node, held, rows), parted(node, X, own))
        return min(alone, tuple(map(sum, zip(*below, strict=True))))

    cut = td.pruned(tree, td.reduced_error(), held, truth)
    found = loss(td.predict(cut, held), truth), cut.n_leaves
    assert found == pytest.approx(best(tree.root, np.arange(80), np.arange(80)))


def test_as_a_stage_reduced_error_estimates_leaves_from_all_the_rows(penguins):
    learner = td.cart() >> td.prune(td.reduced_error())
    tree = naive.fit(learner, *penguins)
    assert 1 < tree.n_leaves < td.fit(td.cart(), *penguins).n_leaves
    assert td.refit(tree, *penguins) == tree == td.fit(learner, *penguins)
    assert td.fit(learner, *penguins, seed=1) != tree


@pytest.mark.parametrize("model", [td.constant(), td.logistic()], ids=repr)
def test_a_held_out_label_that_the_tree_lacks_is_always_wrong(model):
    (X, _, y), (held, _, truth) = sample(0), sample(1)
    tree = td.fit(MIXED >> td.stop(td.max_depth(3)) >> td.leaves(model), X, y)
    cut = td.pruned(tree, td.reduced_error(), held, np.where(np.arange(80) < 5, -1, truth))
    assert cut == td.pruned(tree, td.reduced_error(), held[5:], truth[5:])


def upper_bound(labels, confidence):
    n, z = len(labels), statistics.NormalDist().inv_cdf(1 - confidence)
    errors = n - np.bincount(labels).max()
    if errors == 0:
        return n * (1 - confidence ** (1 / n))
    f = (errors + 0.5) / n
    return (
        n * (f + z * z / 2 / n + z * (f * (1 - f) / n + (z / 2 / n) ** 2) ** 0.5) / (1 + z * z / n)
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("confidence", "raising"), [(0.25, True), (0.05, True), (0.25, False)])
def test_pessimistic_matches_the_recursive_definition(confidence, raising, seed):
    X, _, y = sample(seed, 120)

    def estimate(node, rows):
        if isinstance(node, td.Leaf):
            return upper_bound(y[rows], confidence)
        return sum(map(estimate, node.children, parted(node, X, rows)))

    def prune(node, rows):
        if isinstance(node, td.Leaf):
            return node
        parts = parted(node, X, rows)
        node, leaf = td.Node(node.split, map(prune, node.children, parts)), td.Leaf(0)
        largest = node.children[max(reversed(range(len(parts))), key=lambda b: len(parts[b]))]
        as_tree, raised = estimate(node, rows), estimate(largest, rows) if raising else math.inf
        if estimate(leaf, rows) <= min(as_tree, raised) + 0.1:
            return leaf
        return prune(largest, rows) if raised <= as_tree + 0.1 else node

    tree, pruner = td.fit(MIXED, X, y), td.pessimistic(confidence, raising=raising)
    expected = td.refit(td.replace(tree, (), prune(tree.root, np.arange(120))), X, y)
    assert td.fit(MIXED >> td.prune(pruner), X, y) == expected
    assert td.pruned(tree, pruner, *((X, y) if raising else ())) == expected


@pytest.mark.parametrize("seed", range(4))
def test_adjusted_error_matches_the_recursive_definition(seed):
    X, y, _ = sample(seed)

    def adjusted(error, v, n):
        return error**0.5 * ((n + 2 * v) / (n - v) if n > v else 10)

    def prune(node, rows):
        alone = y[rows].var() * len(rows), 1, 1
        if isinstance(node, td.Leaf):
            return alone
        below = map(prune, node.children, parted(node, X, rows))
        error, v, size = map(sum, zip(*below, strict=True))
        stays = adjusted(error, v + 1, len(rows)) < adjusted(*alone[:2], len(rows))
        return (error, v + 1, size) if stays else alone

    tree = td.fit(MIXED >> REGRESS >> td.require(td.min_leaf_rows(3)), X, y)
    cut = td.pruned(tree, td.adjusted_error(), X, y)
    error, _, size = prune(tree.root, np.arange(80))
    assert cut.n_leaves == size < tree.n_leaves
    assert ((td.predict(cut, X) - y) ** 2).sum() == pytest.approx(error)


@pytest.mark.parametrize(
    ("x", "y"), [([1, 2, 0, 3, 1], [0.1, 0.7, 0.2, 0.2, 0.3]), ([0, 1, 2, 3], [0, 1, 10, 11])]
)
def test_alphas_rise_strictly_and_are_accepted_back(x, y):
    tree = td.fit(td.cart() >> REGRESS, {"x": x}, y)
    alphas, _, sizes = td.pruning_path(tree)
    assert alphas[0] == 0
    assert (np.diff(alphas) > 0).all()
    assert [td.pruned(tree, td.cost_complexity(a)).n_leaves for a in alphas] == sizes.tolist()


def test_alpha_zero_removes_a_split_that_saves_nothing():
    tree = td.fit(td.cart(), {"x": [0, 0, 1, 1]}, [0, 1, 0, 1])
    assert (tree.n_leaves, td.pruned(tree, td.cost_complexity(0)).n_leaves) == (2, 1)


@pytest.mark.parametrize(
    ("scale", "shift", "weight"), [(1e-100, 0, 1), (1, 0, 1e-200), (1, 1e9, 1e200)]
)
def test_relative_prices_do_not_depend_on_units(scale, shift, weight):
    X, y, _ = sample(0)
    y, pruner = np.round(y * 64) / 64, td.cost_complexity(0.02, relative=True)
    expected = naive.splits(td.fit(MIXED >> REGRESS >> td.prune(pruner), X, y))
    y, weights = y * scale + shift, np.full(80, weight)
    tree = td.fit(MIXED >> REGRESS, X, y, weights=weights)
    staged = td.fit(MIXED >> REGRESS >> td.prune(pruner), X, y, weights=weights)
    assert naive.splits(td.pruned(tree, pruner)) == naive.splits(staged) == expected


@pytest.mark.parametrize(("scale", "fix"), [(1e-200, "target up"), (1e200, "target down")])
@pytest.mark.parametrize(
    "pruner", [td.best_subtree(3), td.reduced_error(), td.adjusted_error()], ids=repr
)
def test_costs_beyond_float64_are_refused(pruner, scale, fix):
    X, y, _ = sample(0)
    with pytest.raises(td.TreeDSLError, match=fix):
        td.fit(MIXED >> REGRESS >> td.prune(pruner), X, y * scale)


PRUNERS = [td.cost_complexity(0), td.best_subtree(5000), td.pessimistic(), td.reduced_error()]


def test_a_tree_thousands_of_levels_deep():
    X, y = {"x": np.arange(5000)}, np.arange(5000) % 2
    tree = td.fit(td.cart(), X, y)
    assert td.pruning_path(tree).n_leaves[[0, -1]].tolist() == [5000, 1]
    assert (
        td.pruned(tree, td.cost_complexity(0)) == td.pruned(tree, td.reduced_error(), X, y) == tree
    )
    assert pickle.loads(pickle.dumps(td.pruned(tree, td.best_subtree(2000)))).n_leaves <= 2000
    assert td.pruned(tree, td.pessimistic(), X, y).n_leaves < 5000


@pytest.mark.parametrize("pruner", PRUNERS, ids=repr)
def test_a_single_leaf(pruner):
    tree = td.fit(td.cart() >> td.prune(pruner), {"x": [1]}, ["a"])
    assert td.pruned(tree, pruner, {"x": [1]}, ["a"]) == tree
    assert [part.tolist() for part in td.pruning_path(tree)] == [[0], [0], [1]]


def test_pruners_apply_in_order(penguins):
    first, second = td.best_subtree(6), td.cost_complexity(0, cost="errors")
    staged = td.fit(td.cart() >> td.prune(first) >> td.prune(second), *penguins)
    assert staged == td.pruned(td.pruned(td.fit(td.cart(), *penguins), first), second)


def test_refusals_say_what_is_needed(penguins):
    tree, (X, y) = td.fit(td.cart(), *penguins), penguins
    for call, message in [
        (lambda: td.pruned(tree, td.pessimistic()), "needs the training rows"),
        (lambda: td.pruned(tree, td.reduced_error()), "needs held-out rows"),
        (lambda: td.pruned(tree, td.adjusted_error(), X, y), "numeric targets"),
        (lambda: td.pruned(tree, td.best_subtree(2), X), "go together"),
        (lambda: td.pruned(tree, td.best_subtree(2), X[:3], y[:3]), "get no row"),
        (lambda: td.pruned(tree, 0.01), "a pruner"),
        (lambda: td.pruning_path(td.Tree(td.Leaf("a"))), "td.refit"),
        (lambda: td.pruning_path(tree, cost="error"), "errors"),
        (lambda: td.cost_complexity(-1), "alpha"),
    ]:
        with pytest.raises(td.TreeDSLError, match=message):
            call()
