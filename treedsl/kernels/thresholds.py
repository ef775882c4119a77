"""Finds the exact best threshold of ordered columns, without sorting most rows.

A node's rows are dropped into bins by rank, and the cuts between bins are scored. No cut inside a
bin can cost less than the loss of the rows above the bin plus the loss of those below it. Only the
bins where that bound comes near the best cost so far are divided again: a radix sort that skips
the buckets that cannot matter.

Rows are added from the highest rank down, and the rest found by subtraction. So rows of rank 0,
the zeros of a sparse column, are never added at all. Missing values rank highest; a second pass
leaves them out too, which puts them below every cut.
"""

from typing import NamedTuple

import numpy as np

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, code, unsigned
from treedsl.kernels.intrinsics import LANES, count_above
from treedsl.kernels.scan import (
    EVERY_BEST,
    FIRST_BEST,
    SHARES,
    TIE,
    WIDTH,
    Batch,
    Settings,
    add_row,
    add_rows,
    allows,
    weigh_sides,
    width_in,
    width_of,
)

_FEW = LANES  # This many rows are ranked among themselves, by comparing every pair.
_MOST_BINS = 256
_ROWS_PER_BIN = 4
_FEWEST_BINS = 16
# Each division takes at least three bits off a 32-bit rank, and leaves at most _MOST_BINS waiting.
_MOST_WAITING = 8 * _MOST_BINS
_NO_CUT = 1 << 32


class Scratch(NamedTuple):
    rows: Codes  # [_KEY ... _SPARE_PLACE, row]
    bins: Codes  # [_COUNT ... _OPEN, bin]
    sums: Floats  # [bin, sum]; all zero between uses, as the counts are
    above: Floats  # [cut, sum]: the rows above each cut
    losses: Floats  # [cut, 2]: above and below
    waiting: Ints  # [stretch, 3]: its first and last row, and the number of rows above it
    waiting_above: Floats  # [stretch, sum]
    waiting_losses: Floats  # [stretch, 2]: of the rows above it, and its bound
    spare: Floats  # [3, sum]


_KEY, _PLACE, _BIN, _SPARE_KEY, _SPARE_PLACE = range(5)
_COUNT, _EDGE, _FILLED, _PASSED, _CURSOR, _ENDS, _OPEN = range(7)


def scratch(n_rows: int, width: int) -> Scratch:
    return Scratch(
        np.empty((5, n_rows + _FEW), np.uint32),
        np.zeros((7, _MOST_BINS + 1), np.uint32),
        np.zeros((_MOST_BINS, width)),
        np.empty((_MOST_BINS + 1, width)),
        np.empty((_MOST_BINS + 1, 2)),
        np.empty((_MOST_WAITING, 3), np.int64),
        np.empty((_MOST_WAITING, width)),
        np.empty((_MOST_WAITING, 2)),
        np.empty((3, width)),
    )


def search(
    batch: Batch,
    settings: Settings,
    work: Scratch,
    columns: Ints,
    wanted: Flags,
    need: int,
    to_beat: Floats,
    floors: Floats,
    gains: Floats,
    cuts: Ints,
) -> None:
    """Fill `gains` and `cuts`, each [column, node]. Ranks from the cut up go to the high side.

    A cut is stored negated when missing values go low. `to_beat` holds each node's least cost so
    far, shared by all columns and threads: unless all are needed, a column that cannot come near it
    gets no exact answer.
    """
    for node in range(len(floors)):
        floors[node] = _floor(batch, settings, work, node, len(columns) * (need == FIRST_BEST))
    for j in range(len(columns)):
        ranks, missing = batch.codes[columns[j]], batch.distinct[columns[j]]
        for node in range(len(batch.spans)):
            best, best_cut = np.inf, 0
            gaps = 0
            limit = np.inf if need == EVERY_BEST else to_beat[node]
            for missing_low in range(2 * (wanted[j, node] and floors[node] < np.inf)):
                kept, gaps = _gather(batch, work, node, ranks, missing, missing_low)
                if kept == 0:
                    break
                cost, cut = _best_cut(
                    batch, settings, work, node, columns[j], kept, gaps * missing_low, limit
                )
                limit = min(limit, cost)
                if gaps:
                    cut = _least_from(cut, ranks, batch, node)
                margin = TIE * abs(batch.loss[node])
                if not cost >= best - margin or (cost <= best + margin and cut < best_cut):
                    best, best_cut = cost, -cut if missing_low else cut
                if gaps == 0 or cost != cost:
                    break
            gains[j, node] = batch.loss[node] - best
            cuts[j, node] = best_cut
            if best < to_beat[node]:
                to_beat[node] = best
            if best <= floors[node]:
                floors[node] = np.inf


def _floor(batch: Batch, settings: Settings, work: Scratch, node: int, n_columns: int) -> float:
    """A cost that no split can beat. Once a column reaches it, later ones could only tie."""
    start, size = batch.spans[node, 0], batch.spans[node, 1] - batch.spans[node, 0]
    least = 0.0 if batch.concave and n_columns else -np.inf
    if size <= 8 and 1 << size <= 4 * n_columns:  # Try every way to part the rows.
        total = batch.sums[node, : width_in(batch, node)]
        least = np.inf
        for k in range(width_of(total)):
            work.above[0, k] = 0.0
        for row in range(size - 1):
            for others in range(1 << row):
                side = work.above[others + (1 << row)]
                for k in range(width_of(total)):
                    side[k] = work.above[others, k]
                add_row(side, batch, unsigned(start + row))
                high, low, _ = weigh_sides(side, total, work.spare, settings)
                least = high + low if high + low < least else least
    return least + TIE * abs(batch.loss[node]) / 2 if least < np.inf else -np.inf


def _gather(
    batch: Batch, work: Scratch, node: int, ranks: Codes, missing: int, missing_low: int
) -> tuple[int, int]:
    """Copy out the ranks and places of the rows to be added. Count them, and the missing ones."""
    keys, places = work.rows[_KEY], work.rows[_PLACE]
    start = batch.spans[node, 0]
    rows = batch.rows[start : batch.spans[node, 1]]
    zeros = gaps = 0
    for i in range(len(rows)):
        keys[i] = ranks[rows[i]]
    for i in range(len(rows)):
        places[i] = start + i
        zeros += keys[i] == 0
        gaps += keys[i] == missing
    if not missing_low and 2 * zeros < len(rows):
        return len(rows), gaps
    highest = code(missing - missing_low)
    kept = 0
    for i in range(len(rows)):
        key = keys[i]
        keys[unsigned(kept)], places[unsigned(kept)] = key, start + i
        kept += code(key - 1) < highest  # Rank 0 wraps around.
    return kept, gaps


def _least_from(cut: int, ranks: Codes, batch: Batch, node: int) -> int:
    """Move a cut from a bin's edge to a rank in the node, so that two passes' cuts compare."""
    least = _NO_CUT
    for place in range(batch.spans[node, 0], batch.spans[node, 1]):
        key = ranks[batch.rows[unsigned(place)]]
        least = key if cut <= key < least else least
    return least


def _best_cut(
    batch: Batch,
    settings: Settings,
    work: Scratch,
    node: int,
    column: int,
    kept: int,
    gaps_below: int,
    to_beat: float,
) -> tuple[float, int]:
    total = batch.sums[node, : width_in(batch, node)]
    width = width_of(total)
    size = batch.spans[node, 1] - batch.spans[node, 0]
    margin = TIE * abs(batch.loss[node])
    best, best_cut, poison = np.inf, _NO_CUT, 0.0
    limit, doubt = to_beat + 4 * margin, 0.0 if batch.concave else np.inf
    work.waiting[0, 0], work.waiting[0, 1], work.waiting[0, 2] = 0, kept, 0
    work.waiting_losses[0, 0], work.waiting_losses[0, 1] = 0.0, -np.inf
    for k in range(width):
        work.waiting_above[0, k] = 0.0
    top = 1
    while top:
        top -= 1
        if work.waiting_losses[top, 1] > limit + doubt:
            continue
        first, last = work.waiting[top, 0], work.waiting[top, 1]
        n_bins, exact = _assign_bins(work, first, last)
        n_cuts = _add_up(batch, work, top, n_bins, total)
        # Halve runs of bins, from cut `done` to the last of `ends`, while they may hide a rival.
        ends, open_bins = work.bins[_ENDS], work.bins[_OPEN]
        done = depth = n_open = 0
        c = n_cuts
        while True:
            if c:
                high, low, weight = weigh_sides(work.above[c], total, work.spare, settings)
                work.losses[c, 0], work.losses[c, 1] = high, low
                cost = high + low
                poison += cost * 0.0
                if cost <= best + margin:
                    passed = work.bins[_PASSED, c]
                    cut = work.bins[_EDGE, work.bins[_FILLED, c]]
                    if (
                        size - passed > gaps_below
                        and (cost < best - margin or cut < best_cut)
                        and allows(
                            batch,
                            node,
                            work.above[c],
                            work.spare[0],
                            passed,
                            weight,
                            batch.directions[column],
                        )
                    ):
                        best, best_cut = cost, cut
                        limit = min(limit, best + 4 * margin)
                ends[unsigned(depth)] = c
                depth += 1
            elif depth == 0:
                break
            end = ends[unsigned(depth - 1)]
            hopeless = work.losses[unsigned(done), 0] + work.losses[end, 1] > limit + doubt
            if hopeless or end == done + 1:
                open_bins[unsigned(n_open)] = end
                n_open += not hopeless
                done, depth, c = end, depth - 1, 0
            else:
                c = (done + end) >> 1
        if not exact:
            top = _divide(batch, settings, work, node, top, n_bins, n_open, limit + doubt)
    return best + poison, best_cut


def _assign_bins(work: Scratch, first: int, last: int) -> tuple[int, bool]:
    """Give each row a bin, highest ranks first. Say how many, and whether each is one rank."""
    keys, bins, edges = work.rows[_KEY, first:last], work.rows[_BIN], work.bins[_EDGE]
    count = len(keys)
    if count <= _FEW:
        for i in range(count):
            bins[i] = higher = count_above(keys, count, keys[i])
            edges[higher] = keys[i]
        return count, True
    least = greatest = keys[0]
    for i in range(count):
        least = keys[i] if keys[i] < least else least
        greatest = keys[i] if keys[i] > greatest else greatest
    most = min(max(count // _ROWS_PER_BIN, _FEWEST_BINS), _MOST_BINS)
    shift = 0
    while (greatest - least) >> shift >= most:
        shift += 1
    for i in range(count):
        bins[i] = code(greatest - keys[i]) >> code(shift)
    n_bins = int((greatest - least) >> shift) + 1
    for b in range(n_bins):
        edges[b] = greatest + 1 - ((b + 1) << shift)
    edges[n_bins - 1] = least
    return n_bins, shift == 0


def _add_up(batch: Batch, work: Scratch, top: int, n_bins: int, total: Floats) -> int:
    """Sum a stretch's rows by bin, then down the bins. Cut c lies below the c-th filled bin."""
    places = work.rows[_PLACE, work.waiting[top, 0] : work.waiting[top, 1]]
    bins, counts = work.rows[_BIN], work.bins[_COUNT]
    filled, passed = work.bins[_FILLED], work.bins[_PASSED]
    add_rows(work.sums, counts, batch, bins, places)
    n_cuts = 0
    for b in range(n_bins):
        filled[unsigned(n_cuts + 1)] = b
        n_cuts += counts[b] > 0
    width = width_of(total)
    passed[0] = work.waiting[top, 2]
    work.losses[0, 0] = work.waiting_losses[top, 0]
    for k in range(width):
        work.above[0, k] = work.waiting_above[top, k]
    for c in range(n_cuts):
        b = filled[c + 1]
        passed[c + 1] = passed[c] + counts[b]
        counts[b] = 0
        for k in range(width):
            work.above[c + 1, k] = work.above[c, k] + work.sums[b, k]
            work.sums[b, k] = 0.0
    return n_cuts


def _divide(
    batch: Batch,
    settings: Settings,
    work: Scratch,
    node: int,
    top: int,
    n_bins: int,
    n_open: int,
    limit: float,
) -> int:
    """Replace the top stretch by those of its bins that may hide a cut costing up to `limit`."""
    first, last = work.waiting[top, 0], work.waiting[top, 1]
    passed, cursors = work.bins[_PASSED], work.bins[_CURSOR]
    taken = 0
    for b in range(n_bins if n_open else 0):
        cursors[b] = 0
    for i in range(n_open):
        c = work.bins[_OPEN, i]
        count = passed[c] - passed[c - 1]
        bound = work.losses[c - 1, 0] + work.losses[c, 1]
        if count == 1 or bound > limit:
            continue
        if SHARES and WIDTH == 2 and batch.concave:
            bound = _two_class_bound(batch, settings, work, node, c)
            if bound > limit:
                continue
        cursors[work.bins[_FILLED, c]] = taken + 1
        work.waiting[top, 0], work.waiting[top, 1] = first + taken, first + taken + count
        work.waiting[top, 2] = passed[c - 1]
        work.waiting_losses[top, 0], work.waiting_losses[top, 1] = work.losses[c - 1, 0], bound
        for k in range(width_of(work.above[0])):
            work.waiting_above[top, k] = work.above[c - 1, k]
        taken += count
        top += 1
    if taken:
        _regroup(work, first, last)
    return top


def _two_class_bound(batch: Batch, settings: Settings, work: Scratch, node: int, c: int) -> float:
    """A far tighter bound: a concave cost is least at a corner of the box that a bin spans."""
    corner = work.spare[2]
    bound = work.losses[c, 0] + work.losses[c, 1]
    for k in range(3):
        corner[0], corner[1] = work.above[c - (k != 0), 0], work.above[c - (k != 1), 1]
        high, low, _ = weigh_sides(corner, batch.sums[node], work.spare, settings)
        bound = high + low if high + low < bound else bound
    return float(bound)


def _regroup(work: Scratch, first: int, last: int) -> None:
    """Move the rows of bins that have a cursor to the front of the stretch, bin by bin."""
    keys, places = work.rows[_KEY, first:last], work.rows[_PLACE, first:last]
    spare_keys, spare_places = work.rows[_SPARE_KEY], work.rows[_SPARE_PLACE]
    bins, cursors = work.rows[_BIN], work.bins[_CURSOR]
    taken = 0
    for i in range(len(keys)):
        at, b = unsigned(taken), bins[i]
        spare_keys[at], spare_places[at], bins[at] = keys[i], places[i], b
        taken += cursors[b] > 0
    for i in range(taken):
        at = code(cursors[bins[i]] - 1)
        cursors[bins[i]] += 1
        keys[at], places[at] = spare_keys[i], spare_places[i]
