"""Fits from several threads at once, and in a forked child, give the tree that one alone does."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import treedsl as td

X = np.random.default_rng(0).standard_normal((12_000, 10))  # Large enough to start threads.
y = X[:, 0] * X[:, 1] > 0
LEARNER = td.cart() >> td.stop(td.max_depth(6))


def fitted(learner):
    model = td.fit(learner, X, y, threads=2)
    return td.dumps(model), td.predict(model, X).tobytes()


@pytest.mark.parametrize("learner", [LEARNER, td.bag(LEARNER, 20)], ids=["tree", "bag"])
def test_several_threads_at_once(learner):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fitted, [learner] * 8)) == {fitted(learner)}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child():
    expected = fitted(LEARNER)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted, [LEARNER]).get(timeout=120) == expected
