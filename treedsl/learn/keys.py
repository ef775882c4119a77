"""Every test that an optimal tree may use, as a cut of some column of whole-number keys.

A column with gaps gives two: one with them above its values, and one with them below. A category
gives a column of 0 and 1 for each level, and if it has gaps, for each level together with them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from treedsl.data.values import Kind
from treedsl.errors import TreeDSLError
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints
from treedsl.strategies.finders import join
from treedsl.strategies.frontier import Splits, Task
from treedsl.strategies.thresholds import BestCuts

_MOST_CELLS = 200_000_000
_CELLS_AT_ONCE = 1_000_000  # Sorting more would keep Ctrl-C waiting.


class Source(NamedTuple):
    column: int
    level: int = -1  # A rank, if the column is a category.
    with_gaps: bool = False  # Whether they go with that level, or below the values.


class Keys:
    """`keys` is [column, row], for the task's rows in their present order."""

    def __init__(self, task: Task) -> None:
        self.task, self.rows = task, task.rows.copy()
        self.sources = [source for column in task.columns for source in self._sources(column)]
        if len(self.sources) * len(self.rows) > _MOST_CELLS:
            raise TreeDSLError(
                f"optimal would search {len(self.sources):,} columns and levels of "
                f"{len(self.rows):,} rows, but their product can be at most {_MOST_CELLS:,}. Drop "
                "categories with very many levels, or use td.lookahead."
            )
        self.keys = np.empty((len(self.sources), len(self.rows)), np.uint32)
        for source, keys in zip(self.sources, self.keys, strict=True):
            keys[:] = self.of(source, self.rows)

    def _sources(self, column: int) -> Iterator[Source]:
        ranks, missing = self._ranks(column, self.rows)
        present = np.bincount(ranks).nonzero()[0].tolist()
        if len(present) < 2:
            return
        ways = (False, True)[: 1 + (present[-1] == missing and len(present) > 2)]
        if self.task.table.schema.features[column].kind is not Kind.CATEGORY:
            yield from (Source(column, -1, with_gaps) for with_gaps in ways)
            return
        for level in present[: 1 if len(present) == 2 else None]:
            yield from (
                Source(column, level, way) for way in ways if not (way and level == missing)
            )

    def _ranks(self, column: int, rows: Codes) -> tuple[Codes, int]:
        return self.task.ranks.codes[column].take(rows), int(self.task.ranks.distinct[column])

    def of(self, source: Source, rows: Codes) -> Codes | Flags:
        ranks, missing = self._ranks(source.column, rows)
        if source.level >= 0:
            return np.asarray((ranks == source.level) | (source.with_gaps & (ranks == missing)))
        return (ranks + 1) % (missing + 1) if source.with_gaps else ranks

    def order(self) -> Codes:
        """As `kernels.optimal` takes it."""
        entries, step = np.empty_like(self.keys), 1 + _CELLS_AT_ONCE // len(self.rows)
        for first in range(0, len(entries), step):
            keys, own = self.keys[first : first + step], entries[first : first + step]
            narrow = keys.astype(np.min_scalar_type(keys.max()))
            order = narrow.argsort(axis=1, kind="stable")
            ordered = np.take_along_axis(narrow, order, axis=1)
            own[:] = order << 1
            own[:, 0] |= 1
            own[:, 1:] |= ordered[:, 1:] != ordered[:, :-1]
        return entries

    def splits(self, spans: Ints, cuts: list[tuple[int, int]]) -> Splits:
        """The test that parts each span as a cut of a column of keys does."""
        writer, pieces = BestCuts(self.task, self.task.columns), []
        for span, (number, cut) in zip(spans, cuts, strict=True):
            source, rows = self.sources[number], self.task.rows[slice(*span)]
            (ranks, missing), high = self._ranks(source.column, rows), self.of(source, rows) >= cut
            if source.level >= 0:
                steps = self._among_levels(source.column, rows, high)
                pieces.append(Splits(steps, np.array([[0, len(steps)]]), np.array([2])))
                continue
            rank = int(ranks[high].min())
            if source.with_gaps:
                rank = missing if ranks[~high].min() == missing else -rank
            pieces.append(writer.write(span[None], np.array([source.column]), np.array([rank])))
        return join(pieces)

    def _among_levels(self, column: int, rows: Codes, high: Flags) -> Floats:
        """It names the lighter side's levels, so that unseen ones follow the heavier."""
        weights, values = self.task.weights[rows], self.task.table.columns[column][rows]
        named = np.unique(values[high if weights[high].sum() <= weights[~high].sum() else ~high])
        levels = named[named == named]
        tests = [[(ops.MISSING, column, 0)]] * (len(levels) < len(named))
        tests += [[(ops.IN, column, len(levels)), *((ops.VALUE, 0, x) for x in levels)]] * (
            len(levels) > 0
        )
        return np.concatenate([*tests, *[[(ops.ANY, 2, 1)]] * (len(tests) == 2)], dtype=float)
