"""Decides which histograms are added up from rows, and which are a parent's less a sibling's."""

from typing import NamedTuple

import numpy as np

from treedsl.kernels.arrays import Codes, Ints
from treedsl.kernels.jit import Kernel

# A step fills SLOT from the places START to END; or, if SIBLING is not -1, takes that slot from it.
# Then it scans NODE, unless that is -1.
NODE, SLOT, SIBLING, START, END = range(5)


class Shelf(NamedTuple):
    """Where histograms are kept for children to use. Slot 0 is for those not kept."""

    slot_at: Codes  # [place]: of the last node kept that starts there
    holds: Ints  # [slot, 2]: a span
    free: Ints  # Their number, and then the slots.


def empty_shelf(n_rows: int, n_slots: int) -> Shelf:
    free = np.arange(n_slots, 0, -1)
    free[0] = n_slots - 1
    return Shelf(np.zeros(n_rows + 1, np.uint32), np.zeros((n_slots, 2), np.int64), free)


@Kernel
def plan_steps(tallied: Ints, searched: Ints, shelf: Shelf, plan: Ints) -> tuple[int, int]:
    """Plan for `searched`, which are some of the spans `tallied`. Count the steps and the rows."""
    count = rows = at = node = 0
    while at < len(tallied):
        start, middle = tallied[at, 0], tallied[at, 1]
        parent, end = int(shelf.slot_at[start]), middle
        if parent and at + 1 < len(tallied) and tallied[at + 1, 0] == middle:
            end = tallied[at + 1, 1]
        if end == middle or shelf.holds[parent, 0] != start or shelf.holds[parent, 1] != end:
            parent, end = 0, middle
        at += 2 if parent else 1
        small = (_number(searched, node, start, middle), start, middle)
        node += small[0] >= 0
        large = (_number(searched, node, middle, end) if parent else -1, middle, end)
        node += large[0] >= 0
        if parent and end - middle < middle - start:
            small, large = large, small
        if parent and large[0] < 0:
            shelf.free[0] += 1
            shelf.free[shelf.free[0]], shelf.holds[parent, 1], parent = parent, 0, 0
        if parent or small[0] >= 0:
            slot = 0
            if small[0] >= 0 and shelf.free[0]:
                slot = shelf.free[shelf.free[0]]
                shelf.free[0] -= 1
            _put(plan[count], shelf, small, slot, -1)
            if parent:
                _put(plan[count + 1], shelf, large, parent, slot)
            count, rows = count + (2 if parent else 1), rows + small[2] - small[1]
    return count, rows


def _number(searched: Ints, node: int, start: int, end: int) -> int:
    found = node < len(searched) and searched[node, 0] == start and searched[node, 1] == end
    return node if found else -1


def _put(step: Ints, shelf: Shelf, node: tuple[int, int, int], slot: int, sibling: int) -> None:
    step[NODE], step[SLOT], step[SIBLING] = node[0], slot, sibling
    step[START] = shelf.holds[slot, 0] = node[1]
    step[END] = shelf.holds[slot, 1] = node[2]
    shelf.slot_at[node[1]] = slot
