"""Finders: which splits are considered. This has their interface, and `a | b`."""

import abc
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, TypeAlias

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.data.values import Kind
from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.strategies.frontier import Frontier, Task
from treedsl.strategies.strategy import Combination, Strategy


class Splits(NamedTuple):
    """A split for each of some nodes, as programs for `kernels.steps`."""

    steps: Floats
    programs: Ints  # [node, 2]: its first and last step
    branches: Ints  # [node]


def join(pieces: Sequence[Splits]) -> Splits:
    shifted, start = [], 0
    for piece in pieces:
        shifted.append(piece.programs + start)
        start += len(piece.steps)
    steps, _, branches = zip(*pieces, strict=True)
    return Splits(np.concatenate(steps), np.concatenate(shifted), np.concatenate(branches))


class Candidates(NamedTuple):
    """Each offer's best split of each node. Offers are in the order of their columns."""

    columns: Ints  # [offer]
    gains: Floats  # [offer, node]: the fall in loss, or -inf where there is no split
    splits: Callable[[Ints, Ints], Splits]  # Spells out the given offers for the given nodes.


# The flags, [feature, node], say where to look; None means everywhere.
Search: TypeAlias = Callable[[Frontier, Flags | None], Candidates]


class Finder(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "a finder, such as thresholds() or subsets()"
    # Kinds of column on which this tries every two-way split, so that another like it need not.
    exhausts: ClassVar[frozenset[Kind]] = frozenset()

    @abc.abstractmethod
    def accepts(self, feature: Feature) -> bool: ...

    @abc.abstractmethod
    def prepare(self, task: Task, columns: list[int]) -> Search:
        """Get ready to search some of the columns that this accepts."""

    def __or__(self, other: "Finder") -> "Finder":
        return Either.of(Finder, self, other)


@attrs.frozen
class Either(Combination, Finder):
    """Offers the candidates of all its parts. On one column, the earlier part wins a tie."""

    symbol = "|"
    parts: tuple[Finder, ...]

    def accepts(self, feature: Feature) -> bool:
        return any(part.accepts(feature) for part in self.parts)

    def prepare(self, task: Task, columns: list[int]) -> Search:
        features = task.table.schema.features
        searches = []
        exhausted: frozenset[Kind] = frozenset()
        for part in self.parts:
            done = exhausted & part.exhausts
            own = [j for j in columns if part.accepts(features[j]) and features[j].kind not in done]
            exhausted |= part.exhausts
            if own:
                searches.append(part.prepare(task, own))
        if len(searches) == 1:
            return searches[0]
        return lambda nodes, wanted: merge([search(nodes, wanted) for search in searches])


def merge(offered: Sequence[Candidates]) -> Candidates:
    columns = np.concatenate([part.columns for part in offered])
    order = columns.argsort(kind="stable")

    def splits(offers: Ints, nodes: Ints) -> Splits:
        pieces, places, own = [], [], order[offers]
        for part in offered:
            mine = ((own >= 0) & (own < len(part.columns))).nonzero()[0]
            if len(mine):
                pieces.append(part.splits(own[mine], nodes[mine]))
                places.append(mine)
            own -= len(part.columns)
        steps, programs, branches = join(pieces)
        back = np.concatenate(places).argsort()
        return Splits(steps, programs.take(back, 0), branches[back])

    gains = np.concatenate([part.gains for part in offered]).take(order, 0)
    return Candidates(columns[order], gains, splits)


def wanted_of(wanted: Flags | None, columns: Ints, n_nodes: int) -> Flags:
    return np.ones((len(columns), n_nodes), np.bool_) if wanted is None else wanted.take(columns, 0)
