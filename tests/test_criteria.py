"""The criteria beyond Gini, entropy and variance, against sums done row by row."""

import math

import numpy as np
import pytest
import stumps
from naive import classes_of, fit, mixed_table, splits
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import treedsl as td


@td.split_score
def hellinger(branches, positive=1):
    ones = branches[:, positive].sum()
    others = branches.sum() - ones
    if ones <= 0 or others <= 0:
        return 0.0
    total = 0.0
    for branch in branches:
        rest = max(branch.sum() - branch[positive], 0.0)
        total += (math.sqrt(branch[positive] / ones) - math.sqrt(rest / others)) ** 2
    return math.sqrt(total)


@td.impurity(regression=True)
def spread(weight, total, squares, power=1.0):
    return max(squares / weight - (total / weight) ** 2, 0.0) ** power


def naive_ratio(table):
    within = np.average(stats.entropy(table, axis=1), weights=table.sum(axis=1))
    return (stats.entropy(table.sum(axis=0)) - within) / stats.entropy(table.sum(axis=1))


def naive_chi(table):
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return ((table - expected) ** 2 / expected).sum() / table.sum()


def naive_hellinger(table):
    return np.linalg.norm(np.diff(np.sqrt(table / table.sum(axis=0))))


def counts(signal):
    return np.floor(signal.clip(0) ** 2 / 4)


CASES = {
    "absolute": (td.absolute_error(), stumps.fall_in(stumps.absolute), lambda s: s.round(1)),
    "poisson": (td.poisson(), stumps.fall_in(stumps.poisson), counts),
    "deviation": (td.deviation(), stumps.fall_in(stumps.deviation), lambda s: s),
    "sums": (spread(), stumps.fall_in(stumps.squared), lambda s: s),
    "ratio": (td.gain_ratio(), stumps.of_table(naive_ratio), lambda s: classes_of(s, 6)),
    "chi": (td.chi_squared(), stumps.of_table(naive_chi), lambda s: classes_of(s, 6)),
    "hellinger": (hellinger(), stumps.of_table(naive_hellinger), lambda s: classes_of(s, 2)),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("weighted", "least"), [(False, 1), (True, 1), (True, 5)])
def test_every_split_is_the_best_threshold(name, weighted, least):
    by, gain, target = CASES[name]
    X, signal = mixed_table(least + weighted, 70)
    X, y, w = stumps.numeric(X), target(signal), stumps.uneven(0, 70) if weighted else np.ones(70)
    learner = td.split(td.thresholds(), by=by) >> td.require(td.min_leaf_rows(least))
    tree = fit(learner >> td.stop(td.max_depth(3)), X, y, weights=w)
    assert tree.depth == 3
    for _, rows, _, branch in stumps.inner(tree, X, w):
        every = (low for column in X.values() for low in stumps.cuts(column[rows]))
        allowed = (low for low in every if least <= low.sum() <= len(rows) - least)
        best = max(gain(y[rows], w[rows], low) for low in allowed)
        assert gain(y[rows], w[rows], branch) == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("name", ["absolute", "ratio"])
def test_a_multiway_split_is_judged_by_the_criterion(name):
    by, gain, target = CASES[name]
    for seed in range(10):
        rng = np.random.default_rng(seed)
        codes = {f"c{levels}": rng.integers(0, levels, 60) for levels in (2, 3, 4, 5)}
        y, w = target(rng.standard_cauchy(60)), rng.uniform(1, 2, 60)
        learner = td.split(td.multiway(numbers=True), by=by) >> td.stop(td.max_depth(1))
        best = max(codes, key=lambda column: gain(y, w, codes[column]))
        assert fit(learner, codes, y, weights=w).root.split.feature == best


@pytest.mark.parametrize("name", ["absolute_error", "poisson"])
def test_partitions_match_scikit_learn(name):
    rng = np.random.default_rng(0)
    X, w = rng.random((600, 4)).astype(np.float32), rng.uniform(1, 2, 600)
    y = rng.gamma(1 + 5 * X[:, 0] * X[:, 1])
    peer = DecisionTreeRegressor(criterion=name, max_depth=3, min_samples_leaf=15).fit(X, y, w)
    learner = td.split(td.thresholds(), by=getattr(td, name)()) >> td.stop(td.max_depth(3))
    tree = fit(learner >> td.require(td.min_leaf_rows(15)), X, y, weights=w)
    assert np.allclose(td.predict(tree, X), peer.predict(X))


@pytest.mark.parametrize("name", ["absolute", "poisson", "deviation"])
def test_units_row_order_and_threads_change_no_split(name):
    by, _, target = CASES[name]
    X, signal = mixed_table(3, 3000)
    X, y, w = stumps.numeric(X), target(signal), stumps.uneven(1, 3000)
    learner = td.split(td.thresholds(), by=by) >> td.stop(td.max_depth(12))
    tree = fit(learner, X, y, weights=w, threads=1)
    order = np.random.default_rng(0).permutation(w.nonzero()[0])
    shuffled = {column: values[order] for column, values in X.items()}
    assert td.fit(learner, shuffled, y[order], weights=w[order], threads=3) == tree
    for scale in (1e-200, 1e200):
        assert splits(td.fit(learner, X, y, weights=w * scale)) == splits(tree)
        assert splits(td.fit(learner, X, y * scale, weights=w)) == splits(tree)


@pytest.mark.parametrize("name", ["absolute", "poisson", "deviation"])
@pytest.mark.parametrize(
    ("y", "weights"),
    [
        ([1.0, 2.0, 1.0], [1, 1, 1e-20]),
        ([1e-9, 1e-9, 2e-9, 2e-9], None),
        ([1e12, 1e12, 1e12 + 1, 1e12 + 1], None),
    ],
)
def test_awkward_targets_are_fitted_exactly(name, y, weights):
    X = {"x": list(range(len(y)))}
    tree = fit(td.split(td.thresholds(), by=CASES[name][0]), X, y, weights=weights)
    assert td.predict(tree, X).tolist() == y


def test_absolute_error_predicts_the_weighted_median():
    learner, X = td.split(td.thresholds(), by=td.absolute_error()), {"x": [0] * 4}
    assert fit(learner, X, [100, 1, 2, 4]).root.value == 3
    assert fit(learner, X, [100, 1, 2, 4], weights=[1, 1, 3, 1]).root.value == 2
    assert fit(learner, X, [100, 1, 2, 4], weights=[1, 0, 1, 1]).root.value == 4


@pytest.mark.parametrize(
    ("name", "gain"),
    [
        ("absolute", 3),
        ("deviation", 3),
        ("sums", 9),
        ("poisson", 7 * math.log(7) - 8 * math.log(4)),
    ],
)
def test_gain_above_is_in_the_units_of_the_criterion(name, gain):
    learner, X = td.split(td.thresholds(), by=CASES[name][0]), {"x": [0, 0, 1, 1]}
    for factor, leaves in ((0.99, 2), (1.01, 1)):
        limited = learner >> td.require(td.gain_above(gain * factor))
        assert td.fit(limited, X, [1, 1, 7, 7]).n_leaves == leaves


def test_poisson_never_predicts_a_rate_of_zero():
    X, signal = mixed_table(0, 300)
    tree = fit(td.cart(by=td.poisson()), X, counts(signal - 1), weights=stumps.uneven(0, 300))
    assert tree.n_leaves > 20
    assert td.predict(tree, X).min() > 0


def test_criteria_of_users_round_trip():
    for by in (hellinger(positive=0), spread(power=0.5)):
        learner = td.cart(by=by)
        assert td.loads(td.dumps(learner), using=[hellinger, spread]) == learner


@pytest.mark.parametrize(
    ("by", "y", "message"),
    [
        (td.poisson(), [1, -1], "row 1"),
        (td.poisson(), [[1, 1], [2, 2]], "one number for each row"),
        (td.absolute_error(), [[1, 1], [2, 2]], "one number for each row"),
        (spread(), [[1, 1], [2, 2]], "one number for each row"),
        (hellinger(positive=5), [0, 1], "IndexError"),
    ],
)
def test_unsuitable_targets_are_refused(by, y, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.fit(td.cart(by=by), {"x": [0, 1]}, np.array(y))
