"""The recipes against the original programs. `data/SOURCES.md` says where the results come from."""

import json
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest

import treedsl as td

DATA = Path(__file__).parent / "data"
EXPECTED = json.loads((DATA / "recipes.json").read_text())
C45 = {"j48": td.c45(), "j48-unpruned": td.c45(confidence=None)}
NUMERIC = ("airquality", "cpu")


def having(program, key):
    return [name for name, results in EXPECTED.items() if key in results.get(program, ())]


def table(name, complete=True):
    folder = DATA.parents[1] / "examples" / "data" if name == "penguins" else DATA
    X = pd.read_csv(folder / f"{name}.csv", dtype={"windy": str})
    X = X.dropna() if complete else X
    y = X.pop(EXPECTED[name]["target"])
    # These programs give a tie to the earlier column, so the names must sort in that order.
    X.columns = [f"{place:02} {column}" for place, column in enumerate(X)]
    return X, y


def n_differing(tree, X, expected):
    theirs = np.array([expected["answers"][int(digit, 36)] for digit in expected["predictions"]])
    ours = td.predict(tree, X)
    return (ours != theirs if tree.classes else ~np.isclose(ours, theirs, rtol=1e-8)).sum()


def held_out(learner, name, program):
    (X, y), expected = table(name, complete=False), EXPECTED[name][program]
    return y, td.cross_validate(learner, X, y, list(expected["folds"])).predictions, expected["cv"]


@pytest.mark.parametrize("name", having("j48", "predictions"))
@pytest.mark.parametrize("program", C45)
def test_c45_predicts_as_j48_does(program, name):
    X, y = table(name)
    assert n_differing(naive.fit(C45[program], X, y), X, EXPECTED[name][program]) == 0


@pytest.mark.parametrize("name", having("j48", "cv"))
@pytest.mark.parametrize("program", C45)
def test_with_gaps_c45_is_about_as_accurate_as_j48(program, name):
    y, predictions, accuracy = held_out(C45[program], name, program)
    assert (predictions == y).mean() == pytest.approx(accuracy, abs=0.02)


@pytest.mark.parametrize("name", having("rpart", "cp"))
def test_rpart(name):
    (X, y), expected = table(name), EXPECTED[name]["rpart"]
    tree = naive.fit(td.rpart(by=td.variance() if name in NUMERIC else td.gini()), X, y)
    assert (n_differing(tree, X, expected), tree.n_leaves) == (0, expected["leaves"])
    path = td.pruning_path(tree, cost="errors", relative=True, exact=False)
    cp, n_splits, errors = np.array(expected["cp"])[::-1].T
    assert path.n_leaves.tolist() == (n_splits + 1).tolist()
    assert path.alphas[1:] == pytest.approx(cp[1:])  # The first is the cp that it was grown with.
    assert path.costs == pytest.approx(errors)


@pytest.mark.parametrize("name", having("ctree", "tests"))
def test_the_root_statistics_of_ctree(name):
    by = td.variance() if name in NUMERIC else td.chi_squared()
    found = np.array(list(td.independence_tests(*table(name), by=by).values()))
    assert found == pytest.approx(np.array(EXPECTED[name]["ctree"]["tests"]), rel=1e-6, abs=1e-25)


def test_in_tests_weights_count_as_rows_and_gaps_as_absent():
    X = pd.DataFrame({"x": [1, 2, 3, 4, None], "c": [*"ppqq", None], "k": 1})
    y, weights = np.array(list("aabbb")), [3, 1, 2, 2, 1]
    found = td.independence_tests(X, y, weights=weights)
    repeated = td.independence_tests(X.loc[np.repeat(range(4), weights[:4])], y.repeat(weights)[:8])
    assert found["k"] == (0, 1)
    assert np.allclose(list(found.values()), list(repeated.values()))


@pytest.mark.parametrize("by", [td.chi_squared(), td.variance()])
@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e200, 1e306])
def test_the_units_of_a_column_do_not_matter_to_ctree(by, scale):
    x = np.append(np.arange(-30.0, 30.0), [np.nan, np.inf])
    y, X = (x > 5) * 1, {"x": x * scale}
    expected = td.independence_tests({"x": x}, y, by=by)["x"]
    assert td.independence_tests(X, y, by=by)["x"] == pytest.approx(expected, rel=1e-9, abs=0)
    assert td.predict(td.fit(td.ctree(by=by), X, y), X).tolist() == y.tolist()


@pytest.mark.parametrize("by", [td.chi_squared(), td.variance()])
def test_ctree_splits_under_huge_weights(by):
    X, y = {"x": np.arange(60)}, np.repeat([0, 1], 30)
    assert td.fit(td.ctree(by=by), X, y, weights=np.full(60, 1e200)).n_leaves == 2


def test_a_column_that_spans_many_magnitudes_is_tested_in_each_node():
    X = {"x": np.append(np.geomspace(1e-200, 4e-200, 60), np.full(60, 1e200))}
    y = np.repeat(["a", "b", "c"], [30, 30, 60])
    assert td.score(td.fit(td.ctree(), X, y), X, y) == 1


def test_a_statistic_is_the_share_of_variance_explained_when_values_grow_steeply():
    x, y = np.geomspace(1e-30, 1e30, 400), np.arange(400.0)
    found = td.independence_tests({"x": x}, y, by=td.variance())["x"]
    assert found.statistic == pytest.approx(399 * np.corrcoef(x, y)[0, 1] ** 2, rel=1e-12)


@pytest.mark.parametrize("name", having("ctree", "predictions"))
def test_ctree(name):
    (X, y), expected = table(name), EXPECTED[name]["ctree"]
    tree = naive.fit(td.ctree(by=td.variance() if name in NUMERIC else td.chi_squared()), X, y)
    assert n_differing(tree, X, expected) == {"car3": 16, "tic-tac-toe": 106}.get(name, 0)
    assert tree.n_leaves == expected["leaves"]


@pytest.mark.parametrize("name", having("ctree", "tree"))
def test_where_ctree_differs_it_is_by_a_tie(name):
    """Each of partykit's nodes is reproduced, once the name of its column sorts first."""
    X, y = table(name)
    X.columns = [column[3:] for column in X]
    waiting = [(EXPECTED[name]["ctree"]["tree"], X, y)]
    for node, X, y in waiting:
        column, branches = node or (None, [])
        renamed = X.rename(columns={column: " first"})
        stump = td.fit(td.ctree() >> td.stop(td.max_depth(1)), renamed, y)
        assert stump.n_leaves == (len(branches) or 1)
        for levels, child in branches:
            rows = X[column].isin(levels)
            taken = stump.root.split.route(renamed)
            assert stump.root.split.feature == " first"
            assert ((taken == taken[rows][0]) == rows).all()
            waiting.append((child, X[rows], y[rows]))


@pytest.mark.parametrize("name", having("m5p", "cv"))
def test_m5_is_about_as_accurate_as_m5p_or_better(name):
    y, predictions, rmse = held_out(td.m5(), name, "m5p")
    assert ((predictions - y) ** 2).mean() ** 0.5 <= 1.05 * rmse
