"""The finders for columns that have an order."""

import threading
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Feature, Schema
from treedsl.data.values import TEMPORAL, Kind
from treedsl.kernels import cuts, draws
from treedsl.kernels.arrays import Flags, Floats, Ints, filled
from treedsl.kernels.histograms import MOST_RANKS
from treedsl.kernels.scan import Batch
from treedsl.kernels.steps import NUMBER
from treedsl.kernels.surveys import survey_cuts
from treedsl.strategies.bins import bins_of
from treedsl.strategies.finders import Ask, Candidates, Finder, Search, Survey
from treedsl.strategies.frontier import Frontier, Splits, Task
from treedsl.strategies.histograms import Histograms
from treedsl.strategies.judging import judged_anew
from treedsl.strategies.strategy import whole_number

_STYLES = {
    Kind.NUMBER: cuts.DECIMAL,
    Kind.ORDERED: cuts.LEVEL,
    Kind.BOOLEAN: cuts.TRUTH,
    **dict.fromkeys(TEMPORAL, cuts.MICROSECONDS),
}
_FEWEST_TO_COUNT = 2_000  # Rows. With fewer, a second scan is not worth compiling.
_NO_ENDS, _NO_SIDES = np.empty((0, 0, 2)), np.empty((0, 4))


class _Cutter(Finder):
    local = True
    __slots__ = ()
    exhausts = frozenset({Kind.BOOLEAN})
    keeps_order = True

    def accepts(self, feature: Feature) -> bool:
        return feature.kind in _STYLES


@attrs.frozen
class Thresholds(_Cutter):
    """Cut a numeric, boolean, ordered or time column in two, at the exact best place.

    With `bins`, only between that many groups of values, each with about as many training rows.
    A threshold is then midway between the nearest two groups that the node has rows in.
    """

    bins: int | None = whole_number(2, 65_535, default=None, kw_only=True)

    def prepare(self, task: Task, columns: list[int]) -> Search:
        most = self.bins
        if most is None:
            few = task.ranks.distinct[columns].max() <= MOST_RANKS and task.scorer.additive
            if not few or task.table.n_rows < _FEWEST_TO_COUNT:
                return BestCuts(task, columns)
            most = MOST_RANKS  # That keeps every value, and lets nodes be searched by histogram.
        return _BinCuts(task, columns, most)


@attrs.frozen
class RandomThresholds(_Cutter):
    """Try one cut a column, drawn evenly between its extremes at the node (Geurts et al., 2006).

    Like any threshold, it is then written midway between the values on either side.
    """

    def prepare(self, task: Task, columns: list[int]) -> Search:
        return judged_anew(task, _RandomCuts(task, columns))


def _styles(schema: Schema) -> Ints:
    return np.array([_STYLES.get(feature.kind, 0) for feature in schema.features])


class BestCuts:
    def __init__(self, task: Task, columns: list[int]) -> None:
        self.task, self.columns = task, np.array(columns, np.int64)
        self.kernel, self.new_scratch = task.scorer.threshold_scan()
        schema = task.table.schema  # Not always the problem's: `oblique` cuts a table of sums.
        self.styles = task.problem.once_for(schema, BestCuts, lambda: _styles(schema))
        self.ranks, self.ends = task.ranks, _NO_ENDS
        self.scratch: dict[int, Any] = {}

    def __call__(self, nodes: Frontier, ask: Ask) -> Candidates:
        columns, batch, looked = self.columns, nodes.batch(self.ranks), ask.of(self.columns, nodes)
        gains, found = np.empty(looked.shape), np.empty(looked.shape, np.int64)
        to_beat = filled(len(nodes), np.inf)

        def search(first: int, last: int) -> None:
            piece = slice(first, last)
            self._scan(
                nodes,
                batch,
                ask.need,
                to_beat,
                columns[piece],
                looked[piece],
                gains[piece],
                found[piece],
            )

        def splits(offers: Ints, chosen: Ints) -> Splits:
            return self.write(nodes.spans.take(chosen, 0), columns[offers], found[offers, chosen])

        self.task.problem.workers.share(search, len(columns), nodes.size * len(columns))
        return Candidates(columns, gains, splits, lambda: self._survey(batch, found, gains))

    def _scan(
        self,
        nodes: Frontier,
        batch: Batch,
        need: int,
        to_beat: Floats,
        columns: Ints,
        looked: Flags,
        *out: Any,
    ) -> None:
        task, thread = self.task, threading.get_ident()
        if thread not in self.scratch:
            self.scratch[thread] = self.new_scratch(len(task.rows), task.tally.width)
        work, floors = self.scratch[thread], np.empty(len(nodes))
        self.kernel(batch, task.scorer.settings, work, columns, looked, need, to_beat, floors, *out)

    def _survey(self, batch: Batch, found: Ints, gains: Floats) -> Survey:
        survey, size = Survey(np.zeros_like(gains), np.ones_like(gains)), len(self.task.rows)

        def look(first: int, last: int) -> None:
            piece = slice(first, last)
            seen = np.zeros(batch.distinct.max() + 1, np.bool_)
            scratch = (seen, np.empty((2, size), np.uint32), np.empty((2, size)))
            given = (self.columns[piece], found[piece], gains[piece])
            survey_cuts(
                batch,
                self.task.weights,
                *given,
                *scratch,
                survey.balances[piece],
                survey.tried[piece],
            )

        cells = int(np.diff(batch.spans).sum()) * len(self.columns)
        self.task.problem.workers.share(look, len(self.columns), cells)
        return survey

    def write(self, spans: Ints, columns: Ints, found: Ints, sides: Floats = _NO_SIDES) -> Splits:
        task, count = self.task, len(spans)
        steps, programs = np.empty((cuts.MOST_STEPS * count, 3)), np.empty((count, 2), np.int64)
        inexact = np.empty(count + 1, np.int64)
        n_steps, n_inexact = cuts.write_cuts(
            *self.ranks,
            self.ends,
            task.table.layout,
            self.styles,
            task.rows,
            task.weights,
            task.spare[0],
            spans,
            columns,
            found,
            sides,
            steps,
            programs,
            inexact,
        )
        for step in inexact[:n_inexact].tolist():
            steps[step, NUMBER] = float(f"{steps[step, NUMBER]:.14g}")
        return Splits(steps[:n_steps].copy(), programs, filled(count, 2))


class _BinCuts(BestCuts):
    """The same scan, over coarser ranks."""

    def __init__(self, task: Task, columns: list[int], most: int) -> None:
        super().__init__(task, columns)
        key = (most, *columns)
        self.ranks, self.ends = task.problem.once(key, lambda whole: bins_of(whole, columns, most))
        fits = task.scorer.additive and self.ranks.distinct.max() <= MOST_RANKS
        large = fits and task.table.n_rows >= _FEWEST_TO_COUNT
        self.histograms = Histograms(task, self.ranks, self.columns, most) if large else None

    def __call__(self, nodes: Frontier, ask: Ask) -> Candidates:
        columns, looked = self.columns, ask.of(self.columns, nodes)
        if not (
            self.histograms and self.histograms.suits(nodes, None if ask.wanted is None else looked)
        ):
            return super().__call__(nodes, ask)
        batch = nodes.batch(self.ranks)
        gains, found, sides = self.histograms.search(nodes, batch, looked, ask.need)

        def splits(offers: Ints, chosen: Ints) -> Splits:
            spans, own = nodes.spans.take(chosen, 0), (offers, chosen)
            return self.write(spans, columns[offers], found[own], sides[own])

        return Candidates(columns, gains, splits, lambda: self._survey(batch, found, gains))


class _RandomCuts(BestCuts):
    def _scan(
        self,
        nodes: Frontier,
        batch: Batch,
        need: int,
        to_beat: Floats,
        columns: Ints,
        looked: Flags,
        *out: Any,
    ) -> None:
        task, work = self.task, np.empty((4, self.task.tally.width))
        kernel = task.scorer.compile(draws.random_cuts)
        kernel(
            batch,
            task.scorer.settings,
            task.table.layout,
            nodes.keys(),
            work,
            columns,
            looked,
            *out,
        )
