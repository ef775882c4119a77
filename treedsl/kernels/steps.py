"""Splits as short programs, and the one interpreter that sends a row down a branch.

A program is a run of steps, each a row (op, arg, number) of a float matrix. Tests push a truth
value and connectives pop theirs. Categories appear as codes, with UNSEEN for any other value.

    AT_MOST, ABOVE    column, bound
    LEVEL_AT_MOST     column, bound     for ordered levels, where UNSEEN compares false
    MISSING           column
    IN                column, count     then `count` VALUE steps, ascending
    SUM_AT_MOST, ...  count, bound      then `count` TERM steps: column, coefficient
    NOT               1
    ALL, ANY, ...     count, the number of them that must be true
    CASE              column, count     then `count` VALUE steps: branch, value; and OTHERWISE:
                                        the branch of other values, that of missing ones
    CUSTOM            number            a split that only Python can run
"""

import numpy as np

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, signed, unsigned
from treedsl.kernels.jit import Kernel, cell

OP, ARG, NUMBER = range(3)
AT_MOST, ABOVE, LEVEL_AT_MOST, MISSING, IN, CASE, TERM = range(7)  # These name a column.
VALUE, OTHERWISE, SUM_AT_MOST, SUM_ABOVE, NOT, ALL, ANY, AT_LEAST, CUSTOM = range(7, 16)
UNSEEN = -1.0


def put(steps: Floats, at: int, op: int, arg: float, number: float) -> int:
    """Write a step, and say where the next goes."""
    steps[at, OP], steps[at, ARG], steps[at, NUMBER] = op, arg, number
    return at + 1


def branch(steps: Floats, at: int, end: int, layout: Ints, row: int, stack: Flags) -> int:
    """Run the program `steps[at:end]` on one row. A true test gives branch 0."""
    top = 0
    while at < end:
        op, arg, number = steps[at, OP], signed(steps[at, ARG]), steps[at, NUMBER]
        at += 1
        if op <= CASE:
            value = cell(layout, arg, row)
            if op == AT_MOST:
                holds = value <= number
            elif op == ABOVE:
                holds = value > number
            elif op == LEVEL_AT_MOST:
                holds = (value > UNSEEN) & (value <= number)
            elif op == MISSING:
                holds = value != value
            else:
                found = _find(steps, at, signed(number), value)
                at += signed(number)
                if op == CASE:
                    if value != value:
                        return int(steps[at, NUMBER])
                    return int(steps[at if found < 0 else found, ARG])
                holds = found >= 0
        elif op <= SUM_ABOVE:
            total = 0.0
            for term in range(at, at + arg):
                total += steps[term, NUMBER] * cell(layout, signed(steps[term, ARG]), row)
            at += arg
            holds = total <= number if op == SUM_AT_MOST else total > number
        else:
            top -= arg
            true = 0
            for operand in range(top, top + arg):
                true += stack[operand]
            holds = true == 0 if op == NOT else true >= number
        stack[unsigned(top)] = holds
        top += 1
    return 1 - int(stack[0])


def interval(steps: Floats, at: int) -> tuple[float, float]:
    """The least and the greatest value that pass an AT_MOST or ABOVE step."""
    bound = steps[at, NUMBER]
    if steps[at, OP] == AT_MOST:
        return -np.inf, bound
    return np.nextafter(bound, np.inf), np.inf if bound < np.inf else -np.inf


def _find(steps: Floats, first: int, count: int, value: float) -> int:
    """The step that holds `value`, or -1."""
    if count == 0:
        return -1
    while count > 1:
        half = count >> 1
        first += half * (steps[unsigned(first + half), NUMBER] <= value)
        count -= half
    return first if steps[unsigned(first), NUMBER] == value else -1


def assign(
    steps: Floats, at: int, end: int, layout: Ints, rows: Codes, stack: Flags, taken: Codes
) -> None:
    """Fill `taken` with the branch of each of `rows`."""
    if end == at + 1 and steps[at, OP] <= ABOVE:
        # The commonest split gets a loop tight enough for its reads from memory to overlap.
        column, (low, high) = signed(steps[at, ARG]), interval(steps, at)
        for i in range(len(rows)):
            value = cell(layout, column, signed(rows[i]))
            taken[i] = 1 - ((low <= value) & (value <= high))
    elif steps[at, OP] != CUSTOM:
        for i in range(len(rows)):
            taken[i] = branch(steps, at, end, layout, signed(rows[i]), stack)


@Kernel
def route(
    steps: Floats,
    programs: Ints,
    layout: Ints,
    spans: Ints,
    rows: Codes,
    stack: Flags,
    taken: Codes,
) -> None:
    """Fill `taken` with the branch of the row at each place, and move nothing."""
    for node in range(len(spans)):
        start, at, end = spans[node, 0], programs[node, 0], programs[node, 1]
        assign(steps, at, end, layout, rows[start : spans[node, 1]], stack, taken[start:])


@Kernel
def partition(
    steps: Floats,
    programs: Ints,
    branches: Ints,
    layout: Ints,
    spans: Ints,
    rows: Codes,
    spare: Codes,
    stack: Flags,
    children: Ints,
) -> None:
    """Reorder each node's rows by branch, stably, and fill in the spans of its children.

    `spare[1]` gets the branch of the row at each place. For a CUSTOM split it must have it already.
    """
    first_child = 0
    for node in range(len(spans)):
        start, count = spans[node, 0], branches[node]
        members, copy, taken = rows[start : spans[node, 1]], spare[0], spare[1, start:]
        below = children[first_child : first_child + count]
        first_child += count
        at, end = programs[node, 0], programs[node, 1]
        assign(steps, at, end, layout, members, stack, taken)
        if count == 2:
            passed = failed = 0
            for i in range(len(members)):
                row, fails = members[i], taken[i]
                members[unsigned(passed)] = copy[unsigned(failed)] = row
                passed, failed = passed + 1 - fails, failed + fails
            rest = members[passed:]
            for i in range(failed):
                rest[i] = copy[i]
            below[0, 0], below[1, 1] = start, start + len(members)
            below[0, 1] = below[1, 0] = start + passed
            continue
        for child in range(count):
            below[child, 1] = 0
        for i in range(len(members)):
            copy[i] = members[i]
            below[taken[i], 1] += 1
        for child in range(count):
            size = below[child, 1]
            below[child, 0] = below[child, 1] = start
            start += size
        for i in range(len(members)):
            rows[unsigned(below[taken[i], 1])] = copy[i]
            below[taken[i], 1] += 1
