"""Jobs in other processes: on a real Dask cluster, and through joblib's own pool."""

import logging
import os
import shutil
import time

import joblib
import naive
import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib.externals.loky import get_reusable_executor

import treedsl as td

X, SIGNAL = naive.mixed_table(0, 300)
Y = naive.classes_of(SIGNAL, 2)
SHALLOW = td.cart() >> td.stop(td.max_depth(3))
CANDIDATES = [td.cart() >> td.stop(td.max_depth(depth)) for depth in (1, 3, 9)]


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def dask(client):
    client.wait_for_workers(2, timeout=120)
    return lambda: joblib.parallel_config(backend="dask", wait_for_workers_timeout=120)


class Tracked(list):
    """Labels that note in a folder each process that they reach."""

    def __init__(self, labels, folder, arriving=False):
        super().__init__(labels)
        self.folder = folder
        if arriving:
            with (folder / "reached").open("a") as file:
                print(os.getpid(), file=file)

    def processes(self, event):
        return list(map(int, (self.folder / event).read_text().split()))

    def __reduce__(self):
        return Tracked, (list(self), self.folder, True)


def validated(y):
    found = td.cross_validate(td.random_forest(2), X, y, 4)
    return list(map(td.dumps, found.models)), found.scores.tobytes(), found.predictions.tobytes()


JOBS = {
    "bagging": lambda y: td.dumps(td.fit(td.random_forest(12), X, y, seed=4)),
    "cross-validation": validated,
    "tuning": lambda y: td.dumps(td.fit(td.tune(CANDIDATES), X, y)),
    "tuning a path": lambda y: td.dumps(td.fit(td.tune(td.cart()), X, y)),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_cluster_gives_the_same_bytes_and_each_worker_gets_the_data_once(dask, name, tmp_path):
    local, y = JOBS[name](Y), Tracked(Y.tolist(), tmp_path)
    with dask():
        assert JOBS[name](y) == local
    reached = y.processes("reached")
    assert os.getpid() not in reached
    assert 1 <= len(reached) == len(set(reached))


def test_a_criterion_that_no_worker_can_import(dask):
    @td.impurity
    def tsallis(class_weights, q=2.0):
        total = result = 0.0
        for weight in class_weights:
            total += weight
        for weight in class_weights:
            result += (weight / total) ** q
        return (1 - result) / (q - 1)

    learner = td.bag(td.split(td.thresholds(), by=tsallis(q=3.0)), 2)
    numbers = np.column_stack([X["bell"], X["gappy"]])
    with dask():
        remote = td.fit(learner, numbers, Y)
    assert td.dumps(remote) == td.dumps(td.fit(learner, numbers, Y))


def test_a_mistake_comes_back_as_it_is(dask):
    with dask(), pytest.raises(td.TreeDSLError, match="not a class label"):
        td.fit(td.random_forest(4), X, SIGNAL)


@td.stop_rule
def fatal(node, home, folder, after):
    """Never stops a tree, but ends the first worker that has seen more than `after` roots."""
    if node.depth == 0 and os.getpid() != home:
        with open(f"{folder}/{os.getpid()}", "ab") as file:
            file.write(b".")
            due = file.tell() > after
        time.sleep(0.02)
        if due and not os.path.exists(f"{folder}/died"):
            shutil.copy(f"{folder}/reached", f"{folder}/died")
            os._exit(1)
    return False


# With one tree, the worker that dies holds the only copy of the data.
@pytest.mark.parametrize(("n_trees", "after"), [(20, 4), (1, 0)])
def test_a_worker_that_dies_changes_nothing(dask, tmp_path, n_trees, after):
    learner = td.bag(SHALLOW >> td.stop(fatal(os.getpid(), str(tmp_path), after)), n_trees)
    local, y = td.fit(learner, X, Y), Tracked(Y.tolist(), tmp_path)
    with dask():
        assert td.dumps(td.fit(learner, X, y)) == td.dumps(local)
    assert 1 <= len(y.processes("died")) <= n_trees  # Those that had the data by then.


def test_joblibs_own_processes(tmp_path):
    local, y = JOBS["bagging"](Y), Tracked(Y.tolist(), tmp_path)
    try:
        # Arrays over `max_nbytes` arrive as read-only maps of a file.
        with joblib.parallel_config(backend="loky", n_jobs=2, max_nbytes=100):
            assert JOBS["bagging"](y) == local
    finally:
        get_reusable_executor(reuse=True).shutdown()
    assert os.getpid() not in y.processes("reached")
