"""The kinds of column, and single values of each kind."""

import datetime as dt
import enum
import math
import numbers
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from treedsl.errors import TreeDSLError, brief, listing

Label: TypeAlias = str | bool | int | float
Value: TypeAlias = Label | dt.datetime | dt.time | dt.timedelta

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_NUMPY_MICROSECOND = np.timedelta64(1, "us")
# The first and last whole seconds that Python's datetime can hold, in microseconds.
EARLIEST, LATEST = -62_135_596_800e6, 253_402_300_799e6


class Kind(enum.StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    CATEGORY = "category"
    ORDERED = "ordered"
    TIME = "time"  # A date, or a date and time, in UTC.
    CLOCK = "clock"  # A time of day.
    DURATION = "duration"
    ANY = "any"  # In a hand-written tree, a column that is only tested for being missing.


CODED = frozenset({Kind.CATEGORY, Kind.ORDERED})
TEMPORAL = frozenset({Kind.TIME, Kind.CLOCK, Kind.DURATION})

# In order, since bool is a number and so, to Python, is NumPy's timedelta.
_KINDS: tuple[tuple[Any, Kind], ...] = (
    (str, Kind.CATEGORY),
    (bool | np.bool_, Kind.BOOLEAN),
    (dt.timedelta | np.timedelta64, Kind.DURATION),
    (numbers.Real | Decimal, Kind.NUMBER),
    (dt.date | np.datetime64, Kind.TIME),
    (dt.time, Kind.CLOCK),
)


def kind_of(value: object) -> Kind:
    """The kind of column that holds such values; text gives CATEGORY."""
    for classes, kind in _KINDS:
        if isinstance(value, classes):
            return kind
    raise TreeDSLError(
        f"{brief(value)}, of type {type(value).__name__}, cannot be used as a value. "
        "Use numbers, text, booleans, dates or times"
    )


def all_text(values: Iterable[object]) -> bool:
    """Plain text needs no converting, which for many levels is most of the work."""
    return set(map(type, values)) <= {str}


def common_kind(values: Iterable[object]) -> Kind | None:
    """The one kind of all `values`, or None if there are none."""
    examples = {kind_of(value): value for value in {type(v): v for v in values}.values()}
    if len(examples) > 1:
        raise TreeDSLError(
            f"values of different types are mixed: {listing(examples.values())}. "
            "Convert them to one type"
        )
    return next(iter(examples), None)


def is_missing(value: Any) -> bool:
    if type(value) is str:
        return False
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64 | Decimal):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def exact_number(value: Any) -> Any:
    """A number as itself, and a time as microseconds, with nothing rounded."""
    if isinstance(value, np.datetime64):
        value = value - np.datetime64(0, "D")
    if isinstance(value, np.timedelta64):
        ticks, part = divmod(value, _NUMPY_MICROSECOND)
        return int(ticks) + Fraction(part / _NUMPY_MICROSECOND)
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value)
        return exact_number(value) % 86_400_000_000
    nanoseconds = getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0)
    if isinstance(value, dt.date):
        if not isinstance(value, dt.datetime):
            value = dt.datetime.combine(value, dt.time())
        value = (value if value.tzinfo else value.replace(tzinfo=dt.UTC)) - _EPOCH
    if isinstance(value, dt.timedelta):
        whole = (value.days * 86_400 + value.seconds) * 1_000_000 + value.microseconds
        return whole + Fraction(nanoseconds, 1000) if nanoseconds else whole
    return value.item() if isinstance(value, np.generic) else value


def to_float(value: Any) -> float:
    """What the kernels see of any value but a category."""
    if type(value) is float:
        return value + 0.0
    exact = exact_number(value)
    try:
        return float(math.floor(exact) if kind_of(value) in TEMPORAL else exact) + 0.0
    except OverflowError:
        raise TreeDSLError("a number is too large for float64. Scale it down") from None


def from_float(number: float, kind: Kind) -> Value:
    if kind is Kind.NUMBER:
        return number
    if kind is Kind.BOOLEAN:
        return bool(number)
    elapsed = int(number) * _MICROSECOND
    if kind is Kind.DURATION:
        return elapsed
    return _EPOCH + elapsed if kind is Kind.TIME else (_EPOCH + elapsed).time()


def plain(value: Any) -> Value:
    """The plain Python value that stands for `value` in a tree."""
    if type(value) is float and value == value:
        return value + 0.0
    if type(value) in (str, bool, int):
        return value  # type: ignore[no-any-return]
    if type(value) is np.float64 and value == value:
        return float(value) + 0.0
    if is_missing(value):
        raise TreeDSLError(f"{value!r} is a missing value, which cannot be used here")
    kind = kind_of(value)
    if kind is Kind.CATEGORY:
        return str.__str__(value)
    if kind is Kind.NUMBER and isinstance(value, numbers.Integral):
        return int(value)
    number = to_float(value)
    if kind in TEMPORAL and not EARLIEST <= number <= LATEST:
        raise TreeDSLError(f"{brief(value)} is outside the years 1 to 9999")
    return from_float(number, kind)


def level(value: Any) -> Value:
    """As `plain`, with 2.0 and 2 made one value."""
    if type(value) is str:
        return value
    value = plain(value)
    return int(value) if type(value) is float and value.is_integer() else value


def levels_of(values: Iterable[Any]) -> tuple[Value, ...]:
    values = tuple(values)
    return values if all_text(values) else tuple(map(level, values))


def typed(value: Any) -> Any:
    """A key for comparing values, under which 1 and True differ."""
    if isinstance(value, tuple):
        return value if all_text(value) else tuple(map(typed, value))
    return (value,) if isinstance(value, bool) else value
