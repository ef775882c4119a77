"""Stop rules. A local rule makes a leaf of a node; a global one limits the whole tree."""

import math
from typing import ClassVar, NamedTuple

import attrs

from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Flags
from treedsl.strategies.frontier import Frontier
from treedsl.strategies.strategy import Combination, Strategy, number, whole_number


class Size(NamedTuple):
    leaves: float = math.inf
    nodes: float = math.inf


class Stop(Strategy):
    __slots__ = ()
    role: ClassVar[str] = "a stop rule, such as max_depth(3)"

    @property
    def is_global(self) -> bool:
        return self.largest != Size()

    @property
    def depth_limit(self) -> float:
        """The depth at which it stops every node."""
        return math.inf

    @property
    def largest(self) -> Size:
        """The size that the tree may not pass."""
        return Size()

    @property
    def budget(self) -> float:
        """The most rows that a predictor may be asked about."""
        return math.inf

    def stops(self, nodes: Frontier) -> Flags | bool:
        """Which nodes must be leaves."""
        return False

    def __or__(self, other: "Stop") -> "Stop":
        return AnyStops.of(Stop, self, other)

    def __and__(self, other: "Stop") -> "Stop":
        return AllStop.of(Stop, self, other)


@attrs.frozen
class AnyStops(Combination, Stop):
    symbol = "|"
    parts: tuple[Stop, ...]

    @property
    def is_global(self) -> bool:
        return any(part.is_global for part in self.parts)

    @property
    def depth_limit(self) -> float:
        return min(part.depth_limit for part in self.parts)

    @property
    def budget(self) -> float:
        return min(part.budget for part in self.parts)

    def stops(self, nodes: Frontier) -> Flags | bool:
        stopped: Flags | bool = False
        for part in self.parts:
            stopped = stopped | part.stops(nodes)
        return stopped

    @property
    def largest(self) -> Size:
        return Size(*map(min, zip(*(part.largest for part in self.parts), strict=True)))


@attrs.frozen
class AllStop(Combination, Stop):
    symbol = "&"
    parts: tuple[Stop, ...]

    def __attrs_post_init__(self) -> None:
        for part in self.parts:
            if part.is_global:
                raise TreeDSLError(
                    f"{part!r} limits the whole tree, so it cannot be joined with &. Use |."
                )

    @property
    def depth_limit(self) -> float:
        return max(part.depth_limit for part in self.parts)

    def stops(self, nodes: Frontier) -> Flags | bool:
        stopped: Flags | bool = True
        for part in self.parts:
            stopped = stopped & part.stops(nodes)
        return stopped


@attrs.frozen
class MaxDepth(Stop):
    """Make a leaf of any node that is `depth` tests below the root."""

    local = True
    depth: int = whole_number(0)

    @property
    def depth_limit(self) -> float:
        return self.depth

    def stops(self, nodes: Frontier) -> Flags:
        return nodes.depth >= self.depth


@attrs.frozen
class FewerRowsThan(Stop):
    """Make a leaf of any node with fewer than `rows` rows, whatever their weights."""

    local = True
    rows: int = whole_number(1)

    def stops(self, nodes: Frontier) -> Flags:
        return nodes.n_rows < self.rows


@attrs.frozen
class ImpurityBelow(Stop):
    """Make a leaf of any node whose impurity is less than `share` of the root's."""

    share: float = number(0, 1)

    def stops(self, nodes: Frontier) -> Flags:
        if nodes.task.scorer.scored:
            raise TreeDSLError(f"{self!r} needs a criterion that is an impurity, such as gini().")
        low: Flags = nodes.loss / nodes.weight < self.share * nodes.task.root_impurity
        return low


@attrs.frozen
class MaxLeaves(Stop):
    """Pass over any split that would give the tree more than `leaves` leaves."""

    local = True
    leaves: int = whole_number(1)

    @property
    def largest(self) -> Size:
        return Size(leaves=self.leaves)


@attrs.frozen
class MaxNodes(Stop):
    """Pass over any split that would give the tree more than `nodes` nodes, leaves included."""

    local = True
    nodes: int = whole_number(1)

    @property
    def largest(self) -> Size:
        return Size(nodes=self.nodes)


@attrs.frozen
class MaxQueries(Stop):
    """In `explain`, ask the predictor about at most this many rows, and end growth there."""

    is_global = True
    rows: int = whole_number(1)

    @property
    def budget(self) -> float:
        return self.rows
