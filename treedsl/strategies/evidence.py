"""What a pruner may ask about each node: from the training rows, or from a tree's own counts."""

import abc
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Classes, Target
from treedsl.data.targets import Labels
from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Codes, Floats
from treedsl.model.evaluator import Evaluator
from treedsl.model.leaves import Leaves
from treedsl.strategies.criteria import Criterion, Gini, Variance
from treedsl.strategies.frontier import Task, places_in
from treedsl.strategies.leaves import Constant, LeafModel
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.tallies import ClassTally


class Evidence(abc.ABC):
    """Each answer has an entry for every node, as if that were a leaf."""

    target: Target
    held: tuple[Task, Codes] | None = None  # Rows that the tree was not grown on.

    @abc.abstractmethod
    def counts(self, sapling: Sapling) -> Leaves:
        """Constant leaves."""

    def leaves(self, sapling: Sapling) -> Leaves:
        return self.counts(sapling)

    @abc.abstractmethod
    def impurity(self, sapling: Sapling) -> Floats:
        """Weight times impurity, in the user's units."""

    def errors(self, sapling: Sapling) -> Floats:
        """The weight of the rows that it gets wrong, or their squared error."""
        return _errors(self.counts(sapling), self.target)

    def training(self, pruner: object) -> "Training":
        raise TreeDSLError(f"{pruner!r} needs the training rows: td.pruned(tree, pruner, X, y).")

    def weight(self, sapling: Sapling) -> float:
        """Of all the training rows."""
        root = self.counts(sapling.cut(np.ones(len(sapling), np.bool_)))
        return float((root.values if isinstance(self.target, Classes) else root.weight).sum())

    def held_errors(self, sapling: Sapling) -> Floats:
        assert self.held is not None
        task, rows = self.held
        leaves = self.leaves(sapling)
        return _errors_on(task, leaves, self.target, rows, sapling.dealt(task, rows))


def _errors(counts: Leaves, target: Target) -> Floats:
    if isinstance(target, Classes):
        return np.asarray(np.sort(counts.values, axis=1)[:, :-1].sum(axis=1))
    return np.asarray(counts.weight * (counts.spread**2).sum(axis=1))


def _errors_on(task: Task, leaves: Leaves, target: Target, rows: Codes, sapling: Sapling) -> Floats:
    """`target` is that of the leaves: held-out rows may have more classes."""
    tally, table = task.tally, task.problem.table
    evaluator, errors = Evaluator(leaves, target, table.schema), np.zeros(len(sapling))
    for level in sapling.levels():
        spans = sapling.spans[level]
        owners = np.arange(level.start, level.stop).repeat(spans[:, 1] - spans[:, 0])
        members = rows[places_in(spans)].astype(np.int64)
        if isinstance(tally.target, Classes):
            wrong = evaluator.choices(owners, table, members) != tally.truth[members]
        else:
            wrong = ((evaluator.outputs(owners, table, members) - tally.truth[members]) ** 2).sum(1)
        errors[level] = np.bincount(owners - level.start, wrong * task.weights[members], len(spans))
    return errors


class Training(Evidence):
    def __init__(self, task: Task, model: LeafModel) -> None:
        self.task, self.model, self.target = task, model, task.tally.target

    def training(self, pruner: object) -> "Training":
        return self

    def counts(self, sapling: Sapling) -> Leaves:
        return self.task.tally.leaves(self.task.rows, sapling.spans)

    def leaves(self, sapling: Sapling) -> Leaves:
        return self.model.fit(self.task, sapling, np.arange(len(sapling)))

    def errors(self, sapling: Sapling) -> Floats:
        if isinstance(self.model, Constant) and self.task.scorer.additive:
            return super().errors(sapling)
        return _errors_on(self.task, self.leaves(sapling), self.target, self.task.rows, sapling)

    def impurity(self, sapling: Sapling) -> Floats:
        task = self.task
        if task.scorer.scored:  # A score belongs to a split, and says nothing of a leaf.
            return _class_losses(Gini(), self.target, self.counts(sapling).values)
        sums = task.tally.add_up(task.rows, sapling.spans).sums
        losses = task.scorer.node_losses(task.rows, sapling.spans, sums)
        return np.ldexp(losses, task.tally.loss_exponent)


def _class_losses(criterion: Criterion, target: Any, counts: Floats) -> Floats:
    tally = ClassTally(Labels(target, np.arange(target.width, dtype=np.uint32)), counts[0].copy())
    scorer = criterion.scorer(tally)
    return (Gini().scorer(tally) if scorer.scored else scorer).losses(counts.copy())


class Counted(Evidence):
    """A fitted tree's leaves, pooled up to every node."""

    def __init__(
        self, sapling: Sapling, leaves: Leaves, target: Target, by: Criterion | None
    ) -> None:
        self.target, self.by = target, by
        classifies = isinstance(target, Classes)
        if (
            not (leaves.weight >= 0 if classifies else leaves.weight > 0).all()
            or np.isnan(leaves.spread).any()
        ):
            raise TreeDSLError(
                "some of this tree's leaves have no counts to prune by. Use td.refit first, and "
                "td.simplify or td.collapse for any that no row reaches."
            )
        if by is not None and not (by.classifies if classifies else by == Variance()):
            raise TreeDSLError(
                f"{by!r} cannot be worked out from this tree's counts. Give X and y too."
            )
        places, is_leaf = np.zeros(len(sapling), np.int64), sapling.branches == 0
        places[is_leaf] = np.arange(len(leaves.weight))
        own = leaves.take(places)
        models = tuple(m if leaf else None for m, leaf in zip(own.models, is_leaf, strict=False))
        if classifies:
            values, weight, spread = (
                sapling.summed(own.values * is_leaf[:, None]),
                own.weight,
                own.spread,
            )
        else:
            values, weight, spread = _pool_moments(sapling, own, is_leaf)
        smoothing = np.where(is_leaf, own.smoothing, own.smoothing.max())
        self._pooled = Leaves(values, weight, spread, smoothing, models)

    def leaves(self, sapling: Sapling) -> Leaves:
        return self._pooled if sapling.origins is None else self._pooled.take(sapling.origins)

    def counts(self, sapling: Sapling) -> Leaves:
        return attrs.evolve(self.leaves(sapling), models=())

    def impurity(self, sapling: Sapling) -> Floats:
        if isinstance(self.target, Classes):
            return _class_losses(self.by or Gini(), self.target, self.counts(sapling).values)
        return self.errors(sapling)


def _pool_moments(sapling: Sapling, own: Leaves, is_leaf: Any) -> tuple[Floats, Floats, Floats]:
    """Squares are taken about each parent's mean, so that nothing large cancels."""
    leaf, origin = is_leaf[:, None], own.values[0]
    weight = sapling.summed(own.weight * is_leaf)[:, None]
    means = origin + sapling.summed((own.values - origin) * weight * leaf) / weight
    means = np.where(leaf, own.values, means + 0.0)
    squares = own.spread**2 * weight * leaf
    np.add.at(squares, sapling.parents, weight * (means - means[sapling.parents]) ** 2)
    spread = np.where(leaf, own.spread, np.sqrt(sapling.summed(squares) / weight))
    return means, weight[:, 0].copy(), spread
