"""Cross-validation."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from treedsl.data.schema import Classes, Target
from treedsl.data.table import recoded
from treedsl.kernels.arrays import Floats, Ints, frozen
from treedsl.learn.fit import posed, solve
from treedsl.learn.folds import fold_numbers
from treedsl.learn.jobs import spread
from treedsl.model.base import Model, as_answers
from treedsl.model.score import Metric, check_metric, measure
from treedsl.strategies.learner import Learner, Wrapper, check_learner
from treedsl.strategies.problem import Problem


@attrs.frozen(eq=False)
class CrossValidation:
    """For each fold its score and the model that never saw it; for each row its fold and answer."""

    scores: Floats = attrs.field(converter=frozen)
    models: tuple[Model, ...] = attrs.field(repr=False)
    predictions: NDArray[Any] = attrs.field(converter=frozen, repr=False)
    folds: Ints = attrs.field(converter=frozen, repr=False)

    @property
    def mean(self) -> float:
        return float(self.scores.mean())


def cross_validate(
    learner: Learner | Wrapper,
    X: Any,
    y: Any,
    folds: Any = 5,
    *,
    weights: Any = None,
    seed: int = 0,
    metric: Metric | None = None,
    threads: int | None = None,
) -> CrossValidation:
    """Fit without each fold in turn, and score on it as `td.score` does.

    `folds` is a number of stratified folds, or an id for each row. Folds depend on `y` and `seed`
    and never on the learner, so the scores of two learners are paired.
    """
    check_learner(learner, "cross_validate")
    check_metric(metric)
    with posed(X, y, weights, seed, threads) as problem:
        folds = fold_numbers(problem, folds)
        job = functools.partial(try_fold, learner, folds, metric)
        results = spread(job, problem, int(folds.max()) + 1, "fold")
    scores, models, answers = zip(*results, strict=True)
    predictions = np.concatenate(answers)[folds.argsort(kind="stable").argsort()]
    return CrossValidation(np.array(scores), models, predictions, folds)


def try_fold(
    learner: Learner | Wrapper,
    folds: Ints,
    metric: Metric | None,
    problem: Problem,
    fold: int,
    tuning: bool = False,
) -> tuple[float, Model, Any]:
    model = solve(learner, problem.reweighted(problem.weights * (folds != fold)))
    rows = (folds == fold).nonzero()[0]
    guesses = model.guesses(recoded(problem.table.take(rows), model), problem.workers)
    score = examiner(problem, model.target, rows, metric, tuning)(guesses)
    return score, model, as_answers(model.target, guesses)


def truth_of(problem: Problem, target: Target) -> Any:
    targets = problem.targets
    return targets.labels.codes if isinstance(target, Classes) else targets.responses.values


def examiner(
    problem: Problem, target: Target, rows: Ints, metric: Metric | None, tuning: bool
) -> Callable[[Any], float]:
    """What scores a model's guesses for some of a problem's rows."""
    truth, weights = truth_of(problem, target), problem.weights
    if tuning and metric is None and not isinstance(target, Classes):
        return _squared_error(truth, weights, rows)
    return lambda guesses: measure(target, truth[rows], guesses, weights[rows], metric)


def _squared_error(truth: Floats, weights: Floats, rows: Ints) -> Callable[[Any], float]:
    """Negated, and against the variance of all the rows: a small fold's own R² means nothing."""
    known, counted = truth[weights > 0], weights[rows] > 0
    extent = np.ptp(known, axis=0)
    extent[extent == 0] = 1.0
    variance = ((known - known[0]) / extent).var(axis=0)
    variance[variance == 0] = 1.0
    rows, shares = rows[counted], weights[rows[counted]] / weights[rows].max()

    def examine(guesses: Floats) -> float:
        errors = (truth[rows] - guesses[counted]) / extent
        return -float((np.average(errors**2, 0, shares) / variance).mean())

    return examine
