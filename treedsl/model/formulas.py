"""Models that a leaf can hold in place of a constant."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from treedsl.data.schema import Classes, Numbers, Target, as_name
from treedsl.errors import TreeDSLError, brief
from treedsl.model.splits import Custom, In, finite

if TYPE_CHECKING:
    from treedsl.model.writer import Writer


class Term(NamedTuple):
    """A coefficient times a column, or times 1 where a test for one level holds and else 0.

    `fill` stands in for a value that is missing or infinite.
    """

    coefficient: float
    subject: str | In
    fill: float = 0.0


def _as_term(coefficient: Any, subject: Any, fill: Any = 0.0) -> Term:
    if isinstance(subject, In) and len(subject.values) == 1:
        return Term(finite(coefficient), subject)
    if not isinstance(subject, str):
        raise TreeDSLError(
            f"a term takes a column, or an `in` test of one value; got {brief(subject)}"
        )
    return Term(finite(coefficient), as_name(subject), finite(fill))


def _as_terms(terms: Iterable[Any]) -> tuple[Term, ...]:
    return tuple(_as_term(*term) for term in terms)


def _as_intercept(number: Any) -> float:
    return -math.inf if number == -math.inf else finite(number)


@attrs.frozen
class Formula:
    """The intercept, plus each term in turn."""

    intercept: float = attrs.field(converter=_as_intercept)
    terms: tuple[Term, ...] = attrs.field(converter=_as_terms, default=())


def _as_formulas(formulas: Any) -> tuple[Formula, ...]:
    given = tuple(formulas) if isinstance(formulas, Iterable) else (formulas,)
    if not given or not all(isinstance(formula, Formula) for formula in given):
        raise TreeDSLError(f"expected one or more td.Formula values; got {brief(formulas)}")
    return given


@attrs.frozen
class _Formulas:
    formulas: tuple[Formula, ...] = attrs.field(converter=_as_formulas)

    @property
    def features(self) -> tuple[str, ...]:
        subjects = (term.subject for formula in self.formulas for term in formula.terms)
        return tuple(dict.fromkeys(s if isinstance(s, str) else s.feature for s in subjects))

    def write(self, out: "Writer") -> None:
        for subject in {term.subject: 0 for formula in self.formulas for term in formula.terms}:
            if isinstance(subject, str):
                out.term(subject, 0.0)
            else:
                subject.write(out)

    def _check_width(self, target: Target, each: str) -> None:
        if len(self.formulas) != target.width:
            raise TreeDSLError(
                f"the leaf needs a formula for each {each}, {target.width} in all; "
                f"it has {len(self.formulas)}"
            )


@attrs.frozen
class Linear(_Formulas):
    """A formula for each part of a numeric target."""

    def check(self, target: Target) -> None:
        if not isinstance(target, Numbers):
            raise TreeDSLError("a linear leaf predicts numbers. For classes, use a logistic one")
        self._check_width(target, "part of the target")
        for formula in self.formulas:
            finite(formula.intercept)


@attrs.frozen
class Logistic(_Formulas):
    """A formula for each class, whose probability is in proportion to exp(formula)."""

    def check(self, target: Target) -> None:
        if not isinstance(target, Classes):
            raise TreeDSLError("a logistic leaf predicts classes. For numbers, use a linear one")
        self._check_width(target, "class")
        if all(formula.intercept == -math.inf for formula in self.formulas):
            raise TreeDSLError("some class must have a finite intercept")


class CustomLeaf(Custom):
    """A user's own leaf model. Subclass with `@attrs.frozen`, and define `predict`."""

    __slots__ = ()

    def predict(self, X: Mapping[str, Any]) -> Any:
        """For each row, its class probabilities or its numbers. One answer may stand for all.

        `X` maps each of `features` to an array.
        """
        raise NotImplementedError

    def check(self, target: Target) -> None:
        """Only its predictions can be checked."""

    def write(self, out: "Writer") -> None:
        for name in self.features:
            out.column(as_name(name))
