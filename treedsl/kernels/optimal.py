"""The best tree of depth two, by branch and bound (Brița, van der Linden and Demirović, 2025).

Costs are whole numbers, so bounds are exact. More rows never cost less, and never more than their
weight more. So the costs on the two sides of one cut bound those of the cuts near it. Here that is
applied to each column that could split a side, and most columns soon drop out.

Under a least number of rows neither rule holds. Bounds then come from the problem without it.

A node is an `order` [column, place]: its rows, sorted by each column. An entry is twice the row's
number, plus one if its value differs from the one before.
"""

from typing import NamedTuple

import numpy as np

from treedsl.kernels.arrays import Codes, Flags, Ints, code, signed, unsigned
from treedsl.kernels.jit import Kernel

NEVER = 1 << 61  # More than any cost.
BEST, BOUND, FLOOR, CURSOR, _TOP, _MARKED = range(6)
LOW, HIGH, ROOT = range(3)
_MOST_ANCHORS = 40


class Rules(NamedTuple):
    labels: Codes  # [row]
    weights: Ints  # [row]
    leaf_cost: int
    min_rows: int


class Work(NamedTuple):
    state: Ints  # [BEST ... _MARKED]: BOUND is the least cost seen without `min_rows`
    found: Ints  # [2, LOW ... ROOT, 2]: the best, and a trial: each a column, or -1, and a row
    whole: Ints  # [column]: the least cost of the node with at most one split, on that column
    tags: Codes  # [row]: its label, plus the number of classes if it is on the high side
    pulls: Ints  # [row]: its weight, negated on the high side
    sums: Ints  # [2, tag]: of the pulls, and spare
    cuts: Ints  # [2, cut]: its place, and the weight below it
    anchors: Ints  # [anchor]: a cut. The first is below the stretch in hand, and the others above.
    costs: Ints  # [anchor, side, column]


def scratch(n_rows: int, n_columns: int, n_classes: int) -> Work:
    shapes = (16,), (2, 3, 2), (n_columns,), (n_rows,), (2, 2 * n_classes), (2, n_rows + 2)
    state, found, whole, pulls, sums, cuts = (np.zeros(shape, np.int64) for shape in shapes)
    anchors, costs = (
        np.empty(_MOST_ANCHORS, np.int64),
        np.empty((_MOST_ANCHORS, 2, n_columns), np.int64),
    )
    return Work(state, found, whole, np.empty(n_rows, np.uint32), pulls, sums, cuts, anchors, costs)


def hopeful(
    below: Ints, first: int, last: int, low: tuple[int, int], high: tuple[int, int], best: int
) -> tuple[int, int]:
    """The range of the cuts between two others that might cost less than `best`.

    `low` and `high` are bounds on the costs of that side, at the first cut and at the last.
    """
    if low[0] + high[1] >= best:
        return first, first
    start = _first_above(below, first + 1, last, below[first] + (low[0] + high[0] - best))
    return start, _first_above(below, start, last, below[last] - (low[1] + high[1] - best) - 1)


def _first_above(values: Ints, start: int, end: int, value: int) -> int:
    while start < end:
        middle = (start + end) >> 1
        start, end = (start, middle) if values[middle] > value else (middle + 1, end)
    return start


@Kernel
def list_cuts(entries: Codes, weights: Ints, cuts: Ints) -> int:
    """Fill `cuts`, from before the first row to after the last, and give the last one's number."""
    count = weight = 0
    for place in range(len(entries)):
        cuts[0, unsigned(count)], cuts[1, unsigned(count)] = place, weight
        count += entries[place] & 1
        weight += weights[entries[place] >> 1]
    cuts[0, count], cuts[1, count] = len(entries), weight
    return count


@Kernel
def divide(order: Codes, column: int, cut: int, is_high: Flags, low: Codes, high: Codes) -> None:
    """Fill the orders of the rows before the place `cut`, and of the rest. Each has a spare row."""
    for place in range(order.shape[1]):
        is_high[order[column, place] >> 1] = place >= cut
    n_low = n_high = 0
    for entries in order:
        new_low = new_high = 1
        for place in range(len(entries)):
            entry = entries[place]
            new_low, new_high, side = new_low | entry & 1, new_high | entry & 1, is_high[entry >> 1]
            low[unsigned(n_low)], high[unsigned(n_high)] = entry | new_low, entry | new_high
            n_low, n_high = n_low + 1 - side, n_high + side
            new_low, new_high = new_low & side, new_high & (1 - side)


def _all_high(rules: Rules, entries: Codes, work: Work) -> None:
    totals = work.sums[0]
    for tag in range(len(totals)):
        totals[tag] = 0
    for place in range(len(entries)):
        row = entries[place] >> 1
        work.tags[row], work.pulls[row] = rules.labels[row] + len(totals) // 2, -rules.weights[row]
        totals[work.tags[row]] += work.pulls[row]
    work.state[_MARKED] = 0


def _move_mark(entries: Codes, work: Work, cut: int) -> None:
    """Put the rows before the place `cut` on the low side, and the rest on the high."""
    totals, marked = work.sums[0], work.state[_MARKED]
    shift = len(totals) // 2 * (1 if cut < marked else -1)
    for entry in entries[min(cut, marked) : max(cut, marked)]:
        row = entry >> 1
        totals[work.tags[row]] -= work.pulls[row]
        work.tags[row], work.pulls[row] = work.tags[row] + shift, -work.pulls[row]
        totals[work.tags[row]] += work.pulls[row]
    work.state[_MARKED] = cut


def _most_right(entries: Codes, work: Work) -> tuple[int, int]:
    """The most weight that one split on this column gets right, on each side, in one pass.

    Below a cut, the heaviest class so far is best. Above it, a class is best taken just before one
    of its rows. The high side's sums are negative, so neither side disturbs the other's extremes.
    """
    totals, rests, tags, pulls = work.sums[0], work.sums[1], work.tags, work.pulls
    for tag in range(len(totals)):
        rests[tag] = totals[tag]
    most = least = most_at_cut = least_at_cut = low = high = 0
    for place in range(len(entries)):
        entry = entries[place]
        tag, is_cut = tags[entry >> code(1)], entry & code(1)
        most_at_cut, least_at_cut = (
            most if is_cut else most_at_cut,
            least if is_cut else least_at_cut,
        )
        rest = rests[tag]
        low, high = max(low, most_at_cut + rest), min(high, least_at_cut + rest)
        rests[tag] = rest = rest - pulls[entry >> code(1)]
        most, least = max(most, totals[tag] - rest), min(least, totals[tag] - rest)
    return low, -high


def _as_leaf(work: Work, side: int) -> tuple[int, int]:
    """A side's weight, and that of its heaviest class."""
    n_classes = work.sums.shape[1] // 2
    weight = heaviest = 0
    for tag in range(side * n_classes, (side + 1) * n_classes):
        weight, heaviest = weight + abs(work.sums[0, tag]), max(heaviest, abs(work.sums[0, tag]))
    return weight, heaviest


def _settle(
    rules: Rules, order: Codes, work: Work, side: int, size: int, bounds: Ints
) -> tuple[int, int]:
    """The cost of a side's best leaf or allowed split, which goes in the trial; and the work."""
    weight, heaviest = _as_leaf(work, side)
    best, trial, spent = weight - heaviest + rules.leaf_cost, work.found[1, side], 0
    trial[0], likeliest, n_classes = -1, 0, work.sums.shape[1] // 2
    totals, passed = work.sums[0, side * n_classes :], work.sums[1]
    for column in range(len(order)):
        likeliest = column if bounds[column] < bounds[likeliest] else likeliest
    for turn in range(len(order) + 1):
        column = turn - 1 if turn else likeliest
        if bounds[column] >= best:
            continue
        for label in range(n_classes):
            passed[label] = 0
        count = is_cut = most = 0
        for entry in order[column]:
            row, is_cut = entry >> 1, is_cut | entry & 1
            if (work.pulls[row] < 0) == side:
                if is_cut and rules.min_rows <= count <= size - rules.min_rows:
                    rest = 0
                    for label in range(n_classes):
                        rest = max(rest, abs(totals[label]) - passed[label])
                    cost = weight - most - rest + 2 * rules.leaf_cost
                    if cost < best:
                        best = cost
                        trial[0], trial[1] = column, row
                passed[rules.labels[row]] += rules.weights[row]
                count, is_cut, most = count + 1, 0, max(most, passed[rules.labels[row]])
        spent += order.shape[1] * (2 + n_classes // 4)
    return best, spent


def _least(costs: Ints) -> int:
    least = NEVER
    for cost in costs:
        least = min(least, cost)
    return least


@Kernel
def search(rules: Rules, order: Codes, columns: Ints, work: Work, quantum: int) -> int:
    """Try each of `columns` at the root, from CURSOR on, until about `quantum` cells are read.

    The column -1 stands for no root: it fills `whole`, and tries the trees of depth one.
    """
    state, costs, anchors, size = work.state, work.costs, work.anchors, order.shape[1]
    places, below, spent = work.cuts[0], work.cuts[1], 0
    while state[CURSOR] < len(columns) and state[BEST] > state[FLOOR] and spent < quantum:
        column, top = columns[state[CURSOR]], state[_TOP]
        entries = order[max(column, 0)]
        if top == 0:
            _all_high(rules, entries, work)
            anchors[0], anchors[1], top = 0, list_cuts(entries, rules.weights, work.cuts), 1
            for j in range(len(order)):
                costs[0, LOW, j] = costs[1, HIGH, j] = rules.leaf_cost
                costs[0, HIGH, j] = costs[1, LOW, j] = work.whole[j] if column >= 0 else 0
            spent += 2 * size
        first, last = anchors[0], anchors[top]
        low = _least(costs[0, LOW]), _least(costs[top, LOW])
        high = _least(costs[0, HIGH]), _least(costs[top, HIGH])
        start, end = hopeful(below, first, last, low, high, state[BEST]) if column >= 0 else (0, 1)
        spent += 4 * len(order) + 20
        if start == end:
            anchors[0], state[_TOP] = last, top - 1
            for j in range(len(order)):
                costs[0, LOW, j], costs[0, HIGH, j] = costs[top, LOW, j], costs[top, HIGH, j]
            state[CURSOR] += top == 1
            continue
        cut = anchors[top + 1] = (start + end - 1) >> 1
        _move_mark(entries, work, places[cut])
        (low_weight, low_most), (high_weight, high_most) = _as_leaf(work, LOW), _as_leaf(work, HIGH)
        lost_low, lost_high = below[last] - below[start], below[end - 1] - below[first]
        least_low, least_high = max(low[0], low[1] - lost_low), max(high[1], high[0] - lost_high)
        own = costs[top + 1]
        for j in range(len(order)):
            own[LOW, j] = own[HIGH, j] = NEVER
            with_low = max(costs[0, LOW, j], costs[top, LOW, j] - lost_low) + least_high
            with_high = max(costs[top, HIGH, j], costs[0, HIGH, j] - lost_high) + least_low
            if min(with_low, with_high) < state[BEST] or column < 0:
                low_right, high_right = _most_right(order[j], work)
                own[LOW, j] = (
                    low_weight + rules.leaf_cost - max(low_most, low_right - rules.leaf_cost)
                )
                own[HIGH, j] = (
                    high_weight + rules.leaf_cost - max(high_most, high_right - rules.leaf_cost)
                )
                spent += size
        spent += _try(rules, order, work, column, places[cut], own)
        state[_TOP] = top + 1
        if column < 0:
            for j in range(len(order)):
                work.whole[j] = own[HIGH, j]
            state[_TOP], state[CURSOR] = 0, state[CURSOR] + 1
    return spent


def _try(rules: Rules, order: Codes, work: Work, column: int, cut: int, costs: Ints) -> int:
    """Keep the tree with this root, if it is allowed and the best so far. Give the work done."""
    state, size, first_side = work.state, order.shape[1], signed(column < 0)
    bound = _least(costs[HIGH]) + (_least(costs[LOW]) if column >= 0 else 0)
    state[BOUND] = min(state[BOUND], bound)
    if bound >= state[BEST] or (column >= 0 and min(cut, size - cut) < rules.min_rows):
        return 0
    cost = spent = 0
    for side in range(first_side, 2):
        own, more = _settle(rules, order, work, side, size - cut if side else cut, costs[side])
        cost, spent = cost + own, spent + more
    if cost < state[BEST]:
        state[BEST] = cost
        work.found[1, ROOT, 0], work.found[1, ROOT, 1] = column, order[max(column, 0), cut] >> 1
        for part in range(3):
            work.found[0, part, 0], work.found[0, part, 1] = (
                work.found[1, part, 0],
                work.found[1, part, 1],
            )
    return spent


def begin(work: Work, ceiling: int, floor: int) -> None:
    work.state[:6] = ceiling, ceiling, floor, 0, 0, 0
