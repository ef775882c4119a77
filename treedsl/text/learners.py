"""Learners as text, and back. Every strategy's form follows from its fields."""

import functools
import inspect
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from treedsl.errors import TreeDSLError, brief
from treedsl.expressions import Expression
from treedsl.strategies.learner import Learner, Wrapper, check_learner
from treedsl.strategies.strategy import Combination, SettingError, Strategy
from treedsl.text.atoms import amount, expected, head, read_atom, shown, spell
from treedsl.text.read_header import at, check_format
from treedsl.text.syntax import Fault, Form
from treedsl.text.vocabulary import Vocabulary, word_for

_MOST_NESTING = 100
_JOINERS = {"|": "or", "&": "and"}
_OPERATORS = {"or": operator.or_, "and": operator.and_}


def learner_lines(learner: Learner | Wrapper, vocabulary: Vocabulary) -> list[str]:
    lines = ["(learner", *(f"  {stage}" for stage in _stages(learner, vocabulary))]
    lines[-1] += ")"
    return lines


def _stages(learner: Learner | Wrapper, vocabulary: Vocabulary) -> list[str]:
    if isinstance(learner, Wrapper):
        return [print_value(learner, vocabulary)]
    return [_call(word_for(name), given, vocabulary) for name, given in learner.stages()]


def _call(word: str, arguments: Iterable[tuple[str | None, Any]], vocabulary: Vocabulary) -> str:
    spelt = [
        f":{word_for(keyword)} " * bool(keyword) + print_value(value, vocabulary)
        for keyword, value in ((keyword or "", value) for keyword, value in arguments)
    ]
    return f"({' '.join([word, *spelt])})" if spelt or word == "list" else word


def print_value(value: Any, vocabulary: Vocabulary) -> str:
    match value:
        case Learner():
            return f"({' '.join(['learner', *_stages(value, vocabulary)])})"
        case Combination():
            return _call(_JOINERS[value.symbol], ((None, part) for part in value.parts), vocabulary)
        case Expression():
            return _call(vocabulary.word(type(value)), value.arguments(), vocabulary)
        case tuple() | list():
            return _call("list", ((None, part) for part in value), vocabulary)
        case np.generic():
            return print_value(value.item(), vocabulary)
        case None:
            return "none"
        case str() | int() | float() if value == value:
            return spell(value)
        case _ if callable(value):
            return vocabulary.word(value)
    raise TreeDSLError(
        f"the setting {brief(value)} has no text form. A strategy's fields can hold numbers, text, "
        "booleans, None, strategies, named functions and tuples of these."
    )


def read_learner(form: Form, vocabulary: Vocabulary, nesting: int = 0) -> Learner | Wrapper:
    check_format(form)
    learner: Learner | Wrapper = Learner()
    first = 2 if len(form) > 1 and head(form[1]) == "format" else 1
    for index in range(first, len(form)):
        stage = read_value(form, index, vocabulary, nesting + 1)
        if callable(stage) and isinstance(form[index], str):
            stage = _apply(stage, [form[index]], [], {}, (form, index))
        with at(form, index):
            check_learner(stage, "(learner ...)", functools.partial(_call, vocabulary=vocabulary))
            learner = learner >> stage if index > first else stage
    return learner


def read_value(parent: Form, index: int, vocabulary: Vocabulary, nesting: int) -> Any:
    if nesting > _MOST_NESTING:
        raise Fault(f"a learner can be nested at most {_MOST_NESTING} deep", parent, index)
    if index == len(parent):
        raise expected("a value", parent, index)
    item = parent[index]
    if isinstance(item, str):
        with at(parent, index):
            value = read_atom(item)
        if value is not None or item == "none":
            return value
        thing = _look_up(parent, index, vocabulary)
        # A user's plain function, named alone, is a setting such as a metric.
        is_called = isinstance(thing, type) or item in vocabulary.built_in
        return _apply(thing, [item], [], {}, (parent, index)) if is_called else thing
    word = head(item)
    if word is None:
        raise expected("a name after the bracket. A list of values starts with list", parent, index)
    if word == "learner":
        return read_learner(item, vocabulary, nesting)
    thing = None if word in ("list", *_OPERATORS) else _look_up(item, 0, vocabulary)
    places, keywords = _arguments(item)
    if thing is None and keywords:
        raise Fault(f"{word} takes no keywords", item, min(keywords.values()) - 1)
    values = [read_value(item, i, vocabulary, nesting + 1) for i in places]
    if word == "list":
        return tuple(values)
    if thing is None:
        return _join(item, values)
    named = {key: read_value(item, i, vocabulary, nesting + 1) for key, i in keywords.items()}
    return _apply(thing, item, values, named, (item, None))


def _look_up(form: Form, index: int, vocabulary: Vocabulary) -> Any:
    if form[index] in vocabulary.words:
        return vocabulary.words[form[index]]
    fault = expected("the name of a stage, a strategy or a recipe", form, index, vocabulary.words)
    raise Fault(f"{fault} If it is your own, supply it with using=[...]", form, index)


def _arguments(form: Form) -> tuple[list[int], dict[str, int]]:
    """The places of a call's positional arguments, and of its keywords' values."""
    places, keywords = [], {}
    indices = iter(range(1, len(form)))
    for index in indices:
        if not (isinstance(form[index], str) and form[index].startswith(":")):
            places.append(index)
        elif (keyword := form[index][1:].replace("-", "_")) in keywords:
            raise Fault("this is given twice", form, index)
        else:
            keywords[keyword] = next(indices, len(form))
    return places, keywords


def _join(form: Form, parts: list[Any]) -> Any:
    symbol = next(symbol for symbol, word in _JOINERS.items() if word == form[0])
    for index in range(1, max(len(form), 2)):
        part = parts[index - 1] if parts else None
        if not isinstance(part, Strategy) or not hasattr(part, f"__{form[0]}__"):
            raise expected(f"a strategy that can be joined with {symbol}", form, index)
    with at(form):
        # Joining in halves keeps a long list from being copied once for each of its parts.
        while len(parts) > 1:
            pairs = (parts[i : i + 2] for i in range(0, len(parts), 2))
            parts = [functools.reduce(_OPERATORS[form[0]], pair) for pair in pairs]
    return parts[0]


def _apply(thing: Any, call: Form, values: list[Any], named: dict[str, Any], place: Any) -> Any:
    signature = inspect.signature(thing)
    places, keywords = _arguments(call)
    try:
        signature.bind(*values, **named)
    except TypeError as error:
        known = [f":{word_for(name)}" for name in signature.parameters]
        for keyword in named.keys() - signature.parameters.keys():
            what = " or ".join(known) or f"no settings for {call[0]}"
            raise expected(what, call, keywords[keyword] - 1, known) from None
        raise Fault(f"{error}. The form is {_usage(call[0], signature)}", *place) from None
    try:
        return thing(*values, **named)
    except SettingError as error:
        index = (dict(zip(signature.parameters, places, strict=False)) | keywords).get(
            error.setting
        )
        if index is None or word_for(error.owner) != call[0]:
            raise Fault(str(error), *place) from None
        raise _restate(error, call, index) from None
    except (TypeError, ValueError) as error:  # A user's class may raise its own.
        raise Fault(str(error), *place) from None


def _usage(word: str, signature: inspect.Signature) -> str:
    parts = [
        p.name.upper()
        if p.default is p.empty and p.kind < p.KEYWORD_ONLY
        else f":{word_for(p.name)} ..."
        for p in signature.parameters.values()
    ]
    return f"({' '.join([word, *parts])})"


def _restate(error: SettingError, call: Form, index: int) -> Fault:
    """Say what is wrong with a setting in the notation that the user wrote it in."""
    calls = [[*call[:index], amount(fix), *call[index + 1 :]] for fix in error.fixes]
    tries = " or ".join(f"({' '.join(map(shown, fixed))})" for fixed in calls)
    message = f"{call[0]} takes {error.expected}; got {shown(call[index])}."
    return Fault(message + f"\nTry {tries}." * bool(tries), call, index)
