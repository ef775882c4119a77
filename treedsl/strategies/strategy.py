"""What all strategies share: their fields are their settings, checked when they are built."""

import functools
import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from treedsl.errors import TreeDSLError, brief
from treedsl.expressions import Expression


class Strategy(Expression):
    """One ingredient of a learner."""

    __slots__ = ()
    # Whether it looks at nothing but one tree's own rows, so that many trees can share one batch.
    local: ClassVar[bool] = False


def is_local(part: Any) -> bool:
    """Whether a part of a learner is local, with all the strategies in its settings."""
    if not getattr(part, "local", False):
        return False
    fields = attrs.astuple(part, recurse=False)
    inner = (x for value in fields for x in (value if isinstance(value, tuple) else [value]))
    return all(is_local(x) for x in inner if isinstance(x, Strategy))


class Combination(Strategy):
    """Strategies joined by an operator. Nested uses are flattened, which makes it associative."""

    local = True
    __slots__ = ()
    symbol: ClassVar[str]
    parts: tuple[Any, ...]

    @classmethod
    def of(cls, role: type, *parts: Any) -> Self:
        for part in parts:
            check_role(part, role, f"each side of {cls.symbol}")
        flat = (piece for part in parts for piece in (part.parts if type(part) is cls else [part]))
        return cls(tuple(flat))  # type: ignore[call-arg]

    def expression(self) -> str:
        shown = (f"({p!r})" if isinstance(p, Combination) else repr(p) for p in self.parts)
        return f" {self.symbol} ".join(shown)


def check_role(value: Any, role: Any, place: str) -> None:
    """`role` is the base class of a stage's strategies; its `role` describes them."""
    if isinstance(value, role):
        return
    if isinstance(value, type) and issubclass(value, Strategy) and issubclass(value, role):
        name = value.public_name()
        raise TreeDSLError(f"{place} got {name} itself. Call it: {name}(...).")
    raise TreeDSLError(f"{place} takes {role.role}; got {brief(value)}.")


class SettingError(TreeDSLError):
    """A setting is out of range. The parts of the message let the text reader restate it."""

    owner: str
    setting: str
    expected: str
    fixes: tuple[Any, ...]


def setting(
    convert: Callable[[Any], Any],
    expected: str,
    default: Any = attrs.NOTHING,
    fixes: Callable[[Any], tuple[Any, ...]] = lambda _: (),
    **options: Any,
) -> Any:
    """A field that holds `convert(value)`. That raises ValueError for a value it cannot take."""

    def checked(value: Any, strategy: Any, field: Any) -> Any:
        try:
            return value if value is None and default is None else convert(value)
        except (ValueError, OverflowError):
            pass
        name = strategy.public_name()
        keyword = "" if default is attrs.NOTHING else f"{field.alias}="
        calls = " or ".join(f"{name}({keyword}{fix!r})" for fix in fixes(value))
        error = SettingError(
            f"{name}: {field.alias} must be {expected}; got {brief(value)}."
            + f" Try {calls}." * bool(calls)
        )
        error.owner, error.setting = name, field.alias
        error.expected, error.fixes = expected, fixes(value)
        raise error

    converter = attrs.Converter(checked, takes_self=True, takes_field=True)
    return attrs.field(converter=converter, default=default, **options)


def _real(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
        raise ValueError(value)
    return value


def whole(value: Any, at_least: int, at_most: float = math.inf) -> int:
    if not at_least <= _real(value) <= min(at_most, 2**63 - 1) or value != int(value):
        raise ValueError(value)
    return int(value)


def whole_number(at_least: int, at_most: float = math.inf, **options: Any) -> Any:
    def nearest(value: Any) -> tuple[int, ...]:
        if type(value) is not float or not at_least <= value <= min(at_most, 2**53):
            return ()
        return math.floor(value), math.ceil(value)

    span = f", {at_least} or more" if at_most == math.inf else f" from {at_least} to {at_most}"
    convert = functools.partial(whole, at_least=at_least, at_most=at_most)
    return setting(convert, f"a whole number{span}", fixes=nearest, **options)


def number(at_least: float = 0, at_most: float = math.inf, **options: Any) -> Any:
    def convert(value: Any) -> float:
        if not at_least <= _real(value) <= at_most or value == math.inf:
            raise ValueError(value)
        return float(value)

    span = f", {at_least} or more" if at_most == math.inf else f" from {at_least} to {at_most}"
    return setting(convert, f"a finite number{span}", **options)


def flag(**options: Any) -> Any:
    def convert(value: Any) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise ValueError(value)
        return bool(value)

    return setting(convert, "true or false", **options)


def choice(*words: str, **options: Any) -> Any:
    def convert(value: Any) -> str:
        if not isinstance(value, str) or value not in words:
            raise ValueError(value)
        return value

    return setting(convert, " or ".join(f'"{word}"' for word in words), **options)


def column_names(**options: Any) -> Any:
    def convert(value: Any) -> tuple[str, ...]:
        names = (
            [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
        )
        if not all(isinstance(n, str) for n in names):
            raise ValueError(value)
        return tuple(sorted(set(map(str, names))))

    return setting(convert, "a list of column names", **options)


def part(role: type, **options: Any) -> Any:
    """A field that holds another strategy."""

    def check(strategy: Strategy, field: Any, value: Any) -> None:
        check_role(value, role, f"{strategy.public_name()}({field.alias}=...)")

    return attrs.field(validator=check, **options)
