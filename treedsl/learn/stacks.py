"""Grows several small trees at once, so that Python runs once a batch for all of them.

The table is repeated, and each tree's root takes its rows from a copy of its own.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from treedsl.data.table import Table
from treedsl.data.targets import Labels, Responses, Targets
from treedsl.kernels.arrays import groups
from treedsl.kernels.ranks import Ranks
from treedsl.learn.fit import finish, task_of
from treedsl.learn.grower import Grower
from treedsl.learn.members import Grown, Member, solve_member
from treedsl.learn.schedules import grow
from treedsl.strategies.frontier import Splits
from treedsl.strategies.learner import Learner, Wrapper, plan_of
from treedsl.strategies.problem import Problem
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.strategy import is_local

_MOST_CELLS = 4_000_000
_MOST_ROWS = 120_000  # Beyond this, what the rows add falls out of the cache.
_MOST_COPIES = 25


def stack_height(learner: Learner | Wrapper, problem: Problem, n_trees: int | None = None) -> int:
    """How many trees to grow at once. Their random draws depend on it, so threads must not.

    Given `n_trees`, the stacks are about equally full.
    """
    if isinstance(learner, Wrapper) or not all(map(is_local, learner.given().values())):
        return 1
    fitting = min(_MOST_CELLS // problem.ranks.codes.size, _MOST_ROWS // problem.table.n_rows)
    most = min(max(fitting, 1), _MOST_COPIES)
    return -(-n_trees // -(-n_trees // most)) if n_trees else most


def solve_stack(
    learner: Learner | Wrapper, members: Sequence[Problem], height: int
) -> list[Member]:
    """Fit up to `height` members of one ensemble, which differ in their weights and targets."""
    if height == 1 or isinstance(learner, Wrapper):
        return [solve_member(learner, member) for member in members]
    plan, n_rows = plan_of(learner), members[0].table.n_rows
    task = task_of(plan, _stacked(members, height, learner.classifies))
    if not task.columns:
        return [solve_member(learner, member) for member in members]
    task.rows = task.rows[(task.rows // n_rows).astype(np.uint8).argsort(kind="stable")]
    ends = np.cumsum([np.count_nonzero(member.weights) for member in members])
    grower = Grower(plan, task, plan.finder.prepare(task, task.columns))
    grower.root = np.column_stack([np.append(0, ends[:-1]), ends])
    whole, fitted = grow(grower), []
    for copy, nodes in groups(ends.searchsorted(whole.spans[:, 0], "right").astype(np.uint8)):
        branches = whole.branches[nodes]
        inner = nodes[branches > 0]
        splits = Splits(whole.splits.steps, whole.programs.take(inner, 0), whole.branches[inner])
        sapling = Sapling(branches, splits, whole.spans.take(nodes, 0))
        tree = finish(plan, task, sapling)
        fitted.append(Member(tree, members[copy], Grown(sapling, task.rows, copy * n_rows)))
    return fitted


def _stacked(members: Sequence[Problem], height: int, classifies: bool) -> Problem:
    """The first member lends its seed, and its targets to any copies that are left over."""
    first = members[0]
    padded = [*members, *[first] * (height - len(members))]
    weights = np.concatenate([member.weights for member in padded])
    weights[len(members) * first.table.n_rows :] = 0
    targets = Targets(None, len(weights))
    if classifies:
        labels = [member.targets.labels for member in padded]
        codes = np.concatenate([own.codes for own in labels])
        shares = [own.shares for own in labels if own.shares is not None]
        targets.labels = Labels(labels[0].target, codes, np.concatenate(shares) if shares else None)
    else:
        values = np.concatenate([member.targets.responses.values for member in padded])
        targets.responses = Responses(first.targets.responses.target, values)
    stack = first.once((_repeated, height), lambda whole: _repeated(whole, height))
    member = stack.run_by(first.workers).for_member(0, weights, targets)
    return attrs.evolve(member, seed=first.seed)


def _repeated(problem: Problem, height: int) -> Problem:
    table = problem.table
    return Problem(
        Table.of_matrix(table.schema, np.tile(table.columns, height).T),
        Ranks(np.tile(problem.ranks.codes, height), problem.ranks.distinct),
        Targets(None, height * table.n_rows),
        np.tile(problem.weights, height),
        problem.seed,
        problem.workers,
    )
