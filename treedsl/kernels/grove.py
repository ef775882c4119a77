"""Sends rows through many trees, and adds up what their leaves say."""

from typing import NamedTuple

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, signed, unsigned
from treedsl.kernels.jit import Kernel, cell
from treedsl.kernels.walk import Route, sweep, walk


class Payouts(NamedTuple):
    """What each leaf adds to a row's scores. Zeros are left out, but each leaf has an entry."""

    starts: Codes  # [leaf + 1]: its first entry; empty if each has just one
    parts: Codes  # [entry]
    amounts: Floats  # [entry]


@Kernel
def add_trees(
    steps: Floats,
    offsets: Ints,
    route: Route,
    roots: Ints,
    small: Flags,
    payouts: Payouts,
    layout: Ints,
    columns: Ints,
    first: int,
    tile: Floats,
    tile_layout: Ints,
    spare: Codes,
    stack: Flags,
    leaves: Ints,
    scores: Floats,
) -> None:
    """Add to the `scores` of the rows from `first` on, tree by tree.

    They go a tile at a time, with the used `columns` copied side by side, so that each tree finds
    them in the cache. `roots` ends with the number of nodes.
    """
    for start in range(0, len(scores), len(leaves)):
        own = scores[start : start + len(leaves)]
        reached = leaves[: len(own)]
        for block in range(0, len(own), 64):
            for j in range(len(columns)):
                values = tile[j, block : min(block + 64, len(own))]
                for i in range(len(values)):
                    values[i] = cell(layout, columns[j], first + start + block + i)
        for tree in range(len(small)):
            if small[tree]:
                sweep(route, tile_layout, roots[tree], roots[tree + 1], reached)
            else:
                walk(
                    steps,
                    offsets,
                    route,
                    tile_layout,
                    roots[tree],
                    0,
                    leaves[:0],
                    spare,
                    stack,
                    reached,
                )
            _pay(payouts, reached, own)


def _pay(payouts: Payouts, leaves: Ints, scores: Floats) -> None:
    if len(payouts.starts) == 0:
        for i in range(len(leaves)):
            scores[i, payouts.parts[unsigned(leaves[i])]] += payouts.amounts[unsigned(leaves[i])]
        return
    for i in range(len(leaves)):
        leaf = unsigned(leaves[i])
        for entry in range(
            signed(payouts.starts[leaf]), signed(payouts.starts[leaf + unsigned(1)])
        ):
            scores[i, payouts.parts[unsigned(entry)]] += payouts.amounts[unsigned(entry)]
