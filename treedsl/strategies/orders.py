"""Orders: which node is split next. That shapes a tree only under a global stop."""

import abc
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from treedsl.kernels.arrays import Floats
from treedsl.strategies.frontier import Frontier
from treedsl.strategies.strategy import Strategy


class Order(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "an order, such as best_first()"

    @abc.abstractmethod
    def priorities(self, nodes: Frontier, gain: Floats) -> NDArray[Any]:
        """The greatest goes first; of those that tie, the one that has waited longest."""


@attrs.frozen
class BreadthFirst(Order):
    """A queue: level by level."""

    local = True

    def priorities(self, nodes: Frontier, gain: Floats) -> NDArray[Any]:
        return -nodes.depth


@attrs.frozen
class DepthFirst(Order):
    """A stack: each branch is finished before the next."""

    local = True

    def priorities(self, nodes: Frontier, gain: Floats) -> NDArray[Any]:
        return nodes.depth


@attrs.frozen
class BestFirst(Order):
    """A heap: the split that most lowers the tree's weighted impurity."""

    local = True

    def priorities(self, nodes: Frontier, gain: Floats) -> NDArray[Any]:
        return np.where(abs(gain) > nodes.margin, gain, 0.0)
