"""Grows several small trees at once, so that Python runs once a level for all of them.

The table is repeated, and each tree's root takes its rows from a copy of its own.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from treedsl.data.table import Table
from treedsl.data.targets import Labels, Responses, Targets
from treedsl.kernels.arrays import Floats, groups
from treedsl.kernels.ranks import Ranks
from treedsl.learn.fit import finish, solve, task_of
from treedsl.learn.grower import Grower
from treedsl.learn.schedules import grow
from treedsl.model.base import Model
from treedsl.strategies.frontier import Splits
from treedsl.strategies.learner import Learner, Wrapper, plan_of
from treedsl.strategies.problem import Problem
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.strategy import is_local

_MOST_CELLS = 2_000_000
_MOST_COPIES = 25


def stack_height(learner: Learner | Wrapper, problem: Problem) -> int:
    """How many trees to grow at once. Their random draws depend on it, so threads must not."""
    if isinstance(learner, Wrapper) or not all(map(is_local, learner.given().values())):
        return 1
    return min(max(_MOST_CELLS // problem.ranks.codes.size, 1), _MOST_COPIES)


def solve_stack(
    learner: Learner | Wrapper, problem: Problem, number: int, samples: Sequence[Floats]
) -> list[Model]:
    """A model for each of `samples`, which are weights. `number` tells this stack from others."""
    height, n_rows = stack_height(learner, problem), problem.table.n_rows
    if height == 1 or isinstance(learner, Wrapper):
        return [solve(learner, problem.for_member(number, weights)) for weights in samples]
    plan, weights = plan_of(learner), np.zeros((height, n_rows))
    weights[: len(samples)] = samples
    key = (solve_stack, height, learner.classifies)
    stack = problem.once(key, lambda whole: _repeated(whole, height, learner.classifies))
    stack = attrs.evolve(
        stack.run_by(problem.workers).for_member(0, weights.ravel()), seed=problem.seed_of(number)
    )
    task = task_of(plan, stack)
    if not task.columns:
        return [solve(learner, problem.for_member(number, weights)) for weights in samples]
    task.rows = task.rows[(task.rows // n_rows).astype(np.uint8).argsort(kind="stable")]
    ends = np.count_nonzero(weights[: len(samples)], axis=1).cumsum()
    grower = Grower(plan, task, plan.finder.prepare(task, task.columns))
    grower.root = np.column_stack([np.append(0, ends[:-1]), ends])
    whole = grow(grower)
    trees: list[Model] = []
    for _, nodes in groups(ends.searchsorted(whole.spans[:, 0], "right").astype(np.uint8)):
        branches = whole.branches[nodes]
        inner = nodes[branches > 0]
        splits = Splits(whole.splits.steps, whole.programs.take(inner, 0), whole.branches[inner])
        trees.append(finish(plan, task, Sapling(branches, splits, whole.spans.take(nodes, 0))))
    return trees


def _repeated(problem: Problem, height: int, classifies: bool) -> Problem:
    table, rows = problem.table, np.tile(np.arange(problem.table.n_rows), height)
    targets = Targets(None, len(rows))
    if classifies:
        labels = problem.targets.labels
        shares = None if labels.shares is None else labels.shares[rows]
        targets.labels = Labels(labels.target, labels.codes[rows], shares)
    else:
        responses = problem.targets.responses
        targets.responses = Responses(responses.target, responses.values[rows])
    return Problem(
        Table.of_matrix(table.schema, np.tile(table.columns, height).T),
        Ranks(np.tile(problem.ranks.codes, height), problem.ranks.distinct),
        targets,
        problem.weights[rows],
        problem.seed,
        problem.workers,
    )
