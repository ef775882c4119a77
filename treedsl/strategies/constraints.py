"""Constraints: which splits are allowed."""

from typing import ClassVar

import attrs
import numpy as np

from treedsl.kernels.arrays import Flags, Floats
from treedsl.strategies.frontier import Frontier, Sizes
from treedsl.strategies.strategy import Combination, Strategy, number, whole_number

_ROUNDING = 1e-9  # So that ten rows of weight 0.1 weigh 1.


class Constraint(Strategy):
    __slots__ = ()
    role: ClassVar[str] = "a constraint, such as min_leaf_rows(5)"

    def sizes(self) -> Sizes:
        """What the scans must leave in every branch."""
        return Sizes()

    def admits(self, nodes: Frontier, gain: Floats) -> Flags | bool:
        """Whether each node may take its chosen split."""
        return True

    def __and__(self, other: "Constraint") -> "Constraint":
        return AllHold.of(Constraint, self, other)


@attrs.frozen
class AllHold(Combination, Constraint):
    symbol = "&"
    parts: tuple[Constraint, ...]

    def sizes(self) -> Sizes:
        return Sizes(*map(max, zip(*(part.sizes() for part in self.parts), strict=True)))

    def admits(self, nodes: Frontier, gain: Floats) -> Flags | bool:
        admitted: Flags | bool = True
        for part in self.parts:
            admitted = admitted & part.admits(nodes, gain)
        return admitted


@attrs.frozen
class MinLeafRows(Constraint):
    """Every branch gets at least this many rows, whatever their weights."""

    rows: int = whole_number(1)

    def sizes(self) -> Sizes:
        return Sizes(rows=self.rows)


@attrs.frozen
class MinLeafWeight(Constraint):
    """Every branch gets at least this much weight, in the units of the rows' weights."""

    weight: float = number()

    def sizes(self) -> Sizes:
        return Sizes(weight=self.weight * (1 - _ROUNDING))


@attrs.frozen
class GainAbove(Constraint):
    """The node's impurity, less the weighted mean of its branches', must exceed `gain`.

    It is in the criterion's units: bits for entropy, the target's squared for variance.
    """

    gain: float = number()

    def admits(self, nodes: Frontier, gain: Floats) -> Flags:
        with np.errstate(over="ignore"):
            least = np.ldexp(self.gain, -nodes.task.tally.loss_exponent) * nodes.weight
        enough: Flags = gain > least + nodes.margin
        return enough
