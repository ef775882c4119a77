"""One scikit-learn tree, from its arrays to ours, with no Python object for each node.

Kernels trust a tree, and this one does not pass through the writer, so it is checked here.
"""

from typing import Any, NamedTuple

import numpy as np

from treedsl.data.schema import Classes, Schema, Target
from treedsl.data.values import Kind, to_float
from treedsl.errors import TreeDSLError
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Flags, Floats, Ints, ranges
from treedsl.model.ensemble import SCORE
from treedsl.model.leaves import Leaves
from treedsl.model.programs import Programs
from treedsl.model.tree import Tree
from treedsl.model.writer import settle_levels

_NUMERIC, _BITSET, _HASH = range(3)  # scikit-learn's kinds of split.


class Columns(NamedTuple):
    schema: Schema
    places: Ints  # [scikit-learn's column]: its place in the schema
    categories: dict[int, list[Any]]  # By place: the values, in the order of scikit-learn's codes.


def flat_tree(estimator: Any, columns: Columns, target: Target, classes: Any = slice(None)) -> Tree:
    """`classes` picks those of the target's that the estimator knows."""
    source = estimator.tree_
    _check_shape(source, len(columns.places))
    is_split = source.children_left >= 0
    place = columns.places[np.where(is_split, source.feature, 0)]
    is_lookup = is_split & np.isin(place, list(columns.categories))
    kinds = getattr(source, "split_kind", np.full(len(place), _NUMERIC))
    _require(((kinds > _NUMERIC) == is_lookup) & (kinds <= _HASH))
    # A missing value fails a test, so the side that it takes is the second branch.
    flips = source.missing_go_to_left != 0
    ops_of = np.select([is_lookup, flips], [ops.IN, ops.ABOVE], ops.AT_MOST)
    numbers = _bounds(source.threshold)
    parts_gaps = (ops_of == ops.AT_MOST) & (numbers == np.inf)
    ops_of[parts_gaps], numbers[parts_gaps], flips[parts_gaps] = ops.MISSING, 0, True
    children = np.column_stack([source.children_left, source.children_right])
    children[flips] = children[flips, ::-1]
    order = _level_order(children)
    splits, leaves = order[is_split[order]], order[~is_split[order]]
    heads = np.column_stack([ops_of[splits], place[splits], numbers[splits]])
    steps, offsets = _with_levels(heads, splits, source, place, columns)
    return Tree.of_fields(
        settle_levels(columns.schema, steps),
        target,
        2 * is_split[order].astype(np.int64),
        Programs(steps, offsets),
        _class_leaves(source, leaves, target, classes)
        if isinstance(target, Classes)
        else _number_leaves(estimator, leaves, target),
    )


def _require(holds: Any) -> None:
    if not np.all(holds):
        raise TreeDSLError(
            "the estimator's tree_ is damaged, or holds what no tree here can, such as a negative "
            "weight or an infinite value. Fit it again."
        )


def _check_shape(source: Any, n_columns: int) -> None:
    """Each node but the root has one parent, which comes before it."""
    left, right = source.children_left, source.children_right
    parents = (left >= 0).nonzero()[0]
    _require(len(left) == 2 * len(parents) + 1)
    children = np.stack([left[parents], right[parents]])
    _require((parents < children) & (children < len(left)))
    _require(np.bincount(children.ravel()) <= 1)
    _require((0 <= source.feature[parents]) & (source.feature[parents] < n_columns))


def _level_order(children: Ints) -> Ints:
    levels = [np.zeros(1, np.int64)]
    while len(levels[-1]):
        below = children[levels[-1]]
        levels.append(below[below.min(axis=1) >= 0].ravel())
    return np.concatenate(levels)


def _bounds(thresholds: Floats) -> Floats:
    """The greatest float64 that, rounded to float32, is at most each threshold."""
    thresholds = np.fmax(thresholds, -np.inf)  # No value is at most NaN.
    with np.errstate(over="ignore"):
        near = thresholds.astype(np.float32)
        low = np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)
        middle = (low.astype(np.float64) + np.nextafter(low, np.float32(np.inf))) / 2
        rounds_down = middle.astype(np.float32) == low
        return np.where(rounds_down, middle, np.nextafter(middle, -np.inf))


def _with_levels(
    heads: Floats, splits: Ints, source: Any, place: Ints, columns: Columns
) -> tuple[Floats, Ints]:
    """Steps and their offsets: each split's first step, followed by any levels that it lists."""
    number_of = np.empty(len(place), np.int64)
    number_of[splits] = np.arange(len(splits))
    found = [np.empty((2, 0))]
    for column, values in columns.categories.items():
        nodes, codes = _passing(source, place == column, len(values))
        if columns.schema.features[column].kind is not Kind.CATEGORY:
            codes = np.array(list(map(to_float, values)))[codes]
        found.append(np.stack([number_of[nodes], codes]))
    owners, levels = np.concatenate(found, axis=1)
    counts = np.bincount(owners.astype(np.int64), minlength=len(splits))
    _require((counts > 0) == (heads[:, ops.OP] == ops.IN))
    offsets = np.append(0, (counts + 1).cumsum())
    steps = np.tile([ops.VALUE, 0.0, 0.0], (offsets[-1], 1))
    steps[offsets[:-1]] = heads
    steps[offsets[:-1][counts > 0], ops.NUMBER] = counts[counts > 0]
    steps[ranges(offsets[:-1] + 1, counts), ops.NUMBER] = levels[np.lexsort([levels, owners])]
    return steps, offsets


def _passing(source: Any, tests_column: Flags, n_levels: int) -> Ints:
    """Each node that tests a column, paired with each code that does not follow missing values.

    Unseen levels do follow them. The codes are sent down from the root, so that a node lists only
    those that can reach it.
    """
    left, right = source.children_left, source.children_right
    nodes, codes = np.zeros(n_levels, np.int64), np.arange(n_levels)
    found = [np.empty((2, 0), np.int64)]
    while len(nodes):
        inner = left[nodes] >= 0
        tested, others = inner & tests_column[nodes], inner & ~tests_column[nodes]
        at, sent = nodes[tested], codes[tested]
        lefts = _goes_left(source, at, sent)
        found.append(np.stack([at, sent])[:, lefts != (source.missing_go_to_left[at] != 0)])
        onward = np.where(lefts, left[at], right[at])
        nodes = np.concatenate([onward, left[nodes[others]], right[nodes[others]]])
        codes = np.concatenate([sent, codes[others], codes[others]])
    return np.concatenate(found, axis=1)


def _goes_left(source: Any, nodes: Ints, codes: Ints) -> Flags:
    """A split holds a bit for each code; or, if random, the seed of a hash that gives one."""
    words = source._left_cat_bitset
    in_set = words[nodes, codes % 256 // 32] >> (codes % 32)
    mixed = words[nodes, 0] ^ codes.astype(np.uint32)
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):  # Wellons' lowbias32.
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(factor)
    return np.asarray(np.where(source.split_kind[nodes] == _HASH, mixed, in_set) & 1 == 1)


def _class_leaves(source: Any, leaves: Ints, target: Classes, classes: Any) -> Leaves:
    """scikit-learn keeps each class's share, and a leaf here keeps its weight."""
    shares = np.zeros((len(leaves), target.width))
    _require(source.value.shape[1:] == (1, shares[:0, classes].shape[1]))
    shares[:, classes] = source.value[leaves, 0]
    totals = source.weighted_n_node_samples[leaves]
    _require((0 < totals) & (totals < 1e308) & (shares.min(axis=1) >= 0))
    _require(abs(shares.sum(axis=1) - 1) < 1e-6)
    weights = shares * totals[:, None] + 0.0
    counts = weights.round()
    whole = (counts / totals[:, None] == shares).all(axis=1)
    weights[whole] = counts[whole]
    # Rounding may have tied the heaviest class with an earlier one.
    best = shares.argmax(axis=1)
    tied = (weights.argmax(axis=1) != best).nonzero()[0]
    weights[tied, best[tied]] = np.nextafter(weights[tied, best[tied]], np.inf)
    return Leaves.constant(weights, np.zeros(len(leaves)), np.empty((len(leaves), 0)))


def _number_leaves(estimator: Any, leaves: Ints, target: Target) -> Leaves:
    source = estimator.tree_
    _require(source.value.shape[1:] == (target.width, 1))
    values, weight = source.value[leaves, :, 0] + 0.0, source.weighted_n_node_samples[leaves]
    _require(np.isfinite(values).all(axis=1) & (0 < weight) & (weight < np.inf))
    spread = np.full(values.shape, np.nan)
    if estimator.criterion == "squared_error" and target.width == 1 and target is not SCORE:
        variance = source.impurity[leaves]
        known = np.isfinite(variance)
        spread[known, 0] = np.sqrt(variance[known].clip(0)) + 0.0
    return Leaves.constant(values, weight, spread)
