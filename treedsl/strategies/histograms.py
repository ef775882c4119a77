"""Searches by histogram where that is quicker, and keeps the histograms that children will need."""

import functools
import math
import threading
from typing import Any

import attrs
import numpy as np

from treedsl.kernels import histograms
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints
from treedsl.kernels.histograms import BLOCK, Found
from treedsl.kernels.ranks import Ranks
from treedsl.kernels.scan import Batch
from treedsl.kernels.shelf import Shelf, empty_shelf, plan_steps
from treedsl.strategies.frontier import Frontier, Task

_MOST_BYTES = 1 << 26
# Rough times of a cell in each scan, and of a bin of a histogram, in nanoseconds.
_SORTED, _COUNTED, _SCANNED, _A_LANE = 3.5, 1.0, 1.5, 0.4


@attrs.define(eq=False)
class _Room:
    """What the trees that one thread grows from a problem use in turn."""

    words: Codes
    pool: Floats
    shelf: Shelf | None = None  # Of the search that last wrote to the pool.
    scratch: dict[int, histograms.Scratch] = attrs.Factory(dict)  # By a piece's first block.


class Histograms:
    """`key` tells these `ranks` from others of the same problem."""

    def __init__(self, task: Task, ranks: Ranks, columns: Ints, key: Any) -> None:
        self.task, self.ranks, self.columns = task, ranks, columns
        self.key = (Histograms, key, columns.tobytes())
        self.blocks = -(-len(columns) // BLOCK)
        lanes, bins = histograms.lanes_for(task.tally.width), int(ranks.distinct[columns].max()) + 1
        self.shape = (self.blocks * BLOCK, bins, lanes)
        self.n_slots = min(_MOST_BYTES // (8 * self.shape[0] * bins * lanes), 1024)
        self.steady = task.tally.is_steady(packed=task.scorer.symmetric)
        # What a node's histogram costs beyond its rows, in the time that those would take.
        self.overhead = bins * (_SCANNED + _A_LANE * lanes)
        self.sorted = _SORTED * (2 if self.steady else 1)  # Its descendants would pay too.
        self.kernel = task.scorer.compile(histograms.search)
        self.shelf: Shelf | None = None

    def suits(self, nodes: Frontier, wanted: Flags | None) -> bool:
        cells = float(nodes.size if wanted is None else (wanted @ nodes.n_rows).sum() / len(wanted))
        counted = nodes.size * _COUNTED * (0.5 if self.shelf and self.steady else 1)
        return self.n_slots > 0 and counted + self.overhead * len(nodes) < cells * self.sorted

    def search(self, nodes: Frontier, batch: Batch, wanted: Flags, need: int) -> Found:
        task, room, shape = self.task, self._room, wanted.shape
        if self.shelf is None or room.shelf is not self.shelf:  # Another search has used the pool.
            n_slots = self.n_slots if self.steady else 1
            self.shelf = room.shelf = empty_shelf(task.table.n_rows, n_slots)
        found = Found(np.empty(shape), np.empty(shape, np.int64), np.empty((*shape, 4)))
        plan = np.empty((len(nodes.tallied), 5), np.int64)
        n_steps, rows = plan_steps(nodes.tallied, nodes.spans, self.shelf, plan)
        given = (batch, task.scorer.settings, room.words, room.pool, plan[:n_steps], self.columns)

        def work(first: int, last: int) -> None:
            if first not in room.scratch:
                room.scratch[first] = histograms.scratch(task.tally.width)
            to_beat = np.empty(shape[1])
            self.kernel(*given, first, last, wanted, need, room.scratch[first], to_beat, found)

        cells = (rows + self.overhead * shape[1]) * shape[0] * _COUNTED / _SORTED
        task.problem.workers.share(work, self.blocks, int(cells))
        return found

    @functools.cached_property
    def _room(self) -> _Room:
        problem = self.task.problem
        words = problem.once(self.key, lambda _: self._packed())
        key = (*self.key, self.shape, self.task.tally.width, threading.get_ident())
        return problem.once(key, lambda _: _Room(words, _aligned((self.n_slots, *self.shape))))

    def _packed(self) -> Codes:
        words = np.zeros((self.blocks, self.task.table.n_rows), np.uint32)
        histograms.pack(self.ranks.codes, self.columns, words)
        return words


def _aligned(shape: tuple[int, ...]) -> Floats:
    """So that no bin straddles two lines of the cache."""
    room = np.empty(math.prod(shape) + 8)
    return room[-room.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)
