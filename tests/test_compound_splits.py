"""m-of-n tests and oblique cuts."""

import itertools

import numpy as np
import pytest
import stumps
from naive import classes_of, fit, mixed_table, splits, take

import treedsl as td

GAIN = stumps.fall_in(stumps.gini)
STUMP = td.stop(td.max_depth(1))
BITS = np.array(list(itertools.product([False, True], repeat=10)))
SIMPLE = td.thresholds() | td.subsets()
FINDERS = [td.m_of_n(SIMPLE), td.oblique() | td.subsets(), td.m_of_n(td.oblique() | SIMPLE)]


def literals(test):
    """How many of a rule's literals must hold, and the literals."""
    if isinstance(test, td.AtLeast):
        return test.count, test.tests
    return (len(test.tests) if isinstance(test, td.And) else 1), test.tests


@pytest.mark.parametrize("finder", [td.thresholds(), td.subsets(), td.multiway()], ids=repr)
@pytest.mark.parametrize("flipped", [[], [3, 8]])
def test_three_of_five_is_one_split(finder, flipped):
    X = {f"b{j}": BITS[:, j] ^ (j in flipped) for j in range(10)}
    y = BITS[:, [0, 3, 4, 8, 9]].sum(axis=1) >= 3
    tree = fit(td.split(td.m_of_n(finder)), X, y)
    assert tree.n_leaves == 2
    assert (tree.root.split.count, len(tree.root.split.tests)) == (3, 5)
    assert (td.predict(tree, X) == y).all()


@pytest.mark.parametrize("seed", range(8))
def test_a_wide_beam_finds_the_best_pair(seed):
    rng = np.random.default_rng(seed)
    bits, y, w = rng.random((5, 80)) < 0.5, rng.integers(0, 2, 80), stumps.uneven(seed, 80)
    X = {f"b{j}": column for j, column in enumerate(bits)}
    finder = td.m_of_n(td.thresholds(), beam=5, most=2, growth=0)
    tree = fit(td.split(finder) >> STUMP, X, y, weights=w)
    pairs = [a & b for a, b in itertools.combinations([*bits, *~bits], 2) if (a & b).any()]
    best = max(GAIN(y, w, side) for side in [*bits, *pairs])
    assert GAIN(y, w, tree.root.split.route(X)) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(4))
def test_every_literal_earns_its_place(seed):
    X, signal = mixed_table(seed, 400)
    X, y, w = stumps.numeric(X), classes_of(signal, 2), stumps.uneven(seed, 400)
    learner = td.split(td.m_of_n(td.thresholds(), most=4)) >> td.stop(td.max_depth(2))
    tree, rules = fit(learner, X, y, weights=w), 0
    for node, rows, _, branch in stumps.inner(tree, X, w):
        gain = GAIN(y[rows], w[rows], branch)
        single = (low for column in X.values() for low in stumps.cuts(column[rows]))
        assert gain >= max(GAIN(y[rows], w[rows], low) for low in single) * (1 - 1e-9)
        if isinstance(node.split, td.AtLeast | td.And | td.Or):
            needed, tests = literals(node.split)
            holds = np.array([test.route(X)[rows] == 0 for test in tests])
            assert len(tests) <= 4
            for own, m in itertools.product(holds, (needed - 1, needed)):
                assert gain > 1.05 * GAIN(y[rows], w[rows], holds.sum(axis=0) - own >= m)
            rules += 1
    assert rules


def test_levels_of_a_multiway_split_are_literals():
    rng = np.random.default_rng(0)
    X = {name: rng.choice(np.array([*"pqr", None]), 600) for name in "abcd"}
    y = (X["a"] == "p") * 1 + (X["b"] == "q") + (X["c"] == "r") >= 2
    tree = fit(td.split(td.m_of_n(td.multiway(), beam=4)), X, y)
    assert tree.root.split == td.AtLeast(2, td.In("a", ["p"]), td.In("b", ["q"]), td.In("c", ["r"]))


def test_an_oblique_cut_finds_a_slanted_boundary():
    rng = np.random.default_rng(0)
    X = {name: rng.normal(size=3000) for name in "abcd"}
    y = X["a"] - 0.5 * X["c"] > 0.3
    X["c"] = X["c"] * 1000 + 5000
    tree = fit(td.split(td.oblique(terms=2)) >> STUMP, X, y)
    assert tree.root.split.feature.terms == ((1, "a"), (pytest.approx(-0.0005, rel=0.1), "c"))
    assert td.score(tree, X, y) > 0.98


@pytest.mark.parametrize("classes", [2, 5])
def test_an_oblique_cut_is_the_best_along_its_sum(classes):
    X, signal = mixed_table(1, 150)
    X, y, w = stumps.numeric(X), classes_of(signal, classes), stumps.uneven(0, 150)
    X["bell"][:6] = np.inf, -np.inf, np.inf, np.nan, 1e308, -1e308
    tree = fit(td.split(td.oblique()), X, y, weights=w)
    assert td.score(tree, X, y, weights=w) == 1
    for node, rows, _, branch in stumps.inner(tree, X, w):
        with np.errstate(all="ignore"):
            along = sum(factor * X[name][rows] for factor, name in node.split.feature.terms)
        best = max(GAIN(y[rows], w[rows], low) for low in stumps.cuts(along))
        assert GAIN(y[rows], w[rows], branch) == pytest.approx(best)


@pytest.mark.parametrize(
    "x", [[5, 5, np.nan, np.nan], [0, 0, np.inf, np.inf], [1e-200, 2e-200, 3e-200, 4e-200]]
)
def test_oblique_overlooks_no_column(x):
    X = {"x": x, "constant": [1] * 4}
    assert td.predict(fit(td.split(td.oblique()), X, [0, 0, 1, 1]), X).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("finder", FINDERS, ids=repr)
def test_only_the_weighted_rows_matter(finder):
    X, signal = mixed_table(2, 1500)
    y, w = classes_of(signal, 2), stumps.uneven(2, 1500)
    learner = td.split(finder) >> td.require(td.min_leaf_rows(4))
    tree = fit(learner, X, y, weights=w, threads=1)
    kept = np.random.default_rng(0).permutation(w.nonzero()[0])
    assert td.fit(learner, take(X, kept), y[kept], weights=w[kept], threads=3) == tree
    assert splits(td.fit(learner, X, y, weights=w * 1e200)) == splits(tree)
    unbound = learner >> td.order(td.best_first()) >> td.stop(td.max_leaves(10_000))
    assert td.fit(unbound, X, y, weights=w) == tree
    for node, rows, _, _ in stumps.nodes(tree, X, w):
        assert len(rows) >= 4
        if isinstance(node, td.Leaf):
            assert np.allclose(node.weights, np.bincount(y[rows], w[rows], 2))


def test_m_of_n_refuses_a_criterion_that_does_not_add_up():
    with pytest.raises(td.TreeDSLError, match="adds up"):
        td.fit(td.split(td.m_of_n(SIMPLE), by=td.absolute_error()), {"x": [0, 1]}, [0, 1])


@pytest.mark.parametrize("kind", [bool, "datetime64[D]"])
def test_an_oblique_cut_does_not_depend_on_the_kinds_of_other_columns(kind):
    rng = np.random.default_rng(0)
    X = {"x": rng.normal(size=300), "y": rng.normal(size=300)}
    labels, idle = X["x"] + X["y"] > 0.37, np.zeros(300, int).astype(kind)
    learner = td.split(td.oblique() | td.thresholds()) >> td.stop(td.max_depth(1))
    beside_others = td.fit(learner, X | {"a": idle, "b": idle}, labels)
    assert beside_others.root == td.fit(learner, X, labels).root
    assert td.score(beside_others, X, labels) > 0.97
