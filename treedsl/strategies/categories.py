"""The finders for columns of levels."""

import threading
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.data.values import Kind
from treedsl.kernels import levels, subsets
from treedsl.kernels.arrays import Flags, Ints
from treedsl.strategies.finders import Candidates, Finder, Search, Splits, wanted_of
from treedsl.strategies.frontier import Frontier, Task
from treedsl.strategies.strategy import flag, whole_number

_UNORDERED = frozenset({Kind.CATEGORY, Kind.BOOLEAN})
_NO_STEPS, _NO_PROGRAMS = np.empty((0, 3)), np.empty((0, 3), np.int64)


@attrs.frozen
class Subsets(Finder):
    """Send some levels of a category one way, and the rest the other.

    Exact for two classes and for one numeric target. Otherwise, and when branches have a least
    size, exact in nodes with up to `exhaustive` levels and a bounded search beyond.
    """

    exhausts = frozenset({Kind.BOOLEAN})
    exhaustive: int = whole_number(0, 20, default=10, kw_only=True)

    def accepts(self, feature: Feature) -> bool:
        return feature.kind in _UNORDERED

    def prepare(self, task: Task, columns: list[int]) -> Search:
        def scratch(most_levels: int) -> subsets.Scratch:
            return subsets.scratch(most_levels, task.tally.width, self.exhaustive)

        return _Search(task, columns, subsets.subsets, scratch)


@attrs.frozen
class Multiway(Finder):
    """A branch for each level. With `numbers`, each number or time counts as a level too."""

    numbers: bool = flag(default=False, kw_only=True)

    def accepts(self, feature: Feature) -> bool:
        return self.numbers or feature.kind in _UNORDERED or feature.kind is Kind.ORDERED

    def prepare(self, task: Task, columns: list[int]) -> Search:
        def scratch(most_levels: int) -> levels.Levels:
            return levels.scratch(most_levels, task.tally.width)

        return _Search(task, columns, levels.multiway, scratch)


class _Search:
    """Scores all columns, then runs the kernel again on the chosen ones to spell their splits."""

    def __init__(
        self, task: Task, columns: list[int], kernel: Any, scratch: Callable[[int], Any]
    ) -> None:
        self.task, self.columns = task, np.array(columns, np.int64)
        self.kernel = task.scorer.compile(kernel)
        self.n_levels = task.ranks.distinct[columns]
        self.new_scratch = scratch
        self.scratch: dict[int, Any] = {}

    def _run(self, nodes: Frontier, piece: slice, looked: Flags, gains: Any, *out: Any) -> int:
        thread = threading.get_ident()
        if thread not in self.scratch:
            self.scratch[thread] = self.new_scratch(int(self.n_levels.max()))
        n_steps: int = self.kernel(
            nodes.batch(),
            self.task.scorer.settings,
            self.scratch[thread],
            self.columns[piece],
            looked[piece],
            gains[piece],
            self.task.table.layout,
            *out,
        )
        return n_steps

    def __call__(self, nodes: Frontier, wanted: Flags | None) -> Candidates:
        looked = wanted_of(wanted, self.columns, len(nodes))
        gains = np.empty(looked.shape)

        def search(first: int, last: int) -> None:
            self._run(nodes, slice(first, last), looked, gains, _NO_STEPS, _NO_PROGRAMS)

        def splits(offers: Ints, chosen: Ints) -> Splits:
            picked = np.zeros(looked.shape, np.bool_)
            picked[offers, chosen] = True
            room = np.minimum(self.n_levels[offers], nodes.n_rows[chosen]).sum() + 3 * len(chosen)
            steps, programs = np.empty((room, 3)), np.empty((len(nodes), 3), np.int64)
            n_steps = self._run(nodes, slice(None), picked, np.empty_like(gains), steps, programs)
            return Splits(steps[:n_steps].copy(), programs[chosen, :2], programs[chosen, 2])

        self.task.workers.share(search, len(self.columns), nodes.size * len(self.columns))
        return Candidates(self.columns, gains, splits)
