"""Pruners: what is cut after growth."""

import abc
import statistics
from typing import ClassVar

import attrs
import numpy as np

from treedsl.data.schema import Classes, Target
from treedsl.errors import TreeDSLError
from treedsl.kernels import pessimism, pruning
from treedsl.kernels.arrays import Floats
from treedsl.strategies.evidence import Evidence
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.strategy import Combination, Strategy, choice, flag, number, whole_number

COSTS = ("impurity", "errors")
ALPHA_SLACK = 1e-9  # Prices that differ by less than this share are one.
_LEAST_COST = 1e-290


class Pruner(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "a pruner, such as cost_complexity(0.01)"
    is_stage: ClassVar[bool] = False  # Whether it is written alone, and not inside `prune`.

    @property
    def held_out(self) -> float:
        """The share of the rows that it needs kept back from growth."""
        return 0.0

    @property
    def moves_rows(self) -> bool:
        """Whether leaves may end up with other rows than they were grown on."""
        return self.held_out > 0

    def check(self, target: Target) -> None:
        """Refuse a target that this cannot work on."""

    @abc.abstractmethod
    def prune(self, sapling: Sapling, evidence: Evidence) -> Sapling: ...

    def each(self) -> tuple["Pruner", ...]:
        return (self,)

    def __and__(self, other: "Pruner") -> "Pruner":
        return InTurn.of(Pruner, self, other)


@attrs.frozen
class InTurn(Combination, Pruner):
    symbol = "&"
    parts: tuple[Pruner, ...]

    def __attrs_post_init__(self) -> None:
        if len({part.held_out for part in self.parts} - {0.0}) > 1:
            raise TreeDSLError("the pruners of one learner must hold out the same share of rows.")

    @property
    def held_out(self) -> float:
        return max(part.held_out for part in self.parts)

    @property
    def moves_rows(self) -> bool:
        return any(part.moves_rows for part in self.parts)

    def check(self, target: Target) -> None:
        for part in self.parts:
            part.check(target)

    def prune(self, sapling: Sapling, evidence: Evidence) -> Sapling:
        for part in self.parts:
            sapling = part.prune(sapling, evidence)
        return sapling

    def each(self) -> tuple[Pruner, ...]:
        return self.parts


def costs_of(sapling: Sapling, evidence: Evidence, cost: str, relative: bool = False) -> Floats:
    """Each node's cost as a leaf: per unit of training weight, or as a share of the root's."""
    with np.errstate(over="ignore"):
        costs = evidence.impurity(sapling) if cost == "impurity" else evidence.errors(sapling)
    _check_range(costs, sapling, evidence)
    return costs / ((costs[0] or 1.0) if relative else evidence.weight(sapling))


def _check_range(costs: Floats, sapling: Sapling, evidence: Evidence) -> None:
    """Squares that overflow or vanish would make every split look worthless."""
    if not np.isfinite(costs).all():
        raise TreeDSLError(
            "the costs to prune by are too large for float64. Scale the target down."
        )
    if costs[0] < _LEAST_COST and not isinstance(evidence.target, Classes):
        counts = evidence.counts(sapling)
        extent = np.ptp(counts.values, axis=0).max()
        if extent > 0 and counts.weight[0] * extent * extent < _LEAST_COST:
            raise TreeDSLError(
                "the costs to prune by are too small for float64. Scale the target up."
            )


def folding_prices(sapling: Sapling, costs: Floats) -> Floats:
    """For each node, the least alpha at which it is not split."""
    size = len(sapling)
    alphas, work, heaps = np.empty(size), np.empty((2, size)), np.empty((3, size), np.int64)
    pruning.weakest_links(sapling.branches, sapling.first, costs, work, heaps, alphas)
    return alphas


@attrs.frozen
class CostComplexity(Pruner):
    """Keep the smallest subtree that minimises cost + `alpha` * leaves (Breiman et al., 1984).

    The cost is the leaves' "impurity" or their "errors", per unit of training weight; or, if
    `relative`, as a share of the root's, which makes `alpha` rpart's cp. Unless `exact`, each
    node's price is found as rpart does it, which can put it a little low.
    """

    alpha: float = number()
    cost: str = choice(*COSTS, default="impurity", kw_only=True)
    relative: bool = flag(default=False, kw_only=True)
    exact: bool = flag(default=True, kw_only=True)

    def prices(self, sapling: Sapling, costs: Floats) -> Floats:
        if self.exact:
            return folding_prices(sapling, costs)
        alphas, work = np.empty(len(sapling)), np.empty((2, len(sapling)))
        pruning.nearest_links(sapling.branches, sapling.first, costs, self.alpha, work, alphas)
        return alphas

    def prune(self, sapling: Sapling, evidence: Evidence) -> Sapling:
        prices = self.prices(sapling, costs_of(sapling, evidence, self.cost, self.relative))
        return sapling.cut(prices <= self.alpha * (1 + ALPHA_SLACK))


@attrs.frozen
class BestSubtree(Pruner):
    """Keep the subtree of exactly least cost that has at most `leaves` leaves."""

    leaves: int = whole_number(1)
    cost: str = choice(*COSTS, default="impurity", kw_only=True)

    def prune(self, sapling: Sapling, evidence: Evidence) -> Sapling:
        size, costs = len(sapling), costs_of(sapling, evidence, self.cost)
        counts = sapling.summed(sapling.branches == 0).astype(np.int64)
        if counts[0] <= self.leaves:
            return sapling.cut(folding_prices(sapling, costs) == 0)
        running = counts.cumsum()
        with_elders = running - running[sapling.first[sapling.parents] - 1]
        lengths = np.concatenate([counts, with_elders]).clip(0, self.leaves)
        ends = np.append(0, lengths.cumsum())
        starts, cut = np.array([ends[: size + 1], ends[size:]]), np.empty(size, np.bool_)
        tables = np.empty(ends[-1]), np.empty(ends[-1], np.int64), np.empty(size, np.int64)
        pruning.best_within(sapling.branches, sapling.first, costs, starts, *tables, cut)
        return sapling.cut(cut)


@attrs.frozen
class ReducedError(Pruner):
    """Cut whatever does not lower the error on held-out rows (Quinlan, 1987).

    As a stage, it keeps the share `holdout` of the rows back from growth, and the leaves are then
    estimated from all of them. `td.pruned` takes the held-out rows as X and y.
    """

    holdout: float = number(0.01, 0.9, default=1 / 3)

    @property
    def held_out(self) -> float:
        return self.holdout

    def prune(self, sapling: Sapling, evidence: Evidence) -> Sapling:
        if evidence.held is None:
            raise TreeDSLError(f"{self!r} needs held-out rows: td.pruned(tree, pruner, X, y).")
        with np.errstate(over="ignore"):
            cut, errors = np.empty(len(sapling), np.bool_), evidence.held_errors(sapling)
        _check_range(errors, sapling, evidence)
        pruning.cheapest(sapling.branches, sapling.first, errors, cut)
        return sapling.cut(cut)


@attrs.frozen
class Pessimistic(Pruner):
    """C4.5's pruning, by an upper bound on each leaf's errors. A lower `confidence` cuts more.

    With `raising`, a node may also be replaced by its largest branch. Weights count as numbers of
    rows (Quinlan, 1993).
    """

    confidence: float = number(1e-9, 0.5, default=0.25)
    raising: bool = flag(default=True, kw_only=True)

    @property
    def moves_rows(self) -> bool:
        return self.raising

    def check(self, target: Target) -> None:
        if not isinstance(target, Classes):
            raise TreeDSLError(f"{self!r} counts wrong labels. To regress, use cost_complexity.")

    def prune(self, sapling: Sapling, evidence: Evidence) -> Sapling:
        size, counts = len(sapling), evidence.counts(sapling).values
        arrays = (sapling.branches, sapling.first, sapling.programs, sapling.spans, counts)
        shape = pessimism.Shape(*(array.copy() for array in arrays), np.empty(size))  # type: ignore[call-arg,arg-type]
        steps, none = sapling.splits.steps.copy(), np.empty((0, 0), np.uint32)
        stack = np.empty(len(steps), np.bool_)
        rows = pessimism.Rows(
            steps, shape.spans, none.ravel(), none.ravel(), shape.errors, none, stack
        )
        if self.raising:
            task = evidence.training(self).task
            if task.customs:
                raise TreeDSLError(f"{self!r} cannot raise a td.CustomSplit. Pass raising=False.")
            rows = pessimism.Rows(
                steps,
                task.table.layout,
                task.rows,
                task.tally.truth,
                task.weights,
                task.spare,
                stack,
            )
        z = statistics.NormalDist().inv_cdf(1 - self.confidence)
        waiting, touched = np.empty((2, size + 1), np.int64)
        extra = np.zeros((size, counts.shape[1] + 1))
        pessimism.prune(shape, rows, self.raising, self.confidence, z, waiting, touched, extra)
        return sapling.relinked(shape.branches, shape.first, shape.programs, shape.spans)


@attrs.frozen
class AdjustedError(Pruner):
    """M5's pruning: by training error, times (n + 2v) / (n - v) for n rows and v parameters.

    It judges each node by the learner's own leaf model (Quinlan, 1992; Wang and Witten, 1997).
    """

    def check(self, target: Target) -> None:
        if isinstance(target, Classes):
            raise TreeDSLError(f"{self!r} is for numeric targets. To classify, use pessimistic().")

    def prune(self, sapling: Sapling, evidence: Evidence) -> Sapling:
        training = evidence.training(self)
        with np.errstate(over="ignore"):
            errors, parameters = training.model.errors(training.task, sapling.spans)
        _check_range(errors, sapling, evidence)
        sizes, cut = np.diff(sapling.spans)[:, 0], sapling.branches == 0

        def adjusted(errors: Floats, parameters: Floats, n: Floats) -> Floats:
            factor = np.where(
                n > parameters, (n + 2 * parameters) / (n - parameters).clip(1e-9), 10
            )
            return np.sqrt(errors) * factor

        for level in reversed(list(sapling.levels())[1:]):
            inner, starts = np.unique(sapling.parents[level], return_index=True)
            below = (
                np.add.reduceat(errors[level], starts),
                np.add.reduceat(parameters[level], starts) + 1,
            )
            cut[inner] = adjusted(errors[inner], parameters[inner], sizes[inner]) <= adjusted(
                *below, sizes[inner]
            )
            kept = ~cut[inner]
            errors[inner[kept]], parameters[inner[kept]] = below[0][kept], below[1][kept]
        return sapling.cut(cut)
