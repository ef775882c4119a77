"""Constraints: which splits are allowed."""

from typing import TYPE_CHECKING, ClassVar

import attrs
import numpy as np

from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.kernels.scan import PAIR, TWO_WAY
from treedsl.strategies.frontier import Frontier, Splits, Task
from treedsl.strategies.strategy import Combination, Strategy, number, whole_number

if TYPE_CHECKING:
    from treedsl.strategies.learner import Plan

_SLACK = 1 - 1e-9  # So that ten rows of weight 0.1 weigh 1.


class Constraint(Strategy):
    __slots__ = ()
    role: ClassVar[str] = "a constraint, such as min_leaf_rows(5)"

    @property
    def min_rows(self) -> int:
        return 1

    @property
    def inherits(self) -> bool:
        """Whether a node's limits depend on its ancestors' rows."""
        return type(self).pass_on is not Constraint.pass_on

    def prepare(self, task: Task, plan: "Plan") -> None:
        """Get ready, or refuse a task or a plan under which this cannot be kept."""

    def raise_limits(self, nodes: Frontier, least: Floats) -> None:
        """Raise the least weights that the scans must leave: see `kernels.scan.Batch`."""

    def admits(self, nodes: Frontier, gain: Floats) -> Flags | bool:
        """Whether each node may take its chosen split."""
        return True

    def pass_on(self, nodes: Frontier, splits: Splits, children: Ints) -> None:
        """Note what the children of split nodes inherit."""

    def __and__(self, other: "Constraint") -> "Constraint":
        return AllHold.of(Constraint, self, other)


@attrs.frozen
class AllHold(Combination, Constraint):
    symbol = "&"
    parts: tuple[Constraint, ...]

    @property
    def min_rows(self) -> int:
        return max(part.min_rows for part in self.parts)

    @property
    def inherits(self) -> bool:
        return any(part.inherits for part in self.parts)

    def prepare(self, task: Task, plan: "Plan") -> None:
        for part in self.parts:
            part.prepare(task, plan)

    def raise_limits(self, nodes: Frontier, least: Floats) -> None:
        for part in self.parts:
            part.raise_limits(nodes, least)

    def admits(self, nodes: Frontier, gain: Floats) -> Flags | bool:
        admitted: Flags | bool = True
        for part in self.parts:
            own = part.admits(nodes, gain)
            admitted = own if admitted is True else admitted & own
        return admitted

    def pass_on(self, nodes: Frontier, splits: Splits, children: Ints) -> None:
        for part in self.parts:
            part.pass_on(nodes, splits, children)


@attrs.frozen
class MinLeafRows(Constraint):
    """Every branch gets at least this many rows, whatever their weights."""

    local = True
    rows: int = whole_number(1)

    @property
    def min_rows(self) -> int:
        return self.rows


@attrs.frozen
class MinLeafWeight(Constraint):
    """Every branch gets at least this much weight, in the units of the rows' weights."""

    local = True
    weight: float = number()

    def raise_limits(self, nodes: Frontier, least: Floats) -> None:
        np.maximum(least, self.weight * _SLACK, out=least)


@attrs.frozen
class MinBranchShare(Constraint):
    """Every branch gets at least this share of its node's weight."""

    share: float = number(0, 0.5)

    def raise_limits(self, nodes: Frontier, least: Floats) -> None:
        np.maximum(least, nodes.weight * (self.share * _SLACK), out=least)


@attrs.frozen
class TwoBranchesOf(Constraint):
    """C4.5's rule: at least two branches get `weight`, in the units of the rows' weights.

    In a large node a two-way split must leave more: a tenth of the weight per class, up to 25.
    """

    weight: float = number()

    def raise_limits(self, nodes: Frontier, least: Floats) -> None:
        share = (0.1 * nodes.weight / nodes.task.tally.target.width).clip(None, 25)
        least[PAIR] = least[PAIR].clip(self.weight * _SLACK)
        least[TWO_WAY] = least[TWO_WAY].clip(share.clip(self.weight) * _SLACK)


@attrs.frozen
class GainAbove(Constraint):
    """The node's impurity, less the weighted mean of its branches', must exceed `gain`.

    It is in the criterion's units: bits for entropy, the target's squared for variance.
    """

    local = True
    gain: float = number()

    def admits(self, nodes: Frontier, gain: Floats) -> Flags:
        least = nodes.margin
        if self.gain:
            with np.errstate(over="ignore"):
                least = least + np.ldexp(self.gain, -nodes.task.tally.loss_exponent) * nodes.weight
        enough: Flags = gain > least
        return enough
