"""Finding leaves and paths beside scikit-learn, and how the cost of a view grows with the tree."""

from functools import partial

import numpy as np
import tables
from core import pair
from timing import header, medians, ms, ratio, row

import treedsl as td

N_ROWS = 100_000


def reading():
    _leaves_and_paths()
    _growth()


def _leaves_and_paths():
    speeds = ("scikit-learn", "on one thread")
    header("data", "size", "ms, leaf_of", *speeds, "ms, decision_path", *speeds, "µs, a path")
    for name in ("letter", "magic", "make_classification", "make_regression"):
        X, y = tables.load(name, N_ROWS)
        rows = np.resize(X, (N_ROWS, X.shape[1]))
        for size in ("depth 6", "full"):
            learner, peer = pair(name, "variance" if name in tables.REGRESSION else "gini", size)
            tree, cells = td.fit(learner, X, y), []
            peer.fit(X, y)
            for view, twin in ((td.leaf_of, peer.apply), (td.decision_path, peer.decision_path)):
                job = partial(view, tree, rows)
                ours, alone, theirs = medians(job, partial(job, threads=1), partial(twin, rows))
                cells += [ms(ours), ratio(theirs, ours), ratio(theirs, alone)]
            (worded,) = medians(partial(_word_paths, tree, rows[:1000]))
            row(name, size, *cells, ms(worded))
    print("\nA path is put into words only when it is read. The last column is the cost of that.")


def _word_paths(tree, rows):
    return list(map(str, td.decision_path(tree, rows)))


def _growth():
    header("leaves", "ms, rules", "ns a character", "ms, to_dot", "ns a character")
    X, y = tables.load("make_regression", N_ROWS)
    for n_leaves in (500, 5_000, 50_000):
        tree, cells = td.fit(td.cart(by=td.variance()), X[:n_leaves], y[:n_leaves]), []
        for view in (_printed_rules, td.to_dot):
            (seconds,) = medians(partial(view, tree), rounds=1)
            cells += [ms(seconds), f"{1e9 * seconds / len(view(tree)):.0f}"]
        row(f"{tree.n_leaves:,}", *cells)


def _printed_rules(tree):
    return str(td.rules(tree))
