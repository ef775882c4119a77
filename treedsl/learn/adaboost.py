"""AdaBoost, for any number of classes (Freund and Schapire, 1997; Zhu et al., 2009)."""

import math

import attrs
import numpy as np

from treedsl.errors import TreeDSLError
from treedsl.kernels.scan import TIE
from treedsl.learn.fit import solve
from treedsl.learn.jobs import progress_of
from treedsl.learn.members import solve_member
from treedsl.learn.wrapping import MOST_TREES, Ensembler, wrapped
from treedsl.model.base import Model
from treedsl.model.ensemble import Ensemble
from treedsl.strategies.categories import Subsets
from treedsl.strategies.learner import Learner, Wrapper
from treedsl.strategies.problem import Problem
from treedsl.strategies.stops import MaxDepth
from treedsl.strategies.strategy import whole_number
from treedsl.strategies.thresholds import Thresholds

_MAJORITY = Learner(finder=Thresholds() | Subsets(), stop=MaxDepth(0))
_LEAST_SHARE = 1e-200  # Of the weight, so that no row is ever lost to underflow.


@attrs.frozen
class Adaboost(Ensembler):
    """Fit `learner` again and again, with more weight on the rows that it last got wrong.

    A round with the weighted error e among K classes votes ½(ln((1 - e) / e) + ln(K - 1)). Boosting
    ends at a round that is perfect, which then decides alone, or before one no better than chance.
    """

    learner: Learner | Wrapper = wrapped()
    rounds: int = whole_number(1, MOST_TREES, default=50)

    def __attrs_post_init__(self) -> None:
        if not self.classifies:
            raise TreeDSLError(
                "adaboost takes a learner that classifies. To regress, use td.boost."
            )

    def fit(self, problem: Problem) -> Ensemble:
        learner, problem = self.with_costs_applied(problem.by_column())
        truth, weights = problem.targets.labels.codes, problem.weights
        total, n_classes = weights.sum(), np.count_nonzero(np.bincount(truth, weights))
        least = np.where(weights > 0, max(total * _LEAST_SHARE, np.finfo(float).tiny), 0)
        trees: list[Model] = []
        votes: list[float] = []
        with progress_of(problem, "round", self.rounds) as progress:
            for number in range(self.rounds):
                member = solve_member(learner, problem.for_member(number, weights))
                tree, wrong = member.model, member.guesses() != truth
                missed = weights * wrong
                hit = weights - missed
                lost, won = float(missed.sum()), float(hit.sum())
                if lost == 0:
                    return Ensemble([*trees, tree], [*votes, sum(votes) + 1], "vote")
                if won * (n_classes - 1) <= lost * (1 + TIE):
                    break
                trees.append(tree)
                votes.append((math.log(won) - math.log(lost) + math.log(n_classes - 1)) / 2)
                # The rows that it got right now hold one class's share of the weight.
                share = total / n_classes
                weights = np.maximum(hit / won * share + missed / lost * (total - share), least)
                progress.reach(number + 1)
        return Ensemble(trees or [solve(_MAJORITY, problem)], votes or None, "vote")
