"""Branch and bound for the best tree of any depth, over columns of whole-number keys."""

import itertools
import threading
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np

from treedsl.kernels import optimal
from treedsl.kernels.arrays import Codes, Ints
from treedsl.kernels.optimal import BEST, BOUND, CURSOR, FLOOR, HIGH, LOW, ROOT, Rules, hopeful
from treedsl.kernels.workers import Workers

_QUANTUM = 50_000_000  # Cells between looks at the budget and at Ctrl-C.
_A_CALL = 10_000  # The Python around a kernel, in the cells that could be read meanwhile.
_WORTH_THREADS = 100_000
_LEAST_PASSES = 8  # Over the table. A column can do nothing with a smaller share of the budget.


class Fork(NamedTuple):
    """Rows whose key is below `cut` go low."""

    column: int
    cut: int
    low: "Shape"
    high: "Shape"


Shape: TypeAlias = Fork | None  # None is a leaf.


@attrs.define
class Found:
    """The best tree below a ceiling. If there is none, `cost` is that ceiling."""

    cost: int
    bound: int  # On the cost of any tree, even one with leaves of too few rows.
    shape: Shape = None
    exists: bool = False

    def offer(self, cost: int, shape: Shape) -> None:
        if cost < self.cost:
            self.cost, self.bound, self.shape, self.exists = (
                cost,
                min(self.bound, cost),
                shape,
                True,
            )


@attrs.frozen(eq=False)
class Setting:
    keys: Codes  # [column, row]
    rules: Rules
    n_classes: int
    report: Callable[[int], None]  # Hears of work as it is done, and raises to end the search.


class Searcher:
    """One thread's search, which gives up when it has spent its `budget`."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.rules = setting, setting.rules
        n_columns, n_rows = setting.keys.shape
        self.work = optimal.scratch(n_rows, n_columns, setting.n_classes)
        self.is_high = np.empty(n_rows, np.bool_)
        self.reset(0, np.arange(n_columns))

    def reset(self, budget: int, likely: Ints) -> None:
        self.budget, self.spent, self.gave_up = budget, 0, False
        self.turns = np.append(-1, likely)  # Whichever column last won is tried first.

    def _spend(self, cells: int) -> None:
        self.spent += cells + _A_CALL
        self.setting.report(cells + _A_CALL)

    def _must_stop(self) -> bool:
        self.gave_up |= self.spent >= self.budget
        return self.gave_up

    def solve(self, order: Codes, depth: int, ceiling: int, floor: int) -> Found:
        """`floor` is a known bound. The depth is 2 or more."""
        if depth == 2:
            found = self.shallow(order, self.turns, ceiling, floor)
            if found.shape and (place := int((self.turns == found.shape.column).argmax())) > 1:
                self.turns[2 : place + 1], self.turns[1] = (
                    self.turns[1:place].copy(),
                    found.shape.column,
                )
            return found
        simpler = self.solve(order, depth - 1, optimal.NEVER // 2, floor)
        found = Found(ceiling, min(ceiling, simpler.bound))
        found.offer(simpler.cost, simpler.shape)
        for column in self.turns[1:].tolist():
            if _too_dear(self.rules, depth, found.cost) or self._must_stop():
                break
            self.deep(order, column, depth, simpler.bound, floor, found)
        return found

    def shallow(self, order: Codes, columns: Ints, ceiling: int, floor: int) -> Found:
        work, state, keys = self.work, self.work.state, self.setting.keys
        optimal.begin(work, ceiling, floor)
        while True:
            quantum = max(min(_QUANTUM, self.budget - self.spent), 1)
            self._spend(optimal.search(self.rules, order, columns, work, quantum))
            if state[CURSOR] == len(columns) or state[BEST] <= state[FLOOR] or self._must_stop():
                break
        cost, parts = int(state[BEST]), work.found[0].tolist()
        found = Found(ceiling, min(cost, int(state[BOUND])))

        def fork(part: int, low: Shape = None, high: Shape = None) -> Shape:
            column, row = parts[part]
            return Fork(column, int(keys[column, row]), low, high) if column >= 0 else high

        if cost < ceiling:
            found.offer(cost, fork(ROOT, fork(LOW), fork(HIGH)))
        return found

    def deep(
        self, order: Codes, column: int, depth: int, simpler: int, floor: int, found: Found
    ) -> None:
        """Improve `found` by the trees with this column at the root.

        `simpler` bounds the cost of the whole node with one level less.
        """
        if found.cost <= floor or self._must_stop():
            return
        rules, cuts = self.rules, np.empty((2, order.shape[1] + 1), np.int64)
        count = optimal.list_cuts(order[column], rules.weights, cuts)
        places, below = cuts[:, : count + 1].tolist()
        self._spend(4 * order.shape[1])
        before, waiting = (0, rules.leaf_cost, simpler), [(count, simpler, rules.leaf_cost)]
        while waiting and found.cost > floor and not self._must_stop():
            (first, last), low, high = zip(before, waiting[-1], strict=True)
            start, end = hopeful(below, first, last, low, high, found.cost)
            if start == end:
                before = waiting.pop()
                continue
            cut = (start + end - 1) >> 1
            bounds = [
                max(low[0], low[1] - (below[last] - below[cut])),
                max(high[1], high[0] - (below[cut] - below[first])),
            ]
            # Knowing that a cut misses by more than this would rule out no other.
            reach = max(below[cut] - below[start], below[end - 1] - below[cut])
            self._try(order, column, places[cut], depth, bounds, reach, found)
            waiting.append((cut, bounds[LOW], bounds[HIGH]))

    def _try(
        self,
        order: Codes,
        column: int,
        place: int,
        depth: int,
        bounds: list[int],
        reach: int,
        found: Found,
    ) -> None:
        """Solve the two sides of a cut, the larger first, and raise their `bounds`."""
        sizes = place, order.shape[1] - place
        rooms = [np.empty(len(order) * size + 1, np.uint32) for size in sizes]
        optimal.divide(order, column, place, self.is_high, *rooms)
        self._spend(order.size)
        sides = [Found(0, 0), Found(0, 0)]
        for side in (LOW, HIGH) if sizes[LOW] > sizes[HIGH] else (HIGH, LOW):
            ceiling = found.cost + reach - bounds[1 - side]
            if ceiling > bounds[side]:
                own = rooms[side][:-1].reshape(len(order), -1)
                sides[side] = self.solve(own, depth - 1, ceiling, bounds[side])
                bounds[side] = max(bounds[side], sides[side].bound)
        found.bound = min(found.bound, sum(bounds))
        low, high = sides
        if low.exists and high.exists and min(sizes) >= self.rules.min_rows:
            key = int(self.setting.keys[column, order[column, place] >> 1])
            found.offer(low.cost + high.cost, Fork(column, key, low.shape, high.shape))


def _too_dear(rules: Rules, depth: int, cost: int) -> bool:
    """Whether the leaves alone of a tree that reaches this depth would cost as much."""
    return (depth + 1) * rules.leaf_cost >= cost


class Outcome(NamedTuple):
    found: Found
    proven: bool
    work: int


def best_tree(
    setting: Setting, order: Codes, depth: int, start: Found, budget: int, workers: Workers
) -> Outcome:
    """Deepen one level at a time, with the root's columns shared among the threads.

    They go in waves, and learn of each other's trees only between waves. So neither the result nor
    the work depends on the number of threads.
    """
    floor, own = setting.rules.leaf_cost, threading.local()
    own.searcher = lead = Searcher(setting)
    simpler = lead.shallow(order, np.array([-1]), optimal.NEVER // 2, -1)
    whole, spent = lead.work.whole.copy(), lead.spent
    likely = whole.argsort(kind="stable")

    def search(job: tuple[int, int, int, int]) -> tuple[Found, int, bool]:
        column, level, ceiling, allowance = job
        searcher = own.searcher = getattr(own, "searcher", None) or Searcher(setting)
        searcher.reset(allowance, likely)
        if level == 2:
            searcher.work.whole[:] = whole
            found = searcher.shallow(order, np.array([column]), ceiling, floor)
        else:
            searcher.deep(
                order, column, level, simpler.bound, floor, found := Found(ceiling, ceiling)
            )
        return found, searcher.spent, searcher.gave_up

    is_perfect = start.cost <= floor
    if is_perfect:  # It remains only to look briefly for a shallower tree that is as good.
        budget = min(budget, _QUANTUM)
    proven, least = True, _LEAST_PASSES * order.size + _A_CALL
    for level in range(2, depth + 1):
        if proven and _too_dear(setting.rules, level, simpler.cost):
            break
        best = attrs.evolve(simpler)
        if level == depth:
            best.offer(start.cost, start.shape)
        waiting = dict.fromkeys(likely.tolist(), 0)  # With the share that proved too small.
        # A column that does not finish within its share starts again, if it can then have more.
        while best.cost > floor and (count := min(len(waiting), (budget - spent) // least)) > 0:
            share = (budget - spent) // count
            due = [column for column, had in waiting.items() if share > 2 * had][:count]
            if not due:
                break
            for wave in _waves(due):
                jobs = [(column, level, best.cost, share) for column in wave]
                heavy = order.size * level**4 > _WORTH_THREADS
                for column, (found, cells, gave_up) in zip(
                    wave, workers.each(search, jobs, heavy), strict=True
                ):
                    best.bound, spent = min(best.bound, found.bound), spent + cells
                    best.offer(found.cost, found.shape)
                    del waiting[column]
                    if gave_up:
                        waiting[column] = share
        simpler, proven = best, not waiting or best.cost <= floor
        if not proven:  # A bound from an unfinished search proves nothing.
            simpler.bound = floor
        if best.shape:
            likely = np.append(best.shape.column, likely[likely != best.shape.column])
    simpler.offer(start.cost, start.shape)
    return Outcome(simpler, proven or is_perfect, spent)


def _waves(columns: list[int]) -> list[list[int]]:
    edges = [0, 2]
    while edges[-1] < len(columns):
        edges.append(4 * edges[-1])
    return [columns[first:last] for first, last in itertools.pairwise(edges)]
