"""What the wrappers that fit ensembles share."""

from typing import Any, Self

import attrs

from treedsl.errors import TreeDSLError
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
        if isinstance(self.learner, Wrapper) or self.learner.costs is None:
            return self.learner, problem
        if not self.classifies:
            raise TreeDSLError(
                f"class_weights needs classes, but this {self.public_name()} regresses."
            )
        weights = self.learner.costs.apply(problem)
        return attrs.evolve(self.learner, costs=None), problem.reweighted(weights)
