"""What must not change a tree."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import naive
import numpy as np
import pytest

import treedsl as td

BEST_FIRST = td.order(td.best_first()) >> td.stop(td.max_leaves(50))
REGRESS = td.cart(by=td.variance())


@pytest.fixture(params=["gini", "entropy", "variance", "vector", "best-first"])
def problem(request):
    X, signal = naive.mixed_table(5, 1500)
    learner, y = {
        "gini": (td.cart(), naive.classes_of(signal, 2)),
        "entropy": (td.cart(by=td.entropy()), naive.classes_of(signal, 6)),
        "variance": (REGRESS, signal.round(1)),
        "vector": (REGRESS, np.column_stack([signal.round(), X["coarse"] / 3])),
        "best-first": (td.cart() >> BEST_FIRST, naive.classes_of(signal, 3)),
    }[request.param]
    return learner, X, y, np.random.default_rng(0).integers(1, 8, 1500) / 10


@pytest.mark.parametrize("weighted", [False, True])
def test_row_order(problem, weighted):
    learner, X, y, weights = problem
    weights = weights if weighted else np.ones(len(y))
    rows = np.random.default_rng(1).permutation(len(y))
    shuffled = td.fit(learner, naive.take(X, rows), y[rows], weights=weights[rows])
    assert shuffled == td.fit(learner, X, y, weights=weights)


def test_column_order(problem):
    learner, X, y, _ = problem
    tree = td.fit(learner, dict(reversed(X.items())), y)
    assert tree == td.fit(learner, X, y)
    assert tree.features == tuple(sorted(X))


@pytest.mark.parametrize("scale", [1e-200, 1 / 3, 7, 1e200])
def test_weight_scale(problem, scale):
    learner, X, y, weights = problem
    scaled = td.fit(learner, X, y, weights=weights * scale)
    assert naive.splits(scaled) == naive.splits(td.fit(learner, X, y, weights=weights))


def test_rows_of_weight_zero_count_as_deleted(problem):
    learner, X, y, weights = problem
    kept = np.arange(len(y)) % 3 > 0
    deleted = td.fit(learner, naive.take(X, kept), y[kept], weights=weights[kept])
    assert td.fit(learner, X, y, weights=weights * kept) == deleted


def test_whole_weights_act_as_repeated_rows(problem):
    learner, X, y, _ = problem
    counts = np.arange(len(y)) % 3 + 1
    rows = np.arange(len(y)).repeat(counts)
    repeated = td.fit(learner, naive.take(X, rows), y[rows])
    assert naive.splits(td.fit(learner, X, y, weights=counts)) == naive.splits(repeated)


def test_a_label_of_weight_zero_stays_in_the_classes():
    tree = naive.fit(td.cart(), [[0], [1], [4]], ["a", "b", "c"], weights=[1, 0, 1])
    assert tree.classes == ("a", "b", "c")
    assert tree.root.split.threshold == 2
    assert td.predict_proba(tree, [[4]]).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e12), (-3, 0), (1e-150, 0), (1e200, 0)])
def test_shifting_or_scaling_a_regression_target(scale, shift):
    X, signal = naive.mixed_table(6, 800)
    y = (signal * 4).round()
    moved = naive.fit(REGRESS, X, y * scale + shift)
    assert naive.splits(moved) == naive.splits(td.fit(REGRESS, X, y))


@pytest.mark.parametrize("by", [td.gini(), td.variance()], ids=repr)
def test_threads(by):
    X, signal = naive.mixed_table(7, 60_000)
    X |= {f"{name} again": column for name, column in X.items()}
    learner, y = td.cart(by=by) >> td.stop(td.max_depth(11)), naive.classes_of(signal, 2)
    weights = np.random.default_rng(0).random(60_000)
    trees = [td.fit(learner, X, y, weights=weights, threads=count) for count in (1, 2, 5)]
    assert trees[0] == trees[1] == trees[2]


def test_fits_called_from_several_threads(problem):
    learner, X, y, _ = problem
    with ThreadPoolExecutor(3) as pool:
        trees = set(pool.map(lambda _: td.fit(learner, X, y), range(3)))
    assert trees == {td.fit(learner, X, y)}


def test_another_process_prints_the_same_bytes():
    X, signal = naive.mixed_table(8, 300)
    expected = td.dumps(td.fit(td.cart(), X, signal > 2))
    script = (
        "import naive, treedsl as td; X, signal = naive.mixed_table(8, 300);"
        "print(td.dumps(td.fit(td.cart(), X, signal > 2)), end='')"
    )
    found = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONHASHSEED": "7"},
        text=True,
    )
    assert found == expected


def test_inputs_are_not_modified(problem):
    learner, X, y, weights = problem
    arrays = [*X.values(), y, weights]
    before = [array.tobytes() for array in arrays]
    td.score(td.fit(learner, X, y, weights=weights), X, y, weights)
    assert [array.tobytes() for array in arrays] == before
