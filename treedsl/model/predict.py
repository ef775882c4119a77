"""Prediction: find each row's leaf, and look up what the leaf says."""

from typing import Any

import numpy as np

from treedsl.data.containers import is_record, open_table
from treedsl.data.table import Table, read_like, read_table
from treedsl.errors import TreeDSLError
from treedsl.kernels import walk
from treedsl.kernels.arrays import Floats, Ints
from treedsl.model.leaves import Leaf
from treedsl.model.nodes import Node
from treedsl.model.splits import Split
from treedsl.model.tree import Tree, check_tree

_ROWS_PER_CALL = 1 << 18  # So that Ctrl-C arrives.


def predict(tree: Tree, X: Any) -> Any:
    """An array with the label, number or vector for each row; or the one for a single record."""
    leaves = find_leaves(tree, X)
    answers = tree.answers.take(leaves, axis=0)
    if is_record(X):
        return answers[0] if answers.ndim > 1 else answers.item()
    return answers


def predict_proba(tree: Tree, X: Any) -> Floats:
    """For each row, the probability of each of `tree.classes`."""
    check_tree(tree)
    if tree.classes is None:
        raise TreeDSLError("this tree predicts numbers, not classes. Use td.predict.")
    probabilities = tree.outputs.take(find_leaves(tree, X), axis=0)
    return probabilities[0] if is_record(X) else probabilities


def find_leaves(tree: Tree, X: Any) -> Ints:
    check_tree(tree)
    return leaves_of(tree, read_like(tree.schema, tree.used_columns, X))


def leaves_of(tree: Tree, table: Table) -> Ints:
    leaves = np.empty(table.n_rows, np.int64)
    steps, offsets = tree.programs.steps, tree.programs.offsets
    spare, stack = np.empty((3, walk.BLOCK), np.uint32), np.empty(len(steps), np.bool_)
    for first in range(0, table.n_rows, _ROWS_PER_CALL):
        piece = leaves[first : first + _ROWS_PER_CALL]
        walk.walk(steps, offsets, tree.route, table.layout, first, spare, stack, piece)
    return leaves


def branches_of(split: Split, X: Any) -> Ints:
    """A split has no schema of its own, so the columns are taken as `X` has them."""
    stump = Node(split, [Leaf(branch) for branch in range(split.n_branches)])
    if is_record(X) or open_table(X).n_rows == 0:
        return find_leaves(Tree(stump), X)
    schema = read_table(X).schema
    return find_leaves(Tree(stump, schema.features, by_position=schema.by_position), X)
