"""Progress bars, and Ctrl-C."""

import io
import os
import signal
import subprocess
import sys

import pytest

import treedsl as td
from treedsl.learn import progress

STUMP = td.cart() >> td.stop(td.max_depth(1))


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("learner", "shown"),
    [
        (td.random_forest(30), "batch"),
        (td.adaboost(STUMP, 4), "/4"),
        (td.gradient_boosting(2), "/2"),
        (td.tune([STUMP, td.cart()], folds=3), "/6"),
        (td.bag(td.adaboost(STUMP, 7), 2), "/2"),
        (td.adaboost(td.bag(STUMP, 7) >> td.class_weights("balanced"), 2), "/2"),
    ],
)
def test_the_outermost_long_work_shows_progress_on_a_terminal(
    penguins, monkeypatch, learner, shown
):
    def printed(stream, patience):
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.setattr(progress, "_PATIENCE", patience)
        td.fit(learner, *penguins)
        return stream.getvalue()

    assert printed(io.StringIO(), -1) == printed(Terminal(), 1000) == ""
    bar = printed(Terminal(), -1)
    assert shown in bar
    assert "/7" not in bar


ENDLESS = """
import signal, threading, time
import numpy as np
import treedsl as td

signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(4000, 10))
y, started = X[:, 0] * X[:, 1] > 0, threading.Lock()

@td.stop_rule
def announce(node):
    if started.acquire(blocking=False):
        print("started", flush=True)
    return node.depth > 1

weak = td.cart() >> td.stop(announce())
boosting = td.boost(weak, td.log_loss(), rounds=1_000_000)
for work, learner in [
    (td.fit, td.bag(weak, 1_000_000)), (td.fit, boosting), (td.cross_validate, boosting)
]:
    try:
        work(learner, X, y, threads=2)
    except KeyboardInterrupt:
        while threading.active_count() > 1:
            time.sleep(0.01)
        started.release()
        print("stopped", flush=True)
"""


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
def test_ctrl_c_ends_work_that_would_take_hours():
    script = f"import signal; signal.alarm(300)\n{ENDLESS}"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            for _ in range(3):
                assert child.stdout.readline() == b"started\n"
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == b"stopped\n"
            assert child.wait() == 0
        finally:
            child.kill()
