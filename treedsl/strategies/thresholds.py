"""The finder for columns that have an order."""

import threading

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.data.values import TEMPORAL, Kind
from treedsl.kernels import cuts, thresholds
from treedsl.kernels.arrays import Flags, Ints
from treedsl.kernels.steps import NUMBER
from treedsl.strategies.finders import Candidates, Finder, Search, Splits, wanted_of
from treedsl.strategies.frontier import Frontier, Task

_STYLES = {
    Kind.NUMBER: cuts.DECIMAL,
    Kind.ORDERED: cuts.LEVEL,
    Kind.BOOLEAN: cuts.TRUTH,
    **dict.fromkeys(TEMPORAL, cuts.MICROSECONDS),
}


@attrs.frozen
class Thresholds(Finder):
    """Cut a numeric, boolean, ordered or time column in two, at the exact best place."""

    exhausts = frozenset({Kind.BOOLEAN})

    def accepts(self, feature: Feature) -> bool:
        return feature.kind in _STYLES

    def prepare(self, task: Task, columns: list[int]) -> Search:
        return _Search(task, np.array(columns, np.int64))


class _Search:
    def __init__(self, task: Task, columns: Ints) -> None:
        self.task, self.columns = task, columns
        self.kernel = task.scorer.compile(thresholds.search)
        self.styles = np.array([_STYLES.get(f.kind, 0) for f in task.table.schema.features])
        self.scratch: dict[int, thresholds.Scratch] = {}

    def __call__(self, nodes: Frontier, wanted: Flags | None) -> Candidates:
        task, columns, batch = self.task, self.columns, nodes.batch()
        looked = wanted_of(wanted, columns, len(nodes))
        gains, found = np.empty(looked.shape), np.empty(looked.shape, np.int64)
        to_beat = nodes.loss + np.inf

        def search(first: int, last: int) -> None:
            thread, piece = threading.get_ident(), slice(first, last)
            if thread not in self.scratch:
                self.scratch[thread] = thresholds.scratch(len(task.rows), task.tally.width)
            self.kernel(
                batch,
                task.scorer.settings,
                self.scratch[thread],
                columns[piece],
                looked[piece],
                to_beat,
                np.empty(len(nodes)),
                gains[piece],
                found[piece],
            )

        def splits(offers: Ints, chosen: Ints) -> Splits:
            return self._write(nodes.spans.take(chosen, 0), columns[offers], found[offers, chosen])

        task.workers.share(search, len(columns), nodes.size * len(columns))
        return Candidates(columns, gains, splits)

    def _write(self, spans: Ints, columns: Ints, found: Ints) -> Splits:
        task, count = self.task, len(spans)
        steps, programs = np.empty((cuts.MOST_STEPS * count, 3)), np.empty((count, 2), np.int64)
        inexact = np.empty(count + 1, np.int64)
        n_steps, n_inexact = cuts.write_cuts(
            *task.ranks,
            task.table.layout,
            self.styles,
            task.rows,
            task.tally.weights,
            task.spare[0],
            spans,
            columns,
            found,
            steps,
            programs,
            inexact,
        )
        for step in inexact[:n_inexact].tolist():
            steps[step, NUMBER] = float(f"{steps[step, NUMBER]:.14g}")
        return Splits(steps[:n_steps].copy(), programs, np.full(count, 2))
