"""Exporting ever larger models: the time for each megabyte of output should stay level."""

from functools import partial

import numpy as np
from timing import header, medians, ms, row

import treedsl as td


def exporting():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(100_000, 8)), generator.integers(0, 3, 100_000)
    shallow = td.cart() >> td.stop(td.max_depth(4))
    header("model", "leaves", "MB of SQL", "ms per MB", "MB of Python", "ms per MB")
    for n in (1_000, 10_000, 100_000):
        _report("full tree", td.fit(td.cart(), X[:n], y[:n]))
    for depth in (1_000, 10_000, 100_000):
        node = td.Leaf(0)
        for x in range(depth):
            node = td.Node(td.Above("x", x), [td.Leaf(1 - x % 2), node])
        _report(f"{depth:,} levels", td.Tree(node))
    for count in (10, 100, 1_000):
        _report(f"{count:,} trees", td.fit(td.bag(shallow, n_trees=count), X[:1_000], y[:1_000]))


def _report(name, model):
    cells = []
    for export in (td.to_sql, td.to_python):
        megabytes = len(export(model)) / 1e6
        (seconds,) = medians(partial(export, model), rounds=1, seconds=0.3)
        cells += [f"{megabytes:.3g}", ms(seconds / megabytes)]
    leaves = sum(tree.n_leaves for tree in getattr(model, "trees", [model]))
    row(name, f"{leaves:,}", *cells)
