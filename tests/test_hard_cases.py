"""Inputs that tree software is known to get wrong."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import fit, splits

import treedsl as td

CART, REGRESS = td.cart(), td.cart(by=td.variance())
INF, NAN = math.inf, math.nan


def predict(tree, x):
    return td.predict(tree, {"x": x}).tolist()


@pytest.mark.parametrize("x", [[1e-9, 2e-9, 3e-9, 4e-9], [1.7e9 + i for i in range(4)]])
def test_values_that_float32_would_merge(x):
    tree = fit(CART, {"x": x}, [0, 0, 1, 1])
    assert (tree.n_leaves, predict(tree, x)) == (2, [0, 0, 1, 1])


def test_comparisons_have_no_tolerance():
    assert predict(fit(CART, {"x": [1, 2]}, [0, 1]), [1.5, 1.50000001]) == [0, 1]


def check_neighbours(a, b):
    tree = fit(CART, {"x": [a, b]}, [0, 1])
    assert a <= tree.root.split.threshold < b
    assert predict(tree, [a, b]) == [0, 1]
    return tree.root.split.threshold


@pytest.mark.parametrize(
    "pair",
    [
        (1e308, 1.5e308),
        (-1.7e308, 1.7e308),
        (0.0, INF),
        (-INF, 0.0),
        (-INF, INF),
        (0.0, 5e-324),
        (-5e-324, 0.0),
        (5e-324, 1.5e-323),
    ],
)
def test_extreme_neighbours(pair):
    check_neighbours(*pair)


@given(st.floats(allow_nan=False, allow_infinity=False), st.integers(1, 3))
def test_adjacent_doubles(a, steps):
    b = a
    for _ in range(steps):
        b = math.nextafter(b, INF)
    check_neighbours(a, b)


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_threshold_is_near_the_midpoint(pair):
    a, b = pair
    assert abs(check_neighbours(a, b) - (a + b) / 2) <= 0.01 * (b - a) + 2 * math.ulp(max(-a, b))


@pytest.mark.parametrize(
    ("a", "b", "text"),
    [(43.3, 43.4, "43.35"), (0.1, 0.2, "0.15"), (-1, 1, "0.0"), (1e-30, 2e-30, "1.5e-30")],
)
def test_a_threshold_is_a_short_decimal(a, b, text):
    assert repr(check_neighbours(a, b)) == text


def test_the_two_zeros_are_one_value():
    assert fit(CART, {"x": [-0.0, 0.0]}, [0, 1]).n_leaves == 1


BIG = [2**53, 2**53 + 1]


@pytest.mark.parametrize(
    "column",
    [BIG, np.array(BIG), np.array(BIG, np.uint64), pd.array(BIG, "Int64"), [2**70, 2**70 + 1]],
)
def test_whole_numbers_that_float64_would_merge(column):
    with pytest.raises(td.TreeDSLError, match="'id'.*float64"):
        td.fit(CART, {"id": column}, [0, 1])


def test_whole_numbers_that_would_merge_in_a_bare_array_or_beside_a_gap():
    with pytest.raises(td.TreeDSLError, match="'x1'.*float64"):
        td.fit(CART, np.array([[0, 1], BIG]).T, [0, 1])
    with pytest.raises(td.TreeDSLError, match="'id'.*float64"):
        td.fit(CART, {"id": [*BIG, None]}, [0, 1, 1])


def test_large_whole_numbers_that_stay_apart():
    assert predict(fit(CART, {"x": [2**60, 2**61]}, [0, 1]), [2**60, 2**61]) == [0, 1]


@pytest.mark.parametrize(
    "y",
    [
        [1e12, 1e12, 1e12 + 1, 1e12 + 1],
        [0, 0, 1e-9, 1e-9],
        [0, 0, 5e-324, 5e-324],
        [-1.7e308, -1.7e308, 1.7e308, 1.7e308],
    ],
)
def test_regression_at_any_scale(y):
    X = {"x": [0, 1, 2, 3]}
    tree = fit(REGRESS, X, y)
    assert (tree.n_leaves, predict(tree, X["x"]), td.score(tree, X, y)) == (2, y, 1)


def test_small_differences_beside_a_huge_target():
    x, y = [0, 1, 2, 3, 4], [0, 0, 1e-9, 1e-9, 1e100]
    tree = fit(REGRESS, {"x": x}, y)
    assert (tree.n_leaves, predict(tree, x)) == (3, y)


def test_a_constant_target():
    assert fit(REGRESS, {"x": range(10)}, [1.1] * 10).root == td.Leaf(1.1, weight=10, spread=0)


@pytest.mark.parametrize("weight", [1e-200, 1e200])
def test_extreme_weights(penguins, weight):
    X, y = penguins
    assert splits(fit(CART, X, y, weights=[weight] * len(y))) == splits(fit(CART, X, y))


@pytest.mark.parametrize("by", [td.gini(), td.entropy(), td.variance()], ids=repr)
@pytest.mark.parametrize("x", [[0, 1, 2], ["a", "b", "c"]])
@pytest.mark.parametrize("light", range(3))
def test_a_very_light_row_is_still_fitted(by, x, light):
    weights = np.where(np.arange(3) == light, 1e-20, 1)
    assert predict(fit(td.cart(by=by), {"x": x}, [0, 1, 0], weights=weights), x) == [0, 1, 0]


@pytest.mark.parametrize("by", [td.gini(), td.entropy(), td.variance()], ids=repr)
def test_weights_of_every_size_at_once(by):
    rng = np.random.default_rng(0)
    X = {"x": rng.random(300), "c": rng.choice(list("abcdef"), 300)}
    y, weights = rng.integers(0, 2, 300), 10 ** rng.uniform(-100, 100, 300)
    assert (td.predict(fit(td.cart(by=by), X, y, weights=weights), X) == y).all()


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1], "negative"),
        ([1, NAN], "NaN"),
        ([1, None], "missing"),
        ([1, INF], "infinite"),
        ([0, 0], "zero"),
        ([1], "same length"),
        (["1", "2"], "numbers"),
        (2, "each row"),
        ([1e308, 1e308], "sum"),
    ],
)
def test_bad_weights(weights, cause):
    with pytest.raises(td.TreeDSLError, match=f"weights.*{cause}"):
        td.fit(CART, [[0], [1]], [0, 1], weights=weights)


@pytest.mark.parametrize("weight", [1, 0.1])
def test_rounding_noise_is_not_gain(weight):
    tree = fit(td.id3(), {"x": list("aaabbbccc")}, [0, 0, 1] * 3, weights=[weight] * 9)
    assert tree.n_leaves == 1


def test_xor():
    X, y = {"a": list("ffTT"), "b": list("fTfT")}, [0, 1, 1, 0]
    assert fit(td.id3(), X, y).n_leaves == 1
    assert td.predict(fit(CART, X, y), X).tolist() == y
    assert fit(CART, [[0, 0], [0, 1], [1, 0], [1, 1]], y).n_leaves == 4


@pytest.mark.parametrize("x", [[5, 5, NAN, NAN], ["", "", None, None], [True, True, None, None]])
def test_missing_against_present(x):
    tree = fit(CART, {"x": x}, [0, 0, 1, 1])
    assert (tree.n_leaves, predict(tree, x)) == (2, [0, 0, 1, 1])
    assert '(missing "x")' in td.dumps(tree)


@pytest.mark.parametrize("learner", [CART, td.id3(numbers=True)], ids=["cart", "id3"])
def test_leaf_weights_are_those_of_the_rows_predicted_there(penguins, learner):
    X, y = penguins
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.2)
    tree = fit(learner >> td.stop(td.max_depth(4)), X, y)
    leaves = []
    numbered = td.fold(tree, lambda leaf: leaves.append(leaf) or td.Leaf(len(leaves)), td.Node)
    reached = td.predict(td.Tree(numbered, tree.schema.features), X)
    assert pd.crosstab(reached, y).to_numpy().tolist() == [list(x.weights) for x in leaves]


@pytest.mark.parametrize("learner", [CART, td.id3()], ids=["cart", "id3"])
@pytest.mark.parametrize("dull", [[None] * 4, [NAN] * 4, [3] * 4, ["k"] * 4, [pd.NaT] * 4])
def test_a_column_that_is_all_missing_or_constant(learner, dull):
    assert fit(learner, {"a": dull}, [0, 1, 0, 1]).n_leaves == 1
    tree = fit(learner, {"a": dull, "x": list("ppqq")}, [0, 1, 1, 1])
    assert (tree.n_leaves, tree.root.split.feature) == (2, "x")


@pytest.mark.parametrize("names", [["a", "b"], [1, 0]])
def test_columns_swapped_at_prediction(names):
    X = pd.DataFrame([[0, 9], [1, 0], [2, 9], [3, 0]], columns=names)
    tree = fit(CART, X, [0, 0, 1, 1])
    assert td.predict(tree, X[names[::-1]]).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("ordered", [False, True])
def test_categoricals_are_matched_by_value(ordered):
    tree = fit(CART, {"x": pd.Categorical(list("abc"), list("abc"), ordered)}, [0, 1, 2])
    assert predict(tree, pd.Categorical(list("abc"), list("czba"), ordered)) == [0, 1, 2]


@pytest.mark.parametrize("learner", [CART, td.id3()], ids=["cart", "id3"])
def test_a_category_seen_in_training_but_not_at_this_node(learner):
    X = {"a": list("LLLRRRR"), "b": list("pqqrrpq")}
    tree = fit(learner, X, [0, 1, 1, 2, 2, 2, 2])
    assert [td.predict(tree, {"a": "L", "b": b}) for b in ("p", "r", "new", None)] == [0, 1, 1, 1]


@pytest.mark.parametrize("learner", [CART, td.id3()], ids=["cart", "id3"])
@pytest.mark.parametrize(("n_levels", "n_classes"), [(300, 2), (300, 12), (3000, 3)])
def test_many_categories(learner, n_levels, n_classes):
    x, y = [f"v{i}" for i in range(n_levels)] * 2, [i % n_classes for i in range(n_levels)] * 2
    tree = fit(learner, {"x": x}, y)
    assert predict(tree, x) == y
    assert tree.n_leaves == (n_classes if learner == CART else n_levels)


def test_similar_names_are_kept_apart():
    X = {"a b": [0, 0, 1, 1], "a-b": [0, 1, 0, 1]}
    assert td.predict(fit(CART, X, [0, 1, 2, 3]), X).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("names", [["a", "a"], [1, "1"]])
def test_two_columns_of_one_name(names):
    with pytest.raises(td.TreeDSLError, match="two columns named"):
        td.fit(CART, pd.DataFrame([[0, 1], [1, 0]], columns=names), [0, 1])


@pytest.mark.parametrize(
    "y",
    [[0, 1], ["", "a"], [False, True], [3, 7], [3.0, 7.0], BIG, [-1, 2**64], ["a\0", "a"]],
    ids=repr,
)
def test_labels_come_back_as_they_went_in(y):
    tree = fit(CART, {"x": [0, 1]}, y)
    assert repr(predict(td.loads(td.dumps(tree)), [0, 1])) == repr(y)
    assert repr(td.predict(tree, {"x": 0})) == repr(y[0])
    assert td.score(tree, {"x": [0, 1]}, y) == 1


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[0]] * 4, [1, 1, "1", "1"], "different types"),
        ([[0]] * 2, [1, True], "different types"),
        ([[0]] * 2, ["a", None], "row 1 is missing"),
        ([[0]] * 2, [NAN, 1], "row 0 is missing"),
        ([], [], "no rows"),
        (np.empty((0, 3)), [], "no rows"),
        ({"x": []}, [], "no rows"),
        ([[0, 1], [2]], [0, 1], "ragged"),
        ([[0], [1]], [0, 1, 1], "2 rows but y has 3"),
    ],
)
def test_errors_name_the_cause(X, y, cause):
    with pytest.raises(td.TreeDSLError, match=cause):
        td.fit(CART, X, y)


def test_thousands_of_levels_deep():
    x = np.arange(5000)
    tree = fit(CART, {"x": x}, x % 2)
    assert (tree.depth, tree.n_leaves) == (4999, 5000)
    assert predict(tree, x) == (x % 2).tolist()
    assert td.fold(tree, lambda _: 1, lambda _, below: sum(below)) == 5000
    for value in (tree, tree.root):
        for twin in (pickle.loads(pickle.dumps(value)), copy.deepcopy(value)):
            assert (twin, hash(twin), repr(twin)) == (value, hash(value), repr(value))
    assert td.Tree(tree.root, tree.schema.features, tree.target) == tree


def test_a_tree_that_is_one_leaf():
    tree = fit(CART, {"x": [1]}, ["only"])
    assert (tree.depth, tree.n_leaves, tree.features, tree.classes) == (0, 1, ("x",), ("only",))
    assert predict(tree, [5, None]) == ["only", "only"]
    assert td.predict_proba(tree, {"other": [1]}).tolist() == [[1]]
    assert td.score(tree, {"x": [1, 2]}, ["only", "else"]) == 0.5


def test_awkward_names_stay_text():
    names = ["R&D<1", 'a"b', 'a\\"b', "$x$", "'); DROP TABLE t;--", "\n", "1e3", "nan", "else", ""]
    for name in names:
        tree = fit(td.id3(), {name: names}, names)
        assert td.predict(tree, {name: names}).tolist() == names
