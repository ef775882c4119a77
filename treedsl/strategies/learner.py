"""The learner: an immutable record of strategies. Each stage is a learner that sets a few."""

import abc
import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import attrs
import toolz

from treedsl.errors import TreeDSLError, brief
from treedsl.expressions import call
from treedsl.model.base import Model
from treedsl.strategies.builders import Builder
from treedsl.strategies.choosers import Chooser, GreatestGain
from treedsl.strategies.constraints import Constraint
from treedsl.strategies.costs import ClassWeights
from treedsl.strategies.criteria import Criterion, Gini
from treedsl.strategies.finders import Finder
from treedsl.strategies.generators import Generator, Sampling
from treedsl.strategies.leaves import Constant, LeafModel
from treedsl.strategies.orders import BreadthFirst, Order
from treedsl.strategies.problem import Problem
from treedsl.strategies.pruners import Pruner
from treedsl.strategies.stops import Stop
from treedsl.strategies.strategy import Strategy, check_role


def _later(_: Any, later: Any) -> Any:
    return later


def _part(stage: str, role: type, keyword: str | None = None, repeat: Any = _later) -> Any:
    """A field set by `stage`, through `keyword` if it has one. `repeat` joins two settings."""
    place = f"{stage}({keyword}=...)" if keyword else f"{stage}(...)"
    return attrs.field(
        default=None,
        validator=attrs.validators.optional(lambda _, __, value: check_role(value, role, place)),
        metadata={"stage": stage, "keyword": keyword, "repeat": repeat, "role": role},
    )


@attrs.frozen(repr=False)
class Learner:
    """Build one from stages joined by `>>`. A part that no stage has set is None."""

    builder: Builder | None = _part("build", Builder)
    finder: Finder | None = _part("split", Finder)
    criterion: Criterion | None = _part("split", Criterion, "by")
    chooser: Chooser | None = _part("split", Chooser, "choose")
    constraint: Constraint | None = _part("require", Constraint, repeat=operator.and_)
    order: Order | None = _part("order", Order)
    stop: Stop | None = _part("stop", Stop, repeat=operator.or_)
    leaves: LeafModel | None = _part("leaves", LeafModel)
    pruner: Pruner | None = _part("prune", Pruner, repeat=operator.and_)
    costs: ClassWeights | None = _part("class_weights", ClassWeights)
    sampling: Sampling | None = _part("sample", Sampling)

    @property
    def classifies(self) -> bool:
        return self.criterion is None or self.criterion.classifies

    def given(self) -> dict[str, Any]:
        """The parts that are set, by field name."""
        return {name: part for name in _PARTS if (part := getattr(self, name)) is not None}

    def __rshift__(self, other: "Learner") -> "Learner":
        check_stage(other)
        repeated = toolz.merge_with(list, self.given(), other.given())
        return Learner(
            **{name: functools.reduce(_PARTS[name]["repeat"], v) for name, v in repeated.items()}
        )

    def __rrshift__(self, other: object) -> None:
        check_learner(other, "the left of >>")

    def stages(self) -> Iterator[tuple[str, list[tuple[str | None, Any]]]]:
        """Each stage's name, and its arguments with their keywords."""
        given = self.given()
        for stage, names in toolz.groupby(lambda name: _PARTS[name]["stage"], given).items():
            value = given[names[0]]
            if stage == "class_weights":
                yield stage, [(None, value.weights)]
            elif stage in ("sample", "build"):
                yield value.public_name(), list(value.arguments())
            elif stage == "prune":
                for pruner in value.each():
                    yield (
                        (pruner.public_name(), list(pruner.arguments()))
                        if pruner.is_stage
                        else (stage, [(None, pruner)])
                    )
            else:
                yield stage, [(_PARTS[name]["keyword"], given[name]) for name in names]

    def __repr__(self) -> str:
        return " >> ".join(call(*stage) for stage in self.stages()) or "Learner()"


_PARTS = {field.name: field.metadata for field in attrs.fields(Learner)}


class Wrapper(Strategy, abc.ABC):
    """A learner that works by fitting others. A stage after it goes to them."""

    __slots__ = ()

    @property
    @abc.abstractmethod
    def classifies(self) -> bool: ...

    @abc.abstractmethod
    def then(self, stage: Learner) -> "Wrapper": ...

    @abc.abstractmethod
    def fit(self, problem: Problem) -> Model: ...

    def __rshift__(self, other: Learner) -> "Wrapper":
        check_stage(other)
        return self.then(other)


def check_stage(value: Any) -> None:
    if isinstance(value, Wrapper):
        name = value.public_name()
        raise TreeDSLError(f"{name} cannot come after >>. Wrap the whole learner: {name}(a >> b).")
    check_learner(value, "the right of >>")


def check_learner(value: Any, place: str, notation: Callable[..., str] = call) -> None:
    if isinstance(value, Learner | Wrapper):
        return
    fix = ""
    for part in _PARTS.values():
        if isinstance(value, part["role"]):
            fix = f" Write {notation(part['stage'], [(part['keyword'], value)])}."
    if isinstance(value, Generator):
        fix = f" Write {notation('sample', [(None, value)])}."
    if callable(value) and hasattr(value, "__name__"):
        fix = f" Call it: {value.__name__}(...)."
    raise TreeDSLError(f"{place} takes a learner or a stage; got {brief(value)}.{fix}")


class Plan(NamedTuple):
    """A learner with defaults in place of the parts that it leaves unset."""

    finder: Finder
    criterion: Criterion = Gini()
    chooser: Chooser = GreatestGain()
    constraint: Constraint = Constraint()
    order: Order = BreadthFirst()
    stop: Stop = Stop()
    leaves: LeafModel = Constant()
    pruner: Pruner | None = None
    costs: ClassWeights | None = None
    sampling: Sampling | None = None
    builder: Builder | None = None


def plan_of(learner: Learner, *, explaining: bool = False) -> Plan:
    if learner.builder:
        learner.builder.check(learner)
        learner = attrs.evolve(learner, finder=learner.builder.finder)
    if learner.finder is None:
        raise TreeDSLError(
            f"{learner!r} does not say how to split. Start with a recipe, as in td.cart() >> ..., "
            "or with td.split(td.thresholds(), by=td.gini())."
        )
    plan = Plan(**learner.given())
    if not explaining and (plan.sampling or plan.stop.budget < math.inf):
        raise TreeDSLError(
            f"{'sample(...)' if plan.sampling else 'max_queries(...)'} needs a predictor to label "
            "rows. Use td.explain(learner, predictor, X), with no wrapper around the learner."
        )
    return plan


def _stage(**part: Any) -> Learner:
    ((name, value),) = part.items()
    check_role(value, _PARTS[name]["role"], f"{_PARTS[name]['stage']}(...)")
    return Learner(**part)


def split(
    finder: Finder | None = None, *, by: Criterion | None = None, choose: Chooser | None = None
) -> Learner:
    """How a node is split. When repeated, each given part replaces the earlier one."""
    if finder is None and by is None and choose is None:
        raise TreeDSLError("split(...) needs a finder, by= or choose=.")
    return Learner(finder=finder, criterion=by, chooser=choose)


def require(constraint: Constraint) -> Learner:
    """Which splits are allowed. When repeated, all hold."""
    return _stage(constraint=constraint)


def order(queue: Order) -> Learner:
    """Which node is split next. When repeated, the later wins."""
    return _stage(order=queue)


def stop(rule: Stop) -> Learner:
    """When growth ends. When repeated, any rule stops it."""
    return _stage(stop=rule)


def leaves(model: LeafModel) -> Learner:
    """What a leaf predicts. When repeated, the later wins."""
    return _stage(leaves=model)


def prune(pruner: Pruner) -> Learner:
    """What is cut after growth. When repeated, each is applied in turn."""
    return _stage(pruner=pruner)


def class_weights(weights: Any) -> Learner:
    """Multiply each row's weight by its class's: a dict by label, or "balanced".

    Labels that a dict leaves out get 1. When repeated, the later wins.
    """
    return _stage(costs=ClassWeights(weights))


def sample(
    generator: Generator, *, rows: int = 1_000, each_node: bool = True, soft: bool = True
) -> Learner:
    """In `explain`, top each node up to `rows` with made-up rows; or only the root.

    Unless `soft`, a predictor's labels are learnt and not its probabilities. When repeated, the
    later wins.
    """
    return _stage(sampling=Sampling(generator, rows=rows, each_node=each_node, soft=soft))


STAGES = (split, require, order, stop, leaves, prune, class_weights, sample)
