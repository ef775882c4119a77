import pickle

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pytest

import treedsl as td

X = {"n": [1.0, 2.0, None, 4.0], "c": ["a", "b", "a", None]}
Y = [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("learner", "data", "y"),
    [
        (td.cart(), X, Y),
        (td.id3(numbers=True), X, list("abab")),
        (td.cart(by=td.variance()), np.eye(4), np.arange(8.0).reshape(4, 2)),
    ],
)
def test_a_run_reads_back_and_verifies(learner, data, y):
    run = td.record(learner, data, y, weights=[1, 2, 3, 0.5], seed=7)
    assert (run.learner, run.seed, run.version) == (learner, 7, td.__version__)
    assert run.model == td.fit(learner, data, y, weights=[1, 2, 3, 0.5], seed=7)
    assert td.loads(td.dumps(run)) == run == pickle.loads(pickle.dumps(run))
    verdict = td.verify(td.loads(td.dumps(run)), data, y, weights=[1, 2, 3, 0.5])
    assert verdict
    assert str(verdict) == "The data is the same.\nThe model is the same."


@pytest.mark.parametrize(
    "same",
    [
        pd.DataFrame(X)[["c", "n"]],
        pl.DataFrame(X),
        X | {"n": [1, 2, np.nan, 4]},
        X | {"c": pd.Categorical(X["c"], ["z", "b", "a"])},
    ],
)
def test_the_digest_ignores_the_container(same):
    assert td.verify(td.record(td.cart(), X, Y), same, np.array(Y))


@pytest.mark.parametrize(
    ("data", "y", "weights", "report", "model_differs"),
    [
        (X | {"c": ["a", "x", "a", None]}, Y, None, "the values in 'c' have changed", False),
        (X | {"n": [1, 2, None, 6]}, Y, None, "the values in 'n' have changed", True),
        (X, [0, 1, 1, 1], None, "the target has changed", True),
        (X, Y, [1, 1, 1, 2], "the weights have changed", True),
        ({"n": X["n"]}, Y, None, "it lacks the columns 'c'", True),
        (X | {"z": [0] * 4}, Y, None, "it has the new columns 'z'", True),
        ({name: X[name][:3] for name in X}, Y[:3], None, "it has 3 rows, not 4", True),
    ],
)
def test_it_says_where_the_data_differs(data, y, weights, report, model_differs):
    verdict = td.verify(td.record(td.cart(), X, Y), data, y, weights=weights)
    assert not verdict
    assert (verdict.data, bool(verdict.model)) == ((report,), model_differs)


def test_forgotten_weights():
    assert "pass them as weights=" in str(td.verify(td.record(td.cart(), X, Y, weights=Y), X, Y))


def test_it_says_where_the_model_differs():
    run = td.record(td.cart(), X, Y)
    edited = attrs.evolve(run, model=td.replace(run.model, [1], td.Leaf(0)), version="0.0.0")
    verdict = td.verify(edited, X, Y)
    assert not verdict
    assert (verdict.data, [change.path for change in verdict.model]) == ((), [(1,)])
    assert "made by treedsl 0.0.0" in str(verdict)
