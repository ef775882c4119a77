"""Orders and stop rules, against a grower that opens one node at a time."""

import naive
import numpy as np
import pytest
from naive import Rules
from sklearn.tree import DecisionTreeRegressor

import treedsl as td

ORDERS = [td.breadth_first(), td.depth_first(), td.best_first()]
RULES = {
    "binary": Rules(),
    "shallow": Rules(td.variance(), naive.variance, max_depth=4),
    "multiway": Rules(multiway=True),
}


def problem(kind):
    X, signal = naive.mixed_table(3, 400)
    if kind == "multiway":
        X = {"a": X["coarse"] // 4, "b": X["level"], "c": X["bell"] > 0, "d": X["gappy"].round()}
        X["c"] = X["c"].astype(float)
    return X, signal if kind == "shallow" else naive.classes_of(signal, 3), np.ones(400)


@pytest.mark.parametrize("order", ORDERS, ids=repr)
@pytest.mark.parametrize("kind", RULES)
@pytest.mark.parametrize("limit", ["max_leaves", "max_nodes"])
def test_global_stops(order, kind, limit):
    X, y, weights = problem(kind)
    for size in (1, 2, 3, 8, 13, 40):
        learner = RULES[kind].learner() >> td.order(order) >> td.stop(getattr(td, limit)(size))
        tree = naive.fit(learner, X, y)
        parts = naive.splits(tree)
        assert parts == naive.grow(RULES[kind], order, X, y, weights, **{limit: size})
        assert (tree.n_leaves if limit == "max_leaves" else len(parts)) <= size


@pytest.mark.parametrize("order", ORDERS, ids=repr)
def test_order_does_not_matter_until_a_limit_is_reached(order):
    X, y, _ = problem("binary")
    full, learner = td.fit(td.cart(), X, y), td.cart() >> td.order(order)
    assert td.fit(learner, X, y) == full
    assert td.fit(learner >> td.stop(td.max_leaves(full.n_leaves)), X, y) == full


def test_best_first_uses_weights():
    X, y, _ = problem("binary")
    weights = np.random.default_rng(0).exponential(size=400) ** 2
    learner = td.cart() >> td.order(td.best_first()) >> td.stop(td.max_leaves(20))
    expected = naive.grow(Rules(), td.best_first(), X, y, weights, max_leaves=20)
    assert naive.splits(td.fit(learner, X, y, weights=weights)) == expected


def test_a_large_best_first_tree_parts_the_rows_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5_000, 3)).astype(np.float32), rng.normal(size=5_000)
    learner = td.cart(by=td.variance()) >> td.order(td.best_first()) >> td.stop(td.max_leaves(900))
    expected = DecisionTreeRegressor(max_leaf_nodes=900).fit(X, y).predict(X)
    assert td.predict(td.fit(learner, X, y), X) == pytest.approx(expected)


@pytest.mark.parametrize("order", ORDERS, ids=repr)
def test_each_tree_of_a_bag_has_its_own_queue(order):
    X, y, _ = problem("binary")
    together = td.bag(td.cart() >> td.order(order) >> td.stop(td.max_leaves(9)), 30)
    alone = together >> td.require(td.min_branch_share(0))  # It refuses nothing, but is not local.
    assert td.fit(together, X, y) == td.fit(alone, X, y)


def test_the_default_order_is_breadth_first():
    X, y, _ = problem("binary")
    learner = td.cart() >> td.stop(td.max_leaves(6))
    assert td.fit(learner, X, y) == td.fit(learner >> td.order(td.breadth_first()), X, y)


def test_the_tighter_of_two_global_stops_holds():
    X, y, _ = problem("binary")
    assert td.fit(td.cart() >> td.stop(td.max_leaves(9) | td.max_nodes(7)), X, y).n_leaves == 4
    assert td.fit(td.cart() >> td.stop(td.max_leaves(3) | td.max_nodes(7)), X, y).n_leaves == 3


def test_rules_joined_by_and_stop_only_together():
    X, y, _ = problem("binary")
    tree = td.fit(td.cart() >> td.stop(td.max_depth(3) & td.fewer_rows_than(60)), X, y)

    def expected(node, rows, depth):
        if isinstance(node, td.Leaf) or (depth >= 3 and len(rows) < 60):
            return [None]
        branch = naive.route(node.split, naive.take(X, rows))
        left, right = (expected(node.children[b], rows[branch == b], depth + 1) for b in (0, 1))
        return [node.split, *left, *right]

    assert tree.depth > 3
    assert naive.splits(tree) == expected(td.fit(td.cart(), X, y).root, np.arange(400), 0)
