"""Replays growth in queue order over the nodes searched so far, to see which are needed next."""

from typing import NamedTuple

from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.jit import Kernel
from treedsl.kernels.scan import TIE

# What is known of a node. BRANCHES is 0 if it has no split, and -1 until it has been searched.
START, END, DEPTH, BRANCHES, FIRST, SPLIT, ARRIVAL, KEPT = range(8)
FACTS = 8
_OFFSPRING = 2  # How many splits to expect below one whose children are still to be searched.


class Limits(NamedTuple):
    leaves: int
    nodes: int
    rows_ahead: int  # How many to ask for beyond those that are surely needed.


@Kernel
def note(
    nodes: Ints,
    priorities: Floats,
    batch: Ints,
    which: Ints,
    merits: Floats,
    branches: Ints,
    children: Ints,
    count: int,
    split: int,
) -> None:
    """Of the nodes in `batch`, `which` have splits. Their children are numbered from `count`."""
    child = 0
    for i in range(len(which)):
        node = batch[which[i]]
        nodes[node, BRANCHES], nodes[node, FIRST] = branches[i], count + child
        nodes[node, SPLIT], priorities[node] = split + i, merits[i]
        for _ in range(branches[i]):
            new = nodes[count + child]
            new[START], new[END] = children[child, 0], children[child, 1]
            new[DEPTH], new[BRANCHES], new[KEPT] = nodes[node, DEPTH] + 1, -1, 0
            child += 1


@Kernel
def replay(
    nodes: Ints, priorities: Floats, n_roots: int, limits: Limits, heap: Ints, wanted: Ints
) -> int:
    """Fill `wanted` with the nodes to search next, and count them. If none, KEPT is final."""
    count = 0
    for root in range(n_roots):
        size = _push(heap, 0, root, nodes, priorities)
        leaves = arrived = total = 1
        rows = nodes[root, ARRIVAL] = 0
        while size and leaves < limits.leaves and total + 2 <= limits.nodes:
            node, size = _pop(heap, size, nodes, priorities), size - 1
            branches, first = nodes[node, BRANCHES], nodes[node, FIRST]
            fits = leaves + branches - 1 <= limits.leaves and total + branches <= limits.nodes
            if not fits:
                continue
            leaves, total = leaves + branches - 1, total + branches
            nodes[node, KEPT] = rows == 0
            if leaves == limits.leaves or total + 2 > limits.nodes:
                break
            for child in range(first, first + branches):
                if nodes[child, BRANCHES] < 0:
                    wanted[count], count = child, count + 1
                nodes[child, ARRIVAL], arrived = arrived, arrived + 1
                size = _push(heap, size, child, nodes, priorities)
            if nodes[first, BRANCHES] < 0:
                # From here on it is a guess, which leaves room for what these may grow.
                rows += nodes[node, END] - nodes[node, START]
                leaves, total = leaves + _OFFSPRING, total + 2 * _OFFSPRING
                # A replay of a larger tree takes longer, so it must lead to more work.
                if rows >= limits.rows_ahead * (1 + arrived // 500):
                    break
    return count


def _precedes(a: int, b: int, nodes: Ints, priorities: Floats) -> bool:
    """The greater priority goes first; within rounding error, the node that has waited longer."""
    mine, theirs = priorities[a], priorities[b]
    if abs(mine - theirs) > TIE * min(abs(mine), abs(theirs)):
        return bool(mine > theirs)
    return bool(nodes[a, ARRIVAL] < nodes[b, ARRIVAL])


def _push(heap: Ints, size: int, node: int, nodes: Ints, priorities: Floats) -> int:
    """Add a node if it has a split, and return the new size."""
    if nodes[node, BRANCHES] <= 0:
        return size
    at = size
    while at and _precedes(node, heap[(at - 1) >> 1], nodes, priorities):
        heap[at], at = heap[(at - 1) >> 1], (at - 1) >> 1
    heap[at] = node
    return size + 1


def _pop(heap: Ints, size: int, nodes: Ints, priorities: Floats) -> int:
    top, last, at = heap[0], heap[size - 1], 0
    while 2 * at + 2 < size:
        child = 2 * at + 1
        child += child < size - 2 and _precedes(heap[child + 1], heap[child], nodes, priorities)
        if _precedes(last, heap[child], nodes, priorities):
            break
        heap[at], at = heap[child], child
    heap[at] = last
    return int(top)


@Kernel
def list_kept(nodes: Ints, n_roots: int, order: Ints) -> int:
    """Fill `order` with the nodes under kept splits, level by level, and count them."""
    count, at = n_roots, 0
    while at < count:
        node = order[at] = at if at < n_roots else order[at]
        for branch in range(nodes[node, BRANCHES] * nodes[node, KEPT]):
            order[count], count = nodes[node, FIRST] + branch, count + 1
        at += 1
    return count
