"""Monotone predictions, limits on branches, and weights by class."""

import numpy as np
import pandas as pd
import pytest
import stumps
from naive import classes_of, fit, mixed_table

import treedsl as td

SIMPLE = td.thresholds() | td.subsets()
BOTH_WAYS = td.require(td.monotone(increasing=["up"], decreasing=["down"]))
STEPS = np.r_[-np.inf, np.arange(-0.5, 12, 0.5), np.inf]


def wavy(seed, size=400):
    rng = np.random.default_rng(seed)
    X = {name: rng.integers(0, 12, size) * 1.0 for name in ("up", "down", "free")}
    X["kind"] = rng.choice(np.array([*"abcde", None]), size)
    signal = (X["up"] - X["down"]) / 4 + np.sin(X["up"]) + np.sin(X["free"]) + (X["kind"] == "b")
    for name in ("up", "down"):
        X[name][rng.random(size) < 0.1] = np.nan
    return X, signal + rng.normal(size=size)


def slopes(tree, X, name):
    """The changes in the prediction as each row is moved along one column."""
    grid = {other: column.repeat(len(STEPS)) for other, column in X.items()}
    grid[name] = np.tile(STEPS, len(X[name]))
    found = td.predict_proba(tree, grid)[:, 1] if tree.classes else td.predict(tree, grid)
    return np.diff(found.reshape(-1, len(STEPS)))


@pytest.mark.parametrize(
    ("learner", "target"),
    [
        (td.cart(), lambda s: s > 0),
        (td.cart() >> td.class_weights({True: 3}), lambda s: s > 0),
        (td.cart() >> td.order(td.best_first()) >> td.stop(td.max_leaves(25)), lambda s: s > 0),
        (td.cart() >> td.prune(td.cost_complexity(0.001)), lambda s: s > 0),
        (td.split(td.random_thresholds() | td.subsets()), lambda s: s > 0),
        (td.split(td.thresholds(bins=5) | td.multiway()), lambda s: s > 0),
        (
            td.split(td.thresholds() | td.only_columns(td.m_of_n(SIMPLE), ["free", "kind"])),
            lambda s: s > 0,
        ),
        (td.cart(by=td.variance()), lambda s: s),
        (td.cart(by=td.variance()), lambda s: 0.1 + 0.6 * (s > 0)),
        (td.cart(by=td.variance()), lambda s: 1e13 + s),
        (td.cart(by=td.poisson()), lambda s: np.floor(s.clip(0))),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_predictions_never_go_the_wrong_way(learner, target, weighted):
    for seed in range(6):
        X, signal = wavy(seed)
        weights = stumps.uneven(seed, 400) if weighted else None
        tree = fit(learner >> BOTH_WAYS, X, target(signal), weights=weights)
        up, down = slopes(tree, X, "up"), slopes(tree, X, "down")
        assert up.min() == 0 < up.max()
        assert down.min() < 0 == down.max()


@pytest.mark.parametrize("by", [td.gini(), td.variance()], ids=repr)
def test_rounding_does_not_reverse_equal_means(by):
    for seed in range(40):
        X, signal = wavy(seed, 60)
        y = signal > 0 if by == td.gini() else 0.1 + 0.6 * (signal > 0)
        tree = td.fit(td.cart(by=by) >> BOTH_WAYS, X, y, weights=np.full(60, 0.1))
        assert slopes(tree, X, "up").min() == 0 == slopes(tree, X, "down").max()


def test_monotone_constraints_add_up():
    X, y = wavy(0)
    learner = td.cart(by=td.variance())
    apart = td.monotone(increasing="up") & td.min_leaf_rows(1) & td.monotone(decreasing="down")
    assert fit(learner >> td.require(apart), X, y) == td.fit(learner >> BOTH_WAYS, X, y)
    assert slopes(td.fit(learner, X, y), X, "up").min() < 0


@pytest.mark.parametrize(
    "x",
    [
        [0, 1, 2, 3],
        [False, False, True, True],
        pd.Categorical([*"zzaa"], [*"za"], ordered=True),
        np.arange(4).astype("datetime64[D]"),
    ],
)
def test_any_column_with_an_order_can_be_monotone(x):
    X, y = pd.DataFrame({"x": x}), [0, 0, 1, 1]
    assert fit(td.cart() >> td.require(td.monotone(increasing="x")), X, y).n_leaves == 2
    assert fit(td.cart() >> td.require(td.monotone(decreasing="x")), X, y).n_leaves == 1


@pytest.mark.parametrize(
    ("learner", "classes", "message"),
    [
        (td.cart(), 3, "two classes"),
        (td.cart(by=td.absolute_error()), 2, "bounds means"),
        (td.cart() >> td.leaves(td.logistic()), 2, "constant"),
        (td.split(td.oblique() | SIMPLE), 2, "thresholds alone"),
        (td.split(td.m_of_n(SIMPLE)), 2, "thresholds alone"),
        (td.cart() >> td.require(td.monotone(increasing="kind")), 2, "thresholds alone"),
        (td.cart() >> td.require(td.monotone(increasing="down")), 2, "rising and falling"),
        (td.cart() >> td.require(td.monotone(increasing="upp")), 2, "X lacks"),
    ],
)
def test_monotone_refuses_what_it_cannot_promise(learner, classes, message):
    X, signal = wavy(0)
    with pytest.raises(td.TreeDSLError, match=message):
        td.fit(learner >> BOTH_WAYS, X, classes_of(signal, classes))


@pytest.mark.parametrize(
    "finder",
    [SIMPLE, td.thresholds() | td.multiway(), td.m_of_n(SIMPLE), td.oblique() | td.subsets()],
    ids=repr,
)
def test_every_branch_gets_its_share(finder):
    X, signal = mixed_table(0, 300)
    w, learner = stumps.uneven(0, 300), td.split(finder) >> td.require(td.min_branch_share(0.3))
    tree = fit(learner, X, classes_of(signal, 2), weights=w)
    found = [np.bincount(b, w[rows]) / w[rows].sum() for _, rows, _, b in stumps.inner(tree, X, w)]
    assert 0.3 <= np.concatenate(found).min() < 0.35


def test_two_branches_must_be_large_and_the_rest_need_not():
    X, y = {"c": [*"aaabbc"]}, [0, 0, 0, 1, 1, 0]
    assert fit(td.id3() >> td.require(td.two_branches_of(2)), X, y).n_leaves == 3
    assert fit(td.id3() >> td.require(td.two_branches_of(3)), X, y).n_leaves == 1


@pytest.mark.parametrize(("size", "least"), [(20, 2), (200, 10), (2000, 25)])
def test_a_cut_of_a_large_node_must_leave_more(size, least):
    x, learner = np.arange(size), td.cart() >> td.require(td.two_branches_of(2))
    assert fit(learner, {"x": x}, x == 0).root.split.threshold == least - 0.5


def test_impurity_below_is_a_share_of_the_root():
    X, y = mixed_table(0, 300)
    w, learner = stumps.uneven(0, 300), td.cart(by=td.variance()) >> td.stop(td.impurity_below(0.2))
    limit = 0.2 * stumps.squared(y, w) / w.sum()
    for node, rows, _, _ in stumps.nodes(fit(learner, X, y, weights=w), X, w):
        impurity = stumps.squared(y[rows], w[rows]) / w[rows].sum()
        assert isinstance(node, td.Leaf) == (impurity < limit)
    with pytest.raises(td.TreeDSLError, match="an impurity"):
        td.fit(learner >> td.split(by=td.gain_ratio()), X, y > 2)


@pytest.mark.parametrize("factors", [{"Gentoo": 4}, {"Adelie": 0, "Chinstrap": 0.5}])
def test_class_weights_multiply_the_weights_of_rows(factors, penguins):
    X, y = penguins
    w, learner = stumps.uneven(0, len(y)), td.cart() >> td.class_weights(factors)
    by_row = w * [factors.get(label, 1) for label in y]
    assert fit(learner, X, y, weights=w) == td.fit(td.cart(), X, y, weights=by_row)
    assert td.loads(td.dumps(learner)) == learner == eval(repr(learner), vars(td))


def test_balanced_classes_weigh_the_same_and_keep_the_total():
    learner = td.cart() >> td.class_weights("balanced")
    tree = fit(learner, {"x": [0] * 5}, [*"aabcc"], weights=[1, 4, 1, 0, 0])
    assert tree.root.weights == pytest.approx((3, 3, 0))
    assert td.loads(td.dumps(learner)) == learner


@pytest.mark.parametrize("given", ["balance", {}, {"a": -1}, {"a": np.nan}, {"a": "b"}, 3, ["a"]])
def test_bad_class_weights_are_refused(given):
    with pytest.raises(td.TreeDSLError, match="class_weights takes"):
        td.class_weights(given)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (td.cart() >> td.class_weights({"1": 2}), "the classes are"),
        (td.cart() >> td.class_weights({0: 0, 1: 0}), "zero"),
        (td.cart(by=td.variance()) >> td.class_weights("balanced"), "needs classes"),
    ],
)
def test_class_weights_must_fit_the_target(learner, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.fit(learner, {"x": [0, 1]}, [0, 1])
