"""Hypothesis strategies for trees and learners, and trees of a given shape."""

import copy
import datetime as dt
import functools
import math
import operator
import random

from hypothesis import strategies as st

import treedsl as td

AWKWARD = ["R&D<1", 'a"b', 'a\\"b', "$x$", "'); DROP TABLE t;--", "a\nb", "1e3", "nan", "else"]
AWKWARD += ["missing", "", " ", "a b", "a-b", "(", ";", "\\", "é", "\u2028", "\x00", "2024-01-01"]
FLOATS = [0.0, 1.0, 2.0, 1.5, -1.0, 0.1, 5e-324, 1e308, 1e22, math.nextafter(1, 2), 2.0**53]
_NOON = dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC)
_POOLS = {
    "boolean": [False, True],
    "time": [_NOON, _NOON.replace(hour=0), _NOON.replace(year=1950, microsecond=7)],
    "clock": [dt.time(0, 0, 1), dt.time(14, 30), dt.time(23, 59, 59, 5)],
    "duration": [dt.timedelta(0), dt.timedelta(-2, 3, 4), dt.timedelta(minutes=90)],
}

names = st.sampled_from(AWKWARD) | st.text(max_size=4)
finite = st.sampled_from(FLOATS) | st.floats(allow_nan=False, allow_infinity=False)
numbers = finite | st.sampled_from([math.inf, -math.inf])


def _distinct(values, least=1):
    return st.lists(values, min_size=least, max_size=4, unique=True)


@st.composite
def _columns(draw):
    """Features, each with the few values that tests may name, so that tests often overlap."""
    columns = {}
    for name in draw(_distinct(names)):
        kind = draw(st.sampled_from(["number", "number", "category", "ordered", *_POOLS]))
        levels = _distinct(names) | _distinct(st.integers(-3, 3))
        pool = _POOLS.get(kind) or draw(_distinct(numbers) if kind == "number" else levels)
        columns[td.Feature(name, kind, pool if kind == "ordered" else ())] = pool
    return columns


_targets = st.one_of(
    st.builds(td.Classes, names, _distinct(names) | _distinct(st.integers())),
    st.builds(td.Classes, names, st.sampled_from([[False, True], [0.0, 2.5], ["a", "b"]])),
    st.builds(td.Numbers, names | _distinct(names)),
)


class Builder:
    """Makes random parts for one header. A plain generator is far quicker than many draws."""

    def __init__(self, columns, target, floats, seed):
        self.columns, self.target, self.floats = columns, target, floats
        self.random = random.Random(seed)

    def tree(self, depth=4):
        return td.Tree(self.node(depth), self.columns, self.target)

    def ensemble(self, nesting=1):
        choice, count, target = self.random.choice, self.random.randint(1, 5), self.target
        combine = choice(["mean", "sum", *["vote"] * isinstance(target, td.Classes)])
        own = copy.copy(self)  # It shares the generator.
        own.target = td.Numbers("score") if combine == "sum" else target
        trees = [
            own.ensemble(nesting - 1) if nesting and choice([0, 0, 0, 1]) else own.tree(3)
            for _ in range(count)
        ]
        votes = self.random.choices([1, 0.1, 2.5] + [-1, 0] * (combine == "sum"), k=count)
        if combine != "sum":
            return td.Ensemble(trees, votes, combine)
        start = self.random.choices([0, 0.3, -2], k=target.width)
        parts = self.random.choices(range(target.width), k=count)
        return td.Ensemble(trees, votes, combine, target, start, parts)

    def node(self, depth):
        if depth == 0 or self.random.random() < 0.15:
            return self.leaf()
        split = self.case() if self.random.random() < 0.25 else self.test(2)
        return td.Node(split, [self.node(depth - 1) for _ in range(split.n_branches)])

    def leaf(self):
        choice = self.random.choice
        if isinstance(self.target, td.Numbers):
            value, spread = choice(self.floats), choice([None, 0.0, 0.5])
            if self.target.is_vector:
                value, spread = [value] * self.target.width, spread and [1] * self.target.width
            return td.Leaf(value, weight=choice([None, 1, 2.5]), spread=spread or None)
        labels = self.target.labels
        weights = [choice([0, 0, 0.1, 1, 3]) for _ in labels]
        label = labels[weights.index(max(weights))]
        if not any(weights) or choice([True, False, False]):
            return td.Leaf(label)
        shares = [weight / sum(weights) for weight in weights]
        return choice([td.Leaf(label, weights), td.Leaf(label, probabilities=shares)])

    def case(self):
        feature, pool = self.random.choice(list(self.columns.items()))
        groups = [[], [], [], []]
        for value in pool:
            self.random.choice(groups).append(value)
        groups = [*filter(None, groups), []]
        missing = self.random.randrange(len(groups))
        otherwise = self.random.randrange(len(groups)) if groups[missing] == [] else -1
        return td.Case(feature.name, groups, otherwise % len(groups), missing)

    def test(self, nesting):
        choice = self.random.choice
        feature, pool = choice(list(self.columns.items()))
        form = choice(["compare"] * 4 + ["in", "in", "missing", "sum"] + ["join"] * nesting)
        comparison = choice([td.AtMost, td.Above])
        if form == "join":
            tests = [self.test(nesting - 1) for _ in range(choice([1, 2, 3]))]
            count = self.random.randint(1, len(tests))
            return choice([td.And(*tests), td.Or(*tests), ~tests[0], td.AtLeast(count, *tests)])
        if form == "missing":
            return td.Missing(feature.name)
        if form == "sum" and feature.kind == "number":
            terms = [(choice([0.5, -1, 3]), f.name) for f in self.columns if f.kind == "number"]
            return comparison(td.Sum(terms), choice(pool))
        if form == "in" or feature.kind in ("category", "boolean"):
            return td.In(feature.name, [choice(pool), choice(pool)])
        return comparison(feature.name, choice(pool))

    def rows(self, count=120):
        """Columns that hold each constant, its neighbours, unseen values and missing ones."""
        return {
            feature.name: self.random.choices([None, *_around(feature, pool)], k=count)
            for feature, pool in self.columns.items()
        }


def _around(feature, pool):
    if feature.kind == "number":
        return pool + [math.nextafter(x, side) for x in pool for side in (-math.inf, math.inf)]
    if feature.kind in ("time", "duration"):
        return pool + [x + dt.timedelta(microseconds=step) for x in pool for step in (-1, 1)]
    if feature.kind in ("category", "ordered"):
        return [*pool, "never seen" if isinstance(pool[0], str) else 99]
    return pool


_leaf_numbers = _distinct(st.sampled_from(FLOATS[:7]) | st.floats(-1e100, 1e100))
builders = st.builds(Builder, _columns(), _targets, _leaf_numbers, st.integers(0, 2**32))
trees = builders.map(Builder.tree)


def _joined(parts, join):
    return st.lists(parts, min_size=1, max_size=3).map(functools.partial(functools.reduce, join))


_counts = st.integers(1, 2**62)
_amounts = finite.map(abs)
_local = st.builds(td.max_depth, _counts) | st.builds(td.fewer_rows_than, _counts)
_global = st.builds(td.max_leaves, _counts) | st.builds(td.max_nodes, _counts)
_criteria = st.sampled_from([td.gini(), td.entropy(), td.variance()])
_finders = st.sampled_from([td.thresholds(), td.subsets(), td.multiway(numbers=True)])
_constraints = st.one_of(
    st.builds(td.min_leaf_rows, _counts),
    st.builds(td.min_leaf_weight, _amounts),
    st.builds(td.gain_above, _amounts),
)
_stages = st.one_of(
    st.builds(td.cart, by=_criteria),
    st.builds(td.id3, numbers=st.booleans()),
    st.builds(td.split, _joined(_finders, operator.or_)),
    st.builds(td.split, by=_criteria, choose=st.just(td.greatest_gain())),
    st.builds(td.require, _joined(_constraints, operator.and_)),
    st.builds(td.order, st.sampled_from([td.best_first(), td.depth_first(), td.breadth_first()])),
    st.builds(td.stop, _joined(_joined(_local, operator.or_), operator.and_) | _global),
    st.just(td.leaves(td.constant())),
)
learners = _joined(_joined(_stages, operator.rshift), operator.rshift)


def chain(depth):
    """Gives x mod 2, for each whole x from 0 to `depth`."""
    node = td.Leaf(depth % 2, [1 - depth % 2, depth % 2])
    for x in reversed(range(depth)):
        node = td.Node(td.AtMost("x", x + 0.5), [td.Leaf(x % 2, [1 - x % 2, x % 2]), node])
    return td.Tree(node)
