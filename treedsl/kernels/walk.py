"""Sends rows from the root to their leaves.

Nodes are numbered level by level, so a node's children are adjacent. Most tests come down to "is
the value within these bounds" or "is its bit set in this mask". Blocks of rows take those steps
without a jump, so that their loads overlap; any other split goes to the interpreter.
"""

from typing import NamedTuple

import numpy as np

from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, code, signed, unsigned
from treedsl.kernels.jit import Kernel, cell
from treedsl.kernels.steps import ARG, NUMBER, OP, UNSEEN, branch

BLOCK = 256
_MISSING_BIT = 63  # Bit 0 is for unseen levels, and those between for the levels that fit.
_LOW, _HIGH = range(2)
_COLUMN, _CHILD = range(2)


class Route(NamedTuple):
    bounds: Floats  # [node, 2]
    links: Codes  # [node, 2]: its column and its first child
    masks: Ints  # [node]; empty if the tree has no categories
    quick: Flags  # [node]
    index: Codes  # [node]: its number among the leaves, or among the splits


def plan(steps: Floats, offsets: Ints, branches: Ints, n_levels: Ints) -> Route:
    """`n_levels` gives each column's number of levels, or -1 if its values are not codes."""
    size = len(branches)
    route = Route(
        np.empty((size, 2)),
        np.zeros((size, 2), np.uint32),
        np.zeros(size if (n_levels >= 0).any() else 0, np.int64),
        np.zeros(size, np.bool_),
        np.empty(size, np.uint32),
    )
    samples = np.append(np.arange(UNSEEN, _MISSING_BIT - 1), np.nan)
    layout = np.tile([samples.ctypes.data, samples.itemsize], (len(n_levels), 1))
    _plan(steps, offsets, branches, n_levels, layout, np.empty(len(steps), np.bool_), route)
    return route


@Kernel
def _plan(
    steps: Floats,
    offsets: Ints,
    branches: Ints,
    n_levels: Ints,
    samples: Ints,
    stack: Flags,
    route: Route,
) -> None:
    child, split = 1, 0
    for node in range(len(branches)):
        route.index[node] = split if branches[node] else node - split
        if branches[node] == 0:
            continue
        at, end = offsets[split], offsets[split + 1]
        op, column, bound = steps[at, OP], signed(steps[at, ARG]), steps[at, NUMBER]
        low, high = np.inf, -np.inf
        alone = op <= ops.CASE and branches[node] == 2
        for step in range(at, end):
            alone &= steps[step, OP] > ops.TERM or steps[step, ARG] == column
        if alone and 0 <= n_levels[column] < _MISSING_BIT:
            for sample in range(n_levels[column] + 2):
                bit = sample if sample <= n_levels[column] else _MISSING_BIT
                route.masks[node] |= (1 - branch(steps, at, end, samples, bit, stack)) << bit
        elif end == at + 1 and op == ops.AT_MOST:
            low, high = -np.inf, bound
        elif end == at + 1 and op == ops.ABOVE and bound < np.inf:
            low, high = np.nextafter(bound, np.inf), np.inf
        else:
            alone = False
        route.bounds[node, _LOW], route.bounds[node, _HIGH] = low, high
        route.links[node, _COLUMN], route.links[node, _CHILD] = column * alone, child
        route.quick[node] = alone
        child += branches[node]
        split += 1


@Kernel
def walk(
    steps: Floats,
    offsets: Ints,
    route: Route,
    layout: Ints,
    first: int,
    spare: Codes,
    stack: Flags,
    leaves: Ints,
) -> None:
    """Fill `leaves` with the leaf of each row from `first` on."""
    rows, nodes = spare[0], spare[1]
    has_masks = len(route.masks) > 0
    for start in range(0, len(leaves), BLOCK):
        ends = leaves[start : start + BLOCK]
        moving = len(ends)
        for i in range(moving):
            rows[i], ends[i] = i, 0
        while moving:
            waiting, moving = moving, 0
            for i in range(waiting):
                row, node = rows[i], code(ends[rows[i]])
                while route.links[node, _CHILD] and not route.quick[node]:
                    at, end = offsets[route.index[node]], offsets[route.index[node] + 1]
                    taken = branch(steps, at, end, layout, first + start + row, stack)
                    node = code(route.links[node, _CHILD] + taken)
                ends[row] = node
                rows[unsigned(moving)], nodes[unsigned(moving)] = row, node
                moving += route.quick[node]
            if moving == 0:
                break
            while moving:
                waiting, moving = moving, 0
                for i in range(waiting):
                    row, node = rows[i], nodes[i]
                    value = cell(layout, route.links[node, _COLUMN], first + start + row)
                    holds = (route.bounds[node, _LOW] <= value) & (
                        value <= route.bounds[node, _HIGH]
                    )
                    if has_masks:
                        capped = value if value < _MISSING_BIT - 1 else _MISSING_BIT - 1
                        bit = signed(capped if capped > UNSEEN else UNSEEN) + 1
                        holds |= route.masks[node] >> bit & 1 != 0
                    node = code(route.links[node, _CHILD] + (not holds))
                    ends[row] = node
                    rows[unsigned(moving)], nodes[unsigned(moving)] = row, node
                    moving += route.quick[node]
            for i in range(len(ends)):
                rows[unsigned(moving)] = i
                moving += route.links[code(ends[i]), _CHILD] > 0
        for i in range(len(ends)):
            ends[i] = route.index[code(ends[i])]
