"""Any ingredient works in an explanation, or is refused by name."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from naive import splits
from scipy.stats import binomtest

import treedsl as td

PLAIN = td.thresholds() | td.subsets()
rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.random(150), "b": rng.random(150), "c": rng.choice(list("pqr"), 150)})
X.loc[::13, "a"], X.loc[::17, "c"] = np.nan, None


def number(X):
    return (3 * (X.a > 0.5) + 2 * (X.b > 0.4) + (X.c == "p") + X.b).to_numpy()


def label(X):
    return np.digitize(number(X), [2.5, 4.5])


def shares(X):
    return 0.1 + 0.7 * np.eye(3)[label(X)]


@td.finder
def medians(node):
    return [td.AtMost(name, np.nanmedian(node.X[name])) for name in "ab"]


@td.stop_rule
def light(node):
    return node.weights.sum() < 5


STAGES = [
    td.split(td.thresholds(bins=8) | td.multiway()),
    td.split(td.random_thresholds() | td.subsets()),
    td.split(td.m_of_n(PLAIN)),
    td.split(td.oblique() | td.subsets()),
    td.split(td.random_columns(PLAIN, 2)),
    td.split(td.until(td.max_depth(1), td.only_columns(PLAIN, ["b"]), PLAIN)),
    td.split(medians()),
    td.split(choose=td.best_gain_ratio()),
    td.split(by=td.gradients(td.logistic())) >> td.leaves(td.logistic()),
    td.split(by=td.deviation()) >> td.leaves(td.linear(smoothing=5)),
    td.split(by=td.poisson()) >> td.stop(td.nearly_pure()),
    td.split(by=td.absolute_error()) >> td.order(td.least_faithful()),
    td.split(by=td.gradients(td.linear())) >> td.prune(td.adjusted_error()),
    td.require(td.min_leaf_rows(5) & td.min_leaf_weight(2) & td.min_branch_share(0.1)),
    td.require(td.two_branches_of(2) & td.gain_above(0.01)),
    td.order(td.depth_first()),
    td.stop(td.impurity_below(0.1) | td.fewer_rows_than(5) | light()),
    td.leaves(td.constant(smoothing=1)),
    td.class_weights({1: 2}),
    td.prune(td.cost_complexity(0.001)),
    td.prune(td.best_subtree(4, cost="errors")),
    td.prune(td.pessimistic()),
]
NEED_ALL_ROWS = {
    "reduced_error": td.prune(td.reduced_error()),
    "monotone": td.split(by=td.variance()) >> td.require(td.monotone(increasing=["b"])),
    "balanced": td.class_weights("balanced"),
    "class weight of 0": td.class_weights({2: 0}),
}
BASE = td.cart() >> td.order(td.best_first()) >> td.stop(td.max_leaves(7))


def check(learner):
    for predictor in (label, shares) if learner.classifies else (number,):
        tree = td.explain(learner, predictor, X)
        assert 1 < tree.n_leaves <= 7
        assert td.fidelity(tree, predictor, X) > 0.55
        assert td.loads(td.dumps(tree)) == tree


@pytest.mark.parametrize("each_node", [True, False])
@pytest.mark.parametrize("stage", STAGES, ids=repr)
def test_a_stage(stage, each_node):
    check(BASE >> stage >> td.sample(td.smearing(), rows=300, each_node=each_node))


@pytest.mark.parametrize("name", NEED_ALL_ROWS)
def test_a_stage_that_needs_all_the_rows_at_once(name):
    learner = BASE >> NEED_ALL_ROWS[name]
    check(learner >> td.sample(td.smearing(), each_node=False))
    with pytest.raises(td.TreeDSLError, match=f"{name}.*each_node=False"):
        td.explain(learner >> td.sample(td.smearing()), label, X)


@pytest.mark.parametrize(
    "learner",
    [
        BASE,
        td.cart(by=td.variance()) >> td.order(td.best_first()) >> td.stop(td.max_leaves(12)),
        td.cart(by=td.variance()) >> td.stop(td.max_depth(6) | td.impurity_below(0.001)),
        td.split(td.m_of_n(PLAIN)) >> td.order(td.least_faithful()) >> td.stop(td.max_leaves(4)),
        td.c45() >> td.stop(td.max_depth(3)),
    ],
    ids=repr,
)
def test_with_no_rows_made_up_it_is_a_fit_to_the_answers(learner):
    predictor = label if learner.classifies else number
    expected = td.fit(learner, X, predictor(X))
    assert td.explain(learner, predictor, X) == expected
    tree = td.explain(learner >> td.sample(td.smearing(), rows=1), predictor, X)
    assert splits(tree) == splits(expected)
    assert np.allclose(td.predict(tree, X), td.predict(expected, X))


def test_a_significance_test_needs_labels():
    learner = BASE >> td.split(choose=td.most_significant(0.5))
    check(learner >> td.sample(td.smearing(), rows=300, soft=False))
    with pytest.raises(td.TreeDSLError, match="most_significant"):
        td.explain(learner, shares, X)


def test_trepan_with_logistic_leaves():
    def slanted(X):
        odds = np.exp(8 * (X.a.fillna(0.5) - X.b))
        return np.column_stack([1 / (1 + odds), odds / (1 + odds)])

    tree = td.explain(td.trepan(max_leaves=2) >> td.leaves(td.logistic()), slanted, X)
    assert abs(td.predict_proba(tree, X) - slanted(X)).mean() < 0.02


def test_a_wrapper_learns_from_the_real_rows_only():
    check(td.tune(BASE))
    check(td.tune([BASE, BASE >> td.stop(td.max_depth(1))]))
    with pytest.raises(td.TreeDSLError, match="no wrapper"):
        td.explain(td.tune(td.distill(max_leaves=4)), label, X)


@pytest.mark.parametrize("recipe", [td.trepan, td.born_again, td.distill])
def test_a_recipe_keeps_to_its_leaves(recipe):
    for most in (1, 2, 5):
        assert td.explain(recipe(max_leaves=most), label, X).n_leaves <= most
    with pytest.raises(TypeError, match="max_leaves"):
        recipe()
    for bad in (0, 2.5, None):
        with pytest.raises(td.TreeDSLError, match="max_leaves"):
            recipe(max_leaves=bad)


@pytest.mark.parametrize(
    "learner",
    [
        td.trepan(max_leaves=3) >> td.stop(td.max_queries(10) | td.nearly_pure(0.1, alpha=0.2)),
        td.born_again(max_leaves=3),
        td.distill(max_leaves=3, by=td.variance()),
        td.cart() >> td.sample(td.neighbours(count=3, swap=1), rows=5, each_node=False, soft=False),
        td.cart() >> td.sample(td.marginals(width=2, alpha=0)),
        td.cart() >> td.stop(td.max_queries(10)),
    ],
    ids=repr,
)
def test_a_learner_that_samples_is_a_value_that_fit_refuses(learner):
    copies = td.loads(td.dumps(learner)), pickle.loads(pickle.dumps(learner))
    assert {*copies, eval(repr(learner), vars(td).copy())} == {learner}
    with pytest.raises(td.TreeDSLError, match=r"Use td\.explain"):
        td.fit(learner, X, label(X))


def test_least_faithful_opens_the_node_with_most_wrong_weight():
    # The left has more rows and more to gain, but the right has more errors.
    side, x = np.repeat([0, 1], [100, 40]), np.r_[np.arange(100), 40 + np.arange(40) // 4]
    y = np.r_[np.arange(100) < 10, 2 + np.arange(40) % 2 * (x[100:] > 40)]
    learner, rows = td.cart() >> td.stop(td.max_leaves(3)), {"side": side, "x": x}
    by_gain, by_errors = (
        td.fit(learner >> td.order(order), rows, y).root.children
        for order in (td.best_first(), td.least_faithful())
    )
    assert [child.value for child in by_gain if isinstance(child, td.Leaf)] == [2]
    assert [child.value for child in by_errors if isinstance(child, td.Leaf)] == [0]


@pytest.mark.parametrize(("n", "wrong"), list(itertools.product([100, 1_000], [1, 4, 5])))
def test_nearly_pure_is_a_binomial_test(n, wrong):
    x = np.arange(n)
    tree = td.fit(td.cart() >> td.stop(td.nearly_pure()), {"x": x}, x < wrong)
    assert (tree.n_leaves == 1) == (binomtest(wrong, n, 0.01, "less").pvalue < 0.05)
