"""A tree's shape and splits, before it has leaves."""

import functools
from collections.abc import Iterator

import attrs
import numpy as np

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, ranges
from treedsl.kernels.pruning import sum_up
from treedsl.strategies.frontier import Splits, Task


@attrs.frozen(eq=False, slots=False)
class Sapling:
    """Nodes are numbered level by level."""

    branches: Ints  # [node]
    splits: Splits  # Of the inner nodes, in order.
    spans: Ints  # [node, 2]: the places of its rows
    origins: Ints | None = None  # [node]: its number before any pruning

    def __len__(self) -> int:
        return len(self.branches)

    @functools.cached_property
    def first(self) -> Ints:
        """Each node's first child."""
        return np.asarray(self.branches.cumsum() - self.branches + 1)

    @functools.cached_property
    def parents(self) -> Ints:
        """The root counts as its own."""
        return np.append(0, np.arange(len(self)).repeat(self.branches))

    @functools.cached_property
    def programs(self) -> Ints:
        """As `splits.programs`, with a row for every node."""
        programs = np.zeros((len(self), 2), np.int64)
        programs[self.branches > 0] = self.splits.programs
        return programs

    def leaves(self) -> Ints:
        return np.asarray((self.branches == 0).nonzero()[0])

    def levels(self) -> Iterator[slice]:
        start, end = 0, 1
        while start < end:
            yield slice(start, end)
            start, end = end, int(self.first[end - 1] + self.branches[end - 1])

    def depths(self) -> Ints:
        sizes = [level.stop - level.start for level in self.levels()]
        return np.arange(len(sizes)).repeat(sizes)

    def summed(self, values: Floats | Ints) -> Floats:
        """For each node, the sum of `values` [node] or [node, part] over its subtree."""
        sums = np.array(values, np.float64, order="C")
        sum_up(self.branches, self.first, sums.reshape(len(self), -1))
        return sums

    def cut(self, leaves: Flags) -> "Sapling":
        """Make leaves of the marked nodes."""
        return self.relinked(self.branches * ~leaves, self.first, self.programs, self.spans)

    def relinked(self, branches: Ints, first: Ints, programs: Ints, spans: Ints) -> "Sapling":
        """What can be reached from the root, when nodes have these entries instead."""
        levels = [np.zeros(1, np.int64)]
        while len(levels[-1]):
            levels.append(ranges(first[levels[-1]], branches[levels[-1]]))
        kept = np.concatenate(levels)
        inner = kept[branches[kept] > 0]
        splits = Splits(self.splits.steps, programs[inner], branches[inner])
        origins = kept if self.origins is None else self.origins[kept]
        return Sapling(branches[kept], splits, spans[kept], origins)

    def dealt(self, task: Task, rows: Codes) -> "Sapling":
        """With the spans of other rows, which are reordered to suit."""
        spans = np.zeros((len(self), 2), np.int64)
        spans[0, 1] = len(rows)
        for level in self.levels():
            inner = self.branches[level].nonzero()[0] + level.start
            splits = Splits(self.splits.steps, self.programs[inner], self.branches[inner])
            children = task.partition(spans[inner], splits, rows)
            spans[level.stop : level.stop + len(children)] = children
        return attrs.evolve(self, spans=spans)
