"""Leaf models: what a leaf predicts."""

import abc
from typing import ClassVar

import attrs

from treedsl.kernels.arrays import Ints
from treedsl.model.leaves import Leaves
from treedsl.strategies.frontier import Task
from treedsl.strategies.strategy import Strategy


class LeafModel(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "a leaf model, such as constant()"

    @abc.abstractmethod
    def fit(self, task: Task, spans: Ints) -> Leaves:
        """A leaf for each span of the task's rows."""


@attrs.frozen
class Constant(LeafModel):
    """The class shares of the leaf's rows, or their mean."""

    def fit(self, task: Task, spans: Ints) -> Leaves:
        return task.tally.leaves(task.rows, spans)
