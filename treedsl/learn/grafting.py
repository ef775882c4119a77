"""Moves leaves to where they help, which refining the splits of a fixed shape cannot do.

A leaf can be added above any node, by a split that draws off some of its rows, and taken from any
two-way split, whose other branch then gets all the rows.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.kernels.scan import TIE
from treedsl.learn.refining import Refiner
from treedsl.strategies.evidence import Evidence
from treedsl.strategies.learner import Learner
from treedsl.strategies.pruners import Pruner
from treedsl.strategies.sapling import Sapling

_MOST_CLASSES = 4  # That one round's new leaves may have. Each costs a search of every level.


@attrs.frozen
class Graft(Pruner):
    is_stage = True
    moves_rows = True

    def prune(self, sapling: Sapling, evidence: Evidence) -> Sapling:
        grafter, size = _Grafter(evidence.training(self), sapling), len(sapling.leaves())
        task = grafter.task
        # A builder's depth is its own setting, and not a stop.
        depth_limit = sapling.depths()[-1] if task.plan.builder else task.plan.stop.depth_limit
        grafter.settle()
        while True:
            best, rows, loss = grafter.sapling, task.rows.copy(), grafter.losses[0]
            if not grafter.move_leaves(size, depth_limit) or grafter.losses[0] >= loss * (1 - TIE):
                task.rows[:] = rows
                return attrs.evolve(best, origins=None)


def graft() -> Learner:
    """As `refine`, and also move leaves to where they help, for as long as that lowers the loss.

    The tree gains no leaves, but it may get deeper, within `max_depth`.
    """
    return Learner(pruner=Graft())


class _Shoot(NamedTuple):
    """A split to put above a node, and which of its two branches is the new leaf."""

    gain: float
    node: int
    steps: Floats
    branch: int


class _Grafter(Refiner):
    def move_leaves(self, size: int, depth_limit: float) -> bool:
        """Add leaves, then go back to `size`. False if none gains, or a constraint fails."""
        shoots = self._best_shoots(-(-size // 2), depth_limit)
        if not shoots:
            return False
        self._add(shoots)
        if not self._shed(size + len(shoots)):
            return False
        self.sweep()
        if not self._shed(size):
            return False
        self.settle()
        return True

    def _best_shoots(self, count: int, depth_limit: float) -> list[_Shoot]:
        """At most one for each node."""
        (starts, ends), depths = self.sapling.spans.T, self.sapling.depths()
        chosen: dict[int, _Shoot] = {}
        for shoot in sorted(self._shoots(), key=lambda shoot: -shoot.gain):
            if len(chosen) == count or shoot.gain <= TIE * self.losses[0]:
                break
            below = (starts >= starts[shoot.node]) & (ends <= ends[shoot.node])
            if shoot.node not in chosen and depths[below].max() < depth_limit:
                chosen[shoot.node] = shoot
                depths += below
        return list(chosen.values())

    def _shoots(self) -> Iterator[_Shoot]:
        guesses = self._guesses()
        for depth, level in enumerate(self.sapling.levels()):
            rows, owners = self._rows_of(nodes := np.arange(level.start, level.stop))
            for guess in guesses:
                saved = self.row_losses[rows] - self._losses_of(guess, rows)
                if found := self._separated(rows, owners, saved, depth):
                    for which, program, branches, swapped, gain in zip(
                        found.which, *found.splits[1:], found.swapped, found.gain, strict=True
                    ):
                        if branches == 2:
                            steps = found.splits.steps[slice(*program)]
                            yield _Shoot(gain, nodes[which], steps, int(not swapped))

    def _guesses(self) -> Any:
        """What a new leaf might predict, until it is fitted."""
        rows = self.task.rows
        truth = self.task.tally.truth[rows]
        if not self.classifies:
            return np.quantile(truth, [0.1, 0.5, 0.9], axis=0, method="lower")
        missed = np.bincount(truth, self.row_losses[rows])
        return (-missed).argsort(kind="stable")[: min(np.count_nonzero(missed), _MOST_CLASSES)]

    def _add(self, shoots: list[_Shoot]) -> None:
        steps, first = self.sapling.splits.steps, len(self.sapling)
        links = np.pad(_links(self.sapling), ((0, 2 * len(shoots)), (0, 0)))
        for _, node, own, branch in shoots:
            links[first + 1 - branch] = links[node]
            links[node] = 2, first, len(steps), len(steps) + len(own)
            steps, first = np.concatenate([steps, own]), first + 2
        self._relink(links, steps)

    def _shed(self, size: int) -> bool:
        """Remove leaves that are too small, then those least missed. Say if that was enough."""
        while True:
            old, leaves = self.sapling, self.sapling.leaves()
            surplus, leaves = len(leaves) - size, leaves[old.branches[old.parents[leaves]] == 2]
            parents = old.parents[leaves]
            siblings = 2 * old.first[parents] + 1 - leaves
            going = self._starved()[leaves].nonzero()[0]
            if not len(going):
                if surplus <= 0 or not len(leaves):
                    return bool(surplus <= 0 and self.losses[0] < np.inf)
                rows, owners = self._rows_of(leaves)
                costs = np.bincount(owners, self._extra_losses(rows, siblings[owners]))
                # A few at a time, since each removal changes what the others cost.
                going = costs.argsort(kind="stable")[: -(-surplus // 4)]
            links = _links(old)
            # From the bottom up, and of two sibling leaves only the first to go.
            for one in going[np.unique(parents[going], return_index=True)[1]][::-1]:
                links[parents[one]] = links[siblings[one]]
            self._relink(links, old.splits.steps)

    def _starved(self) -> Flags:
        sapling, leaves = self.sapling, self.sapling.leaves()
        (rows, owners), weights = self._rows_of(leaves), np.zeros(len(sapling))
        weights[leaves] = np.bincount(owners, self.task.weights[rows], len(leaves))
        return self._too_small(sapling, np.diff(sapling.spans)[:, 0], sapling.summed(weights))

    def _relink(self, links: Ints, steps: Floats) -> None:
        old, spans = self.sapling, np.zeros((len(links), 2), np.int64)
        new = Sapling(old.branches, old.splits._replace(steps=steps), old.spans)
        new = new.relinked(links[:, 0], links[:, 1], links[:, 2:], spans)
        self.sapling = new.dealt(self.task, self.task.rows)
        self.evaluator, self.losses, self.row_losses = self._fitted(self.sapling)


def _links(sapling: Sapling) -> Ints:
    """[node, 4]: its number of branches, its first child, and the two ends of its program."""
    return np.column_stack([sapling.branches, sapling.first, sapling.programs])
