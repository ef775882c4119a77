"""Splits: each sends a row down one of its branches. A test has two, for true and for false.

A split is a plain value. `write` spells it as steps for the interpreter in `kernels.steps`.
"""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from treedsl.data.schema import as_name
from treedsl.data.values import Value, all_text, common_kind, plain, typed
from treedsl.errors import TreeDSLError, brief
from treedsl.expressions import Expression
from treedsl.kernels import steps as ops

if TYPE_CHECKING:
    from treedsl.kernels.arrays import Ints
    from treedsl.model.writer import Writer

MOST_NESTED_TESTS = 100


class Split:
    __slots__ = ()

    @property
    def n_branches(self) -> int:
        raise NotImplementedError

    def write(self, out: "Writer") -> None:
        raise NotImplementedError

    def route(self, X: Any) -> "Ints":
        """The branch that each row of `X` takes."""
        from treedsl.model.predict import branches_of

        return branches_of(self, X)


class Custom(Expression):
    """A part of a tree that runs a user's own Python."""

    __slots__ = ()

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that it reads. By default, the one in its field `feature`, if it has that."""
        return (self.feature,) if hasattr(self, "feature") else ()


class CustomSplit(Custom, Split):
    """Subclass with `@attrs.frozen`, and define `n_branches` and `branch`."""

    __slots__ = ()

    def branch(self, X: Mapping[str, Any]) -> Any:
        """The branch, from 0, of each row. `X` maps each of `features` to an array."""
        raise NotImplementedError

    def write(self, out: "Writer") -> None:
        count = self.n_branches
        if type(count) is not int or count < 2:
            raise TreeDSLError(f"{self!r} must have 2 or more branches; it has {brief(count)}")
        for name in self.features:
            out.column(as_name(name))
        out.step(ops.CUSTOM, len(out.customs), 0)
        out.customs.append(self)


class Test(Split):
    """A split whose first branch is for the rows that pass. Combine with `&`, `|` and `~`."""

    __slots__ = ()
    __test__ = False  # Not for pytest to collect.
    n_branches = 2
    nesting = 1

    def __and__(self, other: "Test") -> "And":
        return And(self, other)

    def __or__(self, other: "Test") -> "Or":
        return Or(self, other)

    def __invert__(self) -> "Not":
        return Not(self)


def finite(number: Any) -> float:
    if type(number) is float and number - number == 0:
        return number + 0.0
    value = plain(number)
    if type(value) not in (int, float) or not abs(value) <= 1.7976931348623157e308:  # type: ignore[arg-type,operator]
        raise TreeDSLError(f"expected a finite number; got {brief(number)}")
    return float(value)  # type: ignore[arg-type]


def _as_terms(terms: Any) -> tuple[tuple[float, str], ...]:
    pairs = tuple((finite(coefficient), as_name(name)) for coefficient, name in terms)
    if not pairs:
        raise TreeDSLError("a sum needs at least one term")
    return pairs


@attrs.frozen
class Sum:
    """Numeric columns, each times its coefficient, added in the order given."""

    terms: tuple[tuple[float, str], ...] = attrs.field(converter=_as_terms)


def _as_subject(subject: Any) -> str | Sum:
    return subject if type(subject) in (str, Sum) else as_name(subject)


@attrs.frozen
class _Comparison(Test):
    feature: str | Sum = attrs.field(converter=_as_subject)
    threshold: Value = attrs.field(converter=plain, eq=typed)

    def _write(self, out: "Writer", op: int, level_op: int, sum_op: int) -> None:
        if isinstance(self.feature, str):
            out.comparison(op, level_op, self.feature, self.threshold)
            return
        bound = self.threshold
        out.step(sum_op, len(self.feature.terms), bound if bound in _INFINITE else finite(bound))  # type: ignore[arg-type]
        for coefficient, name in self.feature.terms:
            out.term(name, coefficient)


_INFINITE = (math.inf, -math.inf)


@attrs.frozen
class AtMost(_Comparison):
    """`feature <= threshold`. False for a missing value."""

    def write(self, out: "Writer") -> None:
        self._write(out, ops.AT_MOST, ops.LEVEL_AT_MOST, ops.SUM_AT_MOST)


@attrs.frozen
class Above(_Comparison):
    """`feature > threshold`. False for a missing value."""

    def write(self, out: "Writer") -> None:
        self._write(out, ops.ABOVE, ops.ABOVE, ops.SUM_ABOVE)


def _as_set(values: Iterable[Any]) -> tuple[Value, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TreeDSLError(f"expected a collection of values, as in [{brief(values)}]")
    members: list[Any] = list(values)
    if not all_text(members):
        common_kind(members := list(map(plain, members)))
    return tuple(sorted(dict.fromkeys(members)))  # Most come sorted, which a set would undo.


@attrs.frozen
class In(Test):
    """The feature has one of the values. False for a missing value."""

    feature: str = attrs.field(converter=as_name)
    values: tuple[Value, ...] = attrs.field(converter=_as_set, eq=typed)

    def __attrs_post_init__(self) -> None:
        if not self.values:
            raise TreeDSLError("an `in` test needs at least one value")

    def write(self, out: "Writer") -> None:
        out.lookup(ops.IN, self.feature, dict.fromkeys(self.values, 0))


@attrs.frozen
class Missing(Test):
    """The feature has no value."""

    feature: str = attrs.field(converter=as_name)

    def write(self, out: "Writer") -> None:
        out.step(ops.MISSING, out.column(self.feature).number, 0)


class _Connective(Test):
    __slots__ = ()
    tests: tuple[Test, ...]

    def __attrs_post_init__(self) -> None:
        if not self.tests:
            raise TreeDSLError("expected at least one test to combine")
        for test in self.tests:
            if not isinstance(test, Test):
                raise TreeDSLError(f"only tests can be combined; got {brief(test)}")
        if self.nesting > MOST_NESTED_TESTS:
            raise TreeDSLError(f"tests can be nested at most {MOST_NESTED_TESTS} deep")

    @property
    def nesting(self) -> int:  # type: ignore[override]
        return 1 + max(test.nesting for test in self.tests)

    def _write(self, out: "Writer", op: int, needed: int) -> None:
        for test in self.tests:
            test.write(out)
        out.step(op, len(self.tests), needed)


@attrs.frozen
class Not(_Connective):
    """The test is false; so `Not` of a comparison is true for a missing value."""

    test: Test

    @property
    def tests(self) -> tuple[Test, ...]:  # type: ignore[override]
        return (self.test,)

    def write(self, out: "Writer") -> None:
        self._write(out, ops.NOT, 0)


@attrs.frozen(init=False, repr=False)
class And(_Connective):
    """All of the tests are true."""

    tests: tuple[Test, ...]

    def __init__(self, *tests: Test) -> None:
        self.__attrs_init__(tests)

    def __repr__(self) -> str:
        return f"And({', '.join(map(repr, self.tests))})"

    def write(self, out: "Writer") -> None:
        self._write(out, ops.ALL, len(self.tests))


@attrs.frozen(init=False, repr=False)
class Or(_Connective):
    """At least one of the tests is true."""

    tests: tuple[Test, ...]

    def __init__(self, *tests: Test) -> None:
        self.__attrs_init__(tests)

    def __repr__(self) -> str:
        return f"Or({', '.join(map(repr, self.tests))})"

    def write(self, out: "Writer") -> None:
        self._write(out, ops.ANY, 1)


@attrs.frozen(init=False, repr=False)
class AtLeast(_Connective):
    """At least `count` of the tests are true."""

    count: int
    tests: tuple[Test, ...]

    def __init__(self, count: int, *tests: Test) -> None:
        needed = plain(count)
        if type(needed) is not int or not 1 <= needed <= len(tests):
            raise TreeDSLError(
                f"at-least takes a whole number from 1 to the number of its tests, {len(tests)}; "
                f"got {brief(count)}"
            )
        self.__attrs_init__(needed, tests)

    def __repr__(self) -> str:
        return f"AtLeast({', '.join(map(repr, (self.count, *self.tests)))})"

    def write(self, out: "Writer") -> None:
        self._write(out, ops.AT_LEAST, self.count)


def _as_groups(groups: Iterable[Iterable[Any]]) -> tuple[tuple[Value, ...], ...]:
    return tuple(map(_as_set, groups))


@attrs.frozen
class Case(Split):
    """A branch for each group of values.

    Branch number `otherwise` also takes any other value, and number `missing` the missing ones.
    """

    feature: str = attrs.field(converter=as_name)
    groups: tuple[tuple[Value, ...], ...] = attrs.field(converter=_as_groups, eq=typed)
    otherwise: int = attrs.field()
    missing: int = attrs.field(default=attrs.Factory(lambda self: self.otherwise, takes_self=True))

    def __attrs_post_init__(self) -> None:
        branches = range(len(self.groups))
        if len(branches) < 2:
            raise TreeDSLError("a case needs at least two branches")
        for branch in (self.otherwise, self.missing):
            if type(branch) is not int or branch not in branches:
                raise TreeDSLError(f"a case of {len(branches)} has no branch {brief(branch)}")
        common_kind(group[0] for group in self.groups if group)
        seen: set[Value] = set()
        for branch, group in enumerate(self.groups):
            if not group and branch not in (self.otherwise, self.missing):
                raise TreeDSLError(f"branch {branch} of a case has no values")
            for value in seen.intersection(group):
                raise TreeDSLError(f"the value {brief(value)} is in two branches of a case")
            seen.update(group)

    @property
    def n_branches(self) -> int:
        return len(self.groups)

    def write(self, out: "Writer") -> None:
        branches = {value: i for i, group in enumerate(self.groups) for value in group}
        out.lookup(ops.CASE, self.feature, branches)
        out.step(ops.OTHERWISE, self.otherwise, self.missing)
