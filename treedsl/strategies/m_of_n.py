"""Tests that hold when at least m of n others do."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.data.values import Kind
from treedsl.errors import TreeDSLError
from treedsl.kernels import steps as ops
from treedsl.kernels import votes
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.scan import EVERY_BEST
from treedsl.strategies.finders import Ask, Candidates, Composite, Finder, Search, merge
from treedsl.strategies.frontier import Frontier, Splits, Task, places_in
from treedsl.strategies.judging import judge, survey_by_judging
from treedsl.strategies.strategy import number, part, whole_number

_Test: TypeAlias = tuple[Ints, Splits, Floats]  # The nodes that have it, its programs, its gains.
_Complete: TypeAlias = dict[int, Kind]  # The columns with no gaps and no levels.
_MOST_LEVELS = 32  # Of a multiway split, that are each tried as a test.


@attrs.frozen
class MOfN(Composite):
    """Offer `finder`'s splits, and the best "at least m of these n" that a beam search finds.

    The literals are each column's best test and its negation; a multiway split gives a test for
    each level. A rule has up to `most` literals, each of which must raise its gain by the share
    `growth`.
    """

    one_column = False
    finder: Finder = part(Finder)
    beam: int = whole_number(1, 100, default=2, kw_only=True)
    most: int = whole_number(2, 64, default=8, kw_only=True)
    growth: float = number(default=0.05, kw_only=True)

    @classmethod
    def public_name(cls) -> str:
        return "m_of_n"

    def inner(self) -> Sequence[Finder]:
        return (self.finder,)

    def parts_for(self, feature: Feature) -> Iterator[Finder]:
        return Finder.parts_for(self, feature)

    def prepare(self, task: Task, columns: list[int]) -> Search:
        if not task.scorer.additive:
            raise TreeDSLError("m_of_n needs a criterion that adds up, such as variance().")
        search = self.finder.prepare(task, columns)
        work = votes.scratch(len(task.rows), task.tally.width, self.beam, self.most)
        features = task.table.schema.features
        complete = {
            j: features[j].kind
            for j in columns
            if not features[j].levels and not np.isnan(task.table.columns[j][task.rows]).any()
        }

        def combined(nodes: Frontier, ask: Ask) -> Candidates:
            single = search(nodes, Ask(ask.wanted, EVERY_BEST))
            tests = list(_tests(nodes, single))
            return merge([single, self._combine(nodes, tests, work, complete)]) if tests else single

        return combined

    def _combine(
        self, nodes: Frontier, tests: list[_Test], work: votes.Scratch, complete: _Complete
    ) -> Candidates:
        task, offsets = nodes.task, np.append(0, nodes.n_rows.cumsum())
        fails, seeds = (
            np.empty((len(tests), offsets[-1]), np.uint8),
            np.full((len(tests), len(nodes)), -np.inf),
        )
        places = places_in(nodes.spans)
        for test, (which, splits, gain) in enumerate(tests):
            fails[test] = task.route(nodes.spans[which], splits).take(places)
            seeds[test, which] = gain
        rules, gains = np.zeros((len(nodes), self.most + 2), np.int64), np.empty((1, len(nodes)))
        task.scorer.compile(votes.search)(
            nodes.batch(),
            task.scorer.settings,
            work,
            fails,
            offsets,
            seeds,
            self.growth,
            rules,
            gains[0],
        )
        gains[0, rules[:, 1] < 2] = -np.inf

        def write(_offers: Ints, chosen: Ints) -> Splits:
            programs = [_program(tests, node, rules[node], complete) for node in chosen.tolist()]
            ends = np.cumsum([len(program) for program in programs])
            spans = np.column_stack([np.append(0, ends[:-1]), ends])
            return Splits(np.concatenate(programs), spans, np.full(len(chosen), 2))

        several = np.array([len(task.table.layout)])
        return Candidates(several, gains, write, lambda: survey_by_judging(nodes, gains, write))


def _tests(nodes: Frontier, single: Candidates) -> Iterator[_Test]:
    for offer, gains in enumerate(single.gains):
        which = (gains > -np.inf).nonzero()[0]
        if len(which) == 0:
            continue
        steps, programs, branches = single.splits(np.full(len(which), offer), which)
        heads = steps[programs[:, 0]]
        is_case = heads[:, ops.OP] == ops.CASE
        if (plain := ~is_case & (heads[:, ops.OP] != ops.CUSTOM)).any():
            yield which[plain], Splits(steps, programs[plain], branches[plain]), gains[which[plain]]
        counts = np.where(is_case, heads[:, ops.NUMBER] - (branches == 2), 0).clip(is_case)
        for level in range(min(int(counts.max()), _MOST_LEVELS)):
            has = counts > level
            pairs = np.stack([heads[has], steps[programs[has, 0] + 1 + level]], axis=1)
            pairs[:, 0, ops.OP], pairs[:, 0, ops.NUMBER], pairs[:, 1, ops.ARG] = ops.IN, 1, 0
            starts = 2 * np.arange(len(pairs))
            splits = Splits(
                pairs.reshape(-1, 3), np.column_stack([starts, starts + 2]), np.full(len(pairs), 2)
            )
            yield which[has], splits, judge(nodes.take(which[has]), splits)[0]


def _program(tests: list[_Test], node: int, rule: Ints, complete: _Complete) -> Floats:
    """The rule or its opposite, whichever reads with fewer negatives."""
    needed, count, *literals = rule.tolist()
    sides: tuple[list[Floats], list[Floats]] = [], []
    for literal in literals[:count]:
        which, splits, _ = tests[literal >> 1]
        test = splits.steps[slice(*splits.programs[which.searchsorted(node)])]
        sides[literal & 1].append(test)
        sides[~literal & 1].append(_negated(test, complete))
    negatives = [sum(_is_negative(test, complete) for test in side) for side in sides]
    flipped = negatives[1] < negatives[0]
    needed = count - needed + 1 if flipped else needed
    op = ops.ALL if needed == count else ops.ANY if needed == 1 else ops.AT_LEAST
    return np.concatenate([*sides[flipped], [(op, count, needed)]])


def _is_truth(test: Floats, complete: _Complete) -> bool:
    op, column, _ = test[0]
    return len(test) == 2 and op == ops.IN and complete.get(column) is Kind.BOOLEAN


def _is_negative(test: Floats, complete: _Complete) -> bool:
    op, _, number = test[-1]
    return bool(op == ops.NOT or (_is_truth(test, complete) and number == 0))


def _negated(test: Floats, complete: _Complete) -> Floats:
    """On a column with no gaps, the opposite test says it more plainly than `not`."""
    op, column, bound = test[0]
    if len(test) == 1 and op <= ops.ABOVE and column in complete:
        return np.array([(ops.AT_MOST + ops.ABOVE - op, column, bound)])
    if _is_truth(test, complete):
        return np.array([test[0], (ops.VALUE, 0, 1 - test[1, ops.NUMBER])])
    return np.concatenate([test, [(ops.NOT, 1, 0)]])
