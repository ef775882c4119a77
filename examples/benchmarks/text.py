"""Reading and printing large trees, beside a general s-expression library."""

import sys
from functools import partial

import numpy as np
import sexpdata
import tables
from timing import header, medians, ms, ratio, row

import treedsl as td


def reading_and_printing():
    sys.setrecursionlimit(10_000)  # For sexpdata.
    header("tree", "nodes", "ms, loads", "sexpdata", "ms, dumps", "sexpdata")
    for scale in (1, 10):
        X, y = tables.load("make_regression", 200_000 * scale)
        noise = np.random.default_rng(0).integers(0, 3, len(X))
        trees = {
            "regression": td.fit(td.cart(by=td.variance()), X[: len(X) // 4], y[: len(X) // 4]),
            "three classes": td.fit(td.cart(), X, noise),
        }
        for name, tree in trees.items():
            text = td.dumps(tree)
            jobs = [[partial(td.loads, text)], [partial(td.dumps, tree)]]
            if scale == 1:
                jobs[0].append(partial(sexpdata.loads, text))
                jobs[1].append(partial(sexpdata.dumps, sexpdata.loads(text)))
            cells = []
            for ours, *theirs in (medians(*pair, rounds=5 if scale == 1 else 1) for pair in jobs):
                cells += [ms(ours), ratio(theirs[0], ours) if theirs else ""]
            row(name, f"{2 * tree.n_leaves - 1:,}", *cells)
