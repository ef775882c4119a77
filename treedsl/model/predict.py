"""Prediction: find each row's leaf, and look up what the leaf says."""

from typing import Any

import numpy as np

from treedsl.data.containers import is_record, open_table
from treedsl.data.schema import Classes
from treedsl.data.table import Rows, Table, read_like, read_table
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels import walk
from treedsl.kernels.arrays import Floats, Ints, groups
from treedsl.kernels.steps import ARG
from treedsl.model.formulas import Logistic
from treedsl.model.leaves import Leaf
from treedsl.model.nodes import Node
from treedsl.model.programs import Programs
from treedsl.model.splits import CustomSplit, Split
from treedsl.model.tree import Tree, check_tree

_ROWS_PER_CALL = 1 << 18  # So that Ctrl-C arrives.
_FROM_THE_ROOT = np.empty(0, np.int64)


def predict(tree: Tree, X: Any) -> Any:
    """An array with the label, number or vector for each row; or the one for a single record."""
    answers = answers_of(tree, read_for(tree, X))
    if is_record(X):
        return answers[0] if answers.ndim > 1 else answers.item()
    return answers


def predict_proba(tree: Tree, X: Any) -> Floats:
    """For each row, the probability of each of `tree.classes`."""
    check_tree(tree)
    if tree.classes is None:
        raise TreeDSLError("this tree predicts numbers, not classes. Use td.predict.")
    probabilities = outputs_of(tree, read_for(tree, X))
    return probabilities[0] if is_record(X) else probabilities


def read_for(tree: Tree, X: Any) -> Table:
    check_tree(tree)
    return read_like(tree.schema, tree.used_columns, X, tree.custom_columns)


def answers_of(tree: Tree, table: Table) -> Any:
    return tree.evaluator.answers(leaves_of(tree, table), table)


def outputs_of(tree: Tree, table: Table) -> Floats:
    return tree.evaluator.outputs(leaves_of(tree, table), table)


def leaves_of(tree: Tree, table: Table) -> Ints:
    return follow(tree.programs, tree.route, table)


def follow(programs: Programs, route: walk.Route, table: Table) -> Ints:
    """The leaf of each row. The walk hands back the rows that meet a user's own split."""
    steps, offsets = programs.steps, programs.offsets
    spare, stack = np.empty((3, walk.BLOCK), np.uint32), np.empty(len(steps), np.bool_)
    leaves, starts = np.empty(table.n_rows, np.int64), _FROM_THE_ROOT
    while True:
        for first in range(0, table.n_rows, _ROWS_PER_CALL):
            piece = slice(first, first + _ROWS_PER_CALL)
            walk.walk(
                steps,
                offsets,
                route,
                table.layout,
                first,
                starts[piece],
                spare,
                stack,
                leaves[piece],
            )
        if not programs.customs or not (leaves < 0).any():
            return leaves
        starts = (route.children == 0).nonzero()[0][leaves.clip(0)]
        stopped = (leaves < 0).nonzero()[0]
        for node, members in groups(~leaves[stopped]):
            rows = stopped[members]
            split = programs.customs[int(steps[offsets[route.numbers[node]], ARG])]
            starts[rows] = route.children[node] + run_custom(split, table, rows)


def run_custom(split: CustomSplit, table: Table, rows: Any) -> Ints:
    taken = np.asarray(split.branch(Rows(table, rows, split.features)))
    if taken.shape != rows.shape or taken.dtype.kind not in "biu":
        raise TreeDSLError(
            f"{split!r} must return {len(rows)} whole numbers, one a row; got {brief(taken)}."
        )
    if not 0 <= taken.min() <= taken.max() < split.n_branches:
        raise TreeDSLError(
            f"{split!r} has branches 0 to {split.n_branches - 1}, but returned numbers from "
            f"{taken.min()} to {taken.max()}."
        )
    return taken.astype(np.int64)


def outputs_of_leaf(leaf: Leaf, X: Any) -> Floats:
    """A leaf alone knows how many classes there are, but not their labels."""
    width = len(leaf.model.formulas if isinstance(leaf.model, Logistic) else leaf.weights or ())
    tree = (
        Tree(Leaf(0, model=leaf.model), None, Classes("y", range(width))) if width else Tree(leaf)
    )
    return outputs_of(tree, read_for(tree, X))


def branches_of(split: Split, X: Any) -> Ints:
    """A split has no schema of its own, so the columns are taken as `X` has them."""
    stump = Node(split, [Leaf(branch) for branch in range(split.n_branches)])
    if is_record(X) or open_table(X).n_rows == 0:
        tree = Tree(stump)
    else:
        schema = read_table(X).schema
        tree = Tree(stump, schema.features, by_position=schema.by_position)
    return leaves_of(tree, read_for(tree, X))
