"""Searches by histogram where that is quicker, and keeps the histograms that children will need."""

import math
import threading
from typing import Any

import numpy as np

from treedsl.kernels import histograms
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints
from treedsl.kernels.histograms import BLOCK, Found
from treedsl.kernels.ranks import Ranks
from treedsl.kernels.scan import Batch
from treedsl.strategies.frontier import Frontier, Task

_MOST_BYTES = 1 << 26
# Rough times of a cell in each scan, and of a bin of a histogram, in nanoseconds.
_SORTED, _COUNTED, _SCANNED, _A_LANE = 3.5, 1.0, 1.5, 0.4


class Histograms:
    """`key` tells these `ranks` from others of the same problem."""

    def __init__(self, task: Task, ranks: Ranks, columns: Ints, key: Any) -> None:
        self.task, self.ranks, self.columns = task, ranks, columns
        self.key = (Histograms, key, columns.tobytes())
        self.blocks = -(-len(columns) // BLOCK)
        lanes, bins = histograms.lanes_for(task.tally.width), int(ranks.distinct[columns].max()) + 1
        self.shape = (self.blocks * BLOCK, bins, lanes)
        self.n_slots = min(_MOST_BYTES // (8 * self.shape[0] * bins * lanes), 256)
        self.steady = task.tally.is_steady(packed=task.scorer.symmetric)
        # What a node's histogram costs beyond its rows, in the time that those would take.
        self.overhead = bins * (_SCANNED + _A_LANE * lanes)
        self.sorted = _SORTED * (2 if self.steady else 1)  # Its descendants would pay too.
        self.kept: dict[tuple[int, int], int] = {}
        self.free: list[int] = []

    def suits(self, nodes: Frontier, wanted: Flags | None) -> bool:
        cells = float(nodes.size if wanted is None else (wanted @ nodes.n_rows).sum() / len(wanted))
        counted = nodes.size * _COUNTED * (0.5 if self.kept else 1)
        return self.n_slots > 0 and counted + self.overhead * len(nodes) < cells * self.sorted

    def search(self, nodes: Frontier, batch: Batch, wanted: Flags, need: int) -> Found:
        task, problem = self.task, self.task.problem
        words = problem.once(self.key, lambda _: self._packed())
        key = (*self.key, self.shape, threading.get_ident())
        pool, user = problem.once(
            key, lambda _: (_aligned((self.n_slots, *self.shape)), [self.kept.copy()])
        )
        if user[0] is not self.kept:  # Another search has written over whatever this one kept.
            self.kept = user[0] = {}
            self.free = list(range(self.n_slots - 1, 0, -1))  # Slot 0 is for those not kept.
        found = Found(
            np.empty(wanted.shape), np.empty(wanted.shape, np.int64), np.empty((*wanted.shape, 4))
        )
        kernel, (plan, rows) = (
            task.scorer.compile(histograms.search),
            self._plan(nodes),
        )

        def work(first: int, last: int) -> None:
            scratch = histograms.scratch(task.tally.width, len(nodes))
            kernel(
                batch,
                task.scorer.settings,
                words,
                pool,
                plan,
                self.columns,
                first,
                last,
                wanted,
                need,
                scratch,
                found,
            )

        cells = (rows + self.overhead * len(nodes)) * len(self.columns) * _COUNTED / _SORTED
        problem.workers.share(work, self.blocks, int(cells))
        return found

    def _packed(self) -> Codes:
        words = np.zeros((self.blocks, self.task.table.n_rows), np.uint32)
        histograms.pack(self.ranks.codes, self.columns, words)
        return words

    def _plan(self, nodes: Frontier) -> tuple[Ints, int]:
        """The steps that make each node's histogram, and the number of rows that they add up."""
        searched = {start: node for node, start in enumerate(nodes.spans[:, 0].tolist())}
        waiting = [(start, end) for start, end in reversed(nodes.tallied.tolist())]
        steps, rows = [], 0
        while waiting:
            small = large = waiting.pop()
            parent = None
            if waiting and waiting[-1][0] == small[1]:
                parent = self.kept.pop((small[0], waiting[-1][1]), None)
            if parent is not None:
                large = waiting.pop()
                if large[1] - large[0] < small[1] - small[0]:
                    small, large = large, small
                if large[0] not in searched:
                    self.free.append(parent)
                    parent = None
            if parent is None and small[0] not in searched:
                continue
            slot = self.free.pop() if self.steady and self.free and small[0] in searched else 0
            steps.append((searched.get(small[0], -1), slot, -1, *small))
            rows += small[1] - small[0]
            if slot:
                self.kept[small] = slot
            if parent is not None:
                steps.append((searched[large[0]], parent, slot, *large))
                self.kept[large] = parent
        return np.array(steps), rows


def _aligned(shape: tuple[int, ...]) -> Floats:
    """So that no bin straddles two lines of the cache."""
    room = np.empty(math.prod(shape) + 8)
    return room[-room.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)
