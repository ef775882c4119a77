"""How single values are spelt."""

import datetime as dt
import json
import math
import re
from collections.abc import Iterable
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import Any

from treedsl.data.values import Kind, Label, Value
from treedsl.errors import TreeDSLError, closest
from treedsl.text.syntax import UNCLOSED_STRING, Fault, Form, is_closed_string

MOST_DIGITS = 1_000
TEXT, WHOLE, NUMBER, ANY = (str,), (int,), (float, int), (float, str, int, bool)

_WORDS = {"true": True, "false": False, "inf": math.inf, "+inf": math.inf, "-inf": -math.inf}
_OTHER_QUOTES = "'`\u2018\u201c\u201e"
_CLOCK = r"\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_TIME = re.compile(rf"\d{{4}}-\d\d-\d\d(?:[T ]{_CLOCK}(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_DURATION = re.compile(
    r"(-?)P(?=.)(?:(\d{1,9})D)?(?:T(?=.)(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,12})(\.\d{1,6})?S)?)?",
    re.ASCII,
)
TIME_EXAMPLES = {
    Kind.TIME: '"2024-03-01" or "2024-03-01T14:30:00Z"',
    Kind.CLOCK: '"14:30:00"',
    Kind.DURATION: '"P2DT3H30M" or "PT0.5S"',
}


def quote(text: str) -> str:
    """As `json.dumps`, which takes ten times as long."""
    return encode_basestring(text) if text.isprintable() else encode_basestring_ascii(text)


def amount(number: float) -> str:
    """The shortest spelling that reads back exactly."""
    return repr(number).removesuffix(".0")


def spell(value: Value) -> str:
    """A value whose type matters, so that a whole float keeps its point."""
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, dt.datetime):
        return quote(value.isoformat().replace("+00:00", "Z").removesuffix("T00:00:00Z"))
    if isinstance(value, dt.time):
        return quote(value.isoformat())
    return quote(_spell_duration(value))


def _spell_duration(value: dt.timedelta) -> str:
    size = abs(value)
    minutes, seconds = divmod(size.seconds, 60)
    second = f"{seconds}.{size.microseconds:06}".rstrip("0").rstrip(".")
    parts = ((str(minutes // 60), "H"), (str(minutes % 60), "M"), (second, "S"))
    clock = "".join(count + unit for count, unit in parts if count != "0")
    days = f"{size.days}D" if size.days or not clock else ""
    return f"{'-' * (value < size)}P{days}{'T' * bool(clock)}{clock}"


def read_time(text: str) -> Value | None:
    """The date, time of day or duration that ISO 8601 text stands for."""
    try:
        if _TIME.fullmatch(text):
            return dt.datetime.fromisoformat(text)
        if re.fullmatch(_CLOCK, text, re.ASCII):
            return dt.time.fromisoformat(text)
        if match := _DURATION.fullmatch(text):
            days, hours, minutes, seconds = (int(part or 0) for part in match.groups()[1:5])
            size = dt.timedelta(days, seconds, round(float(match[6] or 0) * 1e6), 0, minutes, hours)
            return -size if match[1] else size
    except (ValueError, OverflowError):
        pass
    return None


def read_atom(token: str) -> Label | None:
    """The value of a token, or None if it is a symbol."""
    if token[0] == '"':
        if "\\" not in token and token[-1] == '"' and len(token) > 1:
            return token[1:-1]
        if not is_closed_string(token):
            raise TreeDSLError(UNCLOSED_STRING)
        try:
            return str(json.loads(token, strict=False))
        except ValueError:
            raise TreeDSLError(
                "this string has an escape that JSON lacks. Write a backslash as \\\\"
            ) from None
    if len(token) > MOST_DIGITS:
        raise TreeDSLError(f"a number or a word can have at most {MOST_DIGITS:,} characters")
    if token.lstrip("0123456789+-.eE"):
        return _WORDS.get(token)
    try:
        number = float(token)
    except ValueError:
        return None
    if number - number != 0:
        raise TreeDSLError("this number is too large for float64. For infinity, write inf")
    return number if "." in token or "e" in token or "E" in token else int(token)


def shown(item: Any) -> str:
    """A token or a form, briefly, as the user wrote it."""
    if isinstance(item, str):
        text = item if len(item) <= 60 else f"{item[:57]}..."
        return text if text.isprintable() else ascii(text)[1:-1]
    return "()" if not item else f"({shown(item[0])} ...)" if isinstance(item[0], str) else "a list"


def expected(what: str, form: Form, index: int, known: Iterable[str] = ()) -> Fault:
    """The fault for item `index`, with a guess at a misspelt word."""
    if index >= len(form):
        return Fault(f"expected {what} here", form, len(form))
    item = form[index]
    word = item[0] if isinstance(item, list) and item else item
    guess = closest(word, known) if isinstance(word, str) else None
    hint = f" Did you mean {guess}?" if guess and guess != word else ""
    return Fault(f"expected {what}; got {shown(item)}.{hint}", form, index)


def head(item: Any) -> str | None:
    """The word that a form starts with."""
    return item[0] if isinstance(item, list) and item and isinstance(item[0], str) else None


def value_at(form: Form, index: int, what: str, types: tuple[type, ...] = ANY) -> Any:
    """The value of an atom, which must be one of `types`."""
    token = form[index] if index < len(form) else None
    if type(token) is not str:
        raise expected(what, form, index)
    try:
        value = read_atom(token)
    except TreeDSLError as error:
        raise Fault(str(error), form, index) from None
    if type(value) in types:
        return value
    if value is None and str in types and (token[0].isalpha() or token[0] in _OTHER_QUOTES):
        fix = 'Text needs straight double quotes, as in "text"'
        if token.lower() in ("nan", "none", "null", "missing"):
            fix += '. To test for a missing value, write (missing "name")'
        raise Fault(f"expected {what}; got {shown(token)}. {fix}", form, index)
    raise expected(what, form, index)


def check_end(form: Form, length: int, usage: str) -> None:
    if len(form) > length:
        raise Fault(f"expected a closing bracket here, as in {usage}", form, length)
