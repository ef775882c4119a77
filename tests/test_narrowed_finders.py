"""Random cuts, bins, and the finders that narrow where another looks."""

import collections

import numpy as np
import pytest
import stumps
from naive import classes_of, feature_of, fit, mixed_table, take

import treedsl as td

GAIN = stumps.fall_in(stumps.gini)
STUMP = td.stop(td.max_depth(1))
SIMPLE = td.thresholds() | td.subsets()
RANDOM = [
    td.random_thresholds() | td.subsets(),
    td.random_columns(SIMPLE, 2),
    td.random_columns(td.random_thresholds() | td.subsets(), 0.5),
    td.random_columns(td.m_of_n(SIMPLE), "log2"),
    td.random_columns(td.oblique() | td.subsets()),
]


@pytest.fixture
def table():
    X, signal = mixed_table(0, 400)
    return X, classes_of(signal, 2)


def roots(finder, X, y, seeds):
    return [td.fit(td.split(finder) >> STUMP, X, y, seed=s).root.split for s in range(seeds)]


@pytest.mark.parametrize("finder", RANDOM, ids=repr)
def test_a_random_tree_depends_on_its_seed_alone(finder, table):
    (X, y), w, learner = table, stumps.uneven(0, 400), td.split(finder)
    tree, kept = fit(learner, X, y, weights=w, seed=1, threads=1), w.nonzero()[0]
    assert td.score(tree, X, y, weights=w) == 1
    assert td.fit(learner, X, y, weights=w, seed=2) != tree
    assert td.fit(learner, take(X, kept), y[kept], weights=w[kept], seed=1, threads=3) == tree
    unbound = learner >> td.order(td.best_first()) >> td.stop(td.max_leaves(10_000))
    assert td.fit(unbound, dict(reversed(X.items())), y, weights=w, seed=1) == tree
    assert td.loads(td.dumps(learner)) == learner


def test_random_cuts_fall_evenly_over_the_range():
    found = roots(td.random_thresholds(), {"x": [0, 1, 4, 10]}, [0, 1, 0, 1], 600)
    counts = collections.Counter(split.threshold for split in found)
    assert [counts[t] / 600 for t in (0.5, 2.5, 7)] == pytest.approx([0.1, 0.3, 0.6], abs=0.05)


def test_where_there_is_one_cut_the_random_one_is_the_best():
    rng = np.random.default_rng(0)
    X = {name: rng.choice([-np.inf, 2.0], 300) for name in "abcde"}
    y, w = rng.integers(0, 2, 300), stumps.uneven(0, 300)
    exact = fit(td.split(td.thresholds()), X, y, weights=w)
    assert fit(td.split(td.random_thresholds()), X, y, weights=w) == exact


def test_a_random_cut_sends_gaps_to_the_better_side(table):
    x, y, w = table[0]["gappy"], table[1], np.ones(400)
    for split in roots(td.random_thresholds(), {"x": x}, y, 30):
        branch = split.route({"x": x})
        assert GAIN(y, w, branch) >= GAIN(y, w, branch ^ np.isnan(x))


@pytest.mark.parametrize("finder", [td.random_thresholds(), td.thresholds(bins=4)], ids=repr)
@pytest.mark.parametrize(
    "x",
    [
        [5, 5, np.nan, np.nan],
        [-np.inf, -np.inf, np.inf, np.inf],
        [-1e308, -1e308, 1.5e308, 1.5e308],
        [1, 1, np.nextafter(1, 2), np.nextafter(1, 2)],
        [False, False, True, True],
    ],
)
def test_awkward_columns_are_cut(finder, x):
    X = {"x": x, "empty": [np.nan] * 4, "constant": [1] * 4}
    assert td.predict(fit(td.split(finder), X, [0, 0, 1, 1]), X).tolist() == [0, 0, 1, 1]


def test_enough_bins_give_the_exact_tree(table):
    w = stumps.uneven(0, 400)
    binned = fit(td.split(td.thresholds(bins=400) | td.subsets()), *table, weights=w)
    assert binned == td.fit(td.split(SIMPLE), *table, weights=w)


def test_each_split_is_the_best_between_bins():
    rng = np.random.default_rng(0)
    ranks = {name: rng.permutation(np.r_[0:160, [np.nan] * 40]) for name in "abc"}
    X, y, w = {n: np.exp(r / 9) for n, r in ranks.items()}, rng.integers(0, 2, 200), np.ones(200)
    tree = fit(td.split(td.thresholds(bins=8)), X, y)
    assert tree.n_leaves > 30
    for _, rows, _, branch in stumps.inner(tree, X):
        every = (low for own in ranks.values() for low in stumps.cuts(own[rows] // 20))
        best = max(GAIN(y[rows], w[rows], low) for low in every)
        assert GAIN(y[rows], w[rows], branch) == pytest.approx(best)


@pytest.mark.parametrize("common", [-1, 100])
def test_a_common_value_does_not_swallow_the_rest(common):
    x = np.r_[0:10, [common] * 990]
    assert (
        td.score(fit(td.split(td.thresholds(bins=4)), {"x": x}, x == common), {"x": x}, x == common)
        == 1
    )


@pytest.mark.parametrize(("count", "drawn"), [(1, 1), (0.5, 4), ("sqrt", 3), (1.0, 9), (20, 9)])
def test_the_best_column_is_drawn_as_often_as_it_should_be(count, drawn):
    rng = np.random.default_rng(0)
    X = {name: rng.random(40) for name in "abcdefghi"}
    found = roots(td.random_columns(td.thresholds(), count), X, X["e"] > 0.5, 300)
    assert np.mean([s.feature == "e" for s in found]) == pytest.approx(drawn / 9, abs=0.07)


def test_drawn_columns_tie_in_the_order_drawn_and_useless_ones_are_skipped():
    X = {"a": [0, 1], "b": [0, 1]} | {name: [1, 1] for name in "cdefg"}
    for count in (1, 7):
        found = roots(td.random_columns(td.thresholds(), count), X, [0, 1], 200)
        assert np.mean([s.feature == "a" for s in found]) == pytest.approx(0.5, abs=0.1)


def test_naming_columns_is_like_dropping_the_others(table):
    X, y = table
    tree = fit(td.split(td.only_columns(td.thresholds(), ["gappy", "coarse"])), X, y)
    assert tree.root == td.fit(td.cart(), {"gappy": X["gappy"], "coarse": X["coarse"]}, y).root


def test_the_root_can_be_forced(table):
    X, y = table
    finder = td.until(td.max_depth(1), td.only_columns(td.thresholds(), ["thin"]), SIMPLE)
    tree = fit(td.split(finder), X, y)
    assert feature_of(tree.root.split) == "thin"
    assert tree.root.split == td.fit(td.cart() >> STUMP, {"thin": X["thin"]}, y).root.split
    for b, child in enumerate(tree.root.children):
        rows = tree.root.split.route(X) == b
        assert child == td.fit(td.cart(), take(X, rows), y[rows]).root
    assert td.loads(td.dumps(td.split(finder))) == td.split(finder)


def only(name):
    return td.only_columns(td.thresholds(), [name])


@pytest.mark.parametrize(
    ("finder", "message"),
    [
        (only("bel"), "'bel', which X lacks.*bell"),
        (only("level"), "cannot split the category columns"),
        (only("level") | td.subsets(), "cannot split the category columns"),
        (td.until(td.max_depth(1), only("bel"), SIMPLE), "'bel', which X lacks"),
        (td.until(td.max_depth(1), only("level"), SIMPLE), "cannot split the category columns"),
        (td.until(td.max_depth(1), only("bell"), td.thresholds()), "cannot split the category"),
        (td.random_columns(td.thresholds()), "cannot split the category columns"),
    ],
    ids=repr,
)
def test_no_column_or_name_is_ignored(finder, message, table):
    with pytest.raises(td.TreeDSLError, match=message):
        td.fit(td.split(finder), *table)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: td.thresholds(bins=1), "bins must be"),
        (lambda: td.random_columns(SIMPLE, 0), "count must be"),
        (lambda: td.random_columns(SIMPLE, 1.5), "count must be"),
        (lambda: td.random_columns(td.thresholds), "Call it"),
        (lambda: td.only_columns(SIMPLE, []), "at least one"),
        (lambda: td.until(td.max_leaves(3), SIMPLE, SIMPLE), "about one node"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(td.TreeDSLError, match=message):
        build()
