"""Jobs in other processes: on a real Dask cluster, and through joblib's own pool."""

import logging
import math
import os
import signal
import time
from concurrent.futures import CancelledError
from pathlib import Path

import joblib
import naive
import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor

import treedsl as td

X, SIGNAL = naive.mixed_table(0, 300)
Y = naive.classes_of(SIGNAL, 2)
SHALLOW = td.cart() >> td.stop(td.max_depth(3))
CANDIDATES = [td.cart() >> td.stop(td.max_depth(depth)) for depth in (1, 3, 9)]


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster  # Here, since other processes import this file.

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
        client.amm.stop()  # It may drop an idle worker's copy of the data, on a timer.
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

    def processes(self):
        return list(map(int, (self.folder / "reached").read_text().split()))

    def __reduce__(self):
        return Tracked, (list(self), self.folder, True)


def validated(y):
    found = td.cross_validate(td.random_forest(2), X, y, 4)
    return list(map(td.dumps, found.models)), found.scores.tobytes(), found.predictions.tobytes()


JOBS = {
    "bagging": lambda y: td.dumps(td.fit(td.random_forest(60), X, y, seed=4)),
    "cross-validation": validated,
    "tuning": lambda y: td.dumps(td.fit(td.tune(CANDIDATES), X, y)),
    "tuning a path": lambda y: td.dumps(td.fit(td.tune(td.cart()), X, y)),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_cluster_gives_the_same_bytes_and_each_worker_gets_the_data_once(dask, name, tmp_path):
    local, y = JOBS[name](Y), Tracked(Y.tolist(), tmp_path)
    with dask():
        assert JOBS[name](y) == local
    reached = y.processes()
    assert os.getpid() not in reached
    assert 1 <= len(reached) == len(set(reached))


def test_a_criterion_that_no_worker_can_import(dask):
    @td.impurity
    def information(class_weights):
        total = result = 0.0
        for weight in class_weights:
            total += weight
        for weight in class_weights:
            result -= weight / total * math.log2(weight / total) if weight else 0.0
        return result

    def forest(by):
        return td.dumps(td.fit(td.bag(td.split(td.thresholds(), by=by), 1), numbers, Y))

    numbers = np.column_stack([X["bell"], X["gappy"]])
    with dask():
        remote = forest(information())
    assert remote == forest(td.entropy()) != forest(td.gini())


def test_a_mistake_comes_back_as_it_is(dask):
    with dask(), pytest.raises(td.TreeDSLError, match="not a class label"):
        td.fit(td.random_forest(4), X, SIGNAL)


@td.stop_rule
def fatal(node, home, folder, after, everywhere):
    """Never stops a tree. Kills the first worker to see `after` roots, or all with the data."""
    if node.depth == 0 and os.getpid() != home:
        with Path(folder, str(os.getpid())).open("ab") as file:
            file.write(b".")
            due = file.tell() >= after
        time.sleep(0.02)
        if due and not Path(folder, "died").exists():
            Path(folder, "died").touch()
            holders = set(map(int, Path(folder, "reached").read_text().split())) - {os.getpid()}
            for worker in [*holders] * everywhere + [os.getpid()]:
                os.kill(worker, signal.SIGKILL)
    return False


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
@pytest.mark.parametrize("everywhere", [False, True], ids=["one worker", "every copy of the data"])
def test_a_loss_part_way_changes_nothing(dask, tmp_path, everywhere):
    learner = td.bag(SHALLOW >> td.stop(fatal(os.getpid(), str(tmp_path), 5, everywhere)), 20)
    with dask():
        remote = td.fit(learner, X, Tracked(Y.tolist(), tmp_path))
    assert (tmp_path / "died").exists()
    assert td.dumps(remote) == td.dumps(td.fit(learner, X, Y))


def test_work_that_is_cancelled_again_and_again_is_given_up():
    @td.stop_rule
    def cancelled(node):
        raise CancelledError

    with pytest.raises(td.TreeDSLError, match="cancelled the work 3 times"):
        td.fit(td.random_forest(2) >> td.stop(cancelled()), X, Y)


def test_joblibs_own_processes_read_a_users_function_once_each(tmp_path):
    carried = Tracked([], tmp_path)

    @td.stop_rule
    def deep(node):
        return node.depth > 2 + len(carried)

    learner = td.random_forest(12) >> td.stop(deep())
    try:
        # Arrays over `max_nbytes` arrive as read-only maps of a file.
        with joblib.parallel_config(backend="loky", n_jobs=2, max_nbytes=100):
            remote = td.fit(learner, X, Y)
    finally:
        get_reusable_executor(reuse=True).shutdown()
    assert td.dumps(remote) == td.dumps(td.fit(learner, X, Y))
    reached = carried.processes()
    assert 1 <= len(reached) == len(set(reached))
