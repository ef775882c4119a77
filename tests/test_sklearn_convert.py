"""`from_sklearn` predicts as the estimator does."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

import treedsl as td
from treedsl.sklearn import from_sklearn

needs_categories = pytest.mark.skipif(
    "categorical_features" not in DecisionTreeClassifier().get_params(),
    reason="scikit-learn's trees take categories from 1.10",
)


def data(gaps=True, n=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4)) * [1, 1e-3, 1e6, 3]
    X[:, 3] = X[:, 3].round()
    y = X[:, 0] + X[:, 1] * 1e3 + rng.normal(size=n)
    if gaps:
        X[:, :2][rng.random((n, 2)) < 0.15] = np.nan
        y[np.isnan(X[:, 1])] += 5
    return X, y


def around(threshold):
    """The nearest float32s, the points where rounding turns, and the neighbours of all those."""
    near = np.float32(threshold)
    singles = np.array([np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf)], float)
    points = np.array([threshold, *singles, *(singles[1:] + singles[:-1]) / 2])
    return np.concatenate([points, np.nextafter(points, -np.inf), np.nextafter(points, np.inf)])


def probes(estimator, X, gaps=True):
    """For each split, a row that reaches it, with values about its threshold."""
    trees = np.ravel(getattr(estimator, "estimators_", [estimator]))
    drawn = getattr(estimator, "estimators_features_", [np.arange(X.shape[1])] * len(trees))
    rows = [X]
    for tree, columns in zip(trees, drawn, strict=True):
        visitors = tree.decision_path(X[:, columns]).toarray().argmax(axis=0)
        for node in np.flatnonzero((tree.tree_.feature >= 0) & np.isfinite(tree.tree_.threshold)):
            values = [*around(tree.tree_.threshold[node]), *[np.nan] * gaps]
            rows.append(np.tile(X[visitors[node]], (len(values), 1)))
            rows[-1][:, columns[tree.tree_.feature[node]]] = values
    return np.concatenate(rows)


def assert_same(estimator, X, within=0):
    model = from_sklearn(estimator)
    np.testing.assert_array_equal(td.predict(model, X), estimator.predict(X))
    if is_classifier(estimator):
        np.testing.assert_allclose(td.predict_proba(model, X), estimator.predict_proba(X), within)
    # Text goes through every check that a hand-written tree meets.
    assert td.loads(td.dumps(model)) == model == pickle.loads(pickle.dumps(model))
    return model


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(max_leaf_nodes=12),
        DecisionTreeClassifier(ccp_alpha=0.01),
        DecisionTreeClassifier(min_samples_split=1_000),
        DecisionTreeRegressor(),
        DecisionTreeRegressor(max_depth=4),
        ExtraTreeRegressor(),
        ensemble.RandomForestClassifier(5),
        ensemble.RandomForestRegressor(5, min_samples_leaf=3),
        ensemble.ExtraTreesClassifier(5, min_samples_leaf=5),
        ensemble.ExtraTreesRegressor(3),
        ensemble.BaggingClassifier(n_estimators=8, max_samples=6, max_features=3),
        ensemble.BaggingRegressor(n_estimators=3, bootstrap_features=True),
        ensemble.GradientBoostingRegressor(n_estimators=9),
        ensemble.GradientBoostingRegressor(n_estimators=3, loss="huber", init="zero"),
    ],
    ids=repr,
)
def test_it_predicts_the_same_about_each_threshold(estimator):
    gaps = estimator.__sklearn_tags__().input_tags.allow_nan
    X, y = data(gaps)
    if is_classifier(estimator):
        y = np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])]
    estimator = clone(estimator).set_params(random_state=0).fit(X, y)
    assert_same(estimator, probes(estimator, X, gaps))


@given(st.floats(-(2.0**127), 2.0**127) | st.floats(-(2.0**127), 2.0**127, width=32))
def test_any_threshold_allows_for_float32(threshold):
    stump = DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    stump.tree_.threshold[0] = threshold
    assert_same(stump, around(threshold)[:, None])


def test_missing_against_present_is_a_missing_test():
    stump = DecisionTreeClassifier().fit([[5], [5], [np.nan], [np.nan]], [0, 0, 1, 1])
    tree = assert_same(stump, [[5], [-1e30], [1e30], [np.nan]])
    assert tree.root == td.Node(td.Missing("x0"), [td.Leaf(1, (0, 2)), td.Leaf(0, (2, 0))])


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, ensemble.ExtraTreesRegressor])
def test_several_outputs_become_a_vector(kind):
    X, y = data(n=40)
    estimator = kind(max_depth=3, random_state=0).fit(X, np.column_stack([y, -y * y]))
    assert assert_same(estimator, probes(estimator, X)).target == td.Numbers(("y0", "y1"))


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.1, 1: 0.3}])
def test_class_weights_stay_in_the_leaves(class_weight):
    X, y = data()
    estimator = DecisionTreeClassifier(max_depth=5, class_weight=class_weight, random_state=0)
    estimator.fit(X, (y > 1) * 1)
    tree = assert_same(estimator, probes(estimator, X), within=1e-14)
    assert list(td.importances(tree).values()) == pytest.approx(estimator.feature_importances_)


def test_classes_that_nearly_tie_keep_their_winner():
    leaf = DecisionTreeClassifier().fit([[0]] * 3, [0, 1, 2])
    for share in np.linspace(0.34, 0.49, 30):
        leaf.tree_.value[0, 0] = share, np.nextafter(share, 1), 1 - 2 * share
        assert_same(leaf, [[0]], within=1e-14)


def test_a_forest_with_mixed_leaves_differs_only_in_ties():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50_000, 4)), rng.integers(3, size=500)
    forest = ensemble.RandomForestClassifier(10, min_samples_leaf=2, random_state=0).fit(X[:500], y)
    model, shares = from_sklearn(forest), forest.predict_proba(X)
    np.testing.assert_array_equal(td.predict_proba(model, X), shares)
    np.testing.assert_array_equal(shares[range(len(X)), td.predict(model, X)], shares.max(axis=1))


def test_a_frames_columns_keep_their_names():
    X, y = data()
    frame = pd.DataFrame(X, columns=["d", "b", "c", "a"]).assign(flag=y > 2)
    forest = ensemble.RandomForestRegressor(3, random_state=0).fit(frame, y)
    model = assert_same(forest, frame)
    assert model.features == ("a", "b", "c", "d", "flag")
    np.testing.assert_array_equal(td.predict(model, frame.iloc[:, ::-1]), forest.predict(frame))


def test_leaves_keep_their_weight_and_spread():
    tree = from_sklearn(DecisionTreeRegressor(max_depth=1).fit([[0], [0], [1]], [1, 5, 20]))
    assert td.Leaf(3.0, weight=2, spread=2) in tree.parts()


def test_a_tree_thousands_of_levels_deep():
    X = np.arange(3_000.0)[:, None]
    assert assert_same(DecisionTreeClassifier().fit(X, X[:, 0] % 2), X).depth > 2_000


def categories(n, seed, more=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "town": pd.Categorical([f"t{i}" for i in rng.integers(100 + more, size=n)]),
            "size": rng.normal(size=n),
            "code": rng.integers(5 + more, size=n) * 0.1,
            "flag": rng.random(n) < 0.5,
        }
    )
    frame.loc[rng.random(n) < 0.1, "town"] = np.nan
    frame.loc[rng.random(n) < 0.1 * bool(more), "code"] = np.nan
    return frame, rng.random(n) < 0.5


@needs_categories
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        ExtraTreeRegressor(),
        ensemble.RandomForestRegressor(3),
        ensemble.ExtraTreesClassifier(3),
    ],
    ids=repr,
)
def test_categories_seen_unseen_and_missing(estimator):
    listed = ["town", "code", "flag"]
    estimator = clone(estimator).set_params(categorical_features=listed, random_state=0)
    model = assert_same(estimator.fit(*categories(600, 0)), categories(20_000, 1, more=2)[0])
    assert all(f'(in "{name}"' in td.dumps(model) for name in ("town", "code"))


@needs_categories
def test_a_bare_array_with_more_categories_than_a_bitset_holds():
    X = np.arange(1_000.0).reshape(-1, 1)
    tree = ExtraTreeRegressor(categorical_features=[0], random_state=0).fit(X[:900], X[:900, 0])
    assert_same(tree, X)


@needs_categories
def test_none_as_a_category_is_refused():
    X = np.array([["a"], ["b"], [None]], object)
    with pytest.raises(td.TreeDSLError, match="None in the column 'x0'.*Replace it with NaN"):
        from_sklearn(DecisionTreeRegressor(categorical_features=[0]).fit(X, [1, 2, 3]))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ensemble.AdaBoostClassifier(n_estimators=2), "got AdaBoost.*td.explain"),
        (ensemble.GradientBoostingClassifier(n_estimators=2), "got Gradient.*td.explain"),
        (ensemble.BaggingRegressor(LinearRegression()), "a bag of trees.*LinearRegression"),
        (ensemble.GradientBoostingRegressor(init=LinearRegression()), "not a constant"),
    ],
)
def test_what_cannot_be_exact_is_refused(estimator, message):
    X, y = data(gaps=False, n=30)
    with pytest.raises(td.TreeDSLError, match=message):
        from_sklearn(clone(estimator).fit(X, (y > 0) * 1))


def test_an_unfitted_estimator_and_several_labels_are_refused():
    with pytest.raises(td.TreeDSLError, match="not fitted"):
        from_sklearn(DecisionTreeClassifier())
    with pytest.raises(td.TreeDSLError, match="2 outputs"):
        from_sklearn(DecisionTreeClassifier().fit([[0], [1]], [[0, 1], [1, 0]]))


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    ("field", "node", "value"),
    [
        ("children_left", 0, 0),
        ("children_left", 0, -1),
        ("children_left", 1, 4),
        ("children_right", 0, 99),
        ("children_right", 0, -1),
        ("feature", 0, 4),
        ("feature", 0, -2),
        ("value", 2, np.nan),
        ("weighted_n_node_samples", 2, -1),
    ],
)
def test_a_damaged_tree_is_refused(kind, field, node, value):
    X, y = data()
    estimator = kind(max_depth=2, random_state=0).fit(X, y > 1)
    getattr(estimator.tree_, field)[node] = value
    with pytest.raises(td.TreeDSLError, match="damaged"):
        from_sklearn(estimator)
