"""The compiled split search against the naive one, at every node of whole trees."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from impurities import lopsided, naive_lopsided
from naive import Rules

import treedsl as td

GINI = Rules()
ENTROPY = Rules(td.entropy(), naive.entropy)
VARIANCE = Rules(td.variance(), naive.variance)
LOPSIDED = Rules(lopsided(0.0), naive_lopsided(0.0))
RIPPLED = Rules(lopsided(0.9), naive_lopsided(0.9))

# Few values make ties common.
COLUMNS = [
    (st.sampled_from([0.0, 1.0, 2.0, 3.0]), float),
    (st.sampled_from([np.nan, -np.inf, -1.5, -0.0, 0.0, 0.1, 7.0, np.inf]), float),
    (st.integers(-30, 30).map(lambda n: n / 7), float),
    (st.sampled_from(["", "a", "b", "c", "d", None]), object),
]


@st.composite
def problems(draw, rules, targets):
    n_rows = draw(st.integers(2, 40))

    def column(values, dtype=None):
        return np.array(draw(st.lists(values, min_size=n_rows, max_size=n_rows)), dtype)

    names = draw(st.lists(st.sampled_from("pqrstu"), min_size=1, max_size=5, unique=True))
    X = {name: column(*draw(st.sampled_from(COLUMNS))) for name in names}
    weights = None
    if draw(st.booleans()):
        weights = column(st.sampled_from([1.0, 0.0, 0.1, 0.2, 0.3, 2.5]))
        weights[0] = 1.0
    rules = rules._replace(
        min_rows=draw(st.sampled_from([1, 1, 2, 4])),
        min_weight=draw(st.sampled_from([0, 0, 0.3, 2])),
        gain_above=draw(st.sampled_from([None, None, 0, 0.125])),
        max_depth=draw(st.sampled_from([1000, 1000, 2])),
        fewer_rows_than=draw(st.sampled_from([1, 1, 6])),
    )
    return rules, X, column(targets), weights


def check(rules, X, y, weights=None):
    tree = naive.fit(rules.learner(), X, y, weights=weights)
    return naive.check_tree(tree, rules, X, y, weights)


NUMBERS = st.integers(-4, 4).map(lambda n: n / 10)


@pytest.mark.parametrize(
    ("rules", "targets"),
    [
        pytest.param(GINI, st.integers(0, 1), id="gini-2"),
        pytest.param(GINI, st.integers(0, 5), id="gini-6"),
        pytest.param(ENTROPY, st.integers(0, 2), id="entropy-3"),
        pytest.param(VARIANCE, NUMBERS, id="variance"),
        pytest.param(VARIANCE, st.tuples(NUMBERS, NUMBERS), id="vector"),
        pytest.param(GINI._replace(multiway=True), st.integers(0, 5), id="multiway-gini"),
        pytest.param(ENTROPY._replace(multiway=True), st.integers(0, 1), id="multiway-entropy"),
        pytest.param(VARIANCE._replace(multiway=True), NUMBERS, id="multiway-variance"),
        pytest.param(LOPSIDED, st.integers(0, 5), id="lopsided"),
        pytest.param(RIPPLED, st.integers(0, 2), id="not-concave"),
    ],
)
@given(data=st.data())
def test_small_tables(rules, targets, data):
    rules, X, y, weights = data.draw(problems(rules, targets))
    tree = naive.fit(rules.learner(), X, y, weights=weights)
    assert naive.check_tree(tree, rules, X, y, weights) < tree.n_leaves


@pytest.mark.parametrize(
    ("rules", "n_classes", "weighted"),
    [
        pytest.param(GINI, 2, False, id="gini-2"),
        pytest.param(GINI._replace(min_rows=7), 2, True, id="gini-2-least-rows"),
        pytest.param(GINI._replace(min_weight=6), 7, True, id="gini-7-least-weight"),
        pytest.param(ENTROPY, 2, True, id="entropy-2"),
        pytest.param(ENTROPY, 5, False, id="entropy-5"),
        pytest.param(LOPSIDED._replace(max_depth=9), 6, False, id="lopsided"),
        pytest.param(RIPPLED._replace(max_depth=9), 2, False, id="not-concave-2"),
        pytest.param(RIPPLED._replace(max_depth=9), 5, True, id="not-concave-5"),
    ],
)
def test_large_classifiers(rules, n_classes, weighted):
    X, signal = naive.mixed_table(n_classes, 2500)
    weights = np.random.default_rng(0).exponential(size=2500) if weighted else None
    assert check(rules, X, naive.classes_of(signal, n_classes), weights) > 10


def test_large_regressor():
    X, signal = naive.mixed_table(0, 2000)
    assert check(VARIANCE, X, signal.round()) > 300


def test_large_weighted_vector_regressor():
    X, signal = naive.mixed_table(1, 3000)
    y = np.column_stack([signal, X["bell"] ** 2, signal > 2])
    weights = np.random.default_rng(0).integers(0, 5, 3000) / 10
    assert check(VARIANCE._replace(min_rows=5), X, y, weights) > 200


@pytest.mark.parametrize("rules", [GINI, VARIANCE], ids=["gini", "variance"])
def test_pure_noise_where_bounds_exclude_little(rules):
    rng = np.random.default_rng(0)
    X = {"a": rng.random(80_000), "b": rng.integers(0, 5000, 80_000).astype(float)}
    assert check(rules._replace(max_depth=3), X, rng.integers(0, 2, 80_000)) >= 3


def test_lowest_of_tied_thresholds_in_a_large_node():
    X = {"x": np.arange(3000.0)}
    tree = td.fit(td.cart(), X, np.arange(3000) // 1000 == 1)
    assert tree.root.split.threshold == 999.5


@pytest.mark.parametrize("rules", [GINI, VARIANCE], ids=["gini", "variance"])
def test_subsets_are_exact_for_one_mean_beyond_the_exhaustive_limit(rules):
    rng = np.random.default_rng(0)
    level = rng.integers(0, 14, 600)
    X = {"c": np.array([*"abcdefghijklm", None], object)[level]}
    y = (rng.random(600) < rng.random(14)[level]).astype(int)
    assert check(rules, X, y) == 13


def test_subsets_are_exhaustive_for_ten_levels_and_many_classes():
    rng = np.random.default_rng(0)
    X = {"c": rng.choice(list("abcdefghij"), 500).astype(object)}
    assert check(GINI, X, rng.integers(0, 6, 500)) == 9


def test_bounded_subset_search_comes_near_the_best():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 14, 2000)
    X = {"c": np.array(list("abcdefghijklmn"), object)[level]}
    y = np.array([rng.choice(5, p=p) for p in rng.dirichlet(np.ones(5), 14)[level]])
    tree = td.fit(td.cart() >> td.stop(td.max_depth(1)), X, y)
    rows = naive.Rows(GINI, y, np.ones(2000), tree.classes)
    assert rows.gain_of(naive.route(tree.root.split, X)) > 0.95 * rows.search(X["c"])[0].max()
