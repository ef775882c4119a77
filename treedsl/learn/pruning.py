"""Pruning a tree that is already fitted."""

from typing import Any, NamedTuple

import numpy as np

from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats, Ints
from treedsl.learn.fit import assemble
from treedsl.learn.refit import leaf_model_for, sapling_of, task_for, with_inputs
from treedsl.model.tree import Tree, check_tree
from treedsl.strategies.criteria import Criterion
from treedsl.strategies.evidence import Counted, Evidence, Training
from treedsl.strategies.leaves import Constant, LeafModel
from treedsl.strategies.pruners import ALPHA_SLACK, CostComplexity, Pruner, costs_of
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.strategy import check_role


def _evidence(
    tree: Tree,
    X: Any,
    y: Any,
    weights: Any,
    by: Criterion | None,
    leaves: LeafModel | None,
    held: bool,
) -> tuple[Tree, Sapling, Evidence]:
    """The tree comes back with any features that `leaves` adds."""
    check_tree(tree)
    if by is not None:
        check_role(by, Criterion, "by=")
    if (X is None) != (y is None) or (X is None and weights is not None):
        raise TreeDSLError("X and y go together, and weights need them.")
    if leaves is not None and (X is None or held):
        raise TreeDSLError("leaves= is for fitting leaves anew, which needs the training X and y.")
    if X is None or held:
        sapling = sapling_of(tree)
        counted = Counted(sapling, tree.leaves, tree.target, by)
        if X is not None:
            task = task_for(tree, X, y, weights, None, keep_classes=True)
            counted.held = (task, task.rows)
        return tree, sapling, counted
    model = leaf_model_for(tree, leaves)
    tree = with_inputs(tree, X, model)
    task = task_for(tree, X, y, weights, by, whole=not isinstance(model, Constant))
    model.check(task)
    sapling = sapling_of(tree).dealt(task, task.rows)
    if not np.diff(sapling.spans).all():
        raise TreeDSLError(
            "some of the tree's leaves get no row of X. Give the rows that it was fitted on."
        )
    return tree, sapling, Training(task, model)


def pruned(
    tree: Tree,
    pruner: Pruner,
    X: Any = None,
    y: Any = None,
    *,
    weights: Any = None,
    by: Criterion | None = None,
    leaves: LeafModel | None = None,
) -> Tree:
    """Prune a fitted tree, by the counts in its leaves.

    Impurity is gini or variance, unless `by` says otherwise. X and y are the held-out rows for
    `reduced_error`. For any other pruner they are the training rows, from which the leaves are then
    estimated anew, as `td.refit` does.
    """
    check_role(pruner, Pruner, "pruned(tree, ...)")
    tree, sapling, evidence = _evidence(tree, X, y, weights, by, leaves, pruner.held_out > 0)
    pruner.check(tree.target)
    sapling = pruner.prune(sapling, evidence)
    schema, nodes = tree.schema, sapling.leaves()
    if isinstance(evidence, Training):
        found = evidence.model.fit(evidence.task, sapling, nodes)
    else:
        found = evidence.leaves(sapling).take(nodes)
    return assemble(schema, evidence.target, sapling, found, tree.programs.customs)


class PruningPath(NamedTuple):
    """The subtrees that cost-complexity pruning can give, from the largest to the root alone."""

    alphas: Floats  # The least alpha that gives each.
    costs: Floats
    n_leaves: Ints


def distinct_prices(prices: Floats) -> Floats:
    """Ascending from 0. Of prices that differ only by rounding, the greatest stands for all."""
    ordered = np.unique(np.append(prices, 0.0))
    return np.asarray(ordered[np.append(ordered[1:] > ordered[:-1] * (1 + ALPHA_SLACK), True)])


def pruning_path(
    tree: Tree,
    X: Any = None,
    y: Any = None,
    *,
    cost: str = "impurity",
    relative: bool = False,
    exact: bool = True,
    weights: Any = None,
    by: Criterion | None = None,
    leaves: LeafModel | None = None,
) -> PruningPath:
    """Every alpha at which `cost_complexity(alpha, ...)` cuts more. The rest is as in `pruned`."""
    pruner = CostComplexity(0, cost=cost, relative=relative, exact=exact)
    tree, sapling, evidence = _evidence(tree, X, y, weights, by, leaves, False)
    costs = costs_of(sapling, evidence, pruner.cost, pruner.relative)
    prices, inner = pruner.prices(sapling, costs), sapling.branches > 0
    alphas = distinct_prices(prices)
    steps = alphas.searchsorted(prices[inner])
    saved = (costs - np.bincount(sapling.parents[1:], costs[1:], len(costs)))[inner]
    lost = np.bincount(steps, saved, len(alphas)).cumsum()
    folded = np.bincount(steps, sapling.branches[inner] - 1, len(alphas)).cumsum().astype(np.int64)
    return PruningPath(alphas, costs[~inner].sum() + lost, tree.n_leaves - folded)
