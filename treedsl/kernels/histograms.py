"""Finds the best threshold of columns with at most 255 ranks, from a histogram of each node.

A node's histogram is [column, rank, lane]: the sums of its rows, and in the last lane their number.
Where a row adds the same at every node, the larger of two siblings is its parent less the smaller.
"""

from typing import NamedTuple

import numpy as np

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, code, signed, unsigned
from treedsl.kernels.cuts import BELOW, GAPS, HIGH, LOW
from treedsl.kernels.intrinsics import add_four, cells_at, floats_at
from treedsl.kernels.jit import Kernel
from treedsl.kernels.scan import (
    INDEXED,
    SHARES,
    TIE,
    WIDTH,
    Batch,
    Settings,
    add_row,
    allows,
    weigh_sides,
    weight_of,
    width_in,
    width_of,
)

MOST_RANKS = 255
BLOCK = 4  # Columns whose ranks share a word. Their histograms fit the fastest cache together.
NODE, SLOT, SIBLING = range(3)  # A step: SIBLING is -1, or the slot to take from what SLOT holds.


class Found(NamedTuple):
    """Each is [column, node]. The first two are as `thresholds.search` fills them."""

    gains: Floats
    cuts: Ints
    sides: Floats  # [column, node, fact]: see `kernels.cuts`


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
    spare: Floats,
    found: Found,
) -> None:
    """Take the steps of `plan` for the blocks `first` to `last`. `pool` is [slot, ...]."""
    for block in range(first, last):
        start = BLOCK * block
        for step in range(len(plan)):
            node, sibling = plan[step, NODE], plan[step, SIBLING]
            own = pool[plan[step, SLOT], start : start + BLOCK]
            cells = cells_at(signed(own.ctypes.data), own.size)
            if sibling < 0:
                for i in range(len(cells)):
                    cells[i] = 0.0
                _fill(batch, node, words[block], own)
            else:
                less = floats_at(signed(pool[sibling, start].ctypes.data), own.size)
                for i in range(len(cells)):
                    cells[i] -= less[i]
            for j in range(start, min(start + BLOCK, len(columns))):
                found.gains[j, node] = -np.inf
                if wanted[j, node]:
                    _scan(batch, settings, node, columns[j], own[j - start], spare, found, j)


def _fill(batch: Batch, node: int, words: Codes, own: Floats) -> None:
    start = batch.spans[node, 0]
    rows = batch.rows[start : batch.spans[node, 1]]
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


def _scan(
    batch: Batch,
    settings: Settings,
    node: int,
    column: int,
    bins: Floats,
    spare: Floats,
    found: Found,
    j: int,
) -> None:
    """Add the bins up from the highest rank down; then again, leaving out the missing values."""
    total, above = batch.sums[node, : width_in(batch, node)], spare[2]
    missing, count = signed(batch.distinct[column]), unsigned(3 if WIDTH else bins.shape[1] - 1)
    size, gaps = batch.spans[node, 1] - batch.spans[node, 0], signed(bins[missing, count])
    margin, way = TIE * abs(batch.loss[node]), batch.directions[column]
    best, best_cut, best_weight, poison = np.inf, 0, 0.0, 0.0
    for missing_low in range(1 + (gaps > 0)):
        for k in range(width_of(total)):
            above[k] = 0.0
        passed, most = 0, size - max(gaps * missing_low + 1, batch.min_rows)
        for rank in range(missing - missing_low, 0, -1):
            sums = bins[unsigned(rank)]
            if sums[count] == 0.0:
                continue
            passed += signed(sums[count])
            if passed > most:
                break
            for k in range(width_of(total)):
                above[k] += sums[k]
            if passed < batch.min_rows:
                continue
            high, low, lesser = weigh_sides(above, total, spare, settings)
            cost = high + low
            poison += cost * 0.0
            if (
                cost <= best + margin
                and (cost < best - margin or rank < abs(best_cut))
                and allows(batch, node, above, spare[0], passed, lesser, way)
            ):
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
