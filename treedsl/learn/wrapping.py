"""What the wrappers that fit ensembles share."""

from typing import Any, Self

import attrs

from treedsl.errors import TreeDSLError
from treedsl.strategies.costs import ClassWeights
from treedsl.strategies.learner import Learner, Wrapper, check_learner
from treedsl.strategies.problem import Problem

MOST_TREES = 1_000_000


def wrapped() -> Any:
    return attrs.field(validator=lambda owner, _, value: check_learner(value, owner.public_name()))


class Ensembler(Wrapper):
    __slots__ = ()
    learner: Learner | Wrapper

    @property
    def classifies(self) -> bool:
        return self.learner.classifies

    def then(self, stage: Learner) -> Self:
        return attrs.evolve(self, learner=self.learner >> stage)  # type: ignore[misc]

    def with_costs_applied(self, problem: Problem) -> tuple[Learner | Wrapper, Problem]:
        """Class weights are where boosting starts from, and are not applied again in each round."""
        learner, (costs, *others) = _without_costs(self.learner)
        if costs is None or others:  # Candidates whose class weights differ keep their own.
            return self.learner, problem
        if not self.classifies:
            raise TreeDSLError(
                f"class_weights needs classes, but this {self.public_name()} regresses."
            )
        return learner, problem.reweighted(costs.apply(problem))


def _without_costs(learner: Any) -> tuple[Any, set[ClassWeights | None]]:
    """A learner, or a tuple of them, with no class weights at any depth; and those that it had."""
    if isinstance(learner, Learner):
        return attrs.evolve(learner, costs=None), {learner.costs}
    if isinstance(learner, tuple):
        bare, found = zip(*map(_without_costs, learner), strict=True)
        return bare, set().union(*found)
    field = attrs.fields(type(learner))[0].name  # A wrapper's first field is what it wraps.
    inner, costs = _without_costs(getattr(learner, field))
    return attrs.evolve(learner, **{field: inner}), costs
