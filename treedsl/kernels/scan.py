"""What every scan shares: its input, and the loss of summed rows under a criterion.

The loss of some rows is their weight times their impurity. A split's cost is the sum of its
branches' losses, and its gain is the node's loss less that cost.
"""

from typing import Any, NamedTuple, TypeAlias

from treedsl.kernels import impurities
from treedsl.kernels.arrays import Codes, Floats, Ints, signed, unsigned
from treedsl.kernels.jit import floats_at

# Losses that differ by less than this share of the node's loss are tied.
TIE = 1e-12

# These names are bound anew for each criterion when a scan is compiled.
impurity: Any = impurities.gini
weight_of: Any = impurities.weight_of_classes
WIDTH = 0  # The number of sums, where that is worth compiling in; else 0.
INDEXED = True  # Whether a row adds one amount to the sum in its slot, or an amount to every sum.
SHARES = True  # Whether the sums are class weights.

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
    min_weight: float
    concave: bool  # Whether the loss is known to be concave in the sums, and never negative.


def width_of(sums: Floats) -> int:
    return WIDTH if WIDTH else len(sums)


def add_row(sums: Floats, batch: Batch, place: int) -> None:
    if INDEXED:
        sums[batch.slots[place]] += batch.amounts[place, 0]
    else:
        for k in range(width_of(sums)):
            sums[k] += batch.amounts[place, k]


def weigh(sums: Floats, settings: Settings) -> tuple[float, float]:
    """The weight and the loss of some rows."""
    view = floats_at(signed(sums.ctypes.data), width_of(sums))
    weight = weight_of(view)
    return weight, (weight * impurity(view, *settings) if weight > 0.0 else 0.0)


def weigh_sides(
    side: Floats, total: Floats, rest: Floats, settings: Settings
) -> tuple[float, float, float]:
    """The losses of one side of a node and of the rest of it, and the lesser of their weights."""
    for k in range(width_of(total)):
        left = total[k] - side[k]
        rest[k] = 0.0 if SHARES and left < 0.0 else left
    side_weight, side_loss = weigh(side, settings)
    rest_weight, rest_loss = weigh(rest, settings)
    return side_loss, rest_loss, side_weight if side_weight < rest_weight else rest_weight


def allows(batch: Batch, rows: int, weight: float) -> bool:
    """Whether a branch is large enough."""
    return (rows >= batch.min_rows) & (weight >= batch.min_weight)


def losses(sums: Floats, settings: Settings, out: Floats) -> None:
    for node in range(len(sums)):
        out[node] = weigh(sums[unsigned(node)], settings)[1]
