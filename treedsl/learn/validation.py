"""Cross-validation."""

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
from treedsl.model.evaluator import Evaluator
from treedsl.model.predict import leaves_of
from treedsl.model.score import Metric, check_metric, measure
from treedsl.model.tree import Tree
from treedsl.strategies.learner import Learner, Wrapper, check_learner
from treedsl.strategies.problem import Problem


@attrs.frozen(eq=False)
class CrossValidation:
    """For each fold its score and the model that never saw it; for each row its fold and answer."""

    scores: Floats = attrs.field(converter=frozen)
    models: tuple[Tree, ...] = attrs.field(repr=False)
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
        return validate(learner, problem, fold_numbers(problem, folds), metric)


def validate(
    learner: Learner | Wrapper,
    problem: Problem,
    folds: Ints,
    metric: Metric | None,
    tuning: bool = False,
) -> CrossValidation:
    scores, models, answers, order = [], [], [], []
    for fold in range(folds.max() + 1):
        tree = solve(learner, problem.reweighted(problem.weights * (folds != fold)))
        table, rows = recoded(problem.table, tree.schema), (folds == fold).nonzero()[0]
        leaves = leaves_of(tree, table)[rows]
        examine = examiner(problem, tree.target, rows, metric, tuning)
        scores.append(examine(tree.evaluator, leaves, table))
        models.append(tree)
        answers.append(tree.evaluator.answers(leaves, table, rows))
        order.append(rows)
    predictions = np.concatenate(answers)[np.concatenate(order).argsort()]
    return CrossValidation(np.array(scores), tuple(models), predictions, folds)


def examiner(
    problem: Problem, target: Target, rows: Ints, metric: Metric | None, tuning: bool
) -> Callable[..., float]:
    """What scores, on some of a problem's rows, an evaluator and the leaves that they reach."""
    targets, weights = problem.targets, problem.weights[rows]
    truth = targets.labels.codes if isinstance(target, Classes) else targets.responses.values

    def examine(evaluator: Evaluator, leaves: Ints, table: Any) -> float:
        guess = evaluator.choices if isinstance(target, Classes) else evaluator.outputs
        return measure(target, truth[rows], guess(leaves, table, rows), weights, metric)

    if tuning and metric is None and not isinstance(target, Classes):
        return _squared_error(targets.responses.values, problem.weights, rows)
    return examine


def _squared_error(truth: Floats, weights: Floats, rows: Ints) -> Callable[..., float]:
    """Negated, and against the variance of all the rows: a small fold's own R² means nothing."""
    known, counted = truth[weights > 0], weights[rows] > 0
    extent = np.ptp(known, axis=0)
    extent[extent == 0] = 1.0
    variance = ((known - known[0]) / extent).var(axis=0)
    variance[variance == 0] = 1.0
    rows, shares = rows[counted], weights[rows[counted]] / weights[rows].max()

    def examine(evaluator: Evaluator, leaves: Ints, table: Any) -> float:
        errors = (truth[rows] - evaluator.outputs(leaves[counted], table, rows)) / extent
        return -float((np.average(errors**2, 0, shares) / variance).mean())

    return examine
