"""Optimal trees, against brute force and ConTree."""

import functools
import pickle
import warnings
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treedsl as td

DATA = Path(__file__).parent / "data"
COLUMNS = {
    "number": lambda codes: codes / 2,
    "gaps": lambda codes: np.where(codes == 1, np.nan, codes),
    "boolean": lambda codes: codes % 2 == 0,
    "category": lambda codes: pd.Categorical.from_codes(codes % 4, list("pqrs")),
    "category_gaps": lambda codes: pd.Categorical.from_codes(codes % 4 - 1, list("pqr")),
    "ordered": lambda codes: pd.Categorical.from_codes(codes % 5 - 1, list("zaqb"), ordered=True),
}
WEIGHTS = [[1], [0, 1, 2], [0.1, 0.7, 1 / 3], [1e-200, 3e-200], [1e200, 3e200], [1, 1e-6, 1e6]]


def as_bits(flags):
    return sum(1 << row for row in np.flatnonzero(flags).tolist())


def every_test(X):
    """The rows on one side of each test that an optimal tree may use."""
    for _, column in X.items():
        gaps, values = column.isna().to_numpy(), column.dropna().unique()
        by_level = column.dtype == "category" and not column.cat.ordered
        for side in [
            gaps,
            *(column.values == x if by_level else column.values <= x for x in values),
        ]:
            yield from (as_bits(rows) for rows in (side, side | gaps))


def least_cost(X, y, weights, depth, leaf_cost=0, min_rows=1):
    tests, shares = set(every_test(X)), (weights / weights.sum()).tolist()

    @functools.cache
    def as_leaf(rows):
        sums = [0.0] * 4
        for row, label in enumerate(y.tolist()):
            sums[label] += shares[row] * (rows >> row & 1)
        return sum(sums) - max(sums) + leaf_cost

    @functools.cache
    def best(rows, depth):
        lows = {rows & test for test in tests if depth}
        allowed = [
            low for low in lows if min(low.bit_count(), (rows ^ low).bit_count()) >= min_rows
        ]
        splits = (best(low, depth - 1) + best(rows ^ low, depth - 1) for low in allowed)
        return min([as_leaf(rows), *splits])

    return best(as_bits(weights), depth)


def leaves_and_rows(tree, X, rows):
    leaves = []

    def numbered(leaf):
        leaves.append(leaf)
        return td.Leaf(len(leaves) - 1)

    reached = td.predict(td.Tree(td.fold(tree, numbered, td.Node), tree.schema.features), X)
    return [(leaf, rows[reached[rows] == number]) for number, leaf in enumerate(leaves)]


def errors(tree, X, y):
    return int((td.predict(tree, X) != y).sum())


def noise(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((n_rows, n_columns)), rng.integers(0, 2, n_rows)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=3),
    n_rows=st.sampled_from([22, 16, 12, 7, 3, 1]),
    n_classes=st.integers(2, 4),
    pool=st.sampled_from(WEIGHTS),
    depth=st.sampled_from([3, 4, 2, 1, 0]),
    leaf_cost=st.sampled_from([0, 0, 0.01, 0.06, 0.2, 1]),
    min_rows=st.sampled_from([1, 1, 2, 3, 5]),
)
def test_no_tree_costs_less(seed, kinds, n_rows, n_classes, pool, depth, leaf_cost, min_rows):
    rng = np.random.default_rng(seed)
    X = {f"c{j}": COLUMNS[kind](rng.integers(0, 8, n_rows)) for j, kind in enumerate(kinds)}
    X, y, weights = pd.DataFrame(X), rng.integers(0, n_classes, n_rows), rng.choice(pool, n_rows)
    weights[0] = pool[-1]
    learner = td.optimal(depth, leaf_cost=leaf_cost) >> td.require(td.min_leaf_rows(min_rows))
    proof = td.prove(learner, X, y, weights=weights)
    tree = proof.tree
    cost = weights[td.predict(tree, X) != y].sum() / weights.sum() + leaf_cost * tree.n_leaves
    assert cost == pytest.approx(least_cost(X, y, weights, depth, leaf_cost, min_rows), abs=1e-11)
    assert proof.proven
    assert tree.depth <= depth
    for leaf, rows in leaves_and_rows(tree, X, np.flatnonzero(weights)):
        assert len(rows) >= min_rows or tree.n_leaves == 1
        sent = [weights[rows][y[rows] == label].sum() for label in tree.classes]
        assert leaf.weights == pytest.approx(sent, rel=1e-9, abs=0)


def test_a_row_of_tiny_weight_is_fitted():
    tree = td.fit(td.optimal(2), {"x": [0, 1, 2]}, [0, 1, 0], weights=[1, 1, 1e-20])
    assert td.predict(tree, {"x": [0, 1, 2]}).tolist() == [0, 1, 0]


# Wrong training labels at depths 2 and 3, on the numeric columns, from ConTree (pycontree 1.0.8;
# Brița, van der Linden and Demirović, AAAI 2025).
CONTREE = {"iris": [6, 1], "kyphosis": [11, 7], "heart": [60, 47]}


@pytest.mark.parametrize("name", CONTREE)
def test_the_training_errors_are_contrees(name):
    frame = pd.read_csv(DATA / f"{name}.csv")
    X, y = frame.iloc[:, :-1].select_dtypes("number"), frame.iloc[:, -1]
    assert [errors(td.fit(td.optimal(depth), X, y), X, y) for depth in (2, 3)] == CONTREE[name]


@pytest.mark.parametrize("budget", [10**10, 3_000_000])
def test_threads_and_the_order_of_columns_and_rows_change_nothing(budget):
    X, signal = naive.mixed_table(0, 300)
    X, y = pd.DataFrame(X), naive.classes_of(signal, 3)
    learner, rows = td.optimal(3, budget=budget), np.random.default_rng(0).permutation(300)
    proof = td.prove(learner, X, y, threads=1)
    assert proof.proven == (budget == 10**10)
    assert td.prove(learner, X, y, threads=2) == proof
    assert td.prove(learner, X[X.columns[::-1]], y) == proof
    assert td.prove(learner, X.iloc[rows], y[rows]) == proof


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "depth"), [(400, 6, 3), (100, 1500, 2), (100, 1500, 3), (2000, 4, 20)]
)
@pytest.mark.parametrize("budget", [1, 5_000_000])
def test_a_small_budget_is_kept_and_does_no_worse_than_greedy(n_rows, n_columns, depth, budget):
    X, y = noise(n_rows, n_columns)
    proof = td.prove(td.optimal(depth, budget=budget), X, y)
    greedy = td.fit(td.cart() >> td.stop(td.max_depth(depth)), X, y)
    assert not proof.proven
    assert errors(proof.tree, X, y) <= errors(greedy, X, y)
    assert proof.work <= 1.5 * budget + 4 * X.size + 20_000


def test_fit_warns_at_the_callers_line_when_the_budget_runs_out():
    X, y = noise(200, 4)
    learner = td.optimal(3, budget=200_000)
    with pytest.warns(td.Unproven, match="Raise budget=") as caught:
        tree = td.fit(learner, X, y)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert td.prove(learner, X, y).tree == tree
        td.fit(td.optimal(2), X, y)


def test_depth_that_cannot_help_costs_little_work():
    X, y = noise(150, 4)
    perfect = td.prove(td.optimal(20), X, y)
    assert perfect.proven
    assert errors(perfect.tree, X, y) == 0
    assert perfect.work < 10**8
    dear = [td.prove(td.optimal(depth, leaf_cost=0.1), X, X[:, 0] > X[:, 1]) for depth in (4, 20)]
    assert dear[0] == dear[1]


def test_a_shallow_perfect_tree_is_preferred_to_a_deep_one():
    X, _ = noise(80, 3)
    assert td.fit(td.optimal(12), X, (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)).depth == 2


def test_it_composes_with_stages(penguins):
    X, y = penguins
    learner = td.optimal(2)
    tree = td.fit(learner, X, y)
    assert td.loads(td.dumps(tree)) == tree
    for rule in (td.max_depth(2) | td.max_depth(3), td.max_depth(1) & td.max_depth(2)):
        assert td.fit(td.optimal(3) >> td.stop(rule), X, y) == tree
    assert td.fit(learner >> td.prune(td.best_subtree(3)), X, y) == td.pruned(
        tree, td.best_subtree(3)
    )
    assert td.score(td.fit(learner >> td.prune(td.reduced_error()), X, y), X, y) > 0.9
    assert errors(td.fit(learner >> td.refine(), X, y), X, y) <= errors(tree, X, y)
    modelled = td.fit(learner >> td.leaves(td.logistic()), X, y)
    assert naive.splits(modelled) == naive.splits(tree)
    assert errors(modelled, X, y) < errors(tree, X, y)
    costly = td.fit(learner >> td.class_weights({"Chinstrap": 50}), X, y)
    assert costly == td.fit(learner, X, y, weights=np.where(y == "Chinstrap", 50, 1)) != tree


def test_it_works_in_wrappers(penguins):
    X, y = penguins
    stump = td.fit(td.optimal(1), X, y)
    boosted = td.fit(td.adaboost(td.optimal(1), 8), X, y)
    assert naive.splits(boosted.trees[0]) == naive.splits(stump)
    assert errors(boosted, X, y) < errors(stump, X, y)
    bagged = td.fit(td.bag(td.optimal(2), 4), X, y)
    assert len(set(bagged.trees)) == 4
    assert td.score(bagged, X, y) > 0.95
    assert min(td.cross_validate(td.optimal(2), X, y, 3).scores) > 0.9
    assert td.fit(td.tune([td.optimal(1), td.optimal(2)]), X, y) == td.fit(td.optimal(2), X, y)


def test_it_explains_with_rows_drawn_at_the_root():
    def shares(X):
        chance = np.where((X[:, 0] > 0.5) ^ (X[:, 1] > 0.5), 0.8, 0.3)
        return np.column_stack([1 - chance, chance])

    class Model:
        classes_ = np.array([0, 1])
        predict_proba = staticmethod(shares)
        predict = staticmethod(lambda X: shares(X).argmax(axis=1))

    X, _ = noise(100, 3)
    learner = td.optimal(2) >> td.sample(td.marginals(), rows=600, each_node=False)
    assert td.fidelity(td.explain(learner, Model(), X), Model(), noise(500, 3, 1)[0]) > 0.93
    with pytest.raises(td.TreeDSLError, match="each_node=False"):
        td.explain(td.optimal(2) >> td.sample(td.marginals()), Model(), X)


@pytest.mark.parametrize(
    "stage",
    [
        td.cart(),
        td.split(by=td.entropy()),
        td.split(by=td.variance()),
        td.split(choose=td.best_gain_ratio()),
        td.order(td.best_first()),
        td.require(td.min_leaf_weight(2)),
        td.require(td.min_leaf_rows(2) & td.gain_above(0)),
        td.require(td.monotone(increasing=["x0"])),
        td.stop(td.max_leaves(3)),
        td.stop(td.max_depth(1) | td.fewer_rows_than(5)),
        td.stop(td.max_depth(1) & td.fewer_rows_than(5)),
    ],
    ids=repr,
)
def test_a_stage_that_it_cannot_honour_is_refused(stage):
    for learner in (td.optimal(2) >> stage, td.bag(stage >> td.optimal(2), 2)):
        with pytest.raises(td.TreeDSLError, match=r"optimal cannot honour .* only classifies"):
            td.fit(learner, *noise(20, 2))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda X: td.fit(td.optimal(2), X, X[:, 0]),
        lambda X: td.fit(td.bag(td.optimal(2), 2), X, X[:, 0]),
        lambda X: td.fit(td.adaboost(td.optimal(2), 2), X, X[:, 0]),
        lambda X: td.cross_validate(td.optimal(2), X, X[:, 0]),
        lambda X: td.explain(td.optimal(2), lambda rows: rows[:, 0], X),
    ],
)
def test_numeric_targets_are_refused(attempt):
    with pytest.raises(td.TreeDSLError, match="not a whole number"):
        attempt(noise(20, 2)[0])


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: td.optimal(-1),
        lambda: td.optimal(2.5),
        lambda: td.optimal(2, leaf_cost=-0.1),
        lambda: td.optimal(2, budget=0),
        lambda: td.prove(td.cart(), *noise(9, 2)),
        lambda: td.prove(td.bag(td.optimal(1), 2), *noise(9, 2)),
    ],
)
def test_bad_arguments_are_refused(attempt):
    with pytest.raises(td.TreeDSLError, match="optimal"):
        attempt()


def test_optimal_and_refine_print_as_stages():
    learner = td.optimal(3, leaf_cost=0.01) >> td.prune(td.best_subtree(4)) >> td.refine()
    assert repr(learner) == "optimal(3, leaf_cost=0.01) >> prune(best_subtree(4)) >> refine()"
    assert "(optimal 3 :leaf-cost 0.01)" in td.dumps(learner)
    for value in (learner, td.bag(learner, 2), td.optimal(max_depth=0, budget=1e6), td.refine()):
        assert td.loads(td.dumps(value)) == value == pickle.loads(pickle.dumps(value))
        assert eval(repr(value), vars(td).copy()) == value
