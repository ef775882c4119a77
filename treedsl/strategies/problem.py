"""Data, read and encoded once, however many trees are then fitted to it."""

import functools
from typing import Any

import attrs

from treedsl.data.table import Table
from treedsl.data.targets import Targets
from treedsl.kernels.arrays import Floats
from treedsl.kernels.ranks import Ranks, rank_columns
from treedsl.kernels.workers import Workers
from treedsl.strategies.design import Design


@attrs.frozen(eq=False, slots=False)
class Problem:
    """To fit on some rows only, give the others no weight."""

    table: Table
    ranks: Ranks
    targets: Targets
    weights: Floats
    seed: int
    workers: Workers

    def ranked(self) -> "Problem":
        table = self.table
        ranks = rank_columns(table.layout, table.columns.__getitem__, table.n_rows, self.workers)
        return attrs.evolve(self, ranks=ranks)

    def reweighted(self, weights: Floats) -> "Problem":
        return attrs.evolve(self, weights=weights)

    @functools.cached_property
    def _designs(self) -> dict[Any, Design]:
        return {}

    def design(self, names: tuple[str, ...] | None) -> Design:
        """The named columns, or all, as inputs to a linear model."""
        if names not in self._designs:
            self._designs[names] = Design(self.table, self.weights, names)
        return self._designs[names]
