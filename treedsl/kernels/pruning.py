"""Loops over the shape of a tree. Nodes are numbered level by level; `first` is the first child."""

import numpy as np

from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.kernels.jit import Kernel
from treedsl.kernels.scan import TIE


@Kernel
def sum_up(branches: Ints, first: Ints, values: Floats) -> None:
    """Add to each node's row of `values` those of all the nodes below it."""
    for node in range(len(branches) - 1, -1, -1):
        for k in range(values.shape[1] if branches[node] else 0):
            total = 0.0
            for child in range(first[node], first[node] + branches[node]):
                total += values[child, k]
            values[node, k] += total


@Kernel
def stand_ins(branches: Ints, first: Ints, cut: Flags, tops: Ints) -> None:
    """For each node, the highest node at or above it that is cut; or itself, if none is."""
    tops[0] = 0
    for node in range(len(branches)):
        hidden = cut[node] or tops[node] != node
        for child in range(first[node], first[node] + branches[node]):
            tops[child] = tops[node] if hidden else child


@Kernel
def cheapest(branches: Ints, first: Ints, costs: Floats, cut: Flags) -> None:
    """Cut each node that costs no more as a leaf than its best subtree does. Changes `costs`."""
    for node in range(len(branches) - 1, -1, -1):
        below = 0.0
        for child in range(first[node], first[node] + branches[node]):
            below += costs[child]
        cut[node] = branches[node] == 0 or costs[node] <= below * (1 + TIE)
        costs[node] = costs[node] if cut[node] else below


@Kernel
def weakest_links(
    branches: Ints, first: Ints, costs: Floats, work: Floats, heaps: Ints, alphas: Floats
) -> None:
    """The least price of a leaf at which each node is no longer split (Breiman et al., 1984).

    Each subtree keeps a skew heap of the prices at which its parts fold. A node folds together with
    the parts that would outlast it, so the whole takes n log n.
    """
    saved, extra = work[0], work[1]  # What a part saves in cost, and adds in leaves.
    top, left, right = heaps[0], heaps[1], heaps[2]
    for node in range(len(branches) - 1, -1, -1):
        top[node], alphas[node] = -1, 0.0
        if branches[node] == 0:
            continue
        heap, gain = -1, costs[node]
        for child in range(first[node], first[node] + branches[node]):
            gain -= costs[child]
            heap = _meld(heap, top[child], alphas, left, right)
        # A split can cost more than it saves, as with model leaves, and later ones must repay it.
        margin = TIE * abs(costs[node])
        saved[node] = gain if abs(gain) > margin else 0.0
        extra[node] = branches[node] - 1
        while heap >= 0 and alphas[heap] * extra[node] >= saved[node]:
            saved[node] += saved[heap]
            extra[node] += extra[heap]
            alphas[heap] = np.inf
            heap = _meld(left[heap], right[heap], alphas, left, right)
        saved[node] = saved[node] if saved[node] > margin else 0.0
        alphas[node] = saved[node] / extra[node]
        top[node], left[node], right[node] = node, heap, -1
    _cap_by_parents(branches, first, alphas)


@Kernel
def nearest_links(
    branches: Ints, first: Ints, costs: Floats, floor: float, work: Floats, alphas: Floats
) -> None:
    """rpart's shortcut for `weakest_links`: a node looks only for children that fold before it.

    Parts that fold at `floor` or below are taken as gone.
    """
    saved, extra = work[0], work[1]
    for node in range(len(branches) - 1, -1, -1):
        children = range(first[node], first[node] + branches[node])
        gain, leaves = costs[node] * (branches[node] > 0), branches[node] - 1.0
        for child in children:
            gain += saved[child] - costs[child]
            leaves += extra[child]
        while True:
            weakest = 0
            for child in children:
                if extra[child] and (weakest == 0 or alphas[child] <= alphas[weakest]):
                    weakest = child
            if weakest == 0 or alphas[weakest] * leaves >= gain:
                break
            gain, leaves, extra[weakest] = gain - saved[weakest], leaves - extra[weakest], 0.0
        alphas[node] = gain / leaves if gain > TIE * abs(costs[node]) else 0.0
        stays = alphas[node] > floor
        saved[node], extra[node] = gain * stays, leaves * stays
    _cap_by_parents(branches, first, alphas)


def _cap_by_parents(branches: Ints, first: Ints, alphas: Floats) -> None:
    for node in range(len(branches)):
        for child in range(first[node], first[node] + branches[node]):
            alphas[child] = min(alphas[child], alphas[node])


def _meld(a: int, b: int, keys: Floats, left: Ints, right: Ints) -> int:
    root = tail = -1
    while a >= 0 or b >= 0:
        if a < 0 or (b >= 0 and keys[b] > keys[a]):
            a, b = b, a
        if tail < 0:
            root = a
        else:
            left[tail] = a
        if b < 0:
            break
        tail, a = a, right[a]
        right[tail] = left[tail]
    return root


@Kernel
def best_within(
    branches: Ints,
    first: Ints,
    costs: Floats,
    starts: Ints,
    tables: Floats,
    shares: Ints,
    budget: Ints,
    cut: Flags,
) -> None:
    """The subtree of least cost with at most as many leaves as the root's table has places.

    For i + 1 leaves, table 0 of a node has the least cost of its subtree; table 1 has that of it
    and its earlier siblings together, and `shares` how many of those leaves are its own.
    """
    for node in range(len(branches) - 1, -1, -1):
        own = tables[starts[0, node] : starts[0, node + 1]]
        before = tables[:0]
        for child in range(first[node], first[node] + branches[node]):
            alone = tables[starts[0, child] : starts[0, child + 1]]
            joint = tables[starts[1, child] : starts[1, child + 1]]
            share = shares[starts[1, child] : starts[1, child + 1]]
            for i in range(len(joint)):
                joint[i], share[i] = (np.inf if len(before) else alone[i]), i + 1
            for i in range(len(before)):
                for j in range(min(len(alone), len(joint) - i - 1)):
                    if before[i] + alone[j] < joint[i + j + 1]:
                        joint[i + j + 1], share[i + j + 1] = before[i] + alone[j], j + 1
            before = joint
        for i in range(1, len(own)):
            own[i] = before[i]
        own[0] = costs[node]
    whole = tables[starts[0, 0] : starts[0, 1]]
    for node in range(len(branches)):
        budget[node] = 1
    for i in range(len(whole)):
        if whole[i] < whole[budget[0] - 1] - TIE * abs(whole[budget[0] - 1]):
            budget[0] = i + 1
    for node in range(len(branches)):
        cut[node], remaining = budget[node] == 1, budget[node]
        for child in range(first[node] + branches[node] * (remaining > 1) - 1, first[node] - 1, -1):
            budget[child] = shares[starts[1, child] + remaining - 1]
            remaining -= budget[child]
