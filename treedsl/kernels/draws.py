"""Random numbers that are a function of a key, so that no stream is shared between nodes."""

from typing import Any

import numpy as np

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, signed, unsigned
from treedsl.kernels.jit import Kernel, cell
from treedsl.kernels.scan import TIE, Batch, Settings, add_row, allows, weigh_sides, width_of

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def mix(key: Any, value: Any) -> Any:
    """A new key from a key and a number, by the output function of SplitMix64."""
    bits = unsigned(key) + (unsigned(value) + unsigned(1)) * _GOLDEN
    bits = (bits ^ (bits >> unsigned(30))) * _FIRST
    bits = (bits ^ (bits >> unsigned(27))) * _SECOND
    return signed(bits ^ (bits >> unsigned(31)))


def uniform(key: int, draw: int) -> Any:
    return (unsigned(mix(key, draw)) >> unsigned(11)) * 2.0**-53


@Kernel
def node_keys(seed: int, spans: Ints, depth: Ints, keys: Ints) -> None:
    """A node's depth and span follow from its path, and no two nodes share them."""
    for node in range(len(keys)):
        keys[node] = mix(mix(mix(mix(seed, 0), depth[node]), spans[node, 0]), spans[node, 1])


@Kernel
def shuffle(keys: Ints, columns: Ints, order: Ints, turns: Codes) -> None:
    """Fill `turns` [column, node] with each of `columns`' place in a random order for each node."""
    for node in range(len(keys)):
        key = mix(keys[node], 1)
        for i in range(len(columns)):
            j = signed(uniform(key, i) * (i + 1))
            order[i] = order[j]
            order[j] = columns[i]
        for i in range(len(columns)):
            turns[order[i], node] = i


def random_cuts(
    batch: Batch,
    settings: Settings,
    layout: Ints,
    keys: Ints,
    work: Floats,
    columns: Ints,
    wanted: Flags,
    gains: Floats,
    cuts: Ints,
) -> None:
    """As `thresholds.search`, but try one cut, drawn evenly between the extreme values."""
    high, gaps = work[2], work[3]
    for j in range(len(columns)):
        ranks, missing = batch.codes[columns[j]], signed(batch.distinct[columns[j]])
        for node in range(len(batch.spans)):
            gains[j, node] = -np.inf
            if not wanted[j, node]:
                continue
            start, total = batch.spans[node, 0], batch.sums[node]
            rows = batch.rows[start : batch.spans[node, 1]]
            bound = _draw_bound(layout, columns[j], rows, uniform(mix(keys[node], 2), columns[j]))
            for k in range(width_of(total)):
                high[k] = gaps[k] = 0.0
            cut, n_high, n_gaps = missing, 0, 0
            for i in range(len(rows)):
                if ranks[rows[i]] == missing:
                    add_row(gaps, batch, start + i)
                    n_gaps += 1
                elif cell(layout, columns[j], signed(rows[i])) > bound:
                    add_row(high, batch, start + i)
                    cut, n_high = min(cut, signed(ranks[rows[i]])), n_high + 1
            for gaps_high in range(1 + (n_gaps > 0)):
                for k in range(width_of(total) * gaps_high):
                    high[k] += gaps[k]
                above, below, lesser = weigh_sides(high, total, work, settings)
                gain = batch.loss[node] - above - below
                margin = TIE * abs(batch.loss[node])
                size, way = n_high + n_gaps * gaps_high, batch.directions[columns[j]]
                if gain != gain or (
                    gain >= gains[j, node] - margin
                    and allows(batch, node, high, work[0], size, lesser, way)
                ):
                    gains[j, node] = gain
                    cuts[j, node] = -cut if n_gaps and not gaps_high else cut


def _draw_bound(layout: Ints, column: int, rows: Codes, share: float) -> float:
    """At least the least value and, unless all are equal, below the greatest."""
    least = finite_least = np.inf
    greatest = finite_greatest = -np.inf
    for i in range(len(rows)):
        value = cell(layout, column, signed(rows[i]))
        least = value if value < least else least
        greatest = value if value > greatest else greatest
        finite_least = value if -np.inf < value < finite_least else finite_least
        finite_greatest = value if np.inf > value > finite_greatest else finite_greatest
    bound = finite_least * (1 - share) + finite_greatest * share
    if finite_least == finite_greatest:
        bound = finite_least
    return float(bound if least <= bound < greatest else least)
