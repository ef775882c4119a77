"""Adds up the rows of each node, and lays out what each row adds for the scans to read.

`rows[start:end]` are the rows of a node. `slots` and `amounts` line up with `rows`.
"""

import math

import numpy as np

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, signed, unsigned
from treedsl.kernels.intrinsics import cells_at, floats_at
from treedsl.kernels.jit import Kernel

_EXPONENT = np.uint64(0x7FF << 52)


def _grain(total: float) -> float:
    """The least power of two above `total`."""
    return 2.0 * float(unsigned(np.float64(total).view(np.uint64) & _EXPONENT).view(np.float64))


def _snap(weight: float, total: float) -> float:
    """Round a weight, in its last bits, so that any sum of such parts of `total` is exact.

    Then two columns that divide the rows alike get the very same sums, and subtracting one side
    from the node leaves no residue of a class that is absent from the other.
    """
    scale = _grain(total)
    snapped = (weight + scale) - scale
    return snapped if snapped > 0.0 else scale * 2.0**-52


@Kernel
def tally_classes(
    rows: Codes,
    spans: Ints,
    labels: Codes,
    weights: Floats,
    snap: bool,
    slots: Codes,
    amounts: Floats,
    sums: Floats,
    weight: Floats,
    mixed: Flags,
) -> None:
    """A row adds its weight to the slot of its class. `sums` must start at zero."""
    for node in range(len(spans)):
        start, end = spans[node, 0], spans[node, 1]
        members, slot, amount = rows[start:end], slots[start:end], amounts[start:end]
        for i in range(len(members)):
            slot[i] = labels[members[i]]
            amount[i, 0] = weights[members[i]]
            sums[node, slot[i]] += amount[i, 0]
        if snap:
            for i in range(len(members)):
                amount[i, 0] = _snap(amount[i, 0], sums[node, slot[i]])
            for i in range(len(members)):
                sums[node, slot[i]] = 0.0
            for i in range(len(members)):
                sums[node, slot[i]] += amount[i, 0]
        total = 0.0
        present = 0
        for k in range(sums.shape[1]):
            total += sums[node, k]
            present += sums[node, k] > 0
        weight[node] = total
        mixed[node] = present > 1


@Kernel
def pack_classes(spans: Ints, sums: Floats, slots: Codes, spare: Codes, packed: Floats) -> None:
    """Renumber each node's slots so that its classes come first, for scans to skip the others."""
    for node in range(len(spans)):
        present = 0
        for k in range(sums.shape[1]):
            spare[k], packed[node, unsigned(present)] = present, sums[node, k]
            present += sums[node, k] > 0
        slot = slots[spans[node, 0] : spans[node, 1]]
        for i in range(len(slot)):
            slot[i] = spare[slot[i]]


@Kernel
def tally_moments(
    rows: Codes,
    spans: Ints,
    targets: Floats,
    weights: Floats,
    snap: bool,
    amounts: Floats,
    sums: Floats,
    parts: Floats,
    mixed: Flags,
) -> None:
    """A row adds w, w·|d|² and w·d, where d is its distance from the node's mean.

    Centring in each node keeps small differences between large targets. `sums` must start at zero.
    `parts` gets the mean and the variance of each part of the target.
    """
    for node in range(len(spans)):
        start, end = spans[node, 0], spans[node, 1]
        members, amount = rows[start:end], amounts[start:end]
        total = 0.0
        for i in range(len(members)):
            amount[i, 0] = weights[members[i]]
            amount[i, 1] = 0.0
            total += amount[i, 0]
        if snap:
            whole, total = total, 0.0
            for i in range(len(members)):
                amount[i, 0] = _snap(amount[i, 0], whole)
                total += amount[i, 0]
        sums[node, 0] = total
        differs = False
        for k in range(targets.shape[1]):
            first = targets[members[0], k]
            shift = 0.0
            for i in range(len(members)):
                amount[i, 2 + k] = targets[members[i], k]
                shift += amount[i, 0] * (amount[i, 2 + k] - first)
                differs |= amount[i, 2 + k] != first
            mean = parts[0, node, k] = first + shift / total
            linear = squared = 0.0
            for i in range(len(members)):
                distance = amount[i, 2 + k] - mean
                pull = amount[i, 2 + k] = amount[i, 0] * distance
                amount[i, 1] += pull * distance
                linear += pull
                squared += pull * distance
            parts[1, node, k] = squared / total
            sums[node, 1] += squared
            sums[node, 2 + k] = linear
        mixed[node] = differs


@Kernel
def tally_vectors(
    rows: Codes, spans: Ints, table: Floats, snaps: Flags, amounts: Floats, sums: Floats
) -> None:
    """A row adds its line of `table`. Sums marked in `snaps`, never negative, are made exact."""
    for node in range(len(spans)):
        start, end = spans[node, 0], spans[node, 1]
        members, amount = rows[start:end], amounts[start:end]
        for k in range(table.shape[1]):
            whole = total = 0.0
            for i in range(len(members)):
                amount[i, k] = table[members[i], k]
                whole += amount[i, k]
            for i in range(len(members) if snaps[k] else 0):
                amount[i, k] = _snap(amount[i, k], whole) if amount[i, k] > 0.0 else 0.0
                total += amount[i, k]
            sums[node, k] = total if snaps[k] else whole


@Kernel
def differing(rows: Codes, spans: Ints, table: Floats, mixed: Flags) -> None:
    """Whether each node's rows differ in their lines of `table`."""
    for node in range(len(spans)):
        mixed[node] = _differ(rows[spans[node, 0] : spans[node, 1]], table)


def _differ(members: Codes, table: Floats) -> bool:
    for i in range(len(members)):
        for k in range(table.shape[1]):
            if table[members[i], k] != table[members[0], k]:
                return True
    return False


@Kernel
def lay_out_moments(weights: Floats, values: Floats, table: Floats) -> int:
    """Fill `table` with each row's w, w·y² and w·y, rounded so that any sum of them is exact.

    y is a value over 2 to the power that is returned, which keeps the squares in range.
    """
    largest = 0.0
    for row in range(len(weights)):
        size = abs(values[row, 0]) if weights[row] > 0.0 else 0.0
        largest = size if size > largest else largest
    exponent = max(math.frexp(largest)[1], -1000)
    scale, total, squares, sizes = math.ldexp(1.0, -exponent), 0.0, 0.0, 0.0
    for row in range(len(weights)):
        value = values[row, 0] * scale if weights[row] > 0.0 else 0.0
        pull = weights[row] * value
        total, squares, sizes = total + weights[row], squares + pull * value, sizes + abs(pull)
    squares, sizes = 3 * _grain(squares), 3 * _grain(sizes)
    for row in range(len(weights)):
        value = values[row, 0] * scale if weights[row] > 0.0 else 0.0
        pull = weights[row] * value
        table[row, 0] = _snap(weights[row], total)
        table[row, 1], table[row, 2] = (pull * value + squares) - squares, (pull + sizes) - sizes
    return exponent


@Kernel
def tally_lines(
    rows: Codes,
    spans: Ints,
    table: Floats,
    values: Floats,
    amounts: Floats,
    sums: Floats,
    mixed: Flags,
) -> None:
    """A row adds its line of what `lay_out_moments` made of `values`."""
    lines = floats_at(signed(table.ctypes.data), 3 * len(table))
    for node in range(len(spans)):
        members = rows[spans[node, 0] : spans[node, 1]]
        out = cells_at(signed(amounts[spans[node, 0]].ctypes.data), 3 * len(members))
        weight = squares = pull = 0.0
        for i in range(len(members)):
            at = 3 * signed(members[i])
            a, b, c = lines[unsigned(at)], lines[unsigned(at + 1)], lines[unsigned(at + 2)]
            out[unsigned(3 * i)], out[unsigned(3 * i + 1)], out[unsigned(3 * i + 2)] = a, b, c
            weight, squares, pull = weight + a, squares + b, pull + c
        sums[node, 0], sums[node, 1], sums[node, 2] = weight, squares, pull
        mixed[node] = _differ(members, values)


@Kernel
def mark_spans(rows: Codes, spans: Ints, owners: Ints) -> None:
    """Note for each row the number of the span that holds it."""
    for node in range(len(spans)):
        for row in rows[spans[node, 0] : spans[node, 1]]:
            owners[row] = node
