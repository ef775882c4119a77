"""New leaves for a tree's own splits."""

from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Classes
from treedsl.data.targets import Labels, read_labels, read_matching, read_weights
from treedsl.errors import TreeDSLError
from treedsl.model.edits import joint_classes
from treedsl.model.leaves import Leaves
from treedsl.model.predict import find_leaves
from treedsl.model.tree import Tree
from treedsl.strategies.tallies import ClassTally, MomentTally, Tally


def refit(tree: Tree, X: Any, y: Any, *, weights: Any = None, keep_labels: bool = False) -> Tree:
    """Keep the splits, and estimate each leaf anew from the rows that reach it.

    A leaf that no row reaches keeps its prediction and loses its counts. With `keep_labels`, so
    does a leaf that was set by hand, which is one that has no weights.
    """
    leaf_of = find_leaves(tree, X)
    if len(leaf_of) == 0:
        raise TreeDSLError("X has no rows.")
    tally, before = _tally(tree, y, read_weights(weights, len(leaf_of)))
    rows = tally.rows()
    rows = rows[leaf_of[rows].argsort(kind="stable")]
    counts = np.bincount(leaf_of[rows], minlength=tree.n_leaves)
    renewed = (counts > 0) & ~(keep_labels & np.isnan(tree.leaves.weight))
    ends = counts.cumsum()
    fresh = tally.leaves(rows, np.column_stack([ends - counts, ends])[renewed])
    unknown = (np.full(part.shape, np.nan) for part in (tree.leaves.weight, tree.leaves.spread))
    columns = (before, *unknown)
    for column, values in zip(columns, attrs.astuple(fresh, recurse=False), strict=True):
        column[renewed] = values
    return Tree.of_fields(tree.schema, tally.target, tree.branches, tree.programs, Leaves(*columns))


def _labels(tree: Tree, target: Classes, y: Any, n_rows: int) -> Labels:
    try:
        return read_labels(y, n_rows, known=target.labels)
    except TreeDSLError as error:
        if type(target.labels[0]) is not int or not np.isnan(tree.leaves.weight).all():
            raise
        raise TreeDSLError(
            f"{error} This tree's leaves are whole numbers, so it classifies. To make it regress, "
            'add (target "y" number) to its text, or give td.Tree a target=td.Numbers("y").'
        ) from None


def _tally(tree: Tree, y: Any, weights: Any) -> tuple[Tally, Any]:
    """The targets, and the tree's present outputs with a column for any new class."""
    if not isinstance(tree.target, Classes):
        responses = read_matching(y, len(weights), tree.target)
        return MomentTally(responses, weights), tree.outputs.copy()
    labels = _labels(tree, tree.target, y, len(weights))
    target = joint_classes(tree.target, labels.target)
    code = {label: code for code, label in enumerate(target.labels)}
    outputs = np.zeros((tree.n_leaves, target.width))
    outputs[:, [code[label] for label in tree.target.labels]] = tree.outputs
    recode = np.array([code[label] for label in labels.target.labels], np.uint32)
    return ClassTally(Labels(target, recode[labels.codes]), weights), outputs
