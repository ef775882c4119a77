"""Scores any given splits, whoever proposed them, by the task's criterion and constraints."""

from collections.abc import Callable

import numpy as np

from treedsl.kernels import levels
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.scan import EVERY, TWO_WAY
from treedsl.strategies.finders import Ask, Candidates, Search, Survey
from treedsl.strategies.frontier import Frontier, Splits, Task


def judge(nodes: Frontier, splits: Splits) -> tuple[Floats, Floats]:
    """The gain and the balance of a split for each node.

    The branches taken are just another column, which the multiway scan can score.
    """
    task, most = nodes.task, int(splits.branches.max())
    taken, batch = task.route(nodes.spans, splits), nodes.batch()
    batch.least[EVERY] = np.where(splits.branches == 2, batch.least[TWO_WAY], batch.least[EVERY])
    places = np.arange(len(task.rows), dtype=np.uint32)
    gains, balances = np.empty((2, 1, len(nodes)))
    task.scorer.compile(levels.multiway)(
        batch._replace(codes=taken[None], distinct=np.full(1, most, np.uint32), rows=places),
        task.scorer.settings,
        levels.scratch(most, task.tally.width),
        np.zeros(1, np.int64),
        np.ones(gains.shape, np.bool_),
        gains,
        balances,
        task.table.layout,
        np.empty((0, 3)),
        np.empty((0, 3), np.int64),
    )
    if not task.scorer.additive:
        exact = nodes.loss - task.scorer.costs(task.rows, nodes.spans, taken)
        return np.where(gains[0] > -np.inf, exact, -np.inf), balances[0]
    return gains[0], balances[0]


def _judge_all(nodes: Frontier, gains: Floats, splits: Callable[[Ints, Ints], Splits]) -> Floats:
    """The gains and the balances of every offer that there is."""
    found = np.stack([np.full(gains.shape, -np.inf), np.zeros(gains.shape)])
    for offer, offered in enumerate(gains > -np.inf):
        if len(which := offered.nonzero()[0]):
            proposed = splits(np.full(len(which), offer), which)
            found[0, offer, which], found[1, offer, which] = judge(nodes.take(which), proposed)
    return found


def survey_by_judging(
    nodes: Frontier, gains: Floats, splits: Callable[[Ints, Ints], Splits]
) -> Survey:
    return Survey(_judge_all(nodes, gains, splits)[1], np.zeros_like(gains))


def judged_anew(task: Task, search: Search) -> Search:
    """For a search by sums: under a criterion that is not additive, correct its gains."""

    def corrected(nodes: Frontier, ask: Ask) -> Candidates:
        found = search(nodes, ask)
        return found._replace(gains=_judge_all(nodes, found.gains, found.splits)[0])

    return search if task.scorer.additive else corrected
