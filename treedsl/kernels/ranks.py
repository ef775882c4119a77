"""Encodes each column as ranks: 0 for its least value, and one past its greatest for missing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treedsl.kernels.arrays import Codes, Floats, Ints, code, signed, unsigned
from treedsl.kernels.jit import Kernel, cell
from treedsl.kernels.sorting import sort_by
from treedsl.kernels.workers import Workers

_SLOT_BITS = 12
_SLOTS = 1 << _SLOT_BITS
_MOST_HASHED = _SLOTS // 4
_TOO_MANY = 0xFFFFFFFF
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class Ranks(NamedTuple):
    codes: Codes  # [column, row]
    distinct: Codes  # [column]: the number of values, which is also the code of a missing one


UNRANKED = Ranks(np.empty((0, 0), np.uint32), np.empty(0, np.uint32))


def rank_columns(
    layout: Ints, column_values: Callable[[int], Floats], n_rows: int, workers: Workers
) -> Ranks:
    """Columns with few values are hashed, and the others sorted."""
    codes = np.empty((len(layout), n_rows), np.uint32)
    distinct = np.empty(len(layout), np.uint32)

    def rank(first: int, last: int) -> None:
        _rank_by_hashing(
            layout[first:last],
            codes[first:last],
            distinct[first:last],
            np.zeros((2, _SLOTS), np.uint32),
            np.empty(_MOST_HASHED + 1),
            np.empty(_MOST_HASHED + 1, np.int64),
        )
        for column in (distinct[first:last] == _TOO_MANY).nonzero()[0] + first:
            values = column_values(column).copy()
            gaps = np.isnan(values).nonzero()[0]
            # NumPy sorts several times faster without NaN, so a real value stands in for it.
            values[gaps] = np.fmax.reduce(values) if len(gaps) else 0
            distinct[column] = _rank_sorted(values, _order(values), codes[column])
            codes[column, gaps] = distinct[column]

    workers.share(rank, len(layout), codes.size)
    return Ranks(codes, distinct)


def _order(values: Floats) -> Ints:
    """Where most values are zero, only the others are sorted."""
    if 2 * np.count_nonzero(values[::16]) > len(values) // 16:
        return values.argsort()
    is_zero = values == 0
    others = (~is_zero).nonzero()[0]
    others = others[values[others].argsort()]
    return np.insert(others, np.count_nonzero(values < 0), is_zero.nonzero()[0])


def rank_values(values: Floats) -> tuple[Codes, int]:
    """The ranks of one column, and the number of values in it."""
    layout = np.array([[values.ctypes.data, values.strides[0]]])
    ranks = rank_columns(layout, lambda _: values, len(values), Workers(1))
    return ranks.codes[0], int(ranks.distinct[0])


@Kernel
def _rank_sorted(values: Floats, order: Ints, codes: Codes) -> int:
    rank = 0
    previous = values[order[0]]
    for i in range(len(order)):
        row = unsigned(order[i])
        rank += values[row] != previous
        previous = values[row]
        codes[row] = rank
    return rank + 1


@Kernel
def _rank_by_hashing(
    layout: Ints, codes: Codes, distinct: Codes, tables: Codes, values: Floats, order: Ints
) -> None:
    # Values are numbered from 1 as they are met. Number 0 is both "empty slot" and "missing".
    numbers, by_number = tables[0], tables[1]
    for column in range(len(layout)):
        ranks = codes[column]
        count = 0
        for row in range(len(ranks)):
            value = cell(layout, column, row) + 0.0  # Adding zero turns -0.0 into 0.0.
            if value != value:
                ranks[row] = 0
                continue
            bits = np.float64(value).view(np.uint64)
            slot = code(((bits ^ (bits >> unsigned(32))) * _SCRAMBLE) >> unsigned(64 - _SLOT_BITS))
            while numbers[slot] and values[numbers[slot]] != value:
                slot = code((slot + 1) % _SLOTS)
            if not numbers[slot]:
                if count == _MOST_HASHED:
                    count = _TOO_MANY
                    break
                count += 1
                numbers[slot] = count
                values[count] = value
            ranks[row] = numbers[slot]
        distinct[column] = count
        for slot in range(_SLOTS):
            numbers[slot] = 0
        if count != _TOO_MANY:
            sort_by(values[1:], order, count)
            by_number[0] = count
            for rank in range(count):
                by_number[order[rank] + 1] = rank
            for row in range(len(ranks)):
                ranks[row] = by_number[ranks[row]]


@Kernel
def coarsen(
    codes: Codes,
    distinct: Codes,
    layout: Ints,
    rows: Ints,
    columns: Ints,
    most: int,
    spare: Codes,
    binned: Codes,
    n_bins: Codes,
    ends: Floats,
) -> None:
    """Group ranks into at most `most` bins, by the quantiles of `rows`."""
    counts, examples = spare[0], spare[1]
    for column in columns:
        ranks, missing = codes[column], distinct[column]
        for rank in range(missing + 1):
            counts[rank] = 0
        for row in rows:
            counts[ranks[unsigned(row)]] += 1
            examples[ranks[unsigned(row)]] = row
        n_values, total = 0, len(rows) - counts[missing]
        for rank in range(missing):
            n_values += counts[rank] > 0
        made = passed = limit = last = 0
        for rank in range(missing):
            if counts[rank]:
                # Each value goes by its middle row, so that a common one cannot swallow the rest.
                middle = (2 * passed + counts[rank]) * most
                if n_values <= most or middle >= limit:
                    if made:
                        ends[column, made - 1, 1] = cell(layout, column, last)
                    ends[column, made, 0] = cell(layout, column, signed(examples[rank]))
                    made, limit = made + 1, (middle // (2 * total) + 1) * 2 * total
                passed, last = passed + counts[rank], signed(examples[rank])
            counts[rank] = max(made - 1, 0)
        ends[column, max(made - 1, 0), 1] = cell(layout, column, last)
        counts[missing] = n_bins[column] = made
        for row in range(len(ranks)):
            binned[column, row] = counts[ranks[row]]
