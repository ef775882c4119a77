"""Reads tests, cases and users' own splits."""

from typing import Any

from treedsl.data.values import TEMPORAL, Kind, kind_of
from treedsl.errors import TreeDSLError
from treedsl.model.splits import (
    MOST_NESTED_TESTS,
    Above,
    And,
    AtLeast,
    AtMost,
    Case,
    Custom,
    In,
    Missing,
    Not,
    Or,
    Sum,
    Test,
)
from treedsl.text.atoms import (
    NUMBER,
    TEXT,
    TIME_EXAMPLES,
    WHOLE,
    check_end,
    expected,
    head,
    read_time,
    value_at,
)
from treedsl.text.learners import read_value
from treedsl.text.read_header import Header, at
from treedsl.text.syntax import Fault, Form
from treedsl.text.vocabulary import Vocabulary

_TESTS = ("<=", ">", "in", "missing", "and", "or", "not", "at-least")
_OTHER_COMPARISONS = ("<", ">=", "=", "==", "!=")
COLUMN = "a column's name in quotes"


class SplitReader:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.kinds = header.kinds

    def test(self, parent: Form, index: int, nesting: int) -> Test:
        form = parent[index] if index < len(parent) else []
        word = form[0] if type(form) is list and form else None
        if word not in _TESTS:
            if word in _OTHER_COMPARISONS:
                raise Fault(
                    f"there is no {word} test. Use <=, > or in, with not if need be", form, 0
                )
            raise expected(f"a test: {', '.join(_TESTS)}", parent, index, _TESTS)
        if nesting > MOST_NESTED_TESTS:
            raise Fault(f"tests can be nested at most {MOST_NESTED_TESTS} deep", form)
        try:
            if word == "<=" or word == ">":
                return self._comparison(form)
            if word == "missing":
                check_end(form, 2, '(missing "name")')
                return Missing(value_at(form, 1, COLUMN, TEXT))
            if word == "in":
                name = value_at(form, 1, COLUMN, TEXT)
                return In(name, [self._value(name, form, i) for i in range(2, max(len(form), 3))])
            first = 2 if word == "at-least" else 1
            count = value_at(form, 1, "a whole number", WHOLE) if first == 2 else 0
            end = max(len(form), first + 1)
            tests = [self.test(form, i, nesting + 1) for i in range(first, end)]
            if word == "not":
                check_end(form, 2, "(not TEST)")
                return Not(*tests)
            return AtLeast(count, *tests) if first == 2 else (And if word == "and" else Or)(*tests)
        except TreeDSLError as error:
            raise Fault(str(error), form) from None

    def _comparison(self, form: Form) -> Test:
        comparison = AtMost if form[0] == "<=" else Above
        check_end(form, 3, '(<= "name" 1.5)')
        if len(form) > 1 and type(form[1]) is list:
            return comparison(_sum(form), value_at(form, 2, "a number", NUMBER))
        name = value_at(form, 1, COLUMN, TEXT)
        if self.header.features is None and name not in self.kinds:
            bound = value_at(form, 2, "a value")
            if isinstance(bound, str) and (time := read_time(bound)) is not None:
                self.kinds[name] = kind_of(time)
        return comparison(name, self._value(name, form, 2))

    def _value(self, name: str, form: Form, index: int) -> Any:
        value = value_at(form, index, "a value")
        if type(value) is str and (kind := self.kinds.get(name, Kind.ANY)) in TEMPORAL:
            value = read_time(value)
            if value is None or kind_of(value) is not kind:
                raise expected(f"a {kind} such as {TIME_EXAMPLES[kind]}", form, index)
        return value

    def case(self, form: Form) -> Case:
        name = value_at(form, 1, COLUMN, TEXT)
        groups: list[list[Any]] = []
        taken: dict[Any, int] = {}
        words: dict[str, int] = {}
        for number, branch in enumerate(form[2:]):
            if (
                type(branch) is not list
                or not branch
                or not (branch[0] in ("else", "missing") or (type(branch[0]) is list and branch[0]))
            ):
                raise expected('a branch: (("a" "b") NODE) or (else NODE)', form, number + 2)
            check_end(branch, 2, '(("a" "b") NODE)')
            values, count = (branch[0], len(branch[0])) if type(branch[0]) is list else (branch, 1)
            groups.append([])
            for index in range(count):
                is_word = values[index] in ("else", "missing")
                value = values[index] if is_word else self._value(name, values, index)
                if (words if is_word else taken).setdefault(value, number) != number:
                    message = (
                        f"{values[index][:60]} is in two branches of this case. Keep it in one"
                    )
                    raise Fault(message, values, index)
                groups[-1] += [value] * (not is_word)
        if "else" not in words:
            raise Fault(
                "one branch of a case must hold else, for all other values. Add (else NODE), or "
                'put else among some values, as in (("a" else) NODE)',
                form,
            )
        return Case(name, groups, words["else"], words.get("missing", words["else"]))


def _sum(comparison: Form) -> Sum:
    form, usage = comparison[1], '(* 0.5 "name")'
    if head(form) != "+":
        raise expected(f"{COLUMN}, or a sum such as (+ {usage} ...)", comparison, 1)
    terms = []
    for index in range(1, max(len(form), 2)):
        if index == len(form) or head(term := form[index]) != "*":
            raise expected(f"a term such as {usage}", form, index)
        check_end(term, 3, usage)
        terms.append((value_at(term, 1, "a number", NUMBER), value_at(term, 2, COLUMN, TEXT)))
    with at(form):
        return Sum(terms)


def read_custom(form: Form, base: type[Custom], vocabulary: Vocabulary) -> Any:
    """A user's own split or leaf model, which is the first item after the head."""
    part = read_value(form, 1, Vocabulary({}, vocabulary.using), 0)
    if not isinstance(part, base):
        raise expected(f"one of your own td.{base.__name__} classes", form, 1)
    return part
