"""Cuts across a weighted sum of a few columns."""

from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Classes, Feature, Schema, position_names
from treedsl.data.table import Table
from treedsl.data.values import Kind
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints
from treedsl.kernels.ranks import Ranks, rank_values
from treedsl.strategies.design import one_thread
from treedsl.strategies.finders import Ask, Candidates, Finder, Search, merge
from treedsl.strategies.frontier import Frontier, Splits, Task, places_in
from treedsl.strategies.strategy import whole_number
from treedsl.strategies.thresholds import BestCuts

_MOST_AIMS = 3  # Classes, or parts of a vector, that each get their own sums.


@attrs.frozen
class Oblique(Finder):
    """Cut a sum of up to `terms` numeric columns, at the exact best place along it.

    At each node, columns are added one by one to a least-squares fit of the target, or of each of
    the three heaviest classes. Each step's fit, rounded to three digits, is a candidate sum. A
    column that a fit cannot use, such as one number and some gaps, gets a plain threshold.
    """

    one_column = False
    terms: int = whole_number(1, 64, default=3, kw_only=True)

    def accepts(self, feature: Feature) -> bool:
        return feature.kind is Kind.NUMBER

    def prepare(self, task: Task, columns: list[int]) -> Search:
        sums = _Search(task, columns, min(self.terms, len(columns)))
        unfitted = sorted(set(columns) - set(sums.design.columns))
        if not unfitted:
            return sums
        plain = BestCuts(task, unfitted)
        return lambda nodes, ask: merge([plain(nodes, ask), sums(nodes, ask)])


class _Search:
    """Each candidate sum becomes a column of a table of places, which the threshold scan cuts."""

    def __init__(self, task: Task, columns: list[int], terms: int) -> None:
        self.task, self.terms, target = task, terms, task.tally.target
        names = task.table.schema.names
        self.design = task.problem.design(tuple(names[j] for j in columns))
        self.columns = np.array(self.design.columns, np.int64)
        self.classifies = isinstance(target, Classes)
        self.aims = 1 if self.classifies and target.width == 2 else min(target.width, _MOST_AIMS)
        self.schema = Schema(tuple(map(Feature, position_names(self.aims * terms))))

    def __call__(self, nodes: Frontier, ask: Ask) -> Candidates:
        task, offers = self.task, self.aims * self.terms
        values = np.empty((offers, len(task.rows)))
        sums: dict[tuple[int, int], list[tuple[int, float]]] = {}
        looked = ask.of(self.columns, nodes)
        with one_thread(), np.errstate(all="ignore"):
            for node, (start, end) in enumerate(nodes.spans.tolist()):
                rows = task.rows[start:end]
                values[:, start:end] = 0.0
                for offer, terms in self._sums(rows, looked[:, node]):
                    sums[offer, node] = terms
                    for column, coefficient in terms:  # In the interpreter's order, to the bit.
                        values[offer, start:end] += coefficient * task.table.columns[column][rows]
        virtual = self._task_of(values, places_in(nodes.spans))
        found = BestCuts(virtual, list(range(offers)))(
            attrs.evolve(nodes, task=virtual), Ask(None, ask.need)
        )

        def write(chosen_offers: Ints, chosen: Ints) -> Splits:
            cuts = found.splits(chosen_offers, chosen)
            steps: list[tuple[float, ...]] = []
            ends = [0]
            for offer, node, at in zip(chosen_offers, chosen, cuts.programs[:, 0], strict=True):
                op, _, bound = cuts.steps[at]
                terms = [(ops.TERM, *term) for term in sums[offer, node]]
                head = ops.SUM_ABOVE if op == ops.ABOVE else ops.SUM_AT_MOST
                steps += [(head, len(terms), np.inf if op == ops.MISSING else bound), *terms]
                ends.append(len(steps))
            return Splits(np.array(steps), np.column_stack([ends[:-1], ends[1:]]), cuts.branches)

        return found._replace(columns=np.full(offers, len(task.table.layout)), splits=write)

    def _task_of(self, values: Floats, places: Ints) -> Task:
        ranks = Ranks(np.empty(values.shape, np.uint32), np.empty(len(values), np.uint32))
        for offer, column in enumerate(values):
            ranks.codes[offer, places], ranks.distinct[offer] = rank_values(column[places])
        return attrs.evolve(
            self.task,
            table=Table.of_matrix(self.schema, values.T),
            ranks=ranks,
            weights=self.task.weights[self.task.rows],
            rows=np.arange(values.shape[1], dtype=np.uint32),
            directions=np.zeros(len(values), np.int64),
        )

    def _sums(self, rows: Codes, looked: Flags) -> Any:
        """Each offer's terms, by forward selection."""
        if not looked.any():
            return
        weights, truth = self.task.weights[rows], self.task.tally.truth[rows]
        if self.classifies:
            heaviest = (-np.bincount(truth, weights)).argsort(kind="stable")[: self.aims]
            aims = truth[:, None] == heaviest
        else:
            aims = (truth - truth[0])[:, : self.aims]
            aims = aims / abs(aims).max(axis=0).clip(1e-300)
        shares = weights / weights.sum()
        both = np.hstack([self.design.inputs[rows], aims])
        both -= both[0]
        both -= shares @ both
        gram, width = (both.T * shares) @ both, len(looked)
        for aim in range(aims.shape[1]):
            sweep, free, chosen = _Sweep(gram, width + aim), looked.copy(), []
            for step in range(self.terms):
                spreads = sweep.diagonal[:width]
                free &= spreads > 1e-9 * gram.diagonal()[:width]
                gains = np.where(free, sweep.aim[:width] ** 2 / spreads, -1.0)
                best = int((gains >= gains.max() * (1 - 1e-9)).argmax())
                if not free[best] or (
                    step and gains[best] <= 1e-12 * gram[width + aim, width + aim]
                ):
                    break
                sweep.on(best)
                free[best] = False
                chosen.append(best)
                slopes = sweep.aim[chosen] / self.design.scales[chosen]
                ratios = (slopes / slopes[0]).tolist() if step else [1.0]
                if np.isfinite(ratios).all():
                    terms = zip(self.columns[chosen].tolist(), ratios, strict=True)
                    yield aim * self.terms + step, [(j, float(f"{r:.3g}") + 0.0) for j, r in terms]


class _Sweep:
    """Gauss-Jordan elimination on a Gram matrix, keeping only its diagonal and its column `aim`."""

    def __init__(self, gram: Floats, aim: int) -> None:
        self._gram, self._aim = gram, aim
        self.diagonal, self.aim = gram.diagonal(), gram[:, aim]
        self._done: list[tuple[int, Floats, Floats]] = []

    def on(self, j: int) -> None:
        row, column = self._gram[j], self._gram[:, j]
        for earlier, its_column, pivot in self._done:
            row, column = row - its_column[j] * pivot, column - its_column * pivot[j]
            column[earlier] = pivot[j]
        pivot = row / row[j]
        self.diagonal = self.diagonal - column * pivot
        self.aim = self.aim - column * pivot[self._aim]
        self.aim[j] = pivot[self._aim]
        self._done.append((j, column, pivot))
