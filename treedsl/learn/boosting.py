"""Second-order gradient boosting (Friedman, 2001; Friedman, Hastie and Tibshirani, 2000).

A Newton step is a weighted regression: on minus the gradient over the hessian, with the hessian as
the weight. So any learner that regresses can take it.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import toolz

from treedsl.data.schema import Target
from treedsl.data.targets import Responses, Targets
from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats, Ints
from treedsl.learn.folds import hold_out
from treedsl.learn.jobs import progress_of
from treedsl.learn.stacks import solve_stack, stack_height
from treedsl.learn.wrapping import MOST_TREES, Ensembler, wrapped
from treedsl.model.base import Model
from treedsl.model.ensemble import SCORE, Ensemble
from treedsl.strategies.criteria import Gini, Newton
from treedsl.strategies.learner import Learner, Wrapper, split
from treedsl.strategies.losses import Loss
from treedsl.strategies.monotone import Monotone
from treedsl.strategies.problem import Problem
from treedsl.strategies.strategy import number, part, whole_number

_HOLDOUT = 0.1


@attrs.frozen
class Boost(Ensembler):
    """Add up trees that `learner` fits to the Newton steps of `loss`, each times `rate`.

    The loss decides the task, and the learner must regress; `gini()`, the default, stands for
    `newton()`. With `patience`, the share `holdout` of the rows is kept back, boosting ends when
    their loss has not fallen for so many rounds, and the best round is the last that is kept.
    """

    learner: Learner | Wrapper = wrapped()
    loss: Loss = part(Loss)
    rounds: int = whole_number(1, MOST_TREES, default=100, kw_only=True)
    rate: float = number(1e-12, default=0.1, kw_only=True)
    patience: int | None = whole_number(1, default=None, kw_only=True)
    holdout: float = number(0.01, 0.9, default=_HOLDOUT, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.patience is None and self.holdout != _HOLDOUT:
            raise TreeDSLError("boost's holdout= is for stopping early, which needs patience= too.")
        _regressing(self.learner)

    @property
    def classifies(self) -> bool:
        return self.loss.classifies

    def fit(self, problem: Problem) -> Ensemble:
        learner, problem = self.with_costs_applied(problem.by_column())
        target, truth = self._truth(problem)
        if self.classifies and target.width > 2 and _is_monotone(learner):
            raise TreeDSLError("monotone needs two classes, or numbers.")
        held = hold_out(problem, self.holdout).nonzero()[0] if self.patience else np.empty(0, int)
        if self.patience and len(held) == 0:
            raise TreeDSLError(
                "there are too few rows to hold any out. Raise holdout, or drop patience."
            )
        held_shares, weights = problem.weights[held] / problem.weights.max(), problem.weights.copy()
        weights[held] = 0
        counted = (weights > 0).nonzero()[0]
        start = self.loss.start(truth[:, counted], weights[counted] / weights.sum())
        scores = start[:, None].repeat(len(weights), axis=1)
        rounds = self._rounds(_regressing(learner), problem.reweighted(weights), truth, scores)
        trees: list[Model] = []
        before, change, best, kept = scores[:, held], 0.0, np.inf, 0
        if self.patience:  # A gradient times a step could overflow, or vanish.
            unit = abs(truth[:, counted] - start[:, None]).max()
            held_shares /= unit if 0 < unit < np.inf else 1
        with progress_of(problem, "round", self.rounds) as progress:
            for count, added in enumerate(itertools.islice(rounds, self.rounds), 1):
                trees += added
                progress.reach(count)
                if self.patience:
                    change += self._change(
                        truth[:, held], before, before := scores[:, held], held_shares
                    )
                if not self.patience or change < best:
                    best, kept = change, count
                elif count - kept >= self.patience:
                    break
        skipped = target.width - len(truth)  # The first of two classes keeps the score 0.
        parts = list(range(skipped, target.width)) * kept
        votes = [self.rate] * len(parts)
        return Ensemble(trees[: len(parts)], votes, "sum", target, [0] * skipped + [*start], parts)

    def _truth(self, problem: Problem) -> tuple[Target, Floats]:
        try:
            if not self.classifies:
                responses = problem.targets.responses
                return responses.target, np.ascontiguousarray(responses.values.T)
            labels = problem.targets.labels
        except TreeDSLError as error:
            fix = "a regression criterion, as in td.cart(by=td.variance())"
            message = str(error).replace("a criterion such as td.gini()", "loss=td.log_loss()")
            raise TreeDSLError(message.replace(fix, "loss=td.squared_error()")) from None
        width = labels.target.width
        if labels.shares is not None:
            return labels.target, np.ascontiguousarray(labels.shares.T[int(width == 2) :])
        return labels.target, (np.arange(int(width == 2), width)[:, None] == labels.codes) * 1.0

    def _rounds(
        self, learner: Learner | Wrapper, problem: Problem, truth: Floats, scores: Floats
    ) -> Iterator[list[Model]]:
        """The trees of each round, which have then been added to `scores`."""
        numbers, deleted = itertools.count(), (problem.weights == 0).nonzero()[0]
        # The trees of a stack are rounded together, and only classes' scores share a scale.
        height = stack_height(learner, problem, len(scores)) if self.classifies else 1

        def posed(gradient: Floats, hessian: Floats) -> Problem:
            targets = Targets(None, len(gradient))
            targets.responses = Responses(SCORE, _steps(gradient, hessian, deleted))
            return problem.for_member(next(numbers), problem.weights * hessian, targets)

        while True:
            members, trees = map(posed, *self.loss.slopes(truth, scores)), list[Model]()
            for stack in toolz.partition_all(height, members):
                for member in solve_stack(learner, stack, height):
                    with np.errstate(over="ignore"):  # The next round says so.
                        scores[len(trees)] += self.rate * member.guesses()[:, 0]
                    trees.append(member.model)
            yield trees

    def _change(self, truth: Floats, before: Floats, after: Floats, shares: Floats) -> float:
        """In the loss, by Simpson's rule along the step, so that a loss needs only its gradient."""
        ends, middle = (before, after), (before + after) / 2
        slope = (
            sum(self.loss.slopes(truth, at)[0] for at in ends)
            + 4 * self.loss.slopes(truth, middle)[0]
        )
        return float((slope * ((after - before) * shares)).sum())


def _steps(gradient: Floats, hessian: Floats, deleted: Ints) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.divide(gradient, hessian)
    np.negative(steps, out=steps)
    steps[deleted] = 0
    if not np.isfinite(steps).all():
        raise TreeDSLError(
            "boosting has run away to infinity. Lower the rate, or scale the target down."
        )
    return steps[:, None]


def _is_monotone(learner: Any) -> bool:
    if isinstance(learner, Learner):
        parts = getattr(learner.constraint, "parts", [learner.constraint])
        return any(isinstance(each, Monotone) for each in parts)
    if isinstance(learner, tuple):
        return any(map(_is_monotone, learner))
    return _is_monotone(attrs.astuple(learner, recurse=False)[0])


def _regressing(learner: Any) -> Learner | Wrapper:
    if not learner.classifies:
        return learner  # type: ignore[no-any-return]
    if isinstance(learner, Learner) and learner.criterion in (None, Gini()):
        return learner >> split(by=Newton())
    raise TreeDSLError(
        "boost fits its learner to numbers, whatever the loss, but this one classifies. Give it "
        "td.split(by=td.newton()) or td.split(by=td.variance())."
    )
