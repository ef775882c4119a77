"""What all strategies share: their fields are their settings, checked when they are built."""

import functools
import math
import numbers
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from treedsl.errors import TreeDSLError, brief


class Strategy:
    """Subclass with `@attrs.frozen`. The repr and the text form then follow from the fields."""

    __slots__ = ()

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        cls.__repr__ = cls.expression  # type: ignore[method-assign,assignment]

    @classmethod
    def public_name(cls) -> str:
        return re.sub(r"(?<=[A-Za-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

    def arguments(self) -> Iterator[tuple[str | None, Any]]:
        """The arguments that build this: required ones by position, changed defaults by name."""
        for field in attrs.fields(type(self)):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if field.default is attrs.NOTHING:
                yield (field.alias if field.kw_only else None), value
            elif type(value) is not type(field.default) or value != field.default:
                yield field.alias, value

    def expression(self) -> str:
        return call(self.public_name(), self.arguments())


def call(name: str, arguments: Iterable[tuple[str | None, Any]]) -> str:
    shown = (f"{keyword}={value!r}" if keyword else repr(value) for keyword, value in arguments)
    return f"{name}({', '.join(shown)})"


class Combination(Strategy):
    """Strategies joined by an operator. Nested uses are flattened, which makes it associative."""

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
