"""Finders: which splits are considered. This has their interface, and `a | b`."""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.data.values import Kind
from treedsl.errors import TreeDSLError, listing
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, filled
from treedsl.kernels.scan import FIRST_BEST
from treedsl.strategies.design import places_of
from treedsl.strategies.frontier import Frontier, Splits, Task
from treedsl.strategies.strategy import Combination, Strategy

_CATEGORY_FIX = "Add td.subsets() to the finder, as in td.thresholds() | td.subsets()"
_ORDERED_FIX = (
    "Add td.thresholds() to the finder, as in td.multiway() | td.thresholds(); or treat each value "
    "as a category, with td.multiway(numbers=True) or td.id3(numbers=True)"
)


def join(pieces: Sequence[Splits]) -> Splits:
    shifted, start = [], 0
    for piece in pieces:
        shifted.append(piece.programs + start)
        start += len(piece.steps)
    steps, _, branches = zip(*pieces, strict=True)
    return Splits(np.concatenate(steps), np.concatenate(shifted), np.concatenate(branches))


class Survey(NamedTuple):
    """Each is [offer, node]."""

    balances: Floats  # The entropy of the branches' weights, in bits.
    tried: Floats  # How many cuts a threshold was the best of; 0 for other splits.


class Candidates(NamedTuple):
    """Each offer's best split of each node. Offers are in the order of their columns."""

    columns: Ints  # [offer]; past the last column, for an offer that may use several
    gains: Floats  # [offer, node]: the fall in loss, or -inf where there is no split
    splits: Callable[[Ints, Ints], Splits]  # Spells out the given offers for the given nodes.
    survey: Callable[[], Survey]
    turns: Codes | None = None  # [offer, node]: the least wins a tie, if not the first offer


class Ask(NamedTuple):
    wanted: Flags | None = None  # [column, node]: where to look; None means everywhere
    need: int = FIRST_BEST  # See `kernels.scan`.

    def of(self, columns: Ints, nodes: Frontier) -> Flags:
        """Where to look, for some of the columns."""
        if self.wanted is None:
            return filled((len(columns), len(nodes)), True)
        return self.wanted.take(columns, 0)

    def within(self, wanted: Flags) -> "Ask":
        return Ask(wanted if self.wanted is None else wanted & self.wanted, self.need)


Search: TypeAlias = Callable[[Frontier, Ask], Candidates]


class Finder(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "a finder, such as thresholds() or subsets()"
    # Kinds of column on which this tries every two-way split, so that another like it need not.
    exhausts: ClassVar[frozenset[Kind]] = frozenset()
    one_column: ClassVar[bool] = True  # Whether each of its splits looks at just one.
    keeps_order: ClassVar[bool] = False  # Whether it only ever cuts a column into low and high.

    @abc.abstractmethod
    def accepts(self, feature: Feature) -> bool: ...

    @abc.abstractmethod
    def prepare(self, task: Task, columns: list[int]) -> Search:
        """Get ready to search some of the columns that this accepts."""

    def parts_for(self, feature: Feature) -> Iterator["Finder"]:
        """The finders, among this and those inside it, that make splits with the column."""
        if self.accepts(feature):
            yield self

    def named(self) -> tuple[str, ...] | None:
        """The columns that it names. If it names any, it may leave the others alone."""
        return None

    def __or__(self, other: "Finder") -> "Finder":
        return Either.of(Finder, self, other)


def check_columns(finder: Finder, task: Task, names: tuple[str, ...] | None) -> None:
    """Of the named columns, or of all, refuse any that varies but that `finder` cannot split."""
    schema, codes = task.table.schema, task.ranks.codes
    places = range(len(codes)) if names is None else places_of(names, schema, "only_columns")
    refused = [
        schema.features[column]
        for column in places
        if not finder.accepts(schema.features[column]) and np.ptp(codes[column, task.rows]) > 0
    ]
    if refused:
        kind = refused[0].kind
        listed = listing(feature.name for feature in refused if feature.kind is kind)
        raise TreeDSLError(
            f"{finder!r} cannot split the {kind} columns {listed}. "
            f"{_CATEGORY_FIX if kind is Kind.CATEGORY else _ORDERED_FIX}; or drop them from X."
        )


class Composite(Finder):
    """A finder that works through others."""

    __slots__ = ()

    @abc.abstractmethod
    def inner(self) -> Sequence[Finder]: ...

    def accepts(self, feature: Feature) -> bool:
        return any(finder.accepts(feature) for finder in self.inner())

    def parts_for(self, feature: Feature) -> Iterator[Finder]:
        for finder in self.inner() if self.accepts(feature) else ():
            yield from finder.parts_for(feature)

    def named(self) -> tuple[str, ...] | None:
        lists = [names for finder in self.inner() if (names := finder.named()) is not None]
        return sum(lists, ()) if lists else None

    def check_parts(self, task: Task) -> None:
        """A part must split the columns that it names, even if another part would."""
        for finder in self.inner():
            check_columns(finder, task, finder.named() or ())


@attrs.frozen
class Either(Combination, Composite):
    """Offers the candidates of all its parts. On one column, the earlier part wins a tie."""

    symbol = "|"
    parts: tuple[Finder, ...]

    def inner(self) -> Sequence[Finder]:
        return self.parts

    def _users(self, feature: Feature) -> list[int]:
        """The places of the parts that search a column."""
        users, exhausted = [], False
        for place, finder in enumerate(self.parts):
            exhausts = feature.kind in finder.exhausts
            if finder.accepts(feature) and not (exhausted and exhausts):
                users.append(place)
            exhausted |= exhausts
        return users

    def parts_for(self, feature: Feature) -> Iterator[Finder]:
        for place in self._users(feature):
            yield from self.parts[place].parts_for(feature)

    def _owned(self, task: Task, columns: list[int]) -> dict[int, list[int]]:
        owned: dict[int, list[int]] = {}
        for column in columns:
            for place in self._users(task.table.schema.features[column]):
                owned.setdefault(place, []).append(column)
        return owned

    def prepare(self, task: Task, columns: list[int]) -> Search:
        self.check_parts(task)
        owned = task.problem.once_for(self, tuple(columns), lambda: self._owned(task, columns))
        searches = [self.parts[place].prepare(task, owned[place]) for place in sorted(owned)]
        if len(searches) == 1:
            return searches[0]
        return lambda nodes, ask: merge([search(nodes, ask) for search in searches])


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

    def stacked(arrays: Iterable[Any]) -> Any:
        return np.concatenate(list(arrays)).take(order, 0)

    def survey() -> Survey:
        return Survey(*map(stacked, zip(*(part.survey() for part in offered), strict=True)))

    turns = None
    if any(part.turns is not None for part in offered):
        turns = stacked(
            np.broadcast_to(p.columns[:, None], p.gains.shape) if p.turns is None else p.turns
            for p in offered
        ).astype(np.uint32)
    return Candidates(columns[order], stacked(p.gains for p in offered), splits, survey, turns)
