"""What the exporters share: a tree as shallow lists of conditions, and how tests are spelt."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.data.values import Kind, Value
from treedsl.errors import TreeDSLError, brief
from treedsl.model.base import Model, check_model
from treedsl.model.formulas import CustomLeaf, Formula, Linear, Logistic
from treedsl.model.splits import (
    Above,
    And,
    AtLeast,
    AtMost,
    Case,
    In,
    Missing,
    Not,
    Or,
    Split,
    Sum,
    Test,
)
from treedsl.model.tree import Tree

T = TypeVar("T")


class Arm(NamedTuple):
    """Rows for which `test` is `expected` go on to `then`."""

    test: Test
    expected: bool
    then: Any


@attrs.define(eq=False)
class Chain:
    """The first arm that applies decides. Where none does, the answer is `otherwise`."""

    arms_from_last: list[Arm]
    otherwise: Any
    nesting: int


class Outline:
    """A tree, with its leaves known by their places in `tree.leaves`."""

    def __init__(self, tree: Tree) -> None:
        models = tree.leaves.models or (None,) * tree.n_leaves
        for part in (*tree.programs.customs, *(m for m in models if isinstance(m, CustomLeaf))):
            raise TreeDSLError(
                f"{brief(part)} runs your own Python, which cannot be exported. Replace it with "
                "built-in splits and leaves, or export a tree that td.explain makes of the model."
            )
        self.tree = tree
        self.models: Sequence[Linear | Logistic | None] = models
        self.outputs: list[list[float]] = tree.leaves.outputs(tree.target).tolist()
        decisive = np.array(self.outputs) if tree.leaves.models else tree.leaves.values
        self.choices: list[int] = decisive.argmax(axis=1).tolist()
        self._splits = tree.programs.splits(tree.schema.features)

    def chained(self, answer: Callable[[int], Any]) -> Any:
        """A `Chain` of the leaves' answers, or just the answer if they all give the same.

        The most nested branch of each split continues the chain, and only the others go inside it.
        So chains nest at most log2(leaves) deep, whatever the tree's depth, and may be recursed on.
        """
        branches, splits = self.tree.branches.tolist(), reversed(self._splits)
        done: list[Any] = [None] * len(branches)
        leaf, end = self.tree.n_leaves, len(branches)
        for node in reversed(range(len(branches))):
            if count := branches[node]:
                done[node] = _linked(next(splits), done[end - count : end])
                end -= count
            else:
                done[node] = answer(leaf := leaf - 1)
        return done[0]


def _linked(split: Split, children: list[Any]) -> Any:
    nestings = [child.nesting if isinstance(child, Chain) else 0 for child in children]
    if not any(nestings) and children.count(children[0]) == len(children):
        return children[0]
    backwards = range(len(children) - 1, -1, -1)
    rest = split.otherwise if isinstance(split, Case) else 1
    last = max([rest, *backwards], key=nestings.__getitem__)
    chain = children[last] if nestings[last] else Chain([], children[last], 1)
    for branch in backwards:
        if branch != last:
            chain.arms_from_last.append(Arm(*_condition(split, branch), children[branch]))
            chain.nesting = max(chain.nesting, nestings[branch] + 1)
    return chain


def _condition(split: Any, branch: int) -> tuple[Test, bool]:
    if not isinstance(split, Case):
        return split, branch == 0
    listed = branch != split.otherwise
    named = {branch} if listed else set(range(split.n_branches)) - {branch}
    values = [value for other in named for value in split.groups[other]]
    tests: list[Test] = [In(split.feature, values)] if values else []
    tests += [Missing(split.feature)] * (split.missing in named)
    return Or(*tests) if len(tests) > 1 else tests[0], listed


def used_features(model: Model) -> list[Feature]:
    check_model(model)
    return [model.schema.features[column] for column in model.used_columns]


class Speller(Generic[T]):
    """Turns tests and formulas into a language's expressions, of type T."""

    def __init__(self, model: Model) -> None:
        self.features = {feature.name: feature for feature in used_features(model)}

    def test(self, test: Test, expected: bool = True) -> T:
        if isinstance(test, Not):
            return self.test(test.test, not expected)
        return self._holds(test) if expected else self.negation(self._holds(test))

    def _holds(self, test: Test) -> T:
        if isinstance(test, Missing):
            return self.missing(self.features[test.feature])
        if isinstance(test, In):
            return self.member(self.features[test.feature], test.values)
        if isinstance(test, AtMost | Above):
            return self._comparison(test)
        assert isinstance(test, And | Or | AtLeast)
        tests = [self.test(each) for each in test.tests]
        if isinstance(test, AtLeast):
            return self.at_least(test.count, tests)
        return self.joined("and" if isinstance(test, And) else "or", tests)

    def _comparison(self, test: AtMost | Above) -> T:
        above = isinstance(test, Above)
        if isinstance(test.feature, Sum):
            terms = [self.times(c, self.value(self.features[x])) for c, x in test.feature.terms]
            return self.compare(self.total(terms), above, test.threshold)
        feature = self.features[test.feature]
        if feature.kind is not Kind.ORDERED:
            return self.compare(self.value(feature), above, test.threshold)
        cut = feature.codes[test.threshold] + 1
        return self.member(feature, feature.levels[cut:] if above else feature.levels[:cut])

    def formula(self, formula: Formula) -> T:
        terms = [self.number(formula.intercept)]
        for coefficient, subject, fill in formula.terms:
            if isinstance(subject, str):
                value = self.filled(self.value(self.features[subject]), fill)
            else:
                value = self.indicator(self.test(subject))
            terms.append(self.times(coefficient, value))
        return self.total(terms)

    def number(self, value: float) -> T:
        raise NotImplementedError

    def value(self, feature: Feature) -> T:
        """A column as the float64 that comparisons and sums see."""
        raise NotImplementedError

    def missing(self, feature: Feature) -> T:
        raise NotImplementedError

    def member(self, feature: Feature, values: Sequence[Value]) -> T:
        """`values` may be empty."""
        raise NotImplementedError

    def compare(self, value: T, above: bool, bound: Value) -> T:
        raise NotImplementedError

    def negation(self, test: T) -> T:
        raise NotImplementedError

    def joined(self, word: str, tests: Sequence[T]) -> T:
        raise NotImplementedError

    def at_least(self, count: int, tests: Sequence[T]) -> T:
        raise NotImplementedError

    def indicator(self, test: T) -> T:
        raise NotImplementedError

    def filled(self, value: T, fill: float) -> T:
        raise NotImplementedError

    def times(self, coefficient: float, value: T) -> T:
        raise NotImplementedError

    def total(self, terms: Sequence[T]) -> T:
        """Added from left to right."""
        raise NotImplementedError
