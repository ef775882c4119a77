"""Choosers: which column's candidate a node takes."""

import abc
from typing import ClassVar

import attrs
import numpy as np

from treedsl.data.schema import Numbers
from treedsl.data.values import Kind
from treedsl.errors import TreeDSLError
from treedsl.kernels import levels, surveys
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.picks import pick
from treedsl.kernels.scan import EVERY_BEST
from treedsl.strategies.finders import Ask, Candidates, Finder, Search
from treedsl.strategies.frontier import Frontier, Task
from treedsl.strategies.strategy import Strategy, number

_BEST_ONLY = Ask()
_NO_TURNS = np.empty((0, 0), np.uint32)


class Chooser(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "a chooser, such as greatest_gain()"

    def check(self, task: Task, finder: Finder) -> None:
        """Refuse what this cannot work with."""

    @abc.abstractmethod
    def choose(self, nodes: Frontier, search: Search) -> tuple[Candidates, Ints]:
        """Search, and pick an offer for each node. To pick none, pick one whose gain is -inf."""


def _greatest(candidates: Candidates, merits: Floats, margins: Floats) -> Ints:
    offers, turns = np.empty(len(margins), np.int64), candidates.turns
    pick(merits, margins, _NO_TURNS if turns is None else turns, offers)
    return offers


@attrs.frozen
class GreatestGain(Chooser):
    """Take the candidate that gains most; on a tie, that of the first column."""

    local = True

    def choose(self, nodes: Frontier, search: Search) -> tuple[Candidates, Ints]:
        found = search(nodes, _BEST_ONLY)
        return found, _greatest(found, found.gains, nodes.margin)


@attrs.frozen
class BestGainRatio(Chooser):
    """C4.5's rule: of the candidates with at least average gain, the best by gain ratio.

    A threshold first pays log2(cuts tried) bits (Quinlan, 1996), so this suits `entropy()`.
    """

    def choose(self, nodes: Frontier, search: Search) -> tuple[Candidates, Ints]:
        found = search(nodes, Ask(need=EVERY_BEST))
        balances, tried = found.survey()
        loss = np.ldexp(found.gains, nodes.task.tally.loss_exponent)
        gains = (loss - np.log2(tried.clip(1))) / nodes.weight
        valid = (gains > -np.inf) & ((tried == 0) | (gains > 1e-6))
        # A column with a level for every few rows always gains, and would drag the average up.
        n_levels = np.append([len(f.levels) for f in nodes.task.table.schema.features], 0)
        crowded = n_levels[found.columns] >= 0.3 * len(nodes.task.rows)
        counted = valid & (~crowded | crowded.all())[:, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            average = np.where(counted, gains, 0).sum(axis=0) / counted.sum(axis=0)
            ratios = np.where(valid & (gains >= average - 1e-3), gains / balances, 0)
        kept = found._replace(gains=np.where(ratios > 1e-6, found.gains, -np.inf))
        return kept, _greatest(found, ratios, np.full(len(nodes), 1e-6))


@attrs.frozen
class MostSignificant(Chooser):
    """ctree's rule: the column least likely to be independent of the target, if p is below `alpha`.

    Weights count as numbers of rows. If that column has no allowed split, the next one is tried
    (Hothorn, Hornik and Zeileis, 2006).
    """

    alpha: float = number(0, 1, default=0.05)

    def check(self, task: Task, finder: Finder) -> None:
        features = task.table.schema.features
        for inner in (part for feature in features for part in finder.parts_for(feature)):
            if not inner.one_column:
                raise TreeDSLError(f"{self!r} tests single columns, so it cannot use {inner!r}.")
        if isinstance(task.tally.target, Numbers) and task.tally.target.width > 1:
            raise TreeDSLError(f"{self!r} takes labels or a single number, not a vector target.")
        if not task.tally.holds_moments:
            raise TreeDSLError(
                f"{self!r} needs a criterion such as gini() or variance(), and labels in place "
                "of probabilities: in explain, use sample(..., soft=False) or pass model.predict."
            )

    def choose(self, nodes: Frontier, search: Search) -> tuple[Candidates, Ints]:
        statistics, p_values = independence_tests(nodes)
        # Tiny p-values underflow, and then the statistic decides.
        order = np.lexsort(
            (-np.round(statistics, 9), np.round(np.log(p_values.clip(1e-300)), 9)), axis=0
        )
        turns = order.argsort(axis=0)
        found = search(nodes, Ask((turns < 2) & (p_values < self.alpha), EVERY_BEST))
        able = np.where(found.gains > -np.inf, turns[found.columns], np.inf)
        gains = np.where(able == able.min(axis=0), found.gains, -np.inf)
        return found, _greatest(found, gains, nodes.margin)


def independence_tests(nodes: Frontier) -> tuple[Floats, Floats]:
    """The statistic and the p-value [column, node], adjusted for the number of columns tested."""
    from scipy.special import chdtrc

    task, batch = nodes.task, nodes.batch()
    features, width = task.table.schema.features, task.tally.width
    statistics, freedom = np.zeros((2, len(features), len(nodes)))
    for unordered in (False, True):
        columns = np.array(
            [j for j in task.columns if (features[j].kind is Kind.CATEGORY) == unordered]
        )
        if len(columns) == 0:
            continue
        found = np.empty((2, len(columns), len(nodes)))
        if unordered:
            work = levels.scratch(int(task.ranks.distinct[columns].max()), width)
            kernel = task.scorer.compile_for_tally(surveys.level_association)
            kernel(batch, work, columns, np.empty(width), *found)
        else:
            kernel = task.scorer.compile_for_tally(surveys.numeric_association)
            kernel(
                batch, task.table.layout, columns, np.empty((len(columns), 3 + 2 * width)), *found
            )
        statistics[columns], freedom[columns] = found
    tested = (freedom > 0) & np.isfinite(statistics)
    statistics = np.where(tested, statistics, 0).clip(0)
    with np.errstate(divide="ignore"):
        none = np.log1p(-chdtrc(freedom.clip(1), statistics)) * tested.sum(axis=0).clip(1)
    return statistics, np.where(tested, -np.expm1(none), np.inf)
