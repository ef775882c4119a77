"""A finder that judges splits by the subtrees that they lead to."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.scan import EVERY_BEST
from treedsl.learn.grower import Grower
from treedsl.strategies.choosers import GreatestGain
from treedsl.strategies.finders import Ask, Candidates, Composite, Finder, Search, Survey, join
from treedsl.strategies.frontier import Frontier, Splits, Task, places_in
from treedsl.strategies.judging import survey_by_judging
from treedsl.strategies.strategy import part, whole_number


@attrs.frozen
class Lookahead(Composite):
    """Of `finder`'s best split of each column, try the `width` that gain most.

    Below each, grow up to `depth` more levels greedily, under the learner's local stops. A split's
    gain is then that of its whole subtree. On a tie, the one that gains most by itself wins.
    """

    finder: Finder = part(Finder)
    width: int = whole_number(1, default=16)
    depth: int = whole_number(1, default=2, kw_only=True)

    def inner(self) -> Sequence[Finder]:
        return (self.finder,)

    def prepare(self, task: Task, columns: list[int]) -> Search:
        search = self.finder.prepare(task, columns)

        def judged(nodes: Frontier, ask: Ask) -> Candidates:
            if nodes.depth.min() + 1 >= task.plan.stop.depth_limit:
                return search(nodes, ask)
            found = search(nodes, Ask(ask.wanted, EVERY_BEST))
            ranked = _ranked(found, nodes)[: self.width]
            # Growing below them overwrites what the search needs to spell its splits.
            trials = []
            for offers in ranked:
                which = (found.gains[offers, np.arange(len(nodes))] > -np.inf).nonzero()[0]
                if len(which):
                    trials.append((offers[which], which, found.splits(offers[which], which)))
            gains, turns = (
                np.full(found.gains.shape, -np.inf),
                np.zeros(found.gains.shape, np.uint32),
            )
            numbers, first = np.zeros(gains.shape, np.int64), 0
            for turn, (offers, which, splits) in enumerate(trials):
                more = self._gained_below(nodes.take(which), splits, columns)
                gains[offers, which], turns[offers, which] = found.gains[offers, which] + more, turn
                numbers[offers, which], first = first + np.arange(len(which)), first + len(which)
            if not trials:
                return found
            task.frontier(nodes.tallied, np.ones(len(nodes.tallied), np.int64))
            steps, programs, branches = join([splits for *_, splits in trials])

            def spell(offers: Ints, chosen: Ints) -> Splits:
                picked = numbers[offers, chosen]
                return Splits(steps, programs[picked], branches[picked])

            def survey() -> Survey:
                return survey_by_judging(nodes, gains, spell)

            return Candidates(found.columns, gains, spell, survey, turns)

        return judged

    def _gained_below(self, nodes: Frontier, splits: Splits, columns: list[int]) -> Floats:
        task, places = nodes.task, places_in(nodes.spans)
        rows, bounds = task.rows[places], None if task.bounds is None else task.bounds.copy()
        plan = task.plan._replace(chooser=GreatestGain())
        grower, gained = (
            Grower(plan, task, self.finder.prepare(task, columns)),
            np.zeros(len(nodes)),
        )
        spans, owners = (
            task.partition(nodes.spans, splits, task.rows),
            np.arange(len(nodes)).repeat(splits.branches),
        )
        plan.constraint.pass_on(nodes, splits, spans)
        for level in range(1, self.depth + 1):
            depths = nodes.depth[owners] + level
            if depths.min() >= plan.stop.depth_limit or not (opened := grower.open(spans, depths)):
                break
            gained += np.bincount(owners[opened.which], opened.gain, len(nodes))
            spans, owners = opened.children, owners[opened.which].repeat(opened.splits.branches)
        task.rows[places], task.bounds = rows, bounds
        return gained


def _ranked(found: Candidates, nodes: Frontier) -> Ints:
    """[rank, node]: the offers by gain. Rounding must not part those that tie."""
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.round(found.gains / (1e3 * nodes.margin)), nan=0, neginf=-np.inf)
    keys: list[Any] = [-steps] if found.turns is None else [found.turns, -steps]
    return np.lexsort(keys, axis=0)
