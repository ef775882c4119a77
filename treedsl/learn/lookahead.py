"""A finder that judges splits by the subtrees that they lead to."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.scan import EVERY_BEST
from treedsl.learn.grower import Grower
from treedsl.strategies.choosers import GreatestGain
from treedsl.strategies.finders import Ask, Candidates, Composite, Finder, Search, Survey, join
from treedsl.strategies.frontier import Frontier, Splits, Task, places_in
from treedsl.strategies.judging import judge, survey_by_judging
from treedsl.strategies.strategy import part, whole_number

_VARIED = 4  # Columns for which other splits are tried too.


@attrs.frozen
class Lookahead(Composite):
    """Try `finder`'s best split of each of the `width` columns that gain most.

    Below each, grow up to `depth` more levels greedily, under the learner's local stops. A split's
    gain is then that of its whole subtree. For the best few columns, also try the splits that the
    same column would get in each branch.
    """

    finder: Finder = part(Finder)
    width: int = whole_number(1, default=16)
    depth: int = whole_number(1, default=2, kw_only=True)

    def __attrs_post_init__(self) -> None:
        waiting = [self.finder]
        for finder in waiting:
            if isinstance(finder, Lookahead):
                raise TreeDSLError("one lookahead cannot hold another. Raise its width or depth.")
            waiting += finder.inner() if isinstance(finder, Composite) else ()

    def inner(self) -> Sequence[Finder]:
        return (self.finder,)

    def prepare(self, task: Task, columns: list[int]) -> Search:
        search = self.finder.prepare(task, columns)

        def judged(nodes: Frontier, ask: Ask) -> Candidates:
            if nodes.depth.min() + 1 >= task.plan.stop.depth_limit:
                return search(nodes, ask)
            found = search(nodes, Ask(ask.wanted, EVERY_BEST))
            # Growing below them overwrites what the search needs to spell its splits.
            trials = [
                _Trial(offers, which, found.gains[offers, which], found.splits(offers, which))
                for offers, which in _leaders(found.gains, nodes, found.turns, self.width)
            ]
            if not trials:
                return found
            contest = _Contest(self, nodes, columns, found)
            for trial in trials:
                contest.enter(trial)
            if task.bounds is None:  # A monotone split of a branch may not be one of the node.
                for offers, which in list(_leaders(contest.gains, nodes, contest.turns, _VARIED)):
                    for trial in contest.variants(offers, which):
                        contest.enter(trial)
            contest.tally_again()
            return Candidates(
                found.columns, contest.gains, contest.splits, contest.survey, contest.turns
            )

        return judged


class _Trial(NamedTuple):
    offers: Ints
    which: Ints  # The nodes that have it.
    gains: Floats
    splits: Splits


def _leaders(gains: Floats, nodes: Frontier, turns: Any, count: int) -> Iterator[tuple[Ints, Ints]]:
    """Each node's best offer, then its second best, and so on; and the nodes that have one."""
    with np.errstate(all="ignore"):  # Rounding must not part those that tie.
        steps = np.nan_to_num(np.round(gains / (1e3 * nodes.margin)), nan=0, neginf=-np.inf)
    for offers in np.lexsort([-steps] if turns is None else [turns, -steps], axis=0)[:count]:
        which = (gains[offers, np.arange(len(nodes))] > -np.inf).nonzero()[0]
        if len(which):
            yield offers[which], which


class _Contest:
    """Keeps, for each offer and node, the split whose subtree gains most; on a tie, the first."""

    def __init__(
        self, settings: Lookahead, nodes: Frontier, columns: list[int], found: Candidates
    ) -> None:
        self.settings, self.nodes, self.columns, self.task = settings, nodes, columns, nodes.task
        self.offered, self.gains = found.columns, np.full(found.gains.shape, -np.inf)
        self.turns, self._numbers = (
            np.zeros(self.gains.shape, np.uint32),
            np.zeros(self.gains.shape, int),
        )
        self._tried: list[Splits] = []

    def enter(self, trial: _Trial) -> None:
        gains = trial.gains + self._gained_below(self.nodes.take(trial.which), trial.splits)
        wins = (
            gains > self.gains[trial.offers, trial.which] + self.nodes.margin[trial.which]
        ).nonzero()[0]
        won = trial.offers[wins], trial.which[wins]
        self.gains[won], self.turns[won] = gains[wins], len(self._tried)
        self._numbers[won] = sum(len(splits.branches) for splits in self._tried) + wins
        self._tried.append(trial.splits)

    def splits(self, offers: Ints, chosen: Ints) -> Splits:
        (steps, programs, branches), picked = join(self._tried), self._numbers[offers, chosen]
        return Splits(steps, programs[picked], branches[picked])

    def survey(self) -> Survey:
        return survey_by_judging(self.nodes, self.gains, self.splits)

    def tally_again(self) -> None:
        self.task.frontier(self.nodes.tallied, np.ones(len(self.nodes.tallied), np.int64))

    def _search(self) -> Search:
        """A fresh one, which remembers nothing of the rows that another trial put in a span."""
        return self.settings.finder.prepare(self.task, self.columns)

    def _gained_below(self, nodes: Frontier, splits: Splits) -> Floats:
        task, places, gained = self.task, places_in(nodes.spans), np.zeros(len(nodes))
        rows, bounds = task.rows[places], None if task.bounds is None else task.bounds.copy()
        grower = Grower(task.plan._replace(chooser=GreatestGain()), task, self._search())
        spans = task.partition(nodes.spans, splits, task.rows)
        owners = np.arange(len(nodes)).repeat(splits.branches)
        task.constraint.pass_on(nodes, splits, spans)
        for level in range(1, self.settings.depth + 1):
            if not (opened := grower.open(spans, nodes.depth[owners] + level)):
                break
            gained += np.bincount(owners[opened.which], opened.gain, len(nodes))
            spans, owners = opened.children, owners[opened.which].repeat(opened.splits.branches)
        task.rows[places], task.bounds = rows, bounds
        return gained

    def variants(self, offers: Ints, which: Ints) -> list[_Trial]:
        """The same offer's best split of the first branch, and of the second."""
        task, nodes, splits = self.task, self.nodes.take(which), self.splits(offers, which)
        rows = task.rows[places := places_in(nodes.spans)]
        children, first = (
            task.partition(nodes.spans, splits, task.rows),
            splits.branches.cumsum() - splits.branches,
        )
        wanted = np.arange(len(task.table.layout))[:, None] == self.offered[offers]
        proposed = []
        for branch in (0, 1):
            below, _ = task.frontier(children[first + branch], nodes.depth + 1)
            found = self._search()(below, Ask(wanted, EVERY_BEST))
            if np.array_equal(found.columns, self.offered):
                having = (found.gains[offers, np.arange(len(nodes))] > -np.inf).nonzero()[0]
                proposed += [(having, found.splits(offers[having], having))] if len(having) else []
        task.rows[places] = rows
        self.tally_again()
        return [
            _Trial(offers[h], which[h], judge(nodes.take(h), own)[0], own) for h, own in proposed
        ]
