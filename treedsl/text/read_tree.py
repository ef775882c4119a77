"""Reads a tree's form. Grammar is checked here; whether the parts fit together, by the model."""

from typing import Any

from treedsl.data.schema import Classes, Feature, Target
from treedsl.data.values import TEMPORAL, Kind, kind_of
from treedsl.errors import TreeDSLError
from treedsl.model.leaves import Leaf, infer_target
from treedsl.model.splits import (
    MOST_NESTED_TESTS,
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
from treedsl.model.tree import PartError, Tree, flatten
from treedsl.model.writer import ColumnError, Writer
from treedsl.text import print_tree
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
from treedsl.text.read_header import Header, at, read_header
from treedsl.text.syntax import MOST_DEPTH, NODES, Fault, Form

_TESTS = ("<=", ">", "in", "missing", "and", "or", "not", "at-least")
_OTHER_COMPARISONS = ("<", ">=", "=", "==", "!=")
_LEAF_KEYWORDS = {f":{name}": name for name in ("weights", "probabilities", "weight", "spread")}
_MOST_IMPLIED = 50_000_000
_COLUMN = "a column's name in quotes"


def read_tree(form: Form) -> Tree:
    header = read_header(form)
    reader = _Reader(header)
    reader.read_nodes(form)
    with at(form):
        target = header.target or infer_target([p for p in reader.parts if isinstance(p, Leaf)])
        _check_implied(reader.parts, target)
    try:
        fields = flatten(reader.parts, Writer(header.features), target, header.by_position)
    except PartError as error:
        raise _misfit(error.cause, reader.forms[error.index], header) from None
    return Tree.of_fields(*fields)


def _check_implied(parts: list[Split | Leaf], target: Target) -> None:
    """A bare label stands for a probability of each class, so a short text could fill memory."""
    if isinstance(target, Classes) and len(parts) * target.width > _MOST_IMPLIED:
        bare = sum(isinstance(p, Leaf) and not (p.weights or p.probabilities) for p in parts)
        if bare * target.width > _MOST_IMPLIED:
            raise TreeDSLError(
                f"{bare:,} leaves without weights, times {target.width:,} classes, is over the "
                f'limit of {_MOST_IMPLIED:,}. If the leaves are quantities, add (target "y" number)'
            )


def _misfit(error: TreeDSLError, node: Form, header: Header) -> Fault:
    message = str(error)
    if not isinstance(error, ColumnError):
        if node[0] == "leaf" and header.target is None and len(node) > 2:
            message += ". Without a (target ...) line, the classes are the labels of the leaves"
        return Fault(message, node, 1)
    waiting = [node[1] if node[0] == "if" else node]
    for form in waiting:
        for index, item in enumerate(form):
            if isinstance(item, list):
                waiting.append(item)
            elif item[0] == '"' and value_at(form, index, _COLUMN) == error.name:
                if error.undeclared:
                    line = _declaration(Feature(error.name, error.undeclared), form)
                    message += f" To use it, add {line} to (features ...)"
                return Fault(message, form, index)
    return Fault(message, node, 1)


def _declaration(feature: Feature, test: Form) -> str:
    """The header line under which `test` would do. Only times and levels compare with text."""
    if feature.kind is not Kind.CATEGORY or test[0] not in ("<=", ">"):
        return print_tree.feature(feature)
    time = read_time(value_at(test, 2, "a value"))
    return (
        f"(ordered {test[1]} LEAST ... GREATEST)"
        if time is None
        else f"({kind_of(time)} {test[1]})"
    )


class _Reader:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.kinds = {feature.name: feature.kind for feature in header.features or ()}
        self.parts: list[Split | Leaf] = []
        self.forms: list[Form] = []
        self.leaves: dict[tuple[str, ...], Leaf] = {}

    def read_nodes(self, tree: Form) -> None:
        waiting = [(tree, max(len(tree) - 1, 1), 0)]
        part: Split | Leaf
        while waiting:
            parent, index, depth = waiting.pop()
            form = parent[index] if index < len(parent) else None
            word = form[0] if type(form) is list and form else None
            if form is None or word not in NODES:
                raise expected("a node: (if ...), (case ...) or (leaf ...)", parent, index, NODES)
            if depth > MOST_DEPTH:
                raise Fault(f"this is too deep. A tree can have {MOST_DEPTH:,} levels", form)
            try:
                if word == "leaf":
                    part = self._known_leaf(form)
                elif word == "if":
                    part = self._test(form, 1, 1)
                    check_end(form, 4, "(if TEST THEN ELSE)")
                    waiting += ((form, 3, depth + 1), (form, 2, depth + 1))
                else:
                    part = self._case(form)
                    waiting += ((branch, 1, depth + 1) for branch in reversed(form[2:]))
            except TreeDSLError as error:
                raise Fault(str(error), form) from None
            self.parts.append(part)
            self.forms.append(form)

    def _known_leaf(self, form: Form) -> Leaf:
        """A classifier's leaves mostly repeat, so each spelling is read once."""
        if len(form) == 4 and type(form[3]) is list and form[2] == ":weights":
            try:
                key = (form[1], *form[3])
                return self.leaves.get(key) or self.leaves.setdefault(key, self._leaf(form))
            except TypeError:  # A list where a token belongs.
                pass
        return self._leaf(form)

    def _leaf(self, form: Form) -> Leaf:
        listed = len(form) > 1 and type(form[1]) is list
        value = _numbers(form, 1) if listed else value_at(form, 1, "a label or a number")
        options: dict[str, Any] = {}
        for index in range(2, len(form), 2):
            word = form[index]
            name = _LEAF_KEYWORDS.get(word) if type(word) is str else None
            if name is None:
                raise expected(" or ".join(_LEAF_KEYWORDS), form, index, _LEAF_KEYWORDS)
            if name in options:
                raise Fault("this is given twice", form, index)
            numbers = options[name] = _numbers(form, index + 1)
            if type(numbers) is list and len(numbers) == len(places := self.header.class_places):
                options[name] = [numbers[place] for place in places]
        return Leaf(value, **options)

    def _test(self, parent: Form, index: int, nesting: int) -> Test:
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
                return Missing(value_at(form, 1, _COLUMN, TEXT))
            if word == "in":
                name = value_at(form, 1, _COLUMN, TEXT)
                return In(name, [self._value(name, form, i) for i in range(2, max(len(form), 3))])
            first = 2 if word == "at-least" else 1
            count = value_at(form, 1, "a whole number", WHOLE) if first == 2 else 0
            end = max(len(form), first + 1)
            tests = [self._test(form, i, nesting + 1) for i in range(first, end)]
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
        name = value_at(form, 1, _COLUMN, TEXT)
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

    def _case(self, form: Form) -> Case:
        name = value_at(form, 1, _COLUMN, TEXT)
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


def _numbers(form: Form, index: int) -> Any:
    """A number, or a list of them."""
    if index < len(form) and type(items := form[index]) is list:
        return [value_at(items, i, "a number", NUMBER) for i in range(len(items) or 1)]
    return value_at(form, index, "a number or a list of numbers", NUMBER)


def _sum(comparison: Form) -> Sum:
    form, usage = comparison[1], '(* 0.5 "name")'
    if head(form) != "+":
        raise expected(f"{_COLUMN}, or a sum such as (+ {usage} ...)", comparison, 1)
    terms = []
    for index in range(1, max(len(form), 2)):
        if index == len(form) or head(term := form[index]) != "*":
            raise expected(f"a term such as {usage}", form, index)
        check_end(term, 3, usage)
        terms.append((value_at(term, 1, "a number", NUMBER), value_at(term, 2, _COLUMN, TEXT)))
    with at(form):
        return Sum(terms)
