"""Turns a chosen cut between ranks into the program of a readable test."""

import math

import numpy as np

from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Codes, Floats, Ints, code, signed, unsigned
from treedsl.kernels.jit import Kernel, cell
from treedsl.kernels.scan import TIE
from treedsl.kernels.steps import put

# How a column's thresholds are written.
DECIMAL, MICROSECONDS, LEVEL, TRUTH = range(4)
MOST_STEPS = 3
# What is known of a cut's sides: the rank below it, their weights, and how many values are missing.
BELOW, LOW, HIGH, GAPS = range(4)

_LEEWAY = 0.01  # How far a threshold may move from the midpoint, as a share of the gap.
_TIME_UNITS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3, 1.0)
_EXACT_POWERS = 22  # float64 holds the powers of ten up to this one.
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(309)])


@Kernel
def write_cuts(
    ranks: Codes,
    distinct: Codes,
    ends: Floats,
    layout: Ints,
    styles: Ints,
    rows: Codes,
    weights: Floats,
    keys: Codes,
    spans: Ints,
    columns: Ints,
    cuts: Ints,
    sides: Floats,
    out: Floats,
    programs: Ints,
    inexact: Ints,
) -> tuple[int, int]:
    """Write a program for each node. Return the number of steps, and of `inexact` ones.

    An inexact step's bound is within a few bits of a short decimal that only Python can make.
    `ends` has each rank's least and greatest value, or is empty if it has just one. `sides` is
    empty unless the scan knows them, and then each cut must be a rank that its node has.
    """
    at = n_inexact = 0
    for node in range(len(spans)):
        column, cut, missing_low = columns[node], abs(cuts[node]), cuts[node] < 0
        members, missing = rows[spans[node, 0] : spans[node, 1]], signed(distinct[column])
        if len(sides):
            below, above = signed(sides[node, BELOW]), cut
            low, high, gaps = sides[node, LOW], sides[node, HIGH], sides[node, GAPS]
        else:
            below, above, low, high, gaps = _sides(
                ranks[column], members, weights, keys, cut, missing
            )
            low, high = low + gaps * missing_low, high + gaps * (not missing_low)
            if len(ends):
                below, above = signed(ranks[column, below]), signed(ranks[column, above])
        if len(ends):
            a, b = ends[column, below, 1], ends[column, above, 0]
        else:
            a, b = cell(layout, column, below), cell(layout, column, above)
        low_is_heavier = low > high * (1 + TIE)
        style = styles[column]
        programs[node, 0] = at
        if cut == missing:
            if style == LEVEL and high > low * (1 + TIE):  # Unseen levels go with the heavier side.
                at = put(out, at, ops.LEVEL_AT_MOST, column, a)
            else:
                at = put(out, at, ops.MISSING, column, 0.0)
        elif style == LEVEL:
            also_missing = gaps > 0 and missing_low != low_is_heavier
            if also_missing:
                at = put(out, at, ops.MISSING, column, 0.0)
            op = ops.ABOVE if low_is_heavier else ops.LEVEL_AT_MOST
            at = put(out, at, op, column, (a + b - 1) // 2)
            if also_missing:
                at = put(out, at, ops.ANY, 2, 1.0)
        else:
            low_is_else = missing_low if gaps > 0 else low_is_heavier
            if style == TRUTH:
                at = put(out, put(out, at, ops.IN, column, 1.0), ops.VALUE, 0, 1.0 * low_is_else)
            else:
                bound, exact = _between(a, b, style == MICROSECONDS)
                inexact[n_inexact] = at
                n_inexact += not exact
                at = put(out, at, ops.ABOVE if low_is_else else ops.AT_MOST, column, bound + 0.0)
        programs[node, 1] = at
    return at, n_inexact


def _sides(
    ranks: Codes, members: Codes, weights: Floats, keys: Codes, cut: int, missing: int
) -> tuple[int, int, float, float, float]:
    """The rows next below and above a cut; the weight below, above and missing."""
    # A rank and its row are packed together, so that one comparison carries both along.
    below, above = unsigned(-1), unsigned(-1)
    edge = unsigned(cut << 32)
    for i in range(len(members)):
        keys[i] = ranks[members[i]]
    low = high = gaps = 0.0
    for i in range(len(members)):
        # Distances from the cut wrap around on its wrong side, which spares a jump.
        packed = unsigned(signed(keys[i]) << 32 | members[i])
        below, above = min(below, edge - unsigned(1) - packed), min(above, packed - edge)
    for i in range(len(members)):
        weight = weights[members[i]]
        low += weight * (keys[i] < cut)
        high += weight * ((keys[i] >= cut) & (keys[i] < missing))
        gaps += weight * (keys[i] == missing)
    return signed(code(~below)), signed(code(above)), low, high, gaps


def _between(a: float, b: float, is_time: bool) -> tuple[float, bool]:
    """A round number near the middle, with a <= it < b; and whether it was made exactly."""
    middle = a / 2 + b / 2
    if not a <= middle < b or a == -np.inf:
        return (0.0 if middle != middle else a), True
    leeway = (b / 2 - a / 2) * (2 * _LEEWAY)
    if is_time:
        for unit in _TIME_UNITS:
            rounded = np.rint(middle / unit) * unit
            if abs(rounded - middle) <= leeway:
                return rounded, True
        return np.floor(middle), True
    if leeway > 1e-300:
        finest = signed(np.floor(math.log10(leeway)))
        for exponent in range(min(finest + 2, 308), finest - 1, -1):
            power = _POWERS[abs(exponent)]
            digits = np.rint(middle / power if exponent > 0 else middle * power)
            rounded = digits * power if exponent > 0 else digits / power
            exact = abs(exponent) <= _EXACT_POWERS
            if abs(rounded - middle) <= leeway and abs(digits) < (1e15 if exact else 1e13):
                return rounded, exact
    return middle, True
