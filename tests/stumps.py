"""Losses and gains worked out from the rows themselves, and a walk over a fitted tree's nodes."""

import numpy as np

import treedsl as td


def absolute(y, w):
    return (abs(y[:, None] - y) @ w).min()


def poisson(y, w):
    if not y.any():
        return np.inf
    return 2 * w @ (y * np.log(np.where(y > 0, y, 1) / np.average(y, weights=w)))


def squared(y, w):
    return w @ (y - np.average(y, weights=w)) ** 2


def deviation(y, w):
    return np.sqrt(w.sum() * squared(y, w))


def gini(y, w):
    return w.sum() - (np.bincount(y, w) ** 2).sum() / w.sum()


def fall_in(loss):
    def gain(y, w, branch):
        return loss(y, w) - sum(loss(y[branch == b], w[branch == b]) for b in np.unique(branch))

    return gain


def of_table(score):
    def gain(y, w, branch):
        table = np.array([np.bincount(y, w * (branch == b)) for b in np.unique(branch)])
        return w.sum() * score(table[:, table.any(axis=0)])

    return gain


def cuts(column):
    """Every way to part a numeric column by a threshold, with its gaps on either side."""
    gaps = np.isnan(column)
    for value in np.unique(column[~gaps]):
        for low in (column <= value, (column <= value) | gaps)[: 1 + gaps.any()]:
            if not low.all():
                yield low


def nodes(tree, X, weights=None):
    """Each node, its rows, its depth, and the branch that each of those rows takes."""
    size = len(next(iter(X.values())))
    waiting = [(tree.root, np.arange(size) if weights is None else weights.nonzero()[0], 0)]
    while waiting:
        node, rows, depth = waiting.pop()
        if isinstance(node, td.Leaf):
            yield node, rows, depth, None
            continue
        branch = node.split.route(X)[rows]
        yield node, rows, depth, branch
        waiting += [(child, rows[branch == b], depth + 1) for b, child in enumerate(node.children)]


def inner(tree, X, weights=None):
    return [entry for entry in nodes(tree, X, weights) if isinstance(entry[0], td.Node)]


def numeric(X):
    return {name: column for name, column in X.items() if column.dtype != object}


def uneven(seed, size):
    """Fractional weights, a tenth of them zero."""
    rng = np.random.default_rng(seed)
    return rng.uniform(0.2, 3, size) * (rng.random(size) > 0.1)
