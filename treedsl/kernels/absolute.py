"""Scans for absolute error, which is not a function of sums.

A node's rows are in order of their targets. Linked in that order, they can be removed one at a
time while a pointer follows the median, which gives the loss of every prefix in linear time.
"""

from typing import NamedTuple

import numpy as np

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, code, signed, unsigned
from treedsl.kernels.jit import Kernel
from treedsl.kernels.scan import FIRST_BEST, TIE, TWO_WAY, Batch, Settings

_KEY, _ORDER, _SPARE, _NEXT, _PREVIOUS = range(5)
_VALUE, _WEIGHT, _BELOW, _ABOVE = range(4)
_FEW = 24


class Scratch(NamedTuple):
    rows: Codes  # [_KEY ... _PREVIOUS, row]
    numbers: Floats  # [_VALUE ... _ABOVE, row]
    counts: Codes  # [digit]


def scratch(n_rows: int, _width: int) -> Scratch:
    size = n_rows + 2
    return Scratch(np.empty((5, size), np.uint32), np.empty((4, size)), np.empty(257, np.uint32))


@Kernel
def search(
    batch: Batch,
    _settings: Settings,
    work: Scratch,
    columns: Ints,
    wanted: Flags,
    need: int,
    _to_beat: Floats,
    _floors: Floats,
    gains: Floats,
    cuts: Ints,
) -> None:
    """The counterpart of `thresholds.search`, with the same arguments."""
    keys, order = work.rows[_KEY], work.rows[_ORDER]
    for node in range(len(batch.spans)):
        start = batch.spans[node, 0]
        rows, margin = batch.rows[start : batch.spans[node, 1]], TIE * batch.loss[node]
        size, settled = len(rows), False
        # Rows are numbered from 1, which leaves room for an end marker on each side.
        for i in range(size):
            work.numbers[_WEIGHT, i + 1] = batch.amounts[start + i, 0]
            work.numbers[_VALUE, i + 1] = batch.amounts[start + i, 2] / batch.amounts[start + i, 0]
        for j in range(len(columns)):
            gains[j, node] = -np.inf
            if settled or not wanted[j, node]:
                continue
            ranks, missing = batch.codes[columns[j]], batch.distinct[columns[j]]
            gaps = 0
            for i in range(size):
                keys[i + 1] = ranks[rows[i]]
                gaps += keys[i + 1] == missing
            _sort(work, size, missing)
            best, best_cut = np.inf, 0
            for low_gaps in range(0, gaps + 1, max(gaps, 1)):
                _rotate(work, size, low_gaps)
                if keys[order[0]] == keys[order[size - 1]]:
                    break
                _shrink(work, size, work.numbers[_ABOVE], 0, 1)
                _shrink(work, size, work.numbers[_BELOW], size - 1, -1)
                weight = 0.0
                for i in range(1, size):
                    weight += work.numbers[_WEIGHT, order[i - 1]]
                    cost = work.numbers[_BELOW, i - 1] + work.numbers[_ABOVE, i]
                    cut = signed(keys[order[i]])
                    if (
                        (cost < best - margin or (cost <= best + margin and cut < abs(best_cut)))
                        and i > low_gaps
                        and cut != keys[order[i - 1]]
                        and min(i, size - i) >= batch.min_rows
                        and min(weight, batch.sums[node, 0] - weight) >= batch.least[TWO_WAY, node]
                    ):
                        best, best_cut = cost, -cut if low_gaps else cut
            gains[j, node], cuts[j, node] = batch.loss[node] - best, best_cut
            settled = need == FIRST_BEST and best <= margin / 2


def _sort(work: Scratch, size: int, greatest: int) -> None:
    """Put the rows' numbers in order of their keys, stably."""
    keys, order, spare, counts = work.rows[_KEY], work.rows[_ORDER], work.rows[_SPARE], work.counts
    for i in range(size):
        j = i
        while size <= _FEW and j and keys[order[unsigned(j - 1)]] > keys[i + 1]:
            order[unsigned(j)] = order[unsigned(j - 1)]
            j -= 1
        order[unsigned(j)] = i + 1
    shift = 0
    while size > _FEW and greatest >> shift:
        for digit in range(257):
            counts[digit] = 0
        for i in range(size):
            spare[i] = order[i]
            counts[code((keys[i + 1] >> shift & 255) + 1)] += 1
        for digit in range(256):
            counts[digit + 1] += counts[digit]
        for i in range(size):
            digit = code(keys[spare[i]] >> shift & 255)
            order[counts[digit]] = spare[i]
            counts[digit] += 1
        shift += 8


def _rotate(work: Scratch, size: int, count: int) -> None:
    """Bring the last `count` rows to the front."""
    order, spare = work.rows[_ORDER], work.rows[_SPARE]
    for i in range(size if count else 0):
        spare[i] = order[(i + size - count) % size]
    for i in range(size if count else 0):
        order[i] = spare[i]


def _shrink(work: Scratch, size: int, losses: Floats, first: int, step: int) -> None:
    """Remove rows in key order, from `first` on, noting the loss of those left before each."""
    values, weights = work.numbers[_VALUE], work.numbers[_WEIGHT]
    after, before = work.rows[_NEXT], work.rows[_PREVIOUS]
    # Weight and moment of the rows after the median, less those of the rows before it.
    excess = moment = 0.0
    for row in range(1, size + 1):
        after[row], before[row] = row + 1, row - 1
        excess += weights[row] * (row > 1)
        moment += weights[row] * values[row] * (row > 1)
    median = code(1)
    for i in range(size):
        while abs(excess) > weights[median]:
            sign = 1.0 if excess > 0 else -1.0
            other = after[median] if excess > 0 else before[median]
            moved = excess - sign * (weights[median] + weights[other])
            if other == 0 or other > size or sign * moved < -weights[other]:
                break  # Only rounding can lead here.
            moment -= sign * (weights[median] * values[median] + weights[other] * values[other])
            median, excess = other, moved
        at = unsigned(first + i * step)
        losses[at] = moment - excess * values[median]
        row = work.rows[_ORDER, at]
        sign = 1.0 if row > median else -1.0
        if row == median:  # Step off it, to the side that has rows.
            sign = 1.0 if after[row] <= size else -1.0
            row = median = after[median] if sign > 0 else before[median]
            if i == size - 1:
                break
        excess -= sign * weights[row]
        moment -= sign * weights[row] * values[row]
        row = work.rows[_ORDER, at]
        after[before[row]], before[after[row]] = after[row], before[row]


@Kernel
def medians(
    rows: Codes,
    spans: Ints,
    taken: Codes,
    values: Floats,
    weights: Floats,
    work: Floats,
    found: Floats,
    losses: Floats,
) -> None:
    """The absolute error of each span, whose rows are parted by the branch in `taken`.

    `found` gets the weighted median of branch 0; where two values share that title, their middle.
    """
    left, low, high = work[0], work[1], work[2]
    for node in range(len(spans)):
        members, branch = rows[spans[node, 0] : spans[node, 1]], taken[spans[node, 0] :]
        for i in range(len(members)):
            left[branch[i]], low[branch[i]], high[branch[i]] = 0.0, np.nan, np.nan
        whole = 0.0
        for i in range(len(members)):
            left[branch[i]] += weights[members[i]] / 2
            whole += weights[members[i]]
        for i in range(len(members)):
            b, value = branch[i], values[members[i]]
            left[b] -= weights[members[i]]
            low[b] = value if low[b] != low[b] and left[b] <= TIE * whole else low[b]
            high[b] = value if high[b] != high[b] and left[b] < -TIE * whole else high[b]
        loss = 0.0
        for i in range(len(members)):
            loss += weights[members[i]] * abs(values[members[i]] - low[branch[i]])
        losses[node] = loss
        found[node] = low[0] + (high[0] - low[0]) / 2 if high[0] == high[0] else low[0]
