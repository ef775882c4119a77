"""Choosing among learners, or along a pruning path, by cross-validation."""

import functools
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Classes, Target
from treedsl.data.sequences import is_single
from treedsl.data.values import plain
from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.pruning import stand_ins
from treedsl.learn.fit import finish, raise_sapling, solve, task_of
from treedsl.learn.folds import fold_numbers
from treedsl.learn.jobs import spread
from treedsl.learn.pruning import distinct_prices
from treedsl.learn.validation import examiner, truth_of, try_fold
from treedsl.model.base import Model
from treedsl.model.evaluator import Evaluator
from treedsl.model.programs import Programs, gather
from treedsl.model.routing import follow, plan_route
from treedsl.model.score import Metric, check_metric, measure
from treedsl.model.tree import Tree
from treedsl.strategies.evidence import Training
from treedsl.strategies.frontier import Task
from treedsl.strategies.learner import Learner, Plan, Wrapper, check_learner, plan_of
from treedsl.strategies.problem import Problem
from treedsl.strategies.pruners import ALPHA_SLACK, COSTS, costs_of, folding_prices
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.strategy import choice, flag, setting, whole

_MOST_ALPHAS = 100


def _as_candidates(given: Any) -> Any:
    if not isinstance(given, Iterable):
        check_learner(given, "tune")
        if isinstance(given, Wrapper):
            raise TreeDSLError(f"tune needs a list of learners, or one plain one; got {given!r}.")
        return given
    candidates = tuple(given)
    for candidate in candidates or [None]:
        check_learner(candidate, "tune")
    return candidates


def _as_folds(folds: Any) -> Any:
    return whole(folds, 2) if is_single(folds) else tuple(map(plain, folds))


@attrs.frozen
class Tune(Wrapper):
    """Fit whichever of `candidates` cross-validates best. On a tie, the earliest.

    Given one learner in place of a list, choose among the subtrees on its cost-complexity path,
    smallest first. With `one_se`, take the earliest within one standard error of the best; that is
    the default for a path. `metric` may be a score or a loss: the better side is where a perfect
    prediction lies. The default is accuracy, or squared error.
    """

    candidates: Any = attrs.field(converter=_as_candidates)
    folds: Any = setting(
        _as_folds, "a whole number, 2 or more, or an id for each row", 5, kw_only=True
    )
    metric: Metric | None = attrs.field(default=None, kw_only=True)
    one_se: bool | None = flag(default=None, kw_only=True)
    cost: str = choice(*COSTS, default="impurity", kw_only=True)

    def __attrs_post_init__(self) -> None:
        check_metric(self.metric)
        if isinstance(self.candidates, tuple) and self.cost != "impurity":
            raise TreeDSLError("tune's cost= is for a pruning path, not for a list of learners.")

    @property
    def classifies(self) -> bool:
        first = self.candidates[0] if isinstance(self.candidates, tuple) else self.candidates
        return bool(first.classifies)

    def then(self, stage: Learner) -> "Tune":
        if isinstance(self.candidates, tuple):
            return attrs.evolve(self, candidates=[each >> stage for each in self.candidates])
        return attrs.evolve(self, candidates=self.candidates >> stage)

    def fit(self, problem: Problem) -> Model:
        folds = fold_numbers(problem, self.folds)
        if not isinstance(self.candidates, tuple):
            return self._fit_path(plan_of(self.candidates), problem, folds)
        if len({candidate.classifies for candidate in self.candidates}) > 1:
            raise TreeDSLError("tune cannot compare learners that classify with ones that regress.")
        # One batch of jobs for all the candidates, so that a cluster is sent the data once.
        count = len(self.candidates)
        job = functools.partial(self._trial, folds)
        scores = np.array(spread(job, problem, count * (int(folds.max()) + 1), "fit"))
        target = (problem.targets.labels if self.classifies else problem.targets.responses).target
        by_candidate = np.ascontiguousarray(scores.reshape(-1, count).T)
        best = self._pick(by_candidate, problem, target, folds, bool(self.one_se))
        return solve(self.candidates[best], problem)

    def _trial(self, folds: Ints, problem: Problem, number: int) -> float:
        fold, place = divmod(number, len(self.candidates))
        return try_fold(self.candidates[place], folds, self.metric, problem, fold, tuning=True)[0]

    def _pick(
        self, scores: Floats, problem: Problem, target: Target, folds: Ints, one_se: bool
    ) -> int:
        """`scores` is [candidate, fold]."""
        if not np.isfinite(scores).all():
            raise TreeDSLError("tune's metric gave NaN or infinity on a fold, so it cannot choose.")
        means = scores.mean(axis=1)
        if self.metric:
            truth = truth_of(problem, target)
            parts = (folds == fold for fold in range(scores.shape[1]))
            perfect = np.mean(
                [
                    measure(target, truth[p], truth[p], problem.weights[p], self.metric)
                    for p in parts
                ]
            )
            means = means if perfect >= means.mean() else -means
        error = scores[means.argmax()].std(ddof=1) / np.sqrt(scores.shape[1]) if one_se else 0
        return int((means >= means.max() - error - 1e-12 * abs(means.max())).argmax())

    def _grown(self, plan: Plan, problem: Problem) -> tuple[Task, Sapling, Floats]:
        task = task_of(plan, problem)
        sapling = raise_sapling(plan, task)
        costs = costs_of(sapling, Training(task, plan.leaves), self.cost)
        return task, sapling, folding_prices(sapling, costs)

    def _fit_path(self, plan: Plan, problem: Problem, folds: Ints) -> Tree:
        task, sapling, prices = self._grown(plan, problem)
        alphas = distinct_prices(prices)[::-1]
        # Each subtree is best over a range of alpha, and is judged at that range's middle.
        middles = np.append(np.inf, np.sqrt(alphas[1:]) * np.sqrt(alphas[:-1]))
        tried = np.arange(len(alphas))
        if len(alphas) > _MOST_ALPHAS:  # All the small trees, and ever fewer of the large.
            steps = np.arange(_MOST_ALPHAS)
            tried = np.round(
                steps + (len(alphas) - _MOST_ALPHAS + 1) ** (steps / steps[-1]) - 1
            ).astype(int)
        job = functools.partial(self._fold_scores, plan, folds, middles[tried])
        scores = spread(job, problem, int(folds.max()) + 1, "fold")
        best = self._pick(
            np.array(scores).T, problem, task.tally.target, folds, self.one_se is not False
        )
        return finish(plan, task, sapling.cut(prices <= alphas[tried[best]] * (1 + ALPHA_SLACK)))

    def _fold_scores(
        self, plan: Plan, folds: Ints, alphas: Floats, problem: Problem, fold: int
    ) -> list[float]:
        """Rows walk the whole tree once. For each alpha, a leaf then stands for some ancestor."""
        held = folds == fold
        task, sapling, prices = self._grown(plan, problem.reweighted(problem.weights * ~held))
        table, target, rows = task.table, task.tally.target, held.nonzero()[0]
        programs = Programs(*gather(*sapling.splits[:2], task.customs))
        reached = sapling.leaves()[
            follow(programs, plan_route(programs, sapling.branches, table.schema), table)[rows]
        ]
        evaluator = Evaluator(Training(task, plan.leaves).leaves(sapling), target, table.schema)
        examine = examiner(problem, target, rows, self.metric, tuning=True)
        guess = evaluator.choices if isinstance(target, Classes) else evaluator.outputs
        tops = np.empty(len(sapling), np.int64)
        scores = []
        for alpha in alphas:
            stand_ins(sapling.branches, sapling.first, prices <= alpha * (1 + ALPHA_SLACK), tops)
            scores.append(examine(guess(tops[reached], table, rows)))
        return scores
