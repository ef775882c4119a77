"""Finds the best threshold of columns with at most 255 ranks, from a histogram of each node.

A node's histogram is [column, rank, lane]: the sums of its rows, and in the last lane their number.
Where a row adds the same at every node, the larger of two siblings is its parent less the smaller.
"""

from typing import NamedTuple

import numpy as np

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, code, signed, unsigned
from treedsl.kernels.cuts import BELOW, GAPS, HIGH, LOW
from treedsl.kernels.intrinsics import add_four, cells_at, floats_at, local_table
from treedsl.kernels.jit import Kernel
from treedsl.kernels.scan import (
    EVERY_BEST,
    INDEXED,
    SHARES,
    TIE,
    WIDTH,
    Batch,
    Settings,
    add_row,
    allows,
    costs_of,
    weigh_sides,
    weight_of,
    width_in,
    width_of,
)
from treedsl.kernels.shelf import END, NODE, SIBLING, SLOT, START

MOST_RANKS = 255
BLOCK = 4  # Columns whose ranks share a word. Their histograms fit the fastest cache together.


class Found(NamedTuple):
    """Each is [column, node]. The first two are as `thresholds.search` fills them."""

    gains: Floats
    cuts: Ints
    sides: Floats  # [column, node, fact]: see `kernels.cuts`


class Scratch(NamedTuple):
    above: Floats  # [sum, cut]: of the rows above it
    costs: Floats  # [cut]
    places: Ints  # [2, cut]: its rank, and the number of rows above it
    spare: Floats  # [3, sum]


def scratch(width: int) -> Scratch:
    cuts = MOST_RANKS + 9
    floats = np.empty((width + 1, cuts))
    return Scratch(
        floats[1:],
        floats[0],
        np.empty((2, cuts), np.int64),
        np.empty((3, width)),
    )


def lanes_for(width: int) -> int:
    return max(width + 1, 4)


@Kernel
def pack(codes: Codes, columns: Ints, words: Codes) -> None:
    """Fill `words` [block, row], which must start at zero."""
    for j in range(len(columns)):
        ranks, packed, shift = codes[columns[j]], words[j // BLOCK], code(8 * (j % BLOCK))
        for row in range(len(ranks)):
            packed[row] |= ranks[row] << shift


def search(
    batch: Batch,
    settings: Settings,
    words: Codes,
    pool: Floats,
    plan: Ints,
    columns: Ints,
    first: int,
    last: int,
    wanted: Flags,
    need: int,
    work: Scratch,
    to_beat: Floats,
    found: Found,
) -> None:
    """Take the steps of `plan` for the blocks `first` to `last`. `pool` is [slot, ...]."""
    for node in range(len(to_beat)):
        to_beat[node] = np.inf
    for block in range(first, last):
        start = BLOCK * block
        for step in range(len(plan)):
            node, sibling = plan[step, NODE], plan[step, SIBLING]
            own = pool[plan[step, SLOT], start : start + BLOCK]
            cells = cells_at(signed(own.ctypes.data), own.size)
            if sibling < 0:
                for i in range(len(cells)):
                    cells[i] = 0.0
                _fill(batch, plan[step, START], plan[step, END], words[block], own)
            else:
                less = floats_at(signed(pool[sibling, start].ctypes.data), own.size)
                for i in range(len(cells)):
                    cells[i] -= less[i]
            for j in range(start, min(start + BLOCK, len(columns)) if node >= 0 else 0):
                found.gains[j, node] = -np.inf
                if wanted[j, node]:
                    bins, rival = own[j - start], to_beat[node]
                    _scan(batch, settings, node, columns[j], bins, rival, work, found, j)
                    if need != EVERY_BEST:
                        cost = batch.loss[node] - found.gains[j, node]
                        to_beat[node] = min(rival, cost)


def _fill(batch: Batch, start: int, end: int, words: Codes, own: Floats) -> None:
    rows = batch.rows[start:end]
    origin, stride = signed(own.ctypes.data), own.strides[0]
    for i in range(len(rows)):
        word, place = words[rows[i]], unsigned(start + i)
        if WIDTH:
            if INDEXED:
                amount, slot = batch.amounts[place, 0], batch.slots[place]
                second = amount * slot
                lanes = (amount - second, second, 0.0, 1.0)
            else:
                given = floats_at(
                    signed(batch.amounts.ctypes.data) + 8 * WIDTH * (start + i), WIDTH
                )
                lanes = (given[0], given[1], given[WIDTH - 1], 1.0)
            for j in range(BLOCK):
                add_four(origin + j * stride + 32 * signed(word >> code(8 * j) & code(255)), lanes)
        else:
            for j in range(BLOCK):
                sums = own[j, word >> code(8 * j) & code(255)]
                add_row(sums[: batch.sums.shape[1]], batch, place)
                sums[unsigned(own.shape[2] - 1)] += 1.0


def _add_up(bins: Floats, top: int, total: Floats, work: Scratch) -> int:
    """Add the bins up from rank `top` down. There is a cut below each that has rows: count them."""
    count, running, n_cuts, passed = (
        unsigned(3 if WIDTH else bins.shape[1] - 1),
        local_table()[0],
        0,
        0.0,
    )
    for k in range(width_of(total)):
        running[k if WIDTH else 0] = work.spare[2, k] = 0.0
    for i in range(top):
        sums, at = bins[unsigned(top - i)], unsigned(n_cuts)
        for k in range(width_of(total)):
            if WIDTH:
                work.above[k, at] = running[k] = running[k] + sums[k]
            else:
                work.above[k, at] = work.spare[2, k] = work.spare[2, k] + sums[k]
        passed += sums[count]
        work.places[0, at], work.places[1, at] = top - i, passed
        n_cuts += sums[count] > 0.0
    return n_cuts


def _scan(
    batch: Batch,
    settings: Settings,
    node: int,
    column: int,
    bins: Floats,
    to_beat: float,
    work: Scratch,
    found: Found,
    j: int,
) -> None:
    """Missing values rank highest. A second pass leaves them out, and so below every cut."""
    total, above = batch.sums[node, : width_in(batch, node)], work.spare[2]
    missing, count = signed(batch.distinct[column]), unsigned(3 if WIDTH else bins.shape[1] - 1)
    size, gaps = batch.spans[node, 1] - batch.spans[node, 0], signed(bins[missing, count])
    margin, way = TIE * abs(batch.loss[node]), batch.directions[column]
    best, best_cut, best_weight, poison = np.inf, 0, 0.0, 0.0
    limit = to_beat + 4 * margin
    for missing_low in range(1 + (gaps > 0)):
        n_cuts = _add_up(bins, missing - missing_low, total, work)
        n_cuts -= n_cuts and work.places[1, n_cuts - 1] == size - gaps * missing_low
        costs = work.costs[:n_cuts]
        costs_of(work.above, total, work.spare, settings, costs)
        rivals = faults = 0
        for c in range(n_cuts):
            rivals += costs[c] <= limit
            faults += not abs(costs[c]) < np.inf
        poison = np.nan if faults else poison
        for c in range(n_cuts if rivals else 0):
            cost, rank = costs[c], work.places[0, c]
            if cost <= min(best + margin, limit) and (cost < best - margin or rank < abs(best_cut)):
                for k in range(width_of(total)):
                    above[k] = work.above[k, c]
                _, _, lesser = weigh_sides(above, total, work.spare, settings)
                if allows(batch, node, above, work.spare[0], work.places[1, c], lesser, way):
                    best, best_cut = cost, -rank if missing_low else rank
                    best_weight = _weight(above, len(total))
    found.gains[j, node], found.cuts[j, node] = batch.loss[node] - best + poison, best_cut
    below = max(abs(best_cut) - 1, 0)
    while below and bins[below, count] == 0.0:
        below -= 1
    sides, high = found.sides[j, node], best_weight
    sides[BELOW], sides[GAPS] = below, gaps
    sides[LOW], sides[HIGH] = _weight(total, len(total)) - high, high


def _weight(sums: Floats, width: int) -> float:
    return float(weight_of(floats_at(signed(sums.ctypes.data), width)) if SHARES else sums[0])
