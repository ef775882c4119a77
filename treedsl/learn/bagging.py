"""Bagging: the mean of trees fitted to random samples of the rows (Breiman, 1996)."""

import functools
import itertools
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from treedsl.data.table import recoded
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Floats, Ints, frozen
from treedsl.learn.fit import posed
from treedsl.learn.jobs import spread
from treedsl.learn.stacks import solve_stack, stack_height
from treedsl.learn.validation import examiner
from treedsl.learn.wrapping import MOST_TREES, Ensembler, wrapped
from treedsl.model.base import Model, as_answers
from treedsl.model.ensemble import Ensemble
from treedsl.model.score import Metric, check_metric
from treedsl.strategies.learner import Learner, Wrapper
from treedsl.strategies.problem import Problem
from treedsl.strategies.strategy import flag, number, whole_number


@attrs.frozen
class Bag(Ensembler):
    """Fit `learner` to `n_trees` samples, each of `share` of the rows, and take the mean.

    Rows that have weight are drawn evenly, and a row drawn twice counts as one of twice its weight.
    """

    learner: Learner | Wrapper = wrapped()
    n_trees: int = whole_number(1, MOST_TREES, default=100)
    share: float = number(1e-9, 1, default=1.0, kw_only=True)
    replace: bool = flag(default=True, kw_only=True)

    def fit(self, problem: Problem) -> Ensemble:
        height = stack_height(self.learner, problem)
        job, count = functools.partial(self._fit_stack, height), -(-self.n_trees // height)
        stacks = spread(job, problem.by_column(), count, "tree" if height == 1 else "batch")
        return Ensemble(itertools.chain.from_iterable(stacks))

    def _fit_stack(self, height: int, problem: Problem, stack: int) -> list[Model]:
        trees = range(self.n_trees)[stack * height :][:height]
        samples = (problem.weights * self.draws(problem, tree) for tree in trees)
        members = [problem.for_member(stack, weights) for weights in samples]
        return [member.model for member in solve_stack(self.learner, members, height)]

    def draws(self, problem: Problem, number: int) -> Ints | int:
        """How often each row is in one tree's sample."""
        if self.share == 1 and not self.replace:
            return 1
        rows, rng = (
            (problem.weights > 0).nonzero()[0],
            np.random.default_rng([problem.seed, 2, number]),
        )
        size = max(round(self.share * len(rows)), 1)
        picks = (
            rng.integers(len(rows), size=size)
            if self.replace
            else rng.permutation(len(rows))[:size]
        )
        return np.bincount(rows[picks], minlength=len(problem.weights))


@attrs.frozen(eq=False)
class OutOfBag:
    """`rows` are those that some tree never saw, and the rest line up with them."""

    score: float
    model: Ensemble = attrs.field(repr=False)
    rows: Ints = attrs.field(converter=frozen, repr=False)
    predictions: NDArray[Any] = attrs.field(converter=frozen, repr=False)
    probabilities: Floats | None = attrs.field(repr=False)


def out_of_bag(
    learner: Bag,
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    seed: int = 0,
    metric: Metric | None = None,
    threads: int | None = None,
) -> OutOfBag:
    """Fit as `td.fit` does, then predict and score each row by the trees that never saw it."""
    if not isinstance(learner, Bag):
        raise TreeDSLError(f"out_of_bag takes td.bag(...) or a forest; got {brief(learner)}.")
    check_metric(metric)
    with posed(X, y, weights, seed, threads) as problem:
        model, table = learner.fit(problem), problem.table.by_column()
        sums, counts = np.zeros((table.n_rows, model.target.width)), np.zeros(table.n_rows)
        for place, tree in enumerate(model.trees):
            rows = (problem.weights * learner.draws(problem, place) == 0).nonzero()[0]
            sums[rows] += tree.outputs(recoded(table, tree), problem.workers)[rows]
            counts[rows] += 1
    rows = counts.nonzero()[0]
    if not problem.weights[rows].any():
        raise TreeDSLError(
            "every tree saw every row, so none is out of bag. Draw with replacement, or a share "
            "below 1; or use td.cross_validate."
        )
    means = frozen(sums[rows] / counts[rows, None])
    guesses = means.argmax(axis=1) if model.classes else means
    score = examiner(problem, model.target, rows, metric, tuning=False)(guesses)
    return OutOfBag(
        score, model, rows, as_answers(model.target, guesses), means if model.classes else None
    )
