"""Files saved in format 1 must load and predict the same for good. Add to them; never edit one."""

import datetime as dt
import math
from pathlib import Path

import numpy as np
import pytest

import treedsl as td

FOLDER = Path(__file__).parent / "format1"
DAY, TICK = dt.datetime(2024, 3, 1), dt.timedelta(microseconds=1)
LATER = DAY + dt.timedelta(hours=14.5, seconds=0.25)
SPAN = dt.timedelta(days=2, hours=3.5)

PREDICTIONS = {
    "number": (
        {"x": [-math.inf, math.inf, 1e22, 0.1, 2, None]},
        ["least", "large", "other", "listed", "listed", "other"],
    ),
    "boolean": ({"x": [True, False, None]}, [False, True, True]),
    "category": ({"x": ["", 'a"b\n', "else", "é", "e", None]}, ["yes"] * 4 + ["no"] * 2),
    "ordered": ({"x": ["low", "middle", "high", "a", None]}, ["yes"] * 2 + ["no"] * 3),
    "time": ({"x": [DAY, DAY + TICK, LATER, LATER + TICK]}, ["no", "yes", "yes", "no"]),
    "clock": ({"x": [dt.time(14, 30), dt.time(14, 30, 0, 1)]}, ["no", "yes"]),
    "duration": ({"x": [-500_000 * TICK, -TICK, SPAN, SPAN + TICK]}, ["no", "yes", "yes", "no"]),
    "any": ({"x": [None, ""]}, ["yes", "no"]),
    "connectives": ({"x": [None, 1, 2, 3, 6]}, ["yes", "no", "yes", "no", "yes"]),
    "sum": ({"x": [8, 8, None], "z": [True, False, True]}, ["yes", "no", "no"]),
    "case": ({"x": ["a", "b", "c", "d", None]}, [1, 1, 2, 2, 3]),
    "case-numbers": ({"x": [1, 2.5, None, 2]}, ["yes", "yes", "yes", "no"]),
    "bare-array": (np.eye(2), ["no", "yes"]),
    "class-leaves": ({"x": [2, 1, 0]}, ["a", "b", "b"]),
    "regression": ({"x": [1, 0]}, [2.5, -1.0]),
    "vector": ({"x": [1, 0]}, [[1.0, 2.5], [3.0, 4.0]]),
    "linear": ({"x": [1, None, 9], "c": ["p", None, "p"]}, [8.0, 7.0, 0.5]),
    "logistic": ({"x": [-1, 1, None]}, ["a", "b", "b"]),
    "smoothed": ({"x": [1, 0]}, ["a", "b"]),
    "ensemble-mean": ({"x": [0, 1, None]}, [1.75, 2.5, 2.5]),
    "ensemble-vote": ({"x": [0, 1, 2]}, ["a", "b", "b"]),
    "ensemble-sum": ({"x": [0, 1]}, ["b", "a"]),
    "ensemble-vector": ({"x": [0, 1]}, [[1.5, 8.0], [2.0, 8.0]]),
    "ensemble-nested": ({"x": [0, 1]}, ["a", "b"]),
}


def test_every_file_is_checked():
    elsewhere = {"custom-leaf", "custom-split"}  # In test_plain_python.py, beside their classes.
    assert {path.stem for path in FOLDER.iterdir()} == {
        *PREDICTIONS,
        *elsewhere,
        "learner",
        "wrappers",
        "run",
    }


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_saved_tree_predicts_and_prints_as_it_did(name):
    path, (X, expected) = FOLDER / f"{name}.sexp", PREDICTIONS[name]
    tree = td.load(path)
    assert repr(td.predict(tree, X).tolist()) == repr(expected)
    assert td.dumps(tree) == path.read_text("utf-8")


def test_saved_probabilities():
    probabilities = td.predict_proba(td.load(FOLDER / "class-leaves.sexp"), {"x": [2, 1, 0]})
    assert probabilities.tolist() == [[0.75, 0.25], [0.125, 0.875], [0, 1]]


def test_saved_smoothed_and_logistic_probabilities():
    smoothed, logistic = (td.load(FOLDER / f"{name}.sexp") for name in ("smoothed", "logistic"))
    assert td.predict_proba(smoothed, {"x": [1, 0]}).tolist() == [[0.875, 0.125], [0.25, 0.75]]
    assert td.predict_proba(logistic, {"x": [0]}).tolist() == [[0.5, 0.5, 0]]


def test_saved_ensembles_probabilities():
    vote, total, nested = (
        td.predict_proba(td.load(FOLDER / f"ensemble-{name}.sexp"), {"x": 0})
        for name in ("vote", "sum", "nested")
    )
    assert vote.tolist() == [0.75, 0.25]
    assert total == pytest.approx([1 / (1 + math.e), 1 / (1 + 1 / math.e)])
    assert nested.tolist() == [0.625, 0.375]


def test_saved_wrappers():
    stump = td.split(td.thresholds()) >> td.stop(td.max_depth(1))
    assert td.load(FOLDER / "wrappers.sexp").candidates == (
        td.bag(td.adaboost(stump, rounds=5), n_trees=3, share=0.5, replace=False),
        td.boost(stump >> td.split(by=td.newton(ridge=1)), td.log_loss(), rate=0.5, patience=2),
    )


def test_a_saved_learner():
    assert td.load(FOLDER / "learner.sexp") == (
        td.split(td.thresholds() | td.subsets(), by=td.gini())
        >> td.require(td.min_leaf_rows(2) & td.gain_above(0.01))
        >> td.order(td.best_first())
        >> td.stop(td.max_leaves(8) | td.max_depth(3) & td.fewer_rows_than(20))
        >> td.leaves(td.constant())
    )


def test_a_saved_run_still_verifies():
    run, X = td.load(FOLDER / "run.sexp"), {"x": [1, 2, None], "c": ["p", "p", "q"]}
    assert run.seed == 3
    assert td.predict(run.model, X).tolist() == ["a", "b", "b"]
    assert td.verify(run, X, ["a", "b", "b"])
