"""Leaf models: what a leaf predicts. This has their interface, and the constant."""

import abc
from typing import ClassVar

import attrs
import numpy as np

from treedsl.data.schema import Classes
from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.model.leaves import Leaves
from treedsl.strategies.frontier import Frontier, Task
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.strategy import Strategy, number


class LeafModel(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "a leaf model, such as constant()"

    def check(self, task: Task) -> None:
        """Refuse a task that this cannot work on."""

    @abc.abstractmethod
    def fit(self, task: Task, sapling: Sapling, nodes: Ints) -> Leaves:
        """The leaf that each of `nodes` would be."""

    def exact(self, nodes: Frontier) -> Flags | bool:
        """Which nodes, though their targets differ, this fits with no error left to split for."""
        return False

    def errors(self, task: Task, spans: Ints) -> tuple[Floats, Floats]:
        """For a numeric target: the squared error of each span's leaf, and its parameters."""
        raise TreeDSLError(f"{self!r} cannot count its parameters. Use constant() or linear().")

    def _needs(self, task: Task, classes: bool, other: str) -> None:
        if isinstance(task.tally.target, Classes) != classes:
            predicts, given = ("classes", "regresses") if classes else ("numbers", "classifies")
            raise TreeDSLError(
                f"{self!r} predicts {predicts}, but the criterion {given}. Use {other}."
            )


@attrs.frozen
class Constant(LeafModel):
    """The class shares of the leaf's rows, or their mean.

    `smoothing` is added to the weight of every class, in the units of the rows' weights: 1 gives
    Laplace's estimate.
    """

    local = True
    smoothing: float = number(0, 1e300, default=0.0, kw_only=True)

    def check(self, task: Task) -> None:
        if self.smoothing:
            self._needs(task, True, "constant()")

    def fit(self, task: Task, sapling: Sapling, nodes: Ints) -> Leaves:
        leaves = task.tally.leaves(task.rows, sapling.spans.take(nodes, 0))
        if self.smoothing:
            return attrs.evolve(leaves, smoothing=np.full(len(nodes), self.smoothing))
        return leaves

    def errors(self, task: Task, spans: Ints) -> tuple[Floats, Floats]:
        leaves = task.tally.leaves(task.rows, spans)
        return leaves.weight * (leaves.spread**2).sum(axis=1), np.ones(len(spans))
