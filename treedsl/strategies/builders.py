"""Builders: ways to find a whole tree other than by greedy growth."""

import abc
from typing import TYPE_CHECKING, ClassVar

from treedsl.expressions import Expression
from treedsl.strategies.finders import Finder
from treedsl.strategies.frontier import Task
from treedsl.strategies.sapling import Sapling

if TYPE_CHECKING:
    from treedsl.strategies.learner import Learner, Plan


class Builder(Expression, abc.ABC):
    """It is a stage of its own, which prints by its name and fields."""

    __slots__ = ()
    role: ClassVar[str] = "a builder"
    finder: ClassVar[Finder]  # One that makes splits of its kind.
    takes_shares: ClassVar[bool] = True  # Whether it can learn from soft targets.

    @abc.abstractmethod
    def check(self, learner: "Learner") -> None:
        """Refuse the stages that this cannot honour."""

    @abc.abstractmethod
    def build(self, plan: "Plan", task: Task) -> Sapling: ...
