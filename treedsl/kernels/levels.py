"""Sums a node's rows by the level of one column, and scores a branch for each level."""

import math
from typing import NamedTuple

import numpy as np

from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, signed, unsigned
from treedsl.kernels.jit import cell
from treedsl.kernels.scan import (
    EVERY,
    PAIR,
    SCORED,
    TIE,
    Batch,
    Settings,
    add_row,
    in_bounds,
    score_of,
    weigh,
    width_of,
)
from treedsl.kernels.sorting import sort_by
from treedsl.kernels.steps import put


class Levels(NamedTuple):
    """The levels present in a node. A level's sums sit at its rank, and are zero between uses."""

    counts: Codes  # [rank]
    examples: Codes  # [rank]: a row that has it
    sums: Floats  # [rank, sum]
    present: Codes  # [level]: its rank, ascending, so that missing comes last
    keys: Floats  # [level]: for sorting
    order: Ints  # [level]
    table: Floats  # [level, sum]: for a score of the whole split


def scratch(most_levels: int, width: int) -> Levels:
    size = most_levels + 1
    return Levels(
        np.zeros(size, np.uint32),
        np.empty(size, np.uint32),
        np.zeros((size, width)),
        np.empty(size, np.uint32),
        np.empty(size),
        np.empty(size, np.int64),
        np.empty((size, width)),
    )


def tabulate(batch: Batch, levels: Levels, column: int, node: int) -> int:
    """Fill `levels` for one node and column, and count them."""
    ranks, n_ranks = batch.codes[column], batch.distinct[column] + 1
    start = batch.spans[node, 0]
    rows = batch.rows[start : batch.spans[node, 1]]
    count = 0
    for i in range(len(rows)):
        rank = ranks[rows[i]]
        if levels.counts[rank] == 0:
            levels.examples[rank] = rows[i]
            levels.keys[unsigned(count)] = rank
            count += 1
        levels.counts[rank] += 1
        add_row(levels.sums[rank], batch, unsigned(start + i))
    if n_ranks <= 16 * count:
        level = 0
        for rank in range(n_ranks):
            levels.present[unsigned(level)] = rank
            level += levels.counts[rank] > 0
    else:
        sort_by(levels.keys, levels.order, count)
        for level in range(count):
            levels.present[level] = levels.keys[levels.order[level]]
    return count


def clear(levels: Levels, count: int) -> None:
    for level in range(count):
        rank = levels.present[level]
        levels.counts[rank] = 0
        for k in range(width_of(levels.sums[0])):
            levels.sums[rank, k] = 0.0


def value_of(levels: Levels, level: int, layout: Ints, column: int) -> float:
    value: float = cell(layout, column, signed(levels.examples[levels.present[level]]))
    return value + 0.0


def multiway(
    batch: Batch,
    settings: Settings,
    levels: Levels,
    columns: Ints,
    wanted: Flags,
    gains: Floats,
    balances: Floats,
    layout: Ints,
    out: Floats,
    programs: Ints,
) -> int:
    """Fill `gains` [column, node]. Given room, also fill `balances`, the entropy of the branches'
    weights in bits, and write each wanted pair's program to `out`.

    A row of `programs` is the program's first and last step, and its number of branches.
    """
    at = 0
    for j in range(len(columns)):
        for node in range(len(batch.spans)):
            gains[j, node] = -np.inf
            if not wanted[j, node]:
                continue
            count = tabulate(batch, levels, columns[j], node)
            cost = total = nats = 0.0
            allowed, large = True, 0
            heaviest, most = 0, 0.0
            for level in range(count):
                rank = levels.present[level]
                weight, loss = weigh(levels.sums[rank], batch.sums.shape[1], settings)
                cost += loss + loss * 0.0  # An infinite loss must not pass for a poor split.
                allowed &= levels.counts[rank] >= batch.min_rows
                allowed &= weight >= batch.least[EVERY, node]
                allowed &= in_bounds(batch, node, levels.sums[rank])
                large += weight >= batch.least[PAIR, node]
                total += weight
                if len(balances) and weight > 0.0:
                    nats -= weight * math.log(weight)
                for k in range(levels.table.shape[1] if SCORED else 0):
                    levels.table[level, k] = levels.sums[rank, k]
                if weight > most * (1 + TIE):
                    heaviest, most = level, weight
            if allowed and large > 1:
                score = score_of(levels.table, count, settings)
                gains[j, node] = batch.loss[node] - cost + total * (score + score * 0.0)
            if len(balances):
                balances[j, node] = (nats / total + math.log(total)) / math.log(2.0)
            if len(out):
                gaps = levels.present[count - 1] == batch.distinct[columns[j]]
                programs[node, 0] = at
                at = put(out, at, ops.CASE, columns[j], count - gaps)
                for level in range(count - gaps):
                    at = put(out, at, ops.VALUE, level, value_of(levels, level, layout, columns[j]))
                at = put(out, at, ops.OTHERWISE, heaviest, count - 1 if gaps else heaviest)
                programs[node, 1], programs[node, 2] = at, count
            clear(levels, count)
    return at
