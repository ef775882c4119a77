"""Agreement with other programs. `data/SOURCES.md` says where the expected results come from."""

import json
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treedsl as td

DATA = Path(__file__).parent / "data"
EXPECTED = json.loads((DATA / "id3.json").read_text())


def table(name):
    frame = pd.read_csv(DATA / f"{name}.csv", dtype=str, keep_default_na=False)
    return frame, frame.pop(EXPECTED[name]["target"])


def digits(tree, X):
    return "".join(str(tree.classes.index(label)) for label in td.predict(tree, X))


@pytest.mark.parametrize("name", EXPECTED)
def test_weka_id3(name):
    X, y = table(name)
    # Weka gives a tie to the earlier column, so the names must sort in that order.
    X.columns = [f"{place:02} {column}" for place, column in enumerate(X)]
    tree, expected = naive.fit(td.id3(), X, y), EXPECTED[name]["weka"]
    assert tree.root.split.feature[3:] == expected["root"]
    assert tree.n_leaves == expected["leaves"]
    assert digits(tree, X) == expected["predictions"]


@pytest.mark.parametrize("name", ["promoters", "tic-tac-toe"])
@pytest.mark.parametrize("by", ["gini", "entropy"])
def test_weighted_id3(name, by):
    X, y = table(name)
    weights, expected = EXPECTED[name]["weights"], EXPECTED[name]["weighted"][by]
    tree = naive.fit(
        td.id3(by=getattr(td, by)()) >> td.stop(td.max_depth(2)), X, y, weights=weights
    )
    assert tree.root.split.feature == expected["root"]
    assert digits(tree, X) == expected["predictions"]
    assert td.score(tree, X, y, weights) == pytest.approx(expected["accuracy"], abs=1e-12)


@pytest.mark.parametrize("name", ["promoters", "tic-tac-toe"])
@pytest.mark.parametrize("place", [0, 1])
def test_adaboost_of_id3(name, place):
    (X, y), weights = table(name), EXPECTED[name]["weights"]
    expected = json.loads((DATA / "adaboost.json").read_text())[name][place]
    learner = td.adaboost(td.id3() >> td.stop(td.max_depth(expected["depth"])), rounds=10)
    model = naive.fit(learner, X, y, weights=weights)
    assert model.votes == pytest.approx(expected["votes"], rel=1e-10)
    assert digits(model, X) == expected["predictions"]
    assert td.score(model, X, y, weights) == pytest.approx(expected["accuracy"], abs=1e-12)


def groups(labels):
    """Each row's group, named by the group's first row."""
    _, first, group = np.unique(labels, return_index=True, return_inverse=True)
    return first[group]


def partition(tree, X):
    columns = {f"x{j}": column for j, column in enumerate(X.T)}
    leaf, waiting = np.empty(len(X), int), [(tree.root, np.arange(len(X)))]
    while waiting:
        node, rows = waiting.pop()
        leaf[rows] = rows[0]
        if isinstance(node, td.Node):
            branch = naive.route(node.split, naive.take(columns, rows))
            waiting += [(child, rows[branch == b]) for b, child in enumerate(node.children)]
    return leaf


@pytest.mark.parametrize("task", ["gini", "entropy", "variance", "vector"])
@pytest.mark.parametrize(
    ("stages", "settings"),
    [
        (td.stop(td.max_depth(6)), {"max_depth": 6}),
        (td.stop(td.fewer_rows_than(50)), {"min_samples_split": 50}),
        (td.order(td.best_first()) >> td.stop(td.max_leaves(40)), {"max_leaf_nodes": 40}),
    ],
    ids=["depth", "rows", "best-first"],
)
def test_scikit_learn_parts_the_rows_alike(task, stages, settings):
    rng = np.random.default_rng(0)
    # scikit-learn rounds to float32. Random weights, and impure leaves, leave no ties.
    X = rng.permuted(np.tile(np.arange(3000.0), (5, 1)), axis=1).T / 1024
    weights, y = rng.random(3000) + 0.5, np.sin(X[:, 0] * X[:, 1]) + rng.normal(size=3000)
    settings = settings | {"min_samples_leaf": 10, "random_state": 0}
    if task in ("gini", "entropy"):
        y, by, metric = naive.classes_of(y, 3), getattr(td, task)(), accuracy_score
        peer = DecisionTreeClassifier(criterion=task, **settings)
    else:
        y = np.column_stack([y, y**2 + X[:, 2]]) if task == "vector" else y
        by, metric, peer = td.variance(), r2_score, DecisionTreeRegressor(**settings)
    learner = td.cart(by=by) >> td.require(td.min_leaf_rows(10)) >> stages
    tree = naive.fit(learner, X, y, weights=weights)
    peer.fit(X, y, sample_weight=weights)
    assert (partition(tree, X) == groups(peer.apply(X))).all()
    assert np.allclose(td.predict(tree, X), peer.predict(X))
    expected = metric(y, peer.predict(X), sample_weight=weights)
    assert td.score(tree, X, y, weights) == pytest.approx(expected)
    if tree.classes:
        assert np.allclose(td.predict_proba(tree, X), peer.predict_proba(X))
