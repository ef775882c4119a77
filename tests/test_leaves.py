"""Linear, logistic and smoothed leaves: against peers, as text, and through edits."""

import pickle

import naive
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import treedsl as td

REGRESS, STUMP, ROOT = td.cart(by=td.variance()), *(td.stop(td.max_depth(d)) for d in (1, 0))


def sample(n=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(5, 3, n), "b": rng.random(n), "c": rng.choice([*"pqr"], n)})
    y = (X.a / 3 + 2 * X.b * (X.c == "p") + rng.normal(size=n)).to_numpy()
    X.loc[::9, "a"], X.loc[::11, "c"] = np.nan, None
    return X, y, np.digitize(y, [1.3, 2.5]), rng.random(n) + 0.5


def inputs(X, weights):
    known = X.a.notna()
    a = X.a.fillna(np.average(X.a[known], weights=weights[known]))
    z = np.column_stack([a, X.b, *(X.c.isin([level]) for level in "pqr")])
    z -= np.average(z, 0, weights)
    variances = np.average(z**2, 0, weights)
    variances[0] *= weights.sum() / weights[known].sum()
    return z / variances**0.5


@pytest.mark.parametrize("vector", [False, True])
def test_each_linear_leaf_is_a_ridge_regression(vector):
    X, y, _, weights = sample()
    y = np.column_stack([y, y**2]) if vector else y
    tree = naive.fit(REGRESS >> STUMP >> td.leaves(td.linear(ridge=3)), X, y, weights=weights)
    z, branch = inputs(X, weights), tree.root.split.route(X)
    for rows in (branch == 0, branch == 1):
        peer = Ridge(3).fit(z[rows], y[rows], weights[rows] / weights.mean())
        assert np.allclose(td.predict(tree, X[rows]), peer.predict(z[rows]))


def test_a_leaf_with_more_columns_than_rows_is_a_ridge_regression():
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(40, 250)), rng.normal(size=40)
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    tree, new = td.fit(REGRESS >> ROOT >> td.leaves(td.linear(ridge=3)), z, y), z[::-1] / 2 + z
    assert np.allclose(td.predict(tree, new), Ridge(3).fit(z, y).predict(new))


@pytest.mark.parametrize("most", [1, 2])
def test_a_logistic_leaf_is_a_multinomial_regression(most):
    X, _, y, weights = sample()
    y, z = y.clip(0, most), inputs(X, weights)
    tree = naive.fit(
        td.cart() >> ROOT >> td.leaves(td.logistic(ridge=2 / most)), X, y, weights=weights
    )
    # For two classes the peer has one formula, the difference of two, so its penalty is halved.
    peer = LogisticRegression(tol=1e-10).fit(z, y, weights / weights.mean())
    assert np.allclose(td.predict_proba(tree, X), peer.predict_proba(z), atol=1e-5)


def test_a_class_that_a_leaf_lacks_has_no_probability(penguins):
    tree = naive.fit(td.cart() >> td.stop(td.max_depth(2)) >> td.leaves(td.logistic()), *penguins)
    counted = td.refit(tree, *penguins, leaves=td.constant())
    absent = td.predict_proba(counted, penguins[0]) == 0
    assert absent.any()
    assert not td.predict_proba(tree, penguins[0])[absent].any()
    assert td.score(tree, *penguins) > td.score(counted, *penguins)


@pytest.mark.parametrize(
    "learner",
    [REGRESS, td.cart(by=td.gradients(td.linear())), td.m5()],
    ids=["variance", "gradients", "m5"],
)
@pytest.mark.parametrize("x", [np.arange(50.0), 1.7e9 + np.arange(50), np.arange(50) / 7])
def test_a_line_is_one_leaf(learner, x):
    tree = naive.fit(learner >> td.leaves(td.linear()), {"x": x}, 2 * x + 1)
    assert tree.n_leaves == 1
    assert td.predict(tree, {"x": x}) == pytest.approx(2 * x + 1, rel=1e-12)


def test_gradients_find_the_bend_that_variance_misses():
    x = np.linspace(-1, 1, 200)
    bent, plain = (
        td.fit(td.cart(by=by) >> STUMP >> td.leaves(td.linear()), {"x": x}, abs(x))
        for by in (td.gradients(td.linear()), td.variance())
    )
    assert td.score(bent, {"x": x}, abs(x)) > 0.999 > 0.9 > td.score(plain, {"x": x}, abs(x))


def test_gradients_find_where_a_boundary_turns_over():
    X = np.random.default_rng(0).normal(size=(600, 3))
    y, model = X[:, 0] * X[:, 1] > 0, td.logistic()
    assert (
        td.score(td.fit(td.cart(by=td.gradients(model)) >> STUMP >> td.leaves(model), X, y), X, y)
        > 0.93
    )


def test_smoothing_blends_a_leaf_with_its_ancestors():
    X, y, _, _ = sample()
    root, plain, smooth = (
        td.fit(REGRESS >> stop >> td.leaves(td.linear(smoothing=k)), X, y)
        for stop, k in [(ROOT, 0), (STUMP, 0), (STUMP, 15)]
    )
    branch = plain.root.split.route(X)
    n = np.bincount(branch)[branch]
    expected = (n * td.predict(plain, X) + 15 * td.predict(root, X)) / (n + 15)
    assert np.allclose(td.predict(smooth, X), expected)


def test_laplace_smoothing_outlasts_edits():
    X, y = {"x": [0, 0, 0, 1]}, list("aaab")
    tree = naive.fit(td.cart() >> td.leaves(td.constant(smoothing=1)), X, y)
    assert np.allclose(td.predict_proba(tree, {"x": [0, 1]}), [[4 / 5, 1 / 5], [1 / 3, 2 / 3]])
    assert td.refit(tree, X, y) == td.simplify(tree) == tree
    for leaf in td.collapse(tree, ()), td.pruned(tree, td.best_subtree(1)):
        assert leaf.root == td.Leaf("a", (3, 1), smoothing=1)


def test_every_kind_of_column_is_an_input():
    rng = np.random.default_rng(0)
    days, flag, size = rng.integers(0, 99, 60), rng.random(60) < 0.5, rng.integers(0, 3, 60)
    X = pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "wait": pd.to_timedelta(days**2, "s"),
            "flag": flag,
            "size": pd.Categorical.from_codes(size, ["S", "M", "L"], ordered=True),
            "code": pd.Categorical(size * 10 + flag),
            "constant": 1.0,
            "empty": None,
        }
    )
    y = days / 10 + days**2 / 100 + 3 * flag + (size == 1)
    tree = naive.fit(REGRESS >> td.leaves(td.linear()), X, y)
    assert tree.n_leaves == 1
    assert np.allclose(td.predict(tree, X), y)
    assert np.allclose(td.predict(td.refit(tree, X, y + 1, leaves=td.linear()), X), y + 1)


@pytest.mark.parametrize("model", [td.linear(), td.linear(ridge=2)], ids=repr)
def test_units_and_deleted_rows_change_nothing(model):
    X, y, _, _ = sample()
    learner = td.cart(by=td.gradients(model)) >> STUMP >> td.leaves(model)
    expected = td.predict(td.fit(learner, X[20:], y[20:]), X)
    for weight, unit in [(1e-200, 1), (1e200, 1e100), (1, 1e-200), (1, 1e200)]:
        weights, scaled = (np.arange(200) >= 20) * weight, X.assign(a=X.a * 1e100)
        tree = naive.fit(learner, scaled, y * unit, weights=weights)
        assert np.allclose(td.predict(tree, scaled) / unit, expected)


BY_HAND = """(tree (if (> "x" 0)
  (linear (+ 1 (* 2 "z" :missing 10) (* 5 (in "c" "p"))))
  (leaf 7)))"""


def test_a_linear_leaf_by_hand():
    formula = td.Formula(1, [(2, "z", 10), (5, td.In("c", ["p"]))])
    leaf = td.Leaf(0.0, model=td.Linear(formula))
    tree = td.loads(BY_HAND)
    assert tree == td.Tree(td.Node(td.Above("x", 0), [leaf, td.Leaf(7.0)]))
    assert pickle.loads(pickle.dumps(tree)) == td.loads(td.dumps(tree)) == tree
    X = {"x": [1, 1, 1, 0], "z": [3, None, np.inf, 0], "c": ["p", "new", None, "p"]}
    assert td.predict(tree, X).tolist() == [12, 21, 21, 7]
    assert leaf.predict(X).tolist() == [[12], [21], [21], [6]]
    assert td.predict(tree, {"x": 1, "z": 3, "c": "p"}) == 12


def test_formulas_follow_the_order_of_the_classes_in_the_text():
    tree = td.loads('(tree (target "y" (classes "b" "a")) (logistic (+ 0 (* 1 "x")) (+ 0)))')
    assert td.predict(tree, {"x": [-1e308, 1, 1e308]}).tolist() == ["a", "b", "b"]
    assert np.allclose(td.predict_proba(tree, {"x": [np.log(3)]}), [[0.25, 0.75]])


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("(linear)", "a formula"),
        ("(linear (+ inf))", "finite"),
        ("(linear (+ 1 (* 2)))", "term|column|name"),
        ('(linear (+ 1 (* 2 (> "x" 1))))', "one value"),
        ("(linear (+ 1) :weight 3)", "go together"),
        ("(logistic (+ 1) (+ 2))", "target"),
        ('(target "y" (classes 1 2)) (logistic (+ 1))', "each class"),
        ('(target "y" (classes 1 2)) (logistic (+ -inf) (+ -inf))', "finite"),
        ('(target "y" (classes 1 2)) (linear (+ 1))', "logistic"),
        ('(target "y" (classes 1 2)) (leaf 1 :smoothing 1)', "class weights"),
        ('(target "y" (classes 1 2)) (leaf 1 :weights (2 1) :smoothing (1 1))', "number"),
        ('(features (category "c")) (linear (+ 1 (* 2 "c")))', "category"),
    ],
)
def test_a_faulty_leaf_is_explained(node, message):
    with pytest.raises(td.ParseError) as error:
        td.loads(f"(tree {node})")
    assert error.match(message)


def test_model_leaves_through_edits():
    X, y, _, _ = sample()
    plain = td.fit(REGRESS >> STUMP, X, y)
    tree = td.fit(REGRESS >> STUMP >> td.leaves(td.linear()), X, y)
    assert td.refit(plain, X, y, leaves=td.linear()) == td.simplify(tree) == tree
    assert td.refit(tree, X, y, leaves=td.constant()) == plain
    assert td.collapse(tree, ()) == td.collapse(plain, ())
    assert td.pruned(tree, td.cost_complexity(0)) == tree
    assert [change.path for change in td.diff(tree, plain)] == [(0,), (1,)]
    assert "(linear (+ " in str(td.diff(tree, plain, X))
    twice = td.replace(tree, (1,), td.subtree(tree, (0,)))
    assert td.simplify(twice).n_leaves == 1
    assert (td.predict(td.simplify(twice), X) == td.predict(twice, X)).all()
    with pytest.raises(td.TreeDSLError, match="leaves=td.linear"):
        td.refit(tree, X, y)


def test_refit_keeps_the_model_of_a_leaf_that_no_row_reaches():
    X = {"x": [0, 0, 0, 0], "z": [1, 2, 3, 4], "c": ["q"] * 4}
    tree = td.refit(td.loads(BY_HAND), X, [2.5, 4.5, 6.5, 8.5], leaves=td.linear(ridge=0))
    assert td.predict(tree, {"x": [1, 0], "z": [3, 5], "c": ["p", "p"]}) == pytest.approx(
        [12, 10.5]
    )


def test_refit_takes_named_columns_that_the_tree_lacks():
    tree = td.loads('(tree (if (> "x" 0) (leaf 1.0) (leaf 7.0)))')
    X = {"x": [0, 0, 0, 1, 1, 1], "z": [1, 2, 3, 1, 2, 3], "id": list("abcdef")}
    y = [1.5, 2.5, 3.5, 3.0, 2.0, 1.0]
    refitted = td.refit(tree, X, y, leaves=td.linear(ridge=0, columns=["z"]))
    assert refitted.features == ("x", "z")
    assert td.predict(refitted, X) == pytest.approx(y)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (td.cart() >> td.leaves(td.linear()), "logistic"),
        (REGRESS >> td.leaves(td.logistic()), "linear"),
        (REGRESS >> td.leaves(td.constant(smoothing=1)), "regresses"),
        (REGRESS >> td.leaves(td.linear(columns=["xx"])), "'xx'"),
    ],
    ids=repr,
)
def test_a_leaf_model_that_does_not_suit_is_refused(learner, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.fit(learner, {"x": [1, 2]}, [0, 1])


def test_a_column_too_small_for_a_coefficient_is_refused():
    x = np.arange(20.0)
    with pytest.raises(td.TreeDSLError, match="'x' varies by less than 1e-150"):
        td.fit(td.m5(), {"x": x * 1e-200}, x)
