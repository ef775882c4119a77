"""The finders for columns of levels."""

import threading
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.data.values import Kind
from treedsl.kernels import levels, subsets
from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.kernels.scan import EVERY_BEST, Batch
from treedsl.strategies.finders import Ask, Candidates, Finder, Search, Survey
from treedsl.strategies.frontier import Frontier, Splits, Task
from treedsl.strategies.judging import judged_anew, survey_by_judging
from treedsl.strategies.strategy import flag, whole_number

_UNORDERED = frozenset({Kind.CATEGORY, Kind.BOOLEAN})
_NOTHING, _NO_PROGRAMS = np.empty((0, 3)), np.empty((0, 3), np.int64)


@attrs.frozen
class Subsets(Finder):
    """Send some levels of a category one way, and the rest the other.

    Exact for two classes and for one numeric target. Otherwise, and when branches have a least
    size, exact in nodes with up to `exhaustive` levels and a bounded search beyond. Under
    `absolute_error` it takes the split that is best by variance, which may not be the very best.
    """

    local = True
    exhausts = frozenset({Kind.BOOLEAN})
    exhaustive: int = whole_number(0, 20, default=10, kw_only=True)

    def accepts(self, feature: Feature) -> bool:
        return feature.kind in _UNORDERED

    def prepare(self, task: Task, columns: list[int]) -> Search:
        def scratch(most_levels: int) -> subsets.Scratch:
            return subsets.scratch(most_levels, task.tally.width, self.exhaustive)

        return judged_anew(task, _Search(task, columns, subsets.subsets, scratch))


@attrs.frozen
class Multiway(Finder):
    """A branch for each level. With `numbers`, each number or time counts as a level too."""

    local = True
    exhausts = frozenset({Kind.BOOLEAN})
    numbers: bool = flag(default=False, kw_only=True)

    def accepts(self, feature: Feature) -> bool:
        return self.numbers or feature.kind in _UNORDERED or feature.kind is Kind.ORDERED

    def prepare(self, task: Task, columns: list[int]) -> Search:
        def scratch(most_levels: int) -> levels.Levels:
            return levels.scratch(most_levels, task.tally.width)

        return judged_anew(task, _Search(task, columns, levels.multiway, scratch))


class _Search:
    """Scores all columns, then runs the kernel again on the chosen ones to spell their splits."""

    def __init__(
        self, task: Task, columns: list[int], kernel: Any, scratch: Callable[[int], Any]
    ) -> None:
        self.task, self.columns = task, np.array(columns, np.int64)
        self.kernel = task.scorer.compile(kernel)
        self.balances = kernel is levels.multiway
        self.n_levels = task.ranks.distinct[columns]
        self.new_scratch = scratch
        self.scratch: dict[int, Any] = {}

    def _run(
        self, batch: Batch, piece: slice, looked: Flags, gains: Floats, balances: Floats, *out: Any
    ) -> int:
        thread = threading.get_ident()
        if thread not in self.scratch:
            self.scratch[thread] = self.new_scratch(int(self.n_levels.max()))
        n_steps: int = self.kernel(
            batch,
            self.task.scorer.settings,
            self.scratch[thread],
            self.columns[piece],
            looked[piece],
            gains[piece],
            balances[piece],
            self.task.table.layout,
            *out,
        )
        return n_steps

    def __call__(self, nodes: Frontier, ask: Ask) -> Candidates:
        looked, batch = ask.of(self.columns, nodes), nodes.batch()
        gains = np.empty(looked.shape)
        balances = np.zeros(looked.shape) if self.balances and ask.need == EVERY_BEST else _NOTHING

        def search(first: int, last: int) -> None:
            self._run(batch, slice(first, last), looked, gains, balances, _NOTHING, _NO_PROGRAMS)

        def splits(offers: Ints, chosen: Ints) -> Splits:
            picked = np.zeros(looked.shape, np.bool_)
            picked[offers, chosen] = True
            room = np.minimum(self.n_levels[offers], nodes.n_rows[chosen]).sum() + 3 * len(chosen)
            steps, programs = np.empty((room, 3)), np.empty((len(nodes), 3), np.int64)
            n_steps = self._run(
                batch, slice(None), picked, np.empty_like(gains), _NOTHING, steps, programs
            )
            return Splits(steps[:n_steps].copy(), programs[chosen, :2], programs[chosen, 2])

        def survey() -> Survey:
            if len(balances):
                return Survey(balances, np.zeros_like(gains))
            return survey_by_judging(nodes, gains, splits)

        self.task.problem.workers.share(search, len(self.columns), nodes.size * len(self.columns))
        return Candidates(self.columns, gains, splits, survey)
