"""Re-optimises each split with the rest of the tree fixed (Carreira-Perpiñán and Tavallali, 2018).

With its subtrees fixed, a node only decides which of them each row meets. So its best split is the
best stump for the rows that care, each labelled with the better branch and weighted by how much.
"""

from typing import Any, NamedTuple

import attrs
import numpy as np

from treedsl.data.schema import Classes
from treedsl.data.targets import Labels, Targets
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints
from treedsl.kernels.scan import EVERY, TIE, TWO_WAY
from treedsl.learn.fit import task_of
from treedsl.learn.grower import Grower, Opened
from treedsl.model.evaluator import Evaluator
from treedsl.model.programs import Programs, gather
from treedsl.model.routing import follow, plan_route
from treedsl.strategies.constraints import Constraint
from treedsl.strategies.criteria import Criterion, Misclassification
from treedsl.strategies.evidence import Evidence, Training
from treedsl.strategies.frontier import Frontier, Splits, Task, places_in
from treedsl.strategies.learner import Learner, Plan
from treedsl.strategies.problem import Problem
from treedsl.strategies.pruners import Pruner
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.stops import MaxDepth

_BRANCHES = Classes("branch", [0, 1])


class Parting(NamedTuple):
    which: Ints
    splits: Splits
    swapped: Flags
    gain: Floats


@attrs.frozen
class Refine(Pruner):
    is_stage = True
    moves_rows = True

    def prune(self, sapling: Sapling, evidence: Evidence) -> Sapling:
        refiner = Refiner(evidence.training(self), sapling)
        refiner.settle()
        return attrs.evolve(refiner.sapling, origins=None)


def refine() -> Learner:
    """After growth, improve each two-way split with the rest fixed, until none can be improved.

    It lowers the weight of the wrong labels, or the squared error; under `absolute_error`, that.
    The tree keeps its number of leaves and its depth.
    """
    return Learner(pruner=Refine())


class Refiner:
    def __init__(self, training: Training, sapling: Sapling) -> None:
        self.task, self.model, self.sapling = training.task, training.model, sapling
        problem = self.task.problem
        self.problem = problem if problem.ranks.codes.size else problem.ranked()
        truth = self.task.tally.truth
        self.classifies = isinstance(self.task.tally.target, Classes)
        self.unit = (
            1.0 if self.classifies else float(np.ptp(truth[self.task.rows], axis=0).max() or 1)
        )
        self.evaluator, self.losses, self.row_losses = self._fitted(sapling)

    def settle(self) -> None:
        while self.sweep():
            pass

    def sweep(self) -> bool:
        """Try each level once, from the bottom up. Say whether anything improved."""
        before = self.losses[0]
        for depth, level in reversed(list(enumerate(self.sapling.levels()))):
            for frees_leaves in (True, False):
                nodes = self._open_to_change(level, frees_leaves)
                if len(nodes) and (
                    proposal := (self._stumps if frees_leaves else self._rerouted)(nodes, depth)
                ):
                    self._adopt(*proposal)
        return bool(self.losses[0] < before)

    def _open_to_change(self, level: slice, frees_leaves: bool) -> Ints:
        sapling = self.sapling
        nodes = level.start + np.flatnonzero(
            (sapling.branches[level] == 2) & (self.losses[level] > 0)
        )
        first = sapling.first[nodes]
        is_last = (sapling.branches[first] == 0) & (sapling.branches[first + 1] == 0)
        has_models = bool(self.evaluator.leaves.models)
        return np.asarray(nodes[is_last if frees_leaves else ~is_last | has_models])

    def _row_losses(self, evaluator: Evaluator, leaves: Ints, rows: Ints) -> Floats:
        guess = evaluator.choices if self.classifies else evaluator.outputs
        return self._losses_of(guess(leaves, self.task.table, rows), rows)

    def _losses_of(self, guesses: Any, rows: Ints) -> Floats:
        task = self.task
        if self.classifies:
            return np.asarray(task.tally.doubts(rows, guesses) * task.weights[rows])
        errors = abs(guesses - task.tally.truth[rows]) / self.unit
        return np.asarray((errors ** (1 + task.scorer.additive)).sum(axis=1) * task.weights[rows])

    def _rows_of(self, nodes: Ints) -> tuple[Ints, Ints]:
        """Their rows, and the place in `nodes` of each row's node."""
        spans = self.sapling.spans[nodes]
        rows = self.task.rows[places_in(spans)].astype(np.int64)
        return rows, np.arange(len(nodes)).repeat(np.diff(spans)[:, 0])

    def _extra_losses(self, rows: Ints, nodes: Ints) -> Floats:
        """What each row would add to the loss if it went down from this node instead."""
        sapling, table = self.sapling, self.task.table
        programs = Programs(*gather(*sapling.splits[:2], self.task.customs))
        route = plan_route(programs, sapling.branches, table.schema)
        starts = np.full(table.n_rows, len(sapling) - 1)
        starts[rows] = nodes
        leaves = follow(programs, route, table, self.problem.workers, starts)[rows]
        return np.asarray(self._row_losses(self.evaluator, leaves, rows) - self.row_losses[rows])

    def _fitted(self, sapling: Sapling) -> tuple[Evaluator, Floats, Floats]:
        """Its leaves; each subtree's loss, infinite if a branch is too small; and each row's."""
        task, leaves, sizes = self.task, sapling.leaves(), np.diff(sapling.spans)[:, 0]
        # A leaf model must meet no empty node, so those borrow a row.
        filled = attrs.evolve(sapling, spans=np.where(sizes[:, None] > 0, sapling.spans, [0, 1]))
        evaluator = Evaluator(
            self.model.fit(task, filled, leaves), task.tally.target, task.table.schema
        )
        owners = np.arange(len(leaves)).repeat(sizes[leaves])
        rows = task.rows[places_in(sapling.spans[leaves])].astype(np.int64)
        own, row_losses = np.zeros((len(sapling), 2)), np.zeros(task.table.n_rows)
        row_losses[rows] = self._row_losses(evaluator, owners, rows)
        for part, amounts in enumerate((row_losses, task.weights)):
            own[leaves, part] = np.bincount(owners, amounts[rows], len(leaves))
        losses, weights = sapling.summed(own).T
        faults = np.bincount(
            sapling.parents[1:], self._too_small(filled, sizes, weights)[1:], len(sapling)
        )
        return evaluator, np.where(sapling.summed(faults) > 0, np.inf, losses), row_losses

    def _too_small(self, sapling: Sapling, sizes: Ints, weights: Floats) -> Flags:
        task, least, parents = self.task, np.zeros((3, len(sapling))), sapling.parents
        nodes = Frontier(
            task, sapling.spans, sapling.depths(), least.T, weights, weights, weights, sapling.spans
        )
        task.constraint.raise_limits(nodes, least)
        needed = np.where(sapling.branches == 2, least[TWO_WAY], least[EVERY])[parents]
        return np.asarray((sizes < task.constraint.min_rows) | (weights < needed))

    def _search(
        self,
        problem: Problem,
        by: Criterion,
        rules: Constraint,
        rows: Codes | Ints,
        sizes: Ints,
        depth: int,
    ) -> tuple[Task, Opened | None]:
        """The learner's own finder, on nodes that have these rows."""
        plan = Plan(self.task.plan.finder, by, constraint=rules, stop=MaxDepth(depth + 1))
        task, ends = task_of(plan, problem), sizes.cumsum()
        task.rows, task.customs = rows.astype(np.uint32), self.task.customs
        grower = Grower(plan, task, plan.finder.prepare(task, task.columns))
        return task, grower.open(np.column_stack([ends - sizes, ends]), np.full(len(sizes), depth))

    def _stumps(self, nodes: Ints, depth: int) -> tuple[Ints, Splits, Flags] | None:
        """For the parents of two leaves, the best split when those may change too."""
        task, spans = self.task, self.sapling.spans[nodes]
        by = Misclassification() if self.classifies else task.plan.criterion
        member = self.problem.for_member(0, self.problem.weights)
        _, opened = self._search(
            member, by, task.constraint, task.rows[places_in(spans)], np.diff(spans)[:, 0], depth
        )
        return opened and (
            nodes[opened.which],
            opened.splits,
            np.zeros(len(opened.which), np.bool_),
        )

    def _rerouted(self, nodes: Ints, depth: int) -> tuple[Ints, Splits, Flags] | None:
        """New splits, and whether each has its branches the other way round."""
        (rows, owners), taken = self._rows_of(nodes), self._branches_taken(nodes)
        extra = self._extra_losses(rows, self.sapling.first[nodes][owners] + 1 - taken)
        found = self._separated(rows, owners, np.where(taken, extra, -extra), depth)
        return found and (nodes[found.which], found.splits, found.swapped)

    def _separated(self, rows: Ints, owners: Ints, saved: Floats, depth: int) -> Parting | None:
        """Each owner's best split, when its rows save this much by taking the second branch."""
        table = self.task.table
        cares = abs(saved) > np.finfo(float).tiny
        if not cares.any():
            return None
        rows, saved, (having, sizes) = (
            rows[cares],
            saved[cares],
            np.unique(owners[cares], return_counts=True),
        )
        weights, better = np.zeros(table.n_rows), np.zeros(table.n_rows, np.uint32)
        weights[rows], better[rows] = abs(saved), saved > 0
        targets = Targets(None, table.n_rows)
        targets.labels = Labels(_BRANCHES, better)
        member = self.problem.for_member(0, weights, targets)
        task, opened = self._search(member, Misclassification(), Constraint(), rows, sizes, depth)
        if not opened:
            return None
        votes = task.tally.leaves(task.rows, opened.children).values @ np.array([-1.0, 1.0])
        first = opened.splits.branches.cumsum() - opened.splits.branches
        swapped = votes[first] > votes[first + 1]
        return Parting(having[opened.which], opened.splits, swapped, opened.gain)

    def _branches_taken(self, nodes: Ints) -> Ints:
        """By each row of these two-way nodes."""
        spans = self.sapling.spans[self.sapling.first[nodes, None] + np.arange(2)]
        return np.tile([0, 1], len(nodes)).repeat(np.diff(spans).ravel())

    def _moves_rows(self, nodes: Ints, splits: Splits, swapped: Flags) -> Flags:
        spans = self.sapling.spans[nodes]
        sizes = np.diff(spans)[:, 0]
        taken = self.task.route(spans, splits)[places_in(spans)] ^ swapped.repeat(sizes)
        return np.logical_or.reduceat(taken != self._branches_taken(nodes), sizes.cumsum() - sizes)

    def _adopt(self, nodes: Ints, splits: Splits, swapped: Flags) -> None:
        """Take those of the splits that lower the loss. On one level, they do not interact."""
        old, rows = self.sapling, self.task.rows.copy()
        taken = (splits.branches == 2) & self._moves_rows(nodes, splits, swapped)
        while taken.any():
            self.task.rows[:] = rows
            new = _with_splits(old, nodes[taken], splits, taken, swapped[taken])
            new = new.dealt(self.task, self.task.rows)
            evaluator, losses, row_losses = self._fitted(new)
            lower = losses[nodes[taken]] < self.losses[nodes[taken]] * (1 - TIE)
            if lower.all():
                if losses[0] < self.losses[0] * (1 - TIE):
                    self.sapling, self.evaluator = new, evaluator
                    self.losses, self.row_losses = losses, row_losses
                    return
                break
            taken[taken] = lower
        self.task.rows[:] = rows


def _with_splits(
    sapling: Sapling, nodes: Ints, splits: Splits, taken: Flags, swapped: Flags
) -> Sapling:
    """`nodes` are on one level, so they keep their numbers."""
    steps = np.concatenate([sapling.splits.steps, splits.steps])
    branches, first, programs = (
        sapling.branches.copy(),
        sapling.first.copy(),
        sapling.programs.copy(),
    )
    programs[nodes] = splits.programs[taken] + len(sapling.splits.steps)
    pairs = sapling.first[nodes[swapped], None] + np.arange(2)
    for array in (branches, first, programs):
        array[pairs] = array[pairs[:, ::-1]]
    grown = Sapling(sapling.branches, sapling.splits._replace(steps=steps), sapling.spans)
    return grown.relinked(branches, first, programs, sapling.spans)
