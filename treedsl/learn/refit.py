"""New leaves for a tree's own splits."""

from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Classes, Schema
from treedsl.data.table import Table, read_table
from treedsl.data.targets import Labels, Targets, read_labels, read_matching, read_weights
from treedsl.errors import TreeDSLError
from treedsl.kernels.ranks import UNRANKED
from treedsl.kernels.workers import Workers
from treedsl.learn.fit import assemble
from treedsl.model.edits import joint_classes
from treedsl.model.leaves import Leaves
from treedsl.model.predict import read_for
from treedsl.model.tree import Tree, check_tree
from treedsl.strategies.constraints import Constraint
from treedsl.strategies.criteria import Criterion, Gini, Variance
from treedsl.strategies.design import places_of
from treedsl.strategies.frontier import Splits, Task
from treedsl.strategies.leaves import Constant, LeafModel
from treedsl.strategies.problem import Problem
from treedsl.strategies.regressions import Gradients, Regression
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.strategy import check_role


def refit(
    tree: Tree,
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    keep_labels: bool = False,
    by: Criterion | None = None,
    leaves: LeafModel | None = None,
) -> Tree:
    """Keep the splits, and estimate each leaf anew from the rows that reach it.

    A leaf that no row reaches keeps its prediction and loses its counts. With `keep_labels`, so
    does a leaf that was set by hand, which is one that has no weights. `leaves` is the leaf model,
    and `by=td.absolute_error()` makes constants medians.
    """
    check_tree(tree)
    model = leaf_model_for(tree, leaves)
    tree = with_inputs(tree, X, model)
    task = task_for(tree, X, y, weights, by, whole=not isinstance(model, Constant))
    model.check(task)
    sapling = sapling_of(tree).dealt(task, task.rows)
    nodes, reached = sapling.leaves(), np.diff(sapling.spans)[:, 0] > 0
    renewed = reached[nodes] & ~(keep_labels & np.isnan(tree.leaves.weight))
    # A model that looks at every node must meet no empty one, so those borrow the root's rows.
    filled = attrs.evolve(
        sapling, spans=np.where(reached[:, None], sapling.spans, sapling.spans[0])
    )
    old, new = _uncounted(tree, task), model.fit(task, filled, nodes)
    if old.models and task.tally.target != tree.target and not renewed.all():
        raise TreeDSLError("y has new classes, which the models of leaves that are kept lack.")
    arrays = zip(*(attrs.astuple(x, recurse=False)[:-1] for x in (new, old)), strict=True)
    mixed = [np.where(renewed, a.T, b.T).T.copy() for a, b in arrays]
    sources = (new if fresh else old for fresh in renewed.tolist())
    models = tuple(source.models[i] if source.models else None for i, source in enumerate(sources))
    found = Leaves(*mixed, models if any(models) else ())  # type: ignore[call-arg]
    refitted = assemble(tree.schema, task.tally.target, sapling, found, tree.programs.customs)
    # The writer checks new models against the features, and tidies what is left of old ones.
    return refitted.with_parts(refitted.parts()) if found.models else refitted


def _uncounted(tree: Tree, task: Task) -> Leaves:
    """The tree's present predictions, with a column for any new class."""
    leaves, outputs, target = tree.leaves, tree.evaluator.constants, task.tally.target
    if isinstance(target, Classes):
        outputs = np.zeros((tree.n_leaves, target.width))
        outputs[:, list(map(target.labels.index, tree.classes or ()))] = tree.evaluator.constants
    unknown = (np.full(part.shape, np.nan) for part in (leaves.weight, leaves.spread))
    return attrs.evolve(Leaves.constant(outputs, *unknown), models=leaves.models)


def leaf_model_for(tree: Tree, leaves: LeafModel | None) -> LeafModel:
    if leaves is not None:
        check_role(leaves, LeafModel, "leaves=")
        return leaves
    if tree.leaves.models:
        raise TreeDSLError(
            "this tree's leaves hold models. Say how to fit new ones, as in leaves=td.linear(); "
            "or leaves=td.constant()."
        )
    return Constant(smoothing=tree.leaves.smoothing.max())


def with_inputs(tree: Tree, X: Any, model: LeafModel) -> Tree:
    """Add to the tree's features any others that the leaf model names."""
    named = model.columns if isinstance(model, Regression) else None
    lacking = [name for name in named or () if name not in tree.features]
    if not lacking or tree.schema.by_position:
        return tree
    schema = read_table(X).schema
    added = (schema.features[j] for j in places_of(lacking, schema, "the leaf model"))
    return tree.with_parts(tree.parts(), [*tree.schema.features, *added], tree.target)


def sapling_of(tree: Tree) -> Sapling:
    offsets, branches = tree.programs.offsets, tree.branches.copy()
    programs = np.column_stack([offsets[:-1], offsets[1:]])
    splits = Splits(tree.programs.steps.copy(), programs, branches[branches > 0])
    return Sapling(branches, splits, np.zeros((len(branches), 2), np.int64))


def task_for(
    tree: Tree,
    X: Any,
    y: Any,
    weights: Any,
    by: Criterion | None,
    *,
    whole: bool = False,
    keep_classes: bool = False,
) -> Task:
    """Data as a tree's splits read it. With `whole`, leaf models get all of its features too."""
    table = read_for(tree, X)
    if table.n_rows == 0:
        raise TreeDSLError("X has no rows.")
    targets, classifies = Targets(y, table.n_rows), isinstance(tree.target, Classes)
    if by is not None:
        check_role(by, Criterion, "by=")
        if by.classifies != classifies:
            raise TreeDSLError(
                f"by={by!r} does not suit a {'classifier' if classifies else 'regressor'}."
            )
    if isinstance(tree.target, Classes):
        labels = _labels(tree, tree.target, y, table.n_rows)
        target = joint_classes(tree.target, labels.target)
        order = [*(tree.target if keep_classes else target).labels, *labels.target.labels]
        codes = {label: code for code, label in reversed(list(enumerate(order)))}
        recode = np.array([codes[label] for label in labels.target.labels], np.uint32)
        targets.labels = Labels(target, recode[labels.codes])
    else:
        targets.responses = read_matching(y, table.n_rows, tree.target)
    inputs = _inputs(tree, X) if whole or isinstance(by, Gradients) else table
    problem = Problem(inputs, UNRANKED, targets, read_weights(weights, table.n_rows), 0, Workers(1))
    criterion = by or (Gini() if classifies else Variance())
    tally = criterion.tally(problem)
    task = Task.of(problem, tally, criterion.scorer(tally), Constraint())
    task.table, task.customs = table, list(tree.programs.customs)
    return task


def _inputs(tree: Tree, X: Any) -> Table:
    """The tree's features, with all the levels that X has."""
    table = read_table(X)
    for name in set(tree.features) - set(table.schema.names):
        raise TreeDSLError(f"X lacks the column {name!r}, which a leaf model may use.")
    places = [table.schema.places[name] for name in tree.features]
    schema = Schema(tuple(table.schema.features[j] for j in places), tree.schema.by_position)
    return Table.of_columns(schema, table.n_rows, [table.columns[j] for j in places])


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
