"""What strategies see: the task being learnt, and a batch of its nodes."""

from typing import NamedTuple

import attrs
import numpy as np

from treedsl.data.table import Table
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints
from treedsl.kernels.ranks import Ranks
from treedsl.kernels.scan import TIE, Batch
from treedsl.kernels.workers import Workers
from treedsl.strategies.criteria import Scorer
from treedsl.strategies.tallies import Tally


class Sizes(NamedTuple):
    """The least that any branch may hold."""

    rows: int = 1
    weight: float = 0.0


@attrs.define(eq=False)
class Task:
    """One tree's data and scratch space. `rows` is reordered so that each node is a span of it."""

    table: Table
    ranks: Ranks
    tally: Tally
    scorer: Scorer
    sizes: Sizes
    workers: Workers
    rows: Codes
    spare: Codes = attrs.field(init=False)  # [2, place], for any kernel to scribble on

    def __attrs_post_init__(self) -> None:
        self.spare = np.empty((2, len(self.rows)), np.uint32)

    def frontier(self, spans: Ints, depth: Ints) -> tuple["Frontier", Flags]:
        """The nodes with these rows, and which of them are not pure."""
        sums, weight, mixed = self.tally.add_up(self.rows, spans)
        scanned = self.tally.pack(spans, sums) if self.scorer.symmetric else sums
        return Frontier(self, spans, depth, scanned, weight, self.scorer.losses(scanned)), mixed


@attrs.define(eq=False)
class Frontier:
    """A batch of nodes. Each array has an entry for each."""

    task: Task
    spans: Ints
    depth: Ints
    sums: Floats  # As the scans take them: absent classes may have been moved to the end.
    weight: Floats
    loss: Floats

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def n_rows(self) -> Ints:
        return self.spans[:, 1] - self.spans[:, 0]

    @property
    def size(self) -> int:
        """The number of rows in all the nodes."""
        return int(self.n_rows.sum())

    @property
    def margin(self) -> Floats:
        """Gains closer than this are tied."""
        return TIE * abs(self.loss)

    def take(self, nodes: Ints) -> "Frontier":
        return Frontier(
            self.task,
            self.spans.take(nodes, 0),
            self.depth[nodes],
            self.sums.take(nodes, 0),
            self.weight[nodes],
            self.loss[nodes],
        )

    def batch(self) -> Batch:
        task = self.task
        return Batch(
            *task.ranks,
            task.rows,
            task.tally.slots,
            task.tally.amounts,
            self.spans,
            self.sums,
            self.loss,
            *task.sizes,
            task.scorer.concave,
            task.scorer.symmetric,
        )
