"""What a tree's leaves add up to at each node. Nodes are numbered level by level, as in `Tree`."""

import itertools
from typing import Any

import numpy as np

from treedsl.data.schema import Classes
from treedsl.kernels.arrays import Floats, Ints
from treedsl.model.tree import Tree


def parents(tree: Tree) -> Ints:
    """That of each node; -1 for the root."""
    return np.append(-1, np.arange(len(tree.branches)).repeat(tree.branches))


def level_edges(tree: Tree) -> list[int]:
    """The first node at each depth, and last the number of nodes."""
    ends, edges = tree.branches.cumsum(), [0, 1]
    while edges[-1] < len(ends):
        edges.append(1 + int(ends[edges[-1] - 1]))
    return edges


def totals(tree: Tree, by_leaf: Any) -> Any:
    """For each node, the sum of `by_leaf` over the leaves below it."""
    branches = tree.branches
    sums = np.zeros((len(branches), *by_leaf.shape[1:]), by_leaf.dtype)
    sums[branches == 0] = by_leaf
    splits = branches.nonzero()[0]
    children = (1 + branches.cumsum() - branches)[splits]
    edges = level_edges(tree)
    levels = zip(itertools.pairwise(splits.searchsorted(edges).tolist()), edges[2:], strict=False)
    for (first, last), end in reversed(list(levels)):
        sums[splits[first:last]] = np.add.reduceat(sums[:end], children[first:last])
    return sums


def leaf_weights(tree: Tree) -> Floats:
    """The weight of each leaf's training rows, or NaN where it was not given."""
    leaves = tree.leaves
    counted = leaves.values.sum(axis=1) if isinstance(tree.target, Classes) else 0.0
    return np.asarray(leaves.weight + counted)
