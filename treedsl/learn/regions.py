"""Makes up rows that satisfy a node's whole path, in bounded time however small its region."""

import abc
from typing import NamedTuple

import numpy as np

from treedsl.data.table import Table
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.model.routing import run_custom
from treedsl.model.splits import CustomSplit
from treedsl.strategies.generators import Source

_TRIES = 4  # At a new value for a column that the path tests, before the old one is kept.


class Turn(NamedTuple):
    """One split on a path, and the branch taken."""

    steps: Floats
    custom: CustomSplit | None
    columns: frozenset[int]
    branch: int

    def taken_by(self, table: Table, rows: Ints) -> Flags:
        if self.custom is not None and len(rows):
            return np.asarray(run_custom(self.custom, table, rows) == self.branch)
        taken, stack = np.empty(len(rows), np.uint32), np.empty(len(self.steps), np.bool_)
        programs, spans = np.array([[0, len(self.steps)]]), np.array([[0, len(rows)]])
        ops.route(self.steps, programs, table.layout, spans, rows.astype(np.uint32), stack, taken)
        return np.asarray(taken == self.branch)


def _follow(turns: list[Turn], table: Table, rows: Ints) -> Flags:
    follows = np.ones(len(rows), np.bool_)
    for turn in turns:
        follows[follows] = turn.taken_by(table, rows[follows])
    return follows


class Region(abc.ABC):
    """The rows that can reach a node."""

    @abc.abstractmethod
    def narrowed(self, turn: Turn, real: Ints) -> "Region":
        """A child's region. `real` are the real rows that reach it."""

    @abc.abstractmethod
    def draw(
        self, count: int, members: Floats, bases: Ints, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """Up to `count` rows and their bases, given those that the node has."""


class Generated(Region):
    """Gibbs sampling: a row that is already in the region has each column redrawn in turn.

    A new value is kept only if the row stays on the path, so tests of any kind hold, and the rows
    follow the generator's distribution within the region.
    """

    def __init__(self, table: Table, source: Source, path: tuple[Turn, ...] = ()) -> None:
        self.table, self.source, self.path = table, source, path

    def narrowed(self, turn: Turn, real: Ints) -> Region:
        return Generated(self.table, self.source.at(real), (*self.path, turn))

    def draw(
        self, count: int, members: Floats, bases: Ints, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        seeds = np.resize(rng.permutation(len(bases)), count)
        values, bases = np.asfortranarray(members[seeds]), bases[seeds]
        made = Table.of_matrix(self.table.schema, values)
        tested = sorted({column for turn in self.path for column in turn.columns})
        others = np.delete(np.arange(values.shape[1]), tested)
        values.T[others] = self.source.cells(others, bases, rng)
        for column in tested:
            turns = [turn for turn in self.path if column in turn.columns]
            waiting, old = np.arange(count), values[:, column].copy()
            for _ in range(_TRIES):
                (values[waiting, column],) = self.source.cells(
                    np.array([column]), bases[waiting], rng
                )
                waiting = waiting[~_follow(turns, made, waiting)]
            values[waiting, column] = old[waiting]
        return values, bases


class Pooled(Region):
    """Takes rows in order from one large draw of a user's generator, while there are any."""

    def __init__(self, table: Table, rows: Ints) -> None:
        self.table, self.rows = table, rows

    def narrowed(self, turn: Turn, real: Ints) -> Region:
        return Pooled(self.table, self.rows[turn.taken_by(self.table, self.rows)])

    def draw(
        self, count: int, members: Floats, bases: Ints, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        rows = self.rows[len(bases) : len(bases) + count]
        return np.column_stack([column[rows] for column in self.table.columns]), rows
