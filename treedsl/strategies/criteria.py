"""Criteria: how a split is scored. The criterion also decides what kind of target is learnt."""

import abc
from typing import Any, ClassVar

import attrs
import numpy as np

from treedsl.data.targets import Responses
from treedsl.errors import TreeDSLError
from treedsl.kernels import impurities
from treedsl.strategies.problem import Problem
from treedsl.strategies.scorer import MedianScorer, Scorer
from treedsl.strategies.strategy import Strategy, number
from treedsl.strategies.tallies import (
    ClassTally,
    MedianTally,
    MomentTally,
    RawTally,
    ShareTally,
    SteadyTally,
    Tally,
)


class Criterion(Strategy, abc.ABC):
    local = True
    __slots__ = ()
    role: ClassVar[str] = "a criterion, such as gini() or variance()"
    bindings: ClassVar[dict[str, Any]]  # Its `impurity`, or its `score`: see `kernels.scan`.

    @property
    def classifies(self) -> bool:
        return False

    @abc.abstractmethod
    def tally(self, problem: Problem) -> Tally:
        """Read the targets, as this criterion needs them."""

    def scorer(self, tally: Tally) -> Scorer:
        return Scorer(tally, **self.bindings)

    def single(self, problem: Problem) -> Responses:
        responses = problem.targets.responses
        if responses.target.width > 1:
            raise TreeDSLError(
                f"{self!r} takes one number for each row. For a vector, use variance()."
            )
        return responses


class ClassCriterion(Criterion):
    __slots__ = ()

    @property
    def classifies(self) -> bool:
        return True

    def tally(self, problem: Problem) -> Tally:
        labels = problem.targets.labels
        return (ClassTally if labels.shares is None else ShareTally)(labels, problem.weights)


@attrs.frozen
class Gini(ClassCriterion):
    """Classify by the chance that two rows drawn from a node differ in class."""

    bindings: ClassVar = {"impurity": impurities.gini}


@attrs.frozen
class Entropy(ClassCriterion):
    """Classify by information gain, in bits."""

    bindings: ClassVar = {"impurity": impurities.entropy}


@attrs.frozen
class Misclassification(ClassCriterion):
    """Classify by the share of a node's weight outside its heaviest class."""

    bindings: ClassVar = {"impurity": impurities.misclassification}

    def scorer(self, tally: Tally) -> Scorer:
        scorer = super().scorer(tally)
        scorer.inlines = False  # It is for `refine`, whose time goes elsewhere.
        return scorer


@attrs.frozen
class GainRatio(ClassCriterion):
    """Classify by information gain, divided by the entropy of the branches' weights."""

    bindings: ClassVar = {"score": impurities.gain_ratio}


@attrs.frozen
class ChiSquared(ClassCriterion):
    """Classify by Pearson's test of branch against class: its statistic, per unit weight."""

    bindings: ClassVar = {"score": impurities.chi_squared}


@attrs.frozen
class Variance(Criterion):
    """Regress by squared error, summed over the parts of a vector target."""

    bindings: ClassVar = {"impurity": impurities.variance}

    def tally(self, problem: Problem) -> Tally:
        return MomentTally(problem.targets.responses, problem.weights)


@attrs.frozen
class Newton(Criterion):
    """Regress a number near zero by squared error, as boosting does: the gain is G² / (H + ridge).

    H is the sum of the weights, and G of the weighted targets; a leaf predicts G / (H + ridge).
    Each row's part of these is rounded to 1e-16 of the root's, which lets siblings share work.
    """

    ridge: float = number(default=0.0, kw_only=True)

    def tally(self, problem: Problem) -> Tally:
        return SteadyTally(self.single(problem), problem.weights, self.ridge)

    def scorer(self, tally: Tally) -> Scorer:
        return Scorer(tally, (self.ridge,), impurity=impurities.penalised_variance)


@attrs.frozen
class Deviation(Criterion):
    """Regress by standard deviation, as M5 does."""

    bindings: ClassVar = {"impurity": impurities.deviation}

    def tally(self, problem: Problem) -> Tally:
        tally = MomentTally(problem.targets.responses, problem.weights)
        tally.loss_exponent = tally.exponent
        return tally


@attrs.frozen
class AbsoluteError(Criterion):
    """Regress by mean distance from the median, which is then what a constant leaf predicts."""

    def tally(self, problem: Problem) -> Tally:
        tally = MedianTally(self.single(problem), problem.weights)
        tally.loss_exponent = tally.exponent
        return tally

    def scorer(self, tally: Tally) -> Scorer:
        return MedianScorer(tally, impurity=impurities.variance)


@attrs.frozen
class Poisson(Criterion):
    """Regress counts or rates by Poisson deviance. No branch is left with only zeros."""

    bindings: ClassVar = {"impurity": impurities.poisson, "weight_of": impurities.weight_of_counts}

    def tally(self, problem: Problem) -> Tally:
        responses, weights = self.single(problem), problem.weights
        counts = responses.values[:, 0] * (weights > 0)
        if counts.min() < 0:
            raise TreeDSLError(
                f"poisson() takes no negative targets, but row {counts.argmin()} is one."
            )
        # Near a mean of 1 the logarithms are small, and little is lost when they cancel.
        exponent = int(np.frexp(np.average(counts, weights=weights / weights.max()))[1])
        scaled = np.ldexp(counts, -exponent)
        tally = RawTally(
            responses, weights, scaled, scaled * np.log(scaled + (scaled == 0)), -exponent
        )
        tally.loss_exponent, tally.least_weight = exponent, np.finfo(np.float64).smallest_subnormal
        return tally
