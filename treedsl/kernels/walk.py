"""Sends rows from the root to their leaves.

Nodes are numbered level by level, so a node's children are adjacent. Most tests come down to "is
the value within these bounds" or "is its bit set in this mask". Blocks of rows take those steps
without a jump, so that their loads overlap; any other split goes to the interpreter.
"""

from typing import NamedTuple

import numpy as np

from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, code, signed, unsigned
from treedsl.kernels.intrinsics import floats_at, prefetch
from treedsl.kernels.jit import Kernel, cell
from treedsl.kernels.steps import ARG, OP, UNSEEN, branch, interval

BLOCK = 128
_MISSING_BIT = 63  # Bit 0 is for unseen levels, and those between for the levels that fit.
_WIDEST_FETCHED = 512  # Of a wider row, a walk reads too little for that to pay.
_LINE = 64  # Bytes that the processor fetches at once.
_STRIDES = 3  # Steps taken by a block between counts of who is still moving.


class Route(NamedTuple):
    """Where the quick walk ends, at a leaf or at another kind of split, a node leads to itself."""

    columns: Codes  # [node]
    lows: Floats  # [node]
    highs: Floats  # [node]
    elses: Codes  # [node]: its second child
    masks: Ints  # [node]; empty if the tree has no categories
    children: Codes  # [node]: its first child; 0 for a leaf
    numbers: Codes  # [node]: its number among the leaves, or among the splits


def plan(steps: Floats, offsets: Ints, branches: Ints, n_levels: Ints) -> Route:
    """`n_levels` gives each column's number of levels, or -1 if its values are not codes."""
    size = len(branches)
    route = Route(
        np.zeros(size, np.uint32),
        np.full(size, np.nan),
        np.full(size, np.nan),
        np.arange(size, dtype=np.uint32),
        np.zeros(size if (n_levels >= 0).any() else 0, np.int64),
        np.zeros(size, np.uint32),
        np.empty(size, np.uint32),
    )
    samples = np.append(np.arange(UNSEEN, _MISSING_BIT - 1), np.nan)
    layout = np.tile([samples.ctypes.data, samples.itemsize], (len(n_levels), 1))
    stack = np.empty(len(steps), np.bool_)
    _plan(steps, offsets, branches.astype(np.int64, copy=False), n_levels, layout, stack, route)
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
    child = split = 0
    for node in range(len(branches)):
        child += child == node  # It is no one's child, so it is the root of another tree.
        route.numbers[node] = split if branches[node] else node - split
        if branches[node] == 0:
            continue
        at, end = offsets[split], offsets[split + 1]
        op, column = steps[at, OP], signed(steps[at, ARG])
        quick = op <= ops.CASE and branches[node] == 2
        for step in range(at, end):
            quick &= steps[step, OP] > ops.TERM or steps[step, ARG] == column
        if quick and 0 <= n_levels[column] < _MISSING_BIT:
            for sample in range(n_levels[column] + 2):
                bit = sample if sample <= n_levels[column] else _MISSING_BIT
                route.masks[node] |= (1 - branch(steps, at, end, samples, bit, stack)) << bit
        elif end == at + 1 and op <= ops.ABOVE:
            route.lows[node], route.highs[node] = interval(steps, at)
        else:
            quick = False
        if quick:
            # A child that is a leaf reads this column again, which is sure to be in the cache.
            route.columns[node], route.elses[node] = column, child + 1
            route.columns[child] = route.columns[child + 1] = column
        route.children[node] = child
        child += branches[node]
        split += 1


def scratch(n_steps: int) -> tuple[Codes, Flags]:
    return np.empty((3, BLOCK), np.uint32), np.empty(n_steps, np.bool_)


@Kernel
def walk(
    steps: Floats,
    offsets: Ints,
    route: Route,
    layout: Ints,
    root: int,
    first: int,
    starts: Ints,
    spare: Codes,
    stack: Flags,
    leaves: Ints,
) -> None:
    """Fill `leaves` with the leaf of each row from `first` on.

    Rows set out from the nodes in `starts`, or if that is empty from `root`. One that meets a
    CUSTOM split stops there, and gets the complement of that node's number.
    """
    rows, nodes, state = spare[0], spare[1], spare[2]
    # Rows that lie side by side are fetched a block ahead, since the walk reads them out of order.
    row_bytes = layout[0, 1] if len(layout) and 8 < layout[0, 1] <= _WIDEST_FETCHED else 0
    origin = layout[0, 0] if row_bytes else 0
    for start in range(0, len(leaves), BLOCK):
        ends = leaves[start : start + BLOCK]
        moving = len(ends)
        for i in range(moving):
            rows[i], nodes[i] = i, starts[start + i] if len(starts) else root
        ahead = origin + (first + start + BLOCK) * row_bytes
        stop = ahead + BLOCK * row_bytes
        while moving:
            if route.children[root]:
                for _ in range(_STRIDES):
                    _step(route, layout, first + start, rows, nodes, moving, ahead, stop)
                    ahead += _LINE * moving
            stuck = False
            for i in range(moving):
                state[i] = route.children[nodes[i]] > 0
                stuck |= (state[i] > 0) & (route.elses[nodes[i]] == nodes[i])
            for i in range(moving if stuck else 0):
                node = nodes[i]
                while route.children[node] and route.elses[node] == node:
                    at, end = offsets[route.numbers[node]], offsets[route.numbers[node] + 1]
                    if steps[at, OP] == ops.CUSTOM:
                        break
                    taken = branch(steps, at, end, layout, first + start + rows[i], stack)
                    node = code(route.children[node] + taken)
                nodes[i], state[i] = node, route.elses[node] != node
            waiting, moving = moving, 0
            for i in range(waiting):
                row, node, goes_on = rows[i], nodes[i], state[i]
                ends[row], rows[unsigned(moving)], nodes[unsigned(moving)] = node, row, node
                moving += goes_on
        for i in range(len(ends)):
            node = code(ends[i])
            ends[i] = ~ends[i] if route.children[node] else route.numbers[node]


def _step(
    route: Route,
    layout: Ints,
    first: int,
    rows: Codes,
    nodes: Codes,
    count: int,
    ahead: int,
    stop: int,
) -> None:
    has_masks = len(route.masks) > 0
    for i in range(count):
        if ahead < stop:
            prefetch(ahead + _LINE * i)
        node = nodes[i]
        value = cell(layout, route.columns[node], first + rows[i])
        holds = (route.lows[node] <= value) & (value <= route.highs[node])
        if has_masks:
            holds |= _is_in(route.masks[node], value)
        nodes[i] = route.elses[node] - holds


def _is_in(mask: int, value: float) -> bool:
    capped = value if value < _MISSING_BIT - 1 else _MISSING_BIT - 1
    return bool(mask >> (signed(capped if capped > UNSEEN else UNSEEN) + 1) & 1 != 0)


def sweep(route: Route, layout: Ints, root: int, end: int, leaves: Ints) -> None:
    """As `walk`, for a small tree of quick tests and columns whose values lie side by side.

    Each test is tried on every row, which the processor does for several rows at once.
    """
    for i in range(len(leaves)):
        leaves[i] = root
    for node in range(root, end):
        if route.children[node]:
            values = floats_at(layout[route.columns[node], 0], len(leaves))
            low, high, other = route.lows[node], route.highs[node], signed(route.elses[node])
            if low == low:
                for i in range(len(leaves)):
                    child = other - ((low <= values[i]) & (values[i] <= high))
                    leaves[i] += (child - node) & -signed(leaves[i] == node)
            else:
                mask = route.masks[node]
                for i in range(len(leaves)):
                    child = other - _is_in(mask, values[i])
                    leaves[i] += (child - node) & -signed(leaves[i] == node)
    for i in range(len(leaves)):
        leaves[i] = route.numbers[unsigned(leaves[i])]
