"""Finds the best way to send some levels of a category to one side and the rest to the other.

Missing counts as one more level. With two classes or one target, and a concave loss, the best
subset is a prefix of the levels sorted by their mean (Fisher, 1958; Breiman et al., 1984).
Otherwise few levels are searched exhaustively; many are sorted by each of several means, and the
best prefix is improved by moving one level at a time.
"""

from typing import NamedTuple

import numpy as np

from treedsl.kernels import levels as level_tables
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Flags, Floats, Ints, unsigned
from treedsl.kernels.levels import Levels, clear, tabulate, value_of
from treedsl.kernels.scan import (
    SHARES,
    TIE,
    TWO_WAY,
    Batch,
    Settings,
    allows,
    weigh_sides,
    weight_of,
    width_of,
)
from treedsl.kernels.sorting import sort_by
from treedsl.kernels.steps import put

_MOST_ORDERS = 8
_MOST_PASSES = 4


class Scratch(NamedTuple):
    levels: Levels
    inside: Flags  # [level]: the best subset so far
    sums: Floats  # [subset, sum]
    sizes: Ints  # [subset]
    spare: Floats  # [3, sum]
    exhaustive: int  # Up to this many levels, every subset can be tried.


def scratch(most_levels: int, width: int, exhaustive: int) -> Scratch:
    subsets = max(1 << min(exhaustive, most_levels), 4)
    return Scratch(
        level_tables.scratch(most_levels, width),
        np.empty(most_levels + 1, np.bool_),
        np.empty((subsets, width)),
        np.empty(subsets, np.int64),
        np.empty((3, width)),
        exhaustive,
    )


def subsets(
    batch: Batch,
    settings: Settings,
    work: Scratch,
    columns: Ints,
    wanted: Flags,
    gains: Floats,
    _balances: Floats,
    layout: Ints,
    out: Floats,
    programs: Ints,
) -> int:
    """The counterpart of `levels.multiway`, with the same arguments but no balances."""
    at = 0
    for j in range(len(columns)):
        for node in range(len(batch.spans)):
            gains[j, node] = -np.inf
            if not wanted[j, node]:
                continue
            count = tabulate(batch, work.levels, columns[j], node)
            gaps = work.levels.present[count - 1] == batch.distinct[columns[j]]
            if count > 1:
                gains[j, node] = batch.loss[node] - _best(batch, settings, work, node, count, gaps)
            if len(out):
                programs[node, 0] = at
                at = _write(work, count, gaps, layout, columns[j], out, at)
                programs[node, 1], programs[node, 2] = at, 2
            clear(work.levels, count)
    return at


def _best(
    batch: Batch, settings: Settings, work: Scratch, node: int, count: int, gaps: bool
) -> float:
    one_mean = width_of(batch.sums[node]) == (2 if SHARES else 3)
    free = batch.min_rows <= 1 and batch.least[TWO_WAY, node] <= 0 and len(batch.bounds) == 0
    sorting_is_exact = one_mean and free and batch.concave
    if count <= min(3, work.exhaustive + 2) or (
        not sorting_is_exact and count - gaps <= work.exhaustive
    ):
        return _try_all(batch, settings, work, node, count)
    best = _try_prefixes(batch, settings, work, node, count, one_mean)
    if sorting_is_exact or not best < np.inf or (one_mean and work.exhaustive == 0):
        return best
    return _move_levels(batch, settings, work, node, count, best)


def _cost(
    batch: Batch, settings: Settings, work: Scratch, node: int, side: Floats, rows: int
) -> float:
    """Infinite if the split is not allowed, and NaN if the criterion gave no number."""
    inside, outside, weight = weigh_sides(side, batch.sums[node], work.spare, settings)
    cost = inside + outside
    return cost * 0.0 + (
        cost if allows(batch, node, side, work.spare[0], rows, weight, 0) else np.inf
    )


def _beats(cost: float, best: float, batch: Batch, node: int) -> bool:
    """NaN beats any number and is never beaten, so that it reaches the caller."""
    return bool(cost != cost or cost < best - TIE * abs(batch.loss[node]))


def _add(out: Floats, sums: Floats, more: Floats, sign: float) -> None:
    for k in range(width_of(out)):
        total = sums[k] + sign * more[k]
        out[k] = 0.0 if SHARES and total < 0.0 else total


def _try_all(batch: Batch, settings: Settings, work: Scratch, node: int, count: int) -> float:
    levels = work.levels
    _empty(work)
    best, best_subset = np.inf, 0
    for level in range(count - 1):  # The last level stays outside.
        rank = levels.present[level]
        for smaller in range(1 << level):
            subset = unsigned(smaller + (1 << level))
            _add(work.sums[subset], work.sums[smaller], levels.sums[rank], 1.0)
            work.sizes[subset] = work.sizes[smaller] + levels.counts[rank]
            cost = _cost(batch, settings, work, node, work.sums[subset], work.sizes[subset])
            if _beats(cost, best, batch, node):
                best, best_subset = cost, smaller + (1 << level)
    for level in range(count):
        work.inside[level] = best_subset >> level & 1
    return best


def _empty(work: Scratch) -> None:
    work.sizes[0] = 0
    for k in range(width_of(work.sums[0])):
        work.sums[0, k] = 0.0


def _try_prefixes(
    batch: Batch, settings: Settings, work: Scratch, node: int, count: int, one_mean: bool
) -> float:
    levels, side, claims = work.levels, work.sums[0], work.spare[2]
    # The heaviest classes, or the first targets, each give an order.
    for k in range(len(claims)):
        claims[k] = batch.sums[node, k] if SHARES else (k >= 2) / (k + 1)
    best = np.inf
    for _ in range(1 if one_mean else _MOST_ORDERS):
        lead = 0
        for k in range(len(claims)):
            lead = k if claims[k] > claims[lead] * (1 + TIE) else lead
        if claims[lead] == 0.0:
            break
        claims[lead] = 0.0
        for level in range(count):
            sums = levels.sums[levels.present[level]]
            levels.keys[level] = sums[lead] / (weight_of(sums) if SHARES else sums[0])
        sort_by(levels.keys, levels.order, count)
        _empty(work)
        rows = length = 0
        for i in range(count - 1):
            rank = levels.present[levels.order[i]]
            _add(side, side, levels.sums[rank], 1.0)
            rows += levels.counts[rank]
            cost = _cost(batch, settings, work, node, side, rows)
            if _beats(cost, best, batch, node):
                best, length = cost, i + 1
        for i in range(count if length else 0):
            work.inside[levels.order[i]] = i < length
    return best


def _move_levels(
    batch: Batch, settings: Settings, work: Scratch, node: int, count: int, best: float
) -> float:
    levels, side, trial = work.levels, work.sums[0], work.sums[1]
    for _ in range(_MOST_PASSES):
        _empty(work)
        rows = 0
        for level in range(count):
            _add(side, side, levels.sums[levels.present[level]], 1.0 * work.inside[level])
            rows += levels.counts[levels.present[level]] * work.inside[level]
        before = best
        for level in range(count):
            rank, sign = levels.present[level], 1 - 2 * work.inside[level]
            _add(trial, side, levels.sums[rank], 1.0 * sign)
            cost = _cost(batch, settings, work, node, trial, rows + sign * levels.counts[rank])
            if _beats(cost, best, batch, node):
                best, side, trial = cost, trial, side
                rows += sign * levels.counts[rank]
                work.inside[level] = sign > 0
        side, trial = work.sums[0], work.sums[1]
        if not best < before:
            break
    return best


def _write(
    work: Scratch, count: int, gaps: bool, layout: Ints, column: int, out: Floats, at: int
) -> int:
    """The test names the lighter side, so that unseen levels follow the heavier one."""
    levels = work.levels
    # On a tie it names missing if there is any, and else the first level.
    named = work.inside[count - 1 if gaps else 0]
    weight = other = 0.0
    for level in range(count):
        level_weight = weight_of(levels.sums[levels.present[level]])
        weight += level_weight * (work.inside[level] == named)
        other += level_weight * (work.inside[level] != named)
    named ^= weight > other * (1 + TIE)
    with_missing = gaps and work.inside[count - 1] == named
    if with_missing:
        at = put(out, at, ops.MISSING, column, 0.0)
    end = at + 1
    for level in range(count - gaps):
        if work.inside[level] == named:
            end = put(out, end, ops.VALUE, 0, value_of(levels, level, layout, column))
    if end == at + 1:
        return at
    put(out, at, ops.IN, column, end - at - 1)
    return put(out, end, ops.ANY, 2, 1.0) if with_missing else end
