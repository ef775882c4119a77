"""Decides which nodes the grower opens together, and which of their splits the tree keeps."""

import collections
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treedsl.kernels import queue
from treedsl.kernels.arrays import Ints
from treedsl.learn.grower import NO_SPLITS, Opened, Opener
from treedsl.strategies.finders import join
from treedsl.strategies.frontier import Splits
from treedsl.strategies.sapling import Sapling

_MOST_CANDIDATES = 1 << 20  # In one batch, which bounds its memory.
_UNLIMITED = 1 << 60
_FIRST_ROOM = 128  # Nodes a tree.


def grow(grower: Opener) -> Sapling:
    return (_in_order if grower.plan.stop.is_global else _by_level)(grower)


def _by_level(grower: Opener) -> Sapling:
    """Without a global stop every split is kept, so the order cannot matter."""
    most = max(_MOST_CANDIDATES // grower.width, 1)
    waiting = collections.deque([(grower.root, 0)])
    branches, splits, every = [], [NO_SPLITS], []
    while waiting:
        spans, depth = waiting.popleft()
        while waiting and waiting[0][1] == depth and len(spans) < most:
            spans = np.concatenate([spans, waiting.popleft()[0]])
        if len(spans) > most:
            waiting.appendleft((spans[most:], depth))
            spans = spans[:most]
        counts = np.zeros(len(spans), np.int64)
        if opened := grower.open(spans, counts + depth):
            counts[opened.which] = opened.splits.branches
            splits.append(opened.splits)
            waiting.append((opened.children, depth + 1))
        branches.append(counts)
        every.append(spans)
    return Sapling(np.concatenate(branches), join(splits), np.concatenate(every))


def _in_order(grower: Opener) -> Sapling:
    """Keep splits in the order of the queue, while they fit. Search a little ahead of need."""
    plan, n_roots = grower.plan, len(grower.root)
    leaves, nodes = (int(min(most, _UNLIMITED)) for most in plan.stop.largest)
    limits = queue.Limits(leaves, nodes, -(-grower.cells_ahead // (grower.width * n_roots)))
    known, batch = _Known(grower.root), np.arange(n_roots)
    while len(batch):
        facts = known.nodes.take(batch, 0)
        known.nodes[batch, queue.BRANCHES] = 0  # Until a split is noted.
        if opened := grower.open(facts[:, :2].copy(), facts[:, queue.DEPTH].copy()):
            known.note(batch, opened, plan.order.priorities(opened.nodes, opened.gain))
        batch = known.wanted(limits)
    return known.kept()


class _Known:
    """The nodes met so far, and their splits, as `kernels.queue` takes them."""

    def __init__(self, roots: Ints) -> None:
        self.n_roots = self.n_nodes = len(roots)
        self.nodes = np.zeros((self.n_roots * _FIRST_ROOM, queue.FACTS), np.int64)
        self.nodes[: self.n_roots, :2] = roots
        self.priorities = np.empty(len(self.nodes))
        self.found, self.n_splits = [NO_SPLITS], 0

    def note(self, batch: Ints, opened: Opened, priorities: NDArray[Any]) -> None:
        count = self.n_nodes + len(opened.children)
        if count > len(self.nodes):
            self.nodes = np.resize(self.nodes, (2 * count, queue.FACTS))
            self.priorities = np.resize(self.priorities, 2 * count)
        merits = np.ascontiguousarray(priorities, float)
        news = (opened.which, merits, opened.splits.branches, opened.children)
        queue.note(self.nodes, self.priorities, batch, *news, self.n_nodes, self.n_splits)
        self.found.append(opened.splits)
        self.n_nodes, self.n_splits = count, self.n_splits + len(merits)

    def wanted(self, limits: queue.Limits) -> Ints:
        heap, batch = np.empty(self.n_nodes, np.int64), np.empty(self.n_nodes, np.int64)
        return batch[: queue.replay(self.nodes, self.priorities, self.n_roots, limits, heap, batch)]

    def kept(self) -> Sapling:
        order, found = np.empty(self.n_nodes, np.int64), join(self.found)
        nodes = self.nodes.take(order[: queue.list_kept(self.nodes, self.n_roots, order)], 0)
        branches = nodes[:, queue.BRANCHES] * nodes[:, queue.KEPT]
        used = nodes[branches > 0, queue.SPLIT]
        splits = Splits(found.steps, found.programs.take(used, 0), found.branches[used])
        return Sapling(branches, splits, nodes[:, :2].copy())
