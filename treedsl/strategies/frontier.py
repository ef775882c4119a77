"""What strategies see: the task being learnt, and a batch of its nodes."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np

from treedsl.data.table import Table
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, ranges
from treedsl.kernels.draws import node_keys
from treedsl.kernels.ranks import Ranks
from treedsl.kernels.scan import TIE, Batch
from treedsl.model.routing import run_custom
from treedsl.model.splits import CustomSplit
from treedsl.strategies.problem import Problem
from treedsl.strategies.scorer import Scorer
from treedsl.strategies.tallies import Tally

if TYPE_CHECKING:
    from treedsl.strategies.constraints import Constraint

_WORTH_INLINING = 100_000  # Cells; in an ensemble, which scans them many times, a tenth of that.
_NO_BOUNDS = np.empty((0, 2))


class Splits(NamedTuple):
    """A split for each of some nodes, as programs for `kernels.steps`."""

    steps: Floats
    programs: Ints  # [node, 2]: its first and last step
    branches: Ints  # [node]


@attrs.define(eq=False)
class Task:
    """One tree's data and scratch space. `rows` is reordered so that each node is a span of it."""

    problem: Problem
    table: Table
    ranks: Ranks
    weights: Floats
    tally: Tally
    scorer: Scorer
    constraint: "Constraint"
    plan: Any  # For strategies that grow trees of their own. None if the tree is already fitted.
    rows: Codes
    spare: Codes  # [2, place], for any kernel to scribble on
    directions: Ints  # [column]: see `kernels.scan.Batch`
    columns: list[int] = attrs.Factory(list)  # Those that the finder searches.
    customs: list[CustomSplit] = attrs.Factory(list)  # What CUSTOM steps refer to.
    # Under monotone constraints: at the first place of each open node, its bounds and its mean.
    bounds: Floats | None = None
    root_impurity: float = np.nan

    @classmethod
    def of(
        cls,
        problem: Problem,
        tally: Tally,
        scorer: Scorer,
        constraint: "Constraint",
        plan: Any = None,
    ) -> "Task":
        table = problem.table
        if problem.ranks.codes.size >= _WORTH_INLINING // (10 if problem.whole else 1):
            scorer.inline()
        spare, directions = np.empty((2, table.n_rows), np.uint32), np.zeros(len(table.layout), int)
        return cls(
            problem,
            table,
            problem.ranks,
            tally.weights,
            tally,
            scorer,
            constraint,
            plan,
            tally.rows(settled=problem.whole is None),
            spare,
            directions,
        )

    def frontier(self, spans: Ints, depth: Ints) -> tuple["Frontier", Flags]:
        """The nodes with these rows, and which of them are not pure."""
        sums, weight, mixed = self.tally.add_up(self.rows, spans)
        scanned = self.tally.pack(spans, sums) if self.scorer.symmetric else sums
        loss = self.scorer.node_losses(self.rows, spans, scanned)
        if depth[0] == 0:
            self.root_impurity = loss[0] / weight[0]
        return Frontier(self, spans, depth, scanned, weight, loss, TIE * abs(loss), spans), mixed

    def partition(self, spans: Ints, splits: Splits, rows: Codes) -> Ints:
        """Group each span of `rows` by branch, and return the spans of the children."""
        children = np.empty((np.add.reduce(splits.branches), 2), np.int64)
        self._run_customs(spans, splits, rows)
        stack = np.empty(len(splits.steps), np.bool_)
        ops.partition(*splits, self.table.layout, spans, rows, self.spare, stack, children)
        return children

    def route(self, spans: Ints, splits: Splits) -> Codes:
        """The branch of the row at each place in `spans`. It lasts until `spare` is next used."""
        self._run_customs(spans, splits, self.rows)
        stack = np.empty(len(splits.steps), np.bool_)
        ops.route(*splits[:2], self.table.layout, spans, self.rows, stack, self.spare[1])
        return np.asarray(self.spare[1])

    def _run_customs(self, spans: Ints, splits: Splits, rows: Codes) -> None:
        if self.customs:
            for (start, end), (op, number, _) in zip(
                spans, splits.steps[splits.programs[:, 0]], strict=True
            ):
                if op == ops.CUSTOM and start < end:
                    split = self.customs[int(number)]
                    self.spare[1, start:end] = run_custom(split, self.table, rows[start:end])


def places_in(spans: Ints) -> Ints:
    return ranges(spans[:, 0], spans[:, 1] - spans[:, 0])


@attrs.define(eq=False, slots=False)
class Frontier:
    """A batch of nodes. Each array has an entry for each."""

    task: Task
    spans: Ints
    depth: Ints
    sums: Floats  # As the scans take them: absent classes may have been moved to the end.
    weight: Floats
    loss: Floats
    margin: Floats  # Gains closer than this are tied.
    tallied: Ints  # The spans of the whole batch that these nodes were taken from.

    def __len__(self) -> int:
        return len(self.spans)

    @functools.cached_property
    def n_rows(self) -> Ints:
        return self.spans[:, 1] - self.spans[:, 0]

    @functools.cached_property
    def size(self) -> int:
        """The number of rows in all the nodes."""
        return int(np.add.reduce(self.n_rows))

    def keys(self) -> Ints:
        """What each node's random draws are a function of."""
        keys = np.empty(len(self), np.int64)
        node_keys(self.task.problem.seed, self.spans, self.depth, keys)
        return keys

    def take(self, nodes: Ints) -> "Frontier":
        if len(nodes) == len(self):  # They are always in order.
            return self
        return Frontier(
            self.task,
            self.spans.take(nodes, 0),
            self.depth[nodes],
            self.sums.take(nodes, 0),
            self.weight[nodes],
            self.loss[nodes],
            self.margin[nodes],
            self.tallied,
        )

    def batch(self, ranks: Ranks | None = None) -> Batch:
        task, least, bounds = self.task, np.empty((3, len(self))), _NO_BOUNDS
        least.fill(task.tally.least_weight)
        task.constraint.raise_limits(self, least)
        if task.bounds is not None:
            known = task.bounds[self.spans[:, 0]]
            bounds = task.tally.as_scanned(known[:, :2], known[:, 2:])
        return Batch(
            *(ranks or task.ranks),
            task.rows,
            task.tally.slots,
            task.tally.amounts,
            self.spans,
            self.sums,
            self.loss,
            task.constraint.min_rows,
            least,
            bounds,
            task.directions,
            task.scorer.concave,
            task.scorer.symmetric,
        )
