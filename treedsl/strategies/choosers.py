"""Choosers: which column's candidate a node takes."""

import abc
from typing import ClassVar

import attrs

from treedsl.kernels.arrays import Ints
from treedsl.strategies.finders import Candidates
from treedsl.strategies.frontier import Frontier
from treedsl.strategies.strategy import Strategy


class Chooser(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "a chooser, such as greatest_gain()"

    @abc.abstractmethod
    def choose(self, nodes: Frontier, candidates: Candidates) -> Ints:
        """An offer for each node."""


@attrs.frozen
class GreatestGain(Chooser):
    """Take the candidate that gains most; on a tie, that of the first column."""

    def choose(self, nodes: Frontier, candidates: Candidates) -> Ints:
        gains = candidates.gains
        first_tied: Ints = (gains >= gains.max(axis=0) - nodes.margin).argmax(axis=0)
        return first_tied
