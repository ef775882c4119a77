"""The one grower. It opens nodes in batches, so Python runs once a level and not once a node."""

from typing import NamedTuple, Protocol

import numpy as np

from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats, Ints
from treedsl.strategies.finders import Ask, Candidates, Search
from treedsl.strategies.frontier import Frontier, Splits, Task
from treedsl.strategies.learner import Plan

NO_SPLITS = Splits(np.empty((0, 3)), np.empty((0, 2), np.int64), np.empty(0, np.int64))


class Opened(NamedTuple):
    """Those nodes of a batch that can be split."""

    which: Ints  # Their places in the batch.
    nodes: Frontier
    gain: Floats
    splits: Splits
    children: Ints  # [child, 2]: spans, in the order of their parents


class Opener(Protocol):
    """What a schedule needs of a grower."""

    plan: Plan
    root: Ints  # [tree, 2]: its span
    width: int
    cells_ahead: int  # How much to search ahead of need.

    def open(self, spans: Ints, depth: Ints) -> Opened | None: ...


class Grower:
    cells_ahead = 100_000  # Searching so many takes about as long as the Python around a batch.

    def __init__(self, plan: Plan, task: Task, search: Search) -> None:
        self.plan, self.task, self.search = plan, task, search
        self.root, self.width = np.array([[0, len(task.rows)]]), len(task.table.layout)
        self.depth_limit = plan.stop.depth_limit

    def open(self, spans: Ints, depth: Ints) -> Opened | None:
        """Find each node's split, and group its rows by branch. None if all must be leaves."""
        plan = self.plan
        if depth[0] >= self.depth_limit and depth.min() >= self.depth_limit:
            return None
        nodes, mixed = self.task.frontier(spans, depth)
        live = (mixed & (nodes.n_rows >= 2 * plan.constraint.min_rows)).nonzero()[0]
        nodes = nodes.take(live)
        for rule in (plan.stop.stops, plan.leaves.exact):
            if len(live) and (stopped := rule(nodes)) is not False:
                going = np.logical_not(stopped).nonzero()[0]
                live, nodes = live[going], nodes.take(going)
        if len(live) == 0:
            return None
        candidates, offers = plan.chooser.choose(nodes, self._search)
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
        children = self.task.partition(nodes.spans, splits, self.task.rows)
        plan.constraint.pass_on(nodes, splits, children)
        return Opened(live, nodes, gain, splits, children)

    def _search(self, nodes: Frontier, ask: Ask) -> Candidates:
        candidates = self.search(nodes, ask)
        if not np.maximum.reduce(candidates.gains, None) < np.inf:
            raise TreeDSLError(
                f"{self.plan.criterion!r} returned NaN or infinity. It must give a finite number "
                "for any weights, zeros included: look for 0 * log(0) or a division by zero."
            )
        return candidates
