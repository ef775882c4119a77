"""A tree as text: one node a line."""

from collections.abc import Iterator
from typing import Any

from treedsl.data.schema import Classes, Feature, Schema, Target
from treedsl.data.values import Kind, Value
from treedsl.errors import TreeDSLError
from treedsl.model.base import Model
from treedsl.model.formulas import Formula, Linear, Logistic
from treedsl.model.leaves import Leaf
from treedsl.model.splits import (
    Above,
    And,
    AtLeast,
    AtMost,
    Case,
    Custom,
    CustomSplit,
    In,
    Missing,
    Not,
    Or,
    Split,
)
from treedsl.model.tree import Tree
from treedsl.text.atoms import amount, quote, spell
from treedsl.text.learners import print_value
from treedsl.text.syntax import FORMAT, MOST_DEPTH
from treedsl.text.vocabulary import Vocabulary

NOTE = "; A comparison with a missing value is false, so the row takes the else (second) branch."
_INDENTS = ["  " * level for level in range(33)]  # Capped, so that size is linear in nodes.


def header_lines(model: Model) -> list[str]:
    return [f"  (format {FORMAT})", *_features(model.schema), f"  {target(model.target)}"]


def node_lines(tree: Tree, indent: int) -> list[str]:
    if tree.depth > MOST_DEPTH:
        raise TreeDSLError(
            f"a tree's text can have {MOST_DEPTH:,} levels; this has {tree.depth:,}."
        )
    lines = []
    # For each node still to come: its depth, what opens its line, and the brackets that it closes.
    waiting = [(indent, "", 0)]
    for part in tree.parts():
        depth, opening, closing = waiting.pop()
        start = _INDENTS[depth if depth < len(_INDENTS) else -1] + opening
        if isinstance(part, Leaf):
            lines.append(f"{start}{leaf(part)}{')' * closing}")
        elif isinstance(part, Case):
            lines.append(f"{start}(case {quote(part.feature)}")
            *others, last = (f"({values} " for values in case_branches(part))
            waiting.append((depth + 1, last, closing + 2))
            waiting += ((depth + 1, branch, 1) for branch in reversed(others))
        elif isinstance(part, CustomSplit):
            lines.append(f"{start}(branch {custom(part)}")
            waiting += [(depth + 1, "", closing + 1)] + [(depth + 1, "", 0)] * (part.n_branches - 1)
        else:
            lines.append(f"{start}(if {test(part)}")
            waiting += ((depth + 1, "", closing + 1), (depth + 1, "", 0))
    return lines


def _features(schema: Schema) -> list[str]:
    lines = ["  (features :by position" if schema.by_position else "  (features"]
    lines += (f"    {feature(each)}" for each in schema.features)
    lines[-1] += ")"
    return lines


def feature(column: Feature) -> str:
    levels = map(spell, column.levels) if column.kind is Kind.ORDERED else ()
    return f"({' '.join([column.kind, quote(column.name), *levels])})"


def target(predicted: Target) -> str:
    if isinstance(predicted, Classes):
        return (
            f"(target {quote(predicted.name)} (classes {' '.join(map(spell, predicted.labels))}))"
        )
    return f"(target {_one_or_many(predicted.name, quote)} number)"


def _one_or_many(value: Any, spelling: Any) -> str:
    return f"({' '.join(map(spelling, value))})" if type(value) is tuple else spelling(value)


def _by_class(amounts: tuple[float, ...]) -> str:
    return f"({' '.join([amount(each) if each else '0' for each in amounts])})"


def leaf(part: Leaf) -> str:
    text = f"(leaf {_one_or_many(part.value, spell)}" if part.model is None else _model(part)
    if part.weights is not None:
        text += f" :weights {_by_class(part.weights)}"
    if part.probabilities is not None:
        text += f" :probabilities {_by_class(part.probabilities)}"
    if part.smoothing is not None:
        text += f" :smoothing {amount(part.smoothing)}"
    if part.weight is not None:
        text += f" :weight {amount(part.weight)}"
    if part.spread is not None:
        text += f" :spread {_one_or_many(part.spread, amount)}"
    return text + ")"


def custom(part: Custom) -> str:
    return print_value(part, Vocabulary({}))


def _model(part: Leaf) -> str:
    model = part.model
    if isinstance(model, Linear | Logistic):
        text = f"({type(model).__name__.lower()} {' '.join(map(_formula, model.formulas))}"
    else:
        assert model is not None
        text = f"(model {custom(model)}"
    return text if part.weight is None else f"{text} :mean {_one_or_many(part.value, amount)}"


def _formula(formula: Formula) -> str:
    terms = (
        f"(* {amount(coefficient)} {quote(subject)} :missing {amount(fill)})"
        if isinstance(subject, str)
        else f"(* {amount(coefficient)} {test(subject)})"
        for coefficient, subject, fill in formula.terms
    )
    return f"(+ {' '.join([amount(formula.intercept), *terms])})"


def _value(value: Value) -> str:
    return amount(value) if type(value) is float else spell(value)


def case_branches(case: Case) -> Iterator[str]:
    for branch, group in enumerate(case.groups):
        words = list(map(_value, group))
        if branch == case.otherwise:
            words.append("else")
        elif branch == case.missing:
            words.append("missing")
        yield "else" if words == ["else"] else f"({' '.join(words)})"


def test(split: Split) -> str:
    match split:
        case AtMost() | Above():
            subject = split.feature
            if isinstance(subject, str):
                left = quote(subject)
            else:
                terms = (f"(* {amount(factor)} {quote(name)})" for factor, name in subject.terms)
                left = f"(+ {' '.join(terms)})"
            return f"({'>' if type(split) is Above else '<='} {left} {_value(split.threshold)})"
        case In(name, values):
            return f"(in {quote(name)} {' '.join(map(_value, values))})"
        case Missing(name):
            return f"(missing {quote(name)})"
        case AtLeast(count, tests):
            return f"(at-least {count} {' '.join(map(test, tests))})"
    assert isinstance(split, Not | And | Or)
    return f"({type(split).__name__.lower()} {' '.join(map(test, split.tests))})"
