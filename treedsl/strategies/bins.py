"""Columns coarsened to a few bins of about as many rows each."""

from typing import NamedTuple

import numpy as np

from treedsl.kernels.arrays import Floats
from treedsl.kernels.ranks import Ranks, coarsen
from treedsl.strategies.problem import Problem


class Bins(NamedTuple):
    ranks: Ranks
    ends: Floats  # [column, bin, 2]: its least and its greatest value


def bins_of(problem: Problem, columns: list[int], most: int) -> Bins:
    """Of the rows that have weight. A column with no more than `most` values keeps them all."""
    exact, table = problem.ranks, problem.table
    rows = (problem.weights > 0).nonzero()[0]
    ranks = Ranks(np.zeros(exact.codes.shape, np.uint32), np.zeros_like(exact.distinct))
    bins, chosen = (
        Bins(ranks, np.zeros((len(exact.codes), min(most, len(rows)) + 1, 2))),
        np.array(columns),
    )

    def work(first: int, last: int) -> None:
        spare = np.empty((2, int(exact.distinct.max()) + 1), np.uint32)
        coarsen(*exact, table.layout, rows, chosen[first:last], most, spare, *ranks, bins.ends)

    problem.workers.share(work, len(columns), table.n_rows * len(columns))
    return bins
