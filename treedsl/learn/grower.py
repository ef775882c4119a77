"""The one grower. It opens nodes in batches, so Python runs once a level and not once a node."""

from typing import NamedTuple

import numpy as np

from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.steps import partition
from treedsl.strategies.finders import Search, Splits
from treedsl.strategies.frontier import Frontier, Task
from treedsl.strategies.learner import Plan

NO_SPLITS = Splits(np.empty((0, 3)), np.empty((0, 2), np.int64), np.empty(0, np.int64))


class Opened(NamedTuple):
    """Those nodes of a batch that can be split."""

    which: Ints  # Their places in the batch.
    nodes: Frontier
    gain: Floats
    splits: Splits
    children: Ints  # [child, 2]: spans, in the order of their parents


class Grower:
    def __init__(self, plan: Plan, task: Task, search: Search) -> None:
        self.plan, self.task, self.search = plan, task, search

    def open(self, spans: Ints, depth: Ints) -> Opened | None:
        """Find each node's split, and group its rows by branch. None if all must be leaves."""
        plan = self.plan
        nodes, mixed = self.task.frontier(spans, depth)
        live = (mixed > plan.stop.stops(nodes)).nonzero()[0]
        if len(live) == 0:
            return None
        nodes = nodes.take(live)
        candidates = self.search(nodes, None)
        if not candidates.gains.max() < np.inf:
            raise TreeDSLError(
                f"{plan.criterion!r} returned NaN or infinity. It must give a finite number for "
                "any class weights, zeros included: look for 0 * log(0) or a division by zero."
            )
        offers = plan.chooser.choose(nodes, candidates)
        gain = candidates.gains[offers, np.arange(len(live))]
        chosen = ((gain > -np.inf) & plan.constraint.admits(nodes, gain)).nonzero()[0]
        if len(chosen) == 0:
            return None
        if len(chosen) < len(live):
            live, nodes, gain, offers = (
                live[chosen],
                nodes.take(chosen),
                gain[chosen],
                offers[chosen],
            )
        splits = candidates.splits(offers, chosen)
        return Opened(live, nodes, gain, splits, self._partition(nodes.spans, splits))

    def _partition(self, spans: Ints, splits: Splits) -> Ints:
        children = np.empty((splits.branches.sum(), 2), np.int64)
        stack = np.empty(len(splits.steps), np.bool_)
        task = self.task
        partition(*splits, task.table.layout, spans, task.rows, task.spare, stack, children)
        return children
