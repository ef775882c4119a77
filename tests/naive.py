"""Slow, plain twins of the split search, prediction and growth, written from the rules alone.

A table here is a dict of arrays: floats with NaN for numbers, objects with None for categories.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import treedsl as td

TIE = 1e-12


def fit(learner, X, y, **options):
    """`td.fit`, checking on the way that the tree survives a trip through text."""
    tree = td.fit(learner, X, y, **options)
    assert td.loads(td.dumps(tree)) == tree
    return tree


def splits(tree):
    """The tree without its leaves' contents, in the order of the text."""
    return td.fold(
        tree, lambda _: [None], lambda split, below: [split, *itertools.chain.from_iterable(below)]
    )


def take(X, rows):
    return {name: column[rows] for name, column in X.items()}


def gaps(column):
    return np.array([value is None for value in column]) if is_text(column) else np.isnan(column)


def is_text(column):
    return column.dtype == object


def passes(test, X):
    match test:
        case td.AtMost(name, threshold):
            return X[name] <= threshold
        case td.Above(name, threshold):
            return X[name] > threshold
        case td.In(name, values):
            return np.array([value in values for value in X[name]])
        case td.Missing(name):
            return gaps(X[name])
        case td.Or(tests):
            return np.any([passes(part, X) for part in tests], axis=0)
    raise AssertionError(f"no finder makes {test!r}")


def route(split, X):
    if not isinstance(split, td.Case):
        return np.where(passes(split, X), 0, 1)
    branch = {value: i for i, group in enumerate(split.groups) for value in group}
    column = X[split.feature]
    known = [branch.get(value, split.otherwise) for value in column]
    return np.where(gaps(column), split.missing, known)


def feature_of(split):
    return feature_of(split.tests[0]) if isinstance(split, td.Or) else split.feature


# Each impurity takes a matrix with a row of sums for each group of rows.


def shares(sums):
    return sums / sums.sum(axis=1, keepdims=True)


def gini(sums):
    return (shares(sums) * (1 - shares(sums))).sum(axis=1)


def entropy(sums):
    return -(shares(sums) * np.log2(np.where(sums > 0, shares(sums), 1))).sum(axis=1)


def variance(sums):
    return sums[:, 1] / sums[:, 0] - ((sums[:, 2:] / sums[:, :1]) ** 2).sum(axis=1)


class Rules(NamedTuple):
    by: object = td.gini()
    impurity: Callable = gini
    multiway: bool = False
    min_rows: int = 1
    min_weight: float = 0
    gain_above: float | None = None
    max_depth: int = 1000
    fewer_rows_than: int = 1

    def learner(self):
        finder = td.multiway(numbers=True) if self.multiway else td.thresholds() | td.subsets()
        learner = (
            td.split(finder, by=self.by)
            >> td.require(td.min_leaf_rows(self.min_rows) & td.min_leaf_weight(self.min_weight))
            >> td.stop(td.max_depth(self.max_depth) | td.fewer_rows_than(self.fewer_rows_than))
        )
        if self.gain_above is None:
            return learner
        return learner >> td.require(td.gain_above(self.gain_above))


class Rows:
    """The rows of one node. Each adds 1, its weight, and then the criterion's sums."""

    def __init__(self, rules, y, weights, classes):
        self.rules, self.weight = rules, weights.sum()
        if classes is None:
            y = y.reshape(len(y), -1) - y[0]
            centred = y - np.average(y, 0, weights)
            own = np.column_stack([np.ones(len(y)), (centred**2).sum(axis=1), centred])
        else:
            own = y[:, None] == np.array(classes)
        self.amounts = np.column_stack([np.ones(len(y)), weights, own * weights[:, None]])
        self.loss = self.losses(self.amounts.sum(axis=0, keepdims=True))[0]
        self.margin = TIE * abs(self.loss)

    def losses(self, sums):
        return sums[:, 1] * self.rules.impurity(sums[:, 2:])

    def gains(self, *branches):
        """Each branch has a row of sums for each candidate."""
        rules, gain = self.rules, self.loss
        for sums in branches:
            allowed = (sums[:, 0] >= rules.min_rows) & (sums[:, 1] >= rules.min_weight * (1 - TIE))
            gain = np.where(allowed, gain - self.losses(sums), -np.inf)
        return gain

    def gain_of(self, branch):
        groups = [self.amounts[branch == b].sum(axis=0, keepdims=True) for b in np.unique(branch)]
        return self.gains(*groups)[0] if len(groups) > 1 else -np.inf

    def by_level(self, column):
        """Each row's level, with missing last; the levels; and each one's sums."""
        absent = gaps(column)
        levels, codes = np.unique(column[~absent], return_inverse=True)
        level = np.full(len(column), len(levels))
        level[~absent] = codes
        sums = np.zeros((level.max() + 1, self.amounts.shape[1]))
        np.add.at(sums, level, self.amounts)
        return level, levels, sums

    def search(self, column):
        """The gain of every candidate; and for thresholds, the greatest value below each."""
        level, levels, sums = self.by_level(column)
        if len(sums) < 2:
            return np.array([-np.inf]), None
        if self.rules.multiway:
            return np.array([self.gain_of(level)]), None
        if is_text(column):
            inside = np.arange(1, 2 ** (len(sums) - 1))[:, None] >> np.arange(len(sums)) & 1
            return self.gains(inside @ sums, (1 - inside) @ sums), None
        present, absent = sums[: len(levels)], sums[len(levels) :].sum(axis=0)
        low, high = present.cumsum(axis=0)[:-1], present[::-1].cumsum(axis=0)[-2::-1]
        high = high[: len(low)]
        gains = np.maximum(self.gains(low, high + absent), self.gains(low + absent, high))
        apart = self.gain_of(gaps(column))
        return np.append(gains, apart), levels


def check_tree(tree, rules, X, y, weights=None):
    """Assert that every node of `tree` is what the rules call for. Return the number of splits."""
    weights = np.ones(len(y)) if weights is None else weights
    predicted = td.predict(tree, X)
    waiting, count = [(tree.root, (weights > 0).nonzero()[0], 0)], 0
    while waiting:
        node, rows, depth = waiting.pop()
        here, found = take(X, rows), Rows(rules, y[rows], weights[rows], tree.classes)
        best, offers = -np.inf, {}
        mixed = (y[rows] != y[rows[0]]).any()
        if mixed and depth < rules.max_depth and len(rows) >= rules.fewer_rows_than:
            offers = {name: found.search(here[name]) for name in sorted(X)}
            best = max(gains.max() for gains, _ in offers.values())
        least = -np.inf if rules.gain_above is None else rules.gain_above * found.weight
        assert isinstance(node, td.Node) == (best > least + found.margin)
        if isinstance(node, td.Leaf):
            _check_leaf(node, tree.classes, y[rows], weights[rows])
            assert (predicted[rows] == np.array(node.value)).all()
            continue
        branch = route(node.split, here)
        assert set(branch) == set(range(len(node.children)))
        assert abs(found.gain_of(branch) - best) <= 3 * found.margin + 1e-15 * abs(best)
        tied = {name: gains >= best - found.margin for name, (gains, _) in offers.items()}
        name = next(name for name in tied if tied[name].any())
        assert feature_of(node.split) == name
        if (levels := offers[name][1]) is not None:
            _check_threshold(node.split, levels, tied[name].argmax())
        _check_strangers(node.split, here[name], np.bincount(branch, weights[rows]))
        waiting += [(child, rows[branch == b], depth + 1) for b, child in enumerate(node.children)]
        count += 1
    return count


def _check_leaf(leaf, classes, y, weights):
    if classes is None:
        mean = np.average(y, 0, weights)
        spread = np.sqrt(np.average((y - mean) ** 2, 0, weights))
        assert np.allclose([leaf.value, leaf.spread], [mean, spread], rtol=1e-9, atol=1e-12)
        assert math.isclose(leaf.weight, weights.sum())
    else:
        totals = np.array([weights[y == label].sum() for label in classes])
        assert np.allclose(leaf.weights, totals, rtol=1e-12, atol=0)
        assert leaf.value == classes[np.argmax(leaf.weights)]


def _check_threshold(split, levels, lowest):
    if lowest == len(levels) - 1:
        assert isinstance(split, td.Missing)
        return
    a, b = levels[lowest : lowest + 2].tolist()
    assert a <= split.threshold < b
    if math.isfinite(b - a):
        assert abs(split.threshold - (a + b) / 2) <= 0.0101 * (b - a) + math.ulp(b)


def _check_strangers(split, column, branch_weights):
    """Values of a kind that the node never saw follow a heaviest branch."""
    strangers = [] if gaps(column).any() else [None if is_text(column) else np.nan]
    if is_text(column):
        strangers.append("never seen")
    for value in strangers:
        branch = route(split, {feature_of(split): np.array([value], column.dtype)})[0]
        assert branch_weights[branch] >= branch_weights.max() * (1 - 1e-9)


def grow(rules, order, X, y, weights, max_leaves=math.inf, max_nodes=math.inf):
    """Grow one node at a time, from stumps. Return what `splits` would give for the tree."""
    stump = rules.learner() >> td.stop(td.max_depth(1))

    def opened(path, rows):
        tree = td.fit(stump, take(X, rows), y[rows], weights=weights[rows])
        if tree.n_leaves == 1 or len(path) >= rules.max_depth:
            return []
        branch = route(tree.root.split, take(X, rows))
        gain = Rows(rules, y[rows], weights[rows], tree.classes).gain_of(branch)
        return [(path, rows, tree.root.split, branch, round(gain, 9))]

    waiting, parts, leaves = opened((), np.arange(len(y))), {(): None}, 1
    while waiting:
        gains = [entry[-1] for entry in waiting]
        place = gains.index(max(gains)) if order == td.best_first() else 0
        path, rows, split, branch, _ = waiting.pop(place)
        count = branch.max() + 1
        if leaves + count - 1 > max_leaves or len(parts) + count > max_nodes:
            continue
        parts |= {path: split} | {(*path, b): None for b in range(count)}
        leaves += count - 1
        children = [entry for b in range(count) for entry in opened((*path, b), rows[branch == b])]
        waiting = children + waiting if order == td.depth_first() else waiting + children
    return [parts[path] for path in sorted(parts)]


def mixed_table(seed, n_rows):
    """A table with a column of each awkward shape, and a noisy signal that uses most of them."""
    rng = np.random.default_rng(seed)
    level = rng.integers(0, 6, n_rows)
    X = {
        "bell": rng.normal(size=n_rows),
        "coarse": rng.integers(0, 12, n_rows).astype(float),
        "gappy": np.where(rng.random(n_rows) < 0.25, np.nan, rng.random(n_rows).round(3)),
        "level": np.array([*"abcde", None], object)[level],
        "sparse": rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.15),
        "thin": rng.choice([0, 0, 0, 0, 0, 0, np.nan, 1], n_rows) * rng.random(n_rows),
    }
    X["twin"] = -X["bell"]
    signal = np.sin(2 * X["bell"]) + X["coarse"] / 8 + level % 3 / 2 + X["sparse"]
    signal += np.nan_to_num(X["gappy"], nan=0.2) + np.nan_to_num(X["thin"], nan=1)
    return X, signal + rng.normal(scale=0.4, size=n_rows)


def classes_of(signal, count):
    return np.quantile(signal, np.arange(1, count) / count).searchsorted(signal)
