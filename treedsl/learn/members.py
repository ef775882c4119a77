"""One model of an ensemble, with what growth found out about its rows."""

from typing import Any, NamedTuple

import numpy as np

from treedsl.data.table import recoded
from treedsl.kernels.arrays import Codes
from treedsl.kernels.tally import mark_spans
from treedsl.learn.fit import finish, raise_sapling, task_of
from treedsl.model.base import Model
from treedsl.model.tree import Tree
from treedsl.strategies.learner import Learner, Wrapper, plan_of
from treedsl.strategies.problem import Problem
from treedsl.strategies.sapling import Sapling


class Grown(NamedTuple):
    sapling: Sapling
    rows: Codes  # [place]
    first_row: int = 0  # Where the table begins, in a stack of copies.


class Member(NamedTuple):
    model: Model
    problem: Problem
    grown: Grown | None = None

    def guesses(self) -> Any:
        """For the problem's rows, which growth may already have sorted by leaf."""
        model, table = self.model, self.problem.table
        if self.grown and isinstance(model, Tree):
            sapling, rows, first = self.grown
            if np.ptp(sapling.spans[0]) == table.n_rows and not model.leaves.models:
                reached = np.empty(first + table.n_rows, np.int64)
                mark_spans(rows, sapling.spans[sapling.leaves()], reached)
                guess = model.evaluator.choices if model.classes else model.evaluator.outputs
                return guess(reached[first:], table)
        return model.guesses(recoded(table, model), self.problem.workers)


def solve_member(learner: Learner | Wrapper, problem: Problem) -> Member:
    if isinstance(learner, Wrapper):
        return Member(learner.fit(problem), problem)
    task = task_of(plan := plan_of(learner), problem)
    tree = finish(plan, task, sapling := raise_sapling(plan, task))
    return Member(tree, problem, Grown(sapling, task.rows))
