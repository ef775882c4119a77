"""What every scan shares: its input, and the loss of summed rows under a criterion.

The loss of some rows is their weight times their impurity. A split's cost is the sum of its
branches' losses, and its gain is the node's loss less that cost.
"""

import math
from typing import Any, NamedTuple, TypeAlias

from treedsl.kernels import impurities
from treedsl.kernels.arrays import Codes, Floats, Ints, code, signed, unsigned
from treedsl.kernels.intrinsics import floats_at, local_table, table_at

# Losses that differ by less than this share of the node's loss are tied.
TIE = 1e-12

# These names are bound anew for each criterion when a scan is compiled.
impurity: Any = impurities.gini
weight_of: Any = impurities.weight_of_classes
score: Any = None  # Of a whole split, if the criterion is not an impurity.
SCORED = False
WIDTH = 0  # The number of sums, where that is worth compiling in; else 0.
INDEXED = True  # Whether a row adds one amount to the sum in its slot, or an amount to every sum.
SHARES = True  # Whether the sums are class weights.

# Limits on weight hold for every branch, for at least two, or for both of a two-way split.
EVERY, PAIR, TWO_WAY = range(3)

# Which candidates must be exact: the first of a node's best, all that tie for best, or each
# column's best.
FIRST_BEST, ALL_BEST, EVERY_BEST = range(3)

Settings: TypeAlias = tuple[Any, ...]


class Batch(NamedTuple):
    """Nodes to search, and the rules of the search."""

    codes: Codes  # [column, row]
    distinct: Codes  # [column]
    rows: Codes  # [place]
    slots: Codes  # [place]
    amounts: Floats  # [place, amount]
    spans: Ints  # [node, 2]: the places of its rows
    sums: Floats  # [node, sum]
    loss: Floats  # [node]
    min_rows: int
    least: Floats  # [EVERY ... TWO_WAY, node]: the least weight of a branch
    bounds: Floats  # [node, 2]: where its branches' means must lie; empty if anywhere
    directions: Ints  # [column]: 1 or -1 if the mean must rise or fall along it
    concave: bool  # Whether the loss is known to be concave in the sums, and never negative.
    symmetric: bool  # Whether it is known to ignore absent classes, and which class is which.


def width_of(sums: Floats) -> int:
    return WIDTH if WIDTH else len(sums)


def width_in(batch: Batch, node: int) -> int:
    """The number of a node's sums, less any absent classes at the end."""
    sums = batch.sums[node]
    width = width_of(sums)
    while SHARES and not WIDTH and batch.symmetric and width > 2 and sums[width - 1] == 0.0:
        width -= 1
    return width


def add_row(sums: Floats, batch: Batch, place: int) -> None:
    _add(sums, batch, _slot(batch, place), place)


def _slot(batch: Batch, place: int) -> Any:
    return batch.slots[place] if INDEXED else code(0)


def _add(sums: Floats, batch: Batch, slot: int, place: int) -> None:
    count = 1 if INDEXED else width_of(sums)
    amounts = floats_at(signed(batch.amounts.ctypes.data) + 8 * count * signed(place), count)
    for k in range(count):
        sums[unsigned(slot + k)] += amounts[k]


def add_rows(sums: Floats, counts: Codes, batch: Batch, bins: Codes, places: Codes) -> None:
    """Add the row at each place to its bin.

    Four rows' addresses are read before any is written to: a processor may hold back every load
    until it knows where all earlier stores go.
    """
    whole = len(places) & ~3
    for i in range(whole >> 2):
        p, q, r, s = places[4 * i], places[4 * i + 1], places[4 * i + 2], places[4 * i + 3]
        four = (
            (bins[4 * i], _slot(batch, p), p),
            (bins[4 * i + 1], _slot(batch, q), q),
            (bins[4 * i + 2], _slot(batch, r), r),
            (bins[4 * i + 3], _slot(batch, s), s),
        )
        for b, slot, place in four:
            counts[b] += 1
            _add(sums[b], batch, slot, place)
    for i in range(len(places) & 3):
        b, place = bins[unsigned(whole + i)], places[unsigned(whole + i)]
        counts[b] += 1
        add_row(sums[b], batch, place)


def weigh(sums: Floats, width: int, settings: Settings) -> tuple[float, float]:
    """The weight and the loss of some rows."""
    view = floats_at(signed(sums.ctypes.data), WIDTH if WIDTH else width)
    weight = weight_of(view)
    return weight, (weight * impurity(view, *settings) if weight > 0.0 else 0.0)


def weigh_sides(
    side: Floats, total: Floats, pair: Floats, settings: Settings
) -> tuple[float, float, float]:
    """The losses of one side of a node and of the rest of it, and the lesser of their weights.

    The sums of the rest are left in `pair[0]`.
    """
    rest = pair[0]
    for k in range(width_of(total)):
        left = total[k] - side[k]
        rest[k] = 0.0 if SHARES and left < 0.0 else left
    side_weight, side_loss = weigh(side, len(total), settings)
    rest_weight, rest_loss = weigh(rest, len(total), settings)
    lesser = side_weight if side_weight < rest_weight else rest_weight
    if SCORED and lesser > 0.0:
        for k in range(width_of(total)):
            pair[1, k] = side[k]
        side_loss -= (side_weight + rest_weight) * score_of(pair, 2, settings)
    return side_loss, rest_loss, lesser


def costs_of(sides: Floats, total: Floats, pair: Floats, settings: Settings, costs: Floats) -> None:
    """The cost of parting each of `sides` [sum, cut] from the rest, several at once if it can."""
    width, local = width_of(total), local_table()
    for c in range(len(costs)):
        if WIDTH and not SCORED:
            for k in range(WIDTH):
                left = total[k] - sides[k, c]
                local[0, k], local[1, k] = sides[k, c], 0.0 if SHARES and left < 0.0 else left
            costs[c] = _loss(local[0, :WIDTH], settings) + _loss(local[1, :WIDTH], settings)
        else:
            for k in range(width):
                pair[2, k] = sides[k, c]
            high, low, _ = weigh_sides(pair[2], total, pair, settings)
            costs[c] = high + low


def _loss(sums: Floats, settings: Settings) -> Any:
    weight = weight_of(sums)
    return weight * impurity(sums, *settings) if weight > 0.0 else 0.0


def score_of(branches: Floats, count: int, settings: Settings) -> Any:
    if SCORED:
        table = table_at(signed(branches.ctypes.data), count, width_of(branches[0]))
        return score(table, *settings)
    return 0.0


def mean_of(sums: Floats) -> Any:
    """The share of the second of two classes, or the mean of a single target."""
    return sums[1] / (sums[0] + sums[1]) if SHARES else sums[2] / sums[0]


def in_bounds(batch: Batch, node: int, sums: Floats) -> bool:
    if len(batch.bounds) == 0:
        return True
    return bool(batch.bounds[node, 0] <= mean_of(sums) <= batch.bounds[node, 1])


def allows(
    batch: Batch, node: int, side: Floats, rest: Floats, rows: int, lesser: float, direction: int
) -> bool:
    """Whether a two-way split with `rows` rows on its high `side` meets the constraints."""
    others = batch.spans[node, 1] - batch.spans[node, 0] - rows
    if min(rows, others) < batch.min_rows or lesser < batch.least[TWO_WAY, node]:
        return False
    return len(batch.bounds) == 0 or bool(
        in_bounds(batch, node, side)
        & in_bounds(batch, node, rest)
        & (direction == 0 or _follows(direction, side, rest, batch.sums[node]))
    )


def _follows(direction: int, high: Floats, low: Floats, total: Floats) -> bool:
    """Whether the mean moves the right way, by more than rounding could undo."""
    above, below = mean_of(high), mean_of(low)
    scale = abs(above) + abs(below) + (0.0 if SHARES else math.sqrt(abs(total[1]) / total[0]))
    return bool(direction * (above - below) > TIE * scale)


def losses(sums: Floats, settings: Settings, out: Floats) -> None:
    for node in range(len(sums)):
        out[node] = weigh(sums[node], sums.shape[1], settings)[1]
