"""What only a whole process shows: peak memory, and the time to a first tree."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

from timing import header, medians, ratio, row

MEMORY = """
import resource, sys, time
import numpy as np
import treedsl as td

n_rows, task, depth = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
rng = np.random.default_rng(0)
X = rng.standard_normal((n_rows, 28))
y = X[:, 0] * X[:, 1] + X[:, 2] + rng.standard_normal(n_rows) / 4
y, by = (y > 0, td.gini()) if task == "gini" else (y, td.variance())
learner = td.cart(by=by) >> td.stop(td.max_depth(depth))
td.fit(learner, X[:2000], y[:2000])
before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
td.fit(learner, X, y, threads=1)
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(seconds, (peak - before) * (1 if sys.platform == "darwin" else 1024) / X.nbytes)
"""
DATA = "import numpy as np; X = np.random.default_rng(0).random((150, 4)); y = X[:, 0] > X[:, 1]; "
OURS = DATA + "import treedsl as td; td.fit(td.cart(), X, y)"
MIXED = (
    DATA + "import treedsl as td; td.fit(td.cart(), {'a': X[:, 0], 'b': ['u', 'v', 'w'] * 50}, y)"
)
THEIRS = DATA + "from sklearn.tree import DecisionTreeClassifier as T; T().fit(X, y)"


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def memory():
    header("criterion", "size", "s, 200k x 28", "s, 2M x 28", "growth", "extra peak over input, 2M")
    for task in ("gini", "variance"):
        for size, depth in (("depth 6", 6), ("full", 10_000)):
            runs = (
                map(float, python(MEMORY, n, task, depth).split()) for n in (200_000, 2_000_000)
            )
            (small, _), (large, extra) = runs
            row(task, size, f"{small:.2f}", f"{large:.1f}", ratio(large, small), f"{extra:.2f}x")
    print("\nThese are single runs. Growth as n log n would be 11.9x.")


def start_up():
    header("new process to first tree", "s", "scikit-learn")
    ours, theirs = medians(partial(python, OURS), partial(python, THEIRS), rounds=5)
    row("warm cache", f"{ours:.2f}", ratio(theirs, ours))
    for name, code in (("numbers", OURS), ("numbers and text", MIXED)):
        with tempfile.TemporaryDirectory() as empty:
            start = time.perf_counter()
            python(code, NUMBA_CACHE_DIR=empty)
            row(f"first time ever, {name}", f"{time.perf_counter() - start:.1f}", "")
