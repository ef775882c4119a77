"""Data, read and encoded once, however many trees are then fitted to it."""

import functools
import hashlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import attrs

from treedsl.data.table import Table
from treedsl.data.targets import Targets
from treedsl.kernels.arrays import Floats, owned
from treedsl.kernels.ranks import Ranks, rank_columns
from treedsl.kernels.workers import ALONE, Workers
from treedsl.strategies.design import Design

T = TypeVar("T")


@attrs.frozen(eq=False, slots=False)
class Problem:
    """To fit on some rows only, give the others no weight."""

    table: Table
    ranks: Ranks
    targets: Targets
    weights: Floats
    seed: int
    workers: Workers
    whole: "Problem | None" = None  # For a tree of an ensemble: the ensemble's problem.

    def ranked(self) -> "Problem":
        table = self.table
        ranks = rank_columns(table.layout, table.columns.__getitem__, table.n_rows, self.workers)
        return attrs.evolve(self, ranks=ranks)

    def reweighted(self, weights: Floats) -> "Problem":
        return attrs.evolve(self, weights=weights, whole=None)

    def for_member(self, number: int, weights: Floats, targets: Targets | None = None) -> "Problem":
        """The problem of one tree of an ensemble, which has its own seed."""
        seed = self.seed_of(number)
        return Problem(
            self.table,
            self.ranks,
            targets or self.targets,
            weights,
            seed,
            self.workers,
            self.whole or self,
        )

    def seed_of(self, number: int) -> int:
        digest = hashlib.blake2b(b"%d %d" % (self.seed, number), digest_size=8).digest()
        return int.from_bytes(digest) >> 1

    def run_by(self, workers: Workers) -> "Problem":
        twin = attrs.evolve(self, workers=workers)
        vars(twin)["_kept"] = self._kept
        return twin

    def by_column(self) -> "Problem":
        return attrs.evolve(self, table=self.table.by_column())

    @functools.cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}

    def once(self, key: Hashable, make: Callable[["Problem"], T]) -> T:
        """What `make` gives for this problem, or for its ensemble's. It is kept under `key`."""
        owner = self.whole or self
        if key not in owner._kept:
            owner._kept[key] = make(owner)
        return owner._kept[key]  # type: ignore[no-any-return]

    def once_for(self, strategy: object, key: Hashable, make: Callable[[], T]) -> T:
        """As `once`. A user's strategy may not hash, so it is kept, and known by its address."""
        return self.once((id(strategy), key), lambda _: (strategy, make()))[1]

    def design(self, names: tuple[str, ...] | None) -> Design:
        """The named columns, or all, as inputs to a linear model."""
        return self.once((Design, names), lambda whole: Design(whole.table, whole.weights, names))

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.table, self.ranks, self.targets, self.weights, self.seed, self.whole)


def _arrived(
    table: Table, ranks: Ranks, targets: Targets, weights: Floats, seed: int, whole: Any
) -> Problem:
    return Problem(table, Ranks(*map(owned, ranks)), targets, owned(weights), seed, ALONE, whole)
