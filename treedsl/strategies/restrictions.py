"""Finders that narrow where another finder looks."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.errors import TreeDSLError
from treedsl.kernels.draws import shuffle
from treedsl.kernels.scan import ALL_BEST, EVERY_BEST
from treedsl.strategies.finders import Ask, Candidates, Composite, Finder, Search, merge
from treedsl.strategies.frontier import Frontier, Task
from treedsl.strategies.stops import Stop
from treedsl.strategies.strategy import column_names, part, setting, whole


def _prepare(finder: Finder, task: Task, columns: list[int]) -> Search | None:
    own = [j for j in columns if finder.accepts(task.table.schema.features[j])]
    return finder.prepare(task, own) if own else None


@attrs.frozen
class OnlyColumns(Composite):
    """Let `finder` split the named columns and no others."""

    local = True
    finder: Finder = part(Finder)
    names: tuple[str, ...] = column_names()

    def __attrs_post_init__(self) -> None:
        if not self.names:
            raise TreeDSLError("only_columns needs at least one column's name.")

    def inner(self) -> Sequence[Finder]:
        return (self.finder,)

    def accepts(self, feature: Feature) -> bool:
        return feature.name in self.names and self.finder.accepts(feature)

    def named(self) -> tuple[str, ...]:
        return self.names + (self.finder.named() or ())

    def prepare(self, task: Task, columns: list[int]) -> Search:
        return self.finder.prepare(task, columns)


def _as_count(value: Any) -> int | float | str:
    if isinstance(value, str) and value in ("sqrt", "log2"):
        return value
    return float(value) if isinstance(value, float) and 0 < value <= 1 else whole(value, 1)


@attrs.frozen
class RandomColumns(Composite):
    """Let `finder` see a fresh random draw of columns at each node (Breiman, 2001).

    `count` is a whole number, a share, "sqrt" or "log2". If none of those drawn can split the node,
    the draw goes on until one can.
    """

    local = True
    finder: Finder = part(Finder)
    count: int | float | str = setting(
        _as_count, 'a whole number, a share up to 1.0, "sqrt" or "log2"', "sqrt", eq=repr
    )

    def inner(self) -> Sequence[Finder]:
        return (self.finder,)

    def _drawn(self, width: int) -> int:
        if isinstance(self.count, int):
            return self.count
        if isinstance(self.count, float):
            return max(int(self.count * width + 1e-9), 1)
        return max(int(math.sqrt(width) if self.count == "sqrt" else math.log2(width)), 1)

    def prepare(self, task: Task, columns: list[int]) -> Search:
        search, count = self.finder.prepare(task, columns), self._drawn(len(columns))
        pool, width = np.array(columns), len(task.table.layout)

        def drawn(nodes: Frontier, ask: Ask) -> Candidates:
            # One row more, for offers that use several columns.
            turns = np.full((width + 1, len(nodes)), width, np.uint32)
            shuffle(nodes.keys(), pool, np.empty_like(pool), turns)
            first = turns[:-1] < count
            found = search(nodes, Ask(ask.within(first).wanted, max(ask.need, ALL_BEST)))
            unsplit = found.gains.max(axis=0) == -np.inf
            if unsplit.any() and count < len(columns):
                more = search(nodes, Ask(ask.within(~first & unsplit).wanted, EVERY_BEST))
                able = np.where(more.gains == -np.inf, width, turns[more.columns])
                more.gains[able > able.min(axis=0)] = -np.inf
                found = merge([found, more])
            return found._replace(turns=turns.take(found.columns, 0))

        return drawn


@attrs.frozen
class Until(Composite):
    """Use `first` on nodes that the local stop rule `rule` would not stop, and `then` on the rest.

    So `until(max_depth(1), only_columns(thresholds(), ["age"]), thresholds())` forces the root's
    column and learns its threshold.
    """

    rule: Stop = part(Stop)
    first: Finder = part(Finder)
    then: Finder = part(Finder)

    def __attrs_post_init__(self) -> None:
        if self.rule.is_global:
            raise TreeDSLError(f"until takes a rule about one node, not {self.rule!r}.")

    def inner(self) -> Sequence[Finder]:
        return self.first, self.then

    def named(self) -> tuple[str, ...] | None:
        """Forcing the first columns is no reason to overlook others later."""
        return self.then.named() and super().named()

    def prepare(self, task: Task, columns: list[int]) -> Search:
        self.check_parts(task)
        searches = [_prepare(finder, task, columns) for finder in self.inner()]
        width = len(task.table.layout)

        def either(nodes: Frontier, ask: Ask) -> Candidates:
            later = np.broadcast_to(self.rule.stops(nodes), (width, len(nodes)))
            pairs = zip(searches, (~later, later), strict=True)
            return merge([search(nodes, ask.within(own)) for search, own in pairs if search])

        return either
