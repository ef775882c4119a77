"""Prediction, from the user's table to what a model says of each row."""

from typing import Any

from treedsl.data.containers import is_record, open_table
from treedsl.data.schema import Classes
from treedsl.data.table import Table, read_like, read_table
from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.workers import ALONE, Workers
from treedsl.model.base import Model, check_model
from treedsl.model.formulas import Logistic
from treedsl.model.leaves import Leaf
from treedsl.model.nodes import Node
from treedsl.model.splits import Split
from treedsl.model.tree import Tree


def predict(model: Model, X: Any, *, threads: int | None = None) -> Any:
    """An array with the label, number or vector for each row; or the one for a single record."""
    table = read_for(model, X)
    with Workers(threads) as workers:
        answers = model.answers(table, workers)
    return only_answer(answers) if is_record(X) else answers


def predict_proba(model: Model, X: Any, *, threads: int | None = None) -> Floats:
    """For each row, the probability of each of `model.classes`."""
    check_classifies(model)
    with Workers(threads) as workers:
        probabilities = model.outputs(read_for(model, X), workers)
    return probabilities[0] if is_record(X) else probabilities


def check_classifies(model: Model) -> None:
    check_model(model)
    if model.classes is None:
        raise TreeDSLError("this model predicts numbers, not classes. Use td.predict.")


def only_answer(answers: Any) -> Any:
    return answers[0] if answers.ndim > 1 else answers.item()


def read_for(model: Model, X: Any) -> Table:
    check_model(model)
    return read_like(model.schema, model.used_columns, X, model.custom_columns)


def outputs_of_leaf(leaf: Leaf, X: Any) -> Floats:
    """A leaf alone knows how many classes there are, but not their labels."""
    width = len(leaf.model.formulas if isinstance(leaf.model, Logistic) else leaf.weights or ())
    tree = (
        Tree(Leaf(0, model=leaf.model), None, Classes("y", range(width))) if width else Tree(leaf)
    )
    return tree.outputs(read_for(tree, X), ALONE)


def branches_of(split: Split, X: Any) -> Ints:
    """A split has no schema of its own, so the columns are taken as `X` has them."""
    stump = Node(split, [Leaf(branch) for branch in range(split.n_branches)])
    if is_record(X) or open_table(X).n_rows == 0:
        tree = Tree(stump)
    else:
        schema = read_table(X).schema
        tree = Tree(stump, schema.features, by_position=schema.by_position)
    return tree.reached(read_for(tree, X))
