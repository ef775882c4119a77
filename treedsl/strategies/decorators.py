"""Turns a user's function into a strategy class, whose fields are the function's settings."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import attrs
import numpy as np

from treedsl.data.values import typed
from treedsl.errors import TreeDSLError, brief
from treedsl.strategies.strategy import Strategy


class FromFunction(Strategy):
    __slots__ = ()
    _function: Any

    @classmethod
    def public_name(cls) -> str:
        return cls.__name__

    def _settings(self) -> tuple[Any, ...]:
        return attrs.astuple(self, recurse=False)  # type: ignore[arg-type]


def _frozen(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def plain_field(default: Any) -> Any:
    """For a setting that only Python reads."""
    return attrs.field(default=_frozen(default), converter=_frozen, eq=typed)


def strategy_from(
    function: Any, base: type[FromFunction], inputs: tuple[str, ...], field: Callable[[Any], Any]
) -> Any:
    """The function takes `inputs`, then its settings. `field(default)` makes the field of one."""
    function = getattr(function, "py_func", function)  # One that is already under `@njit`.
    if not isinstance(function, FunctionType):
        raise TreeDSLError(f"this decorator takes a plain function; got {brief(function)}.")
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < len(inputs) or any(p.kind > p.POSITIONAL_OR_KEYWORD for p in parameters):
        raise TreeDSLError(
            f"{function.__name__} must take the {', '.join(inputs)}, then each setting as an "
            "ordinary parameter: no *args, **kwargs or keyword-only parameters."
        )
    fields = {}
    for p in parameters[len(inputs) :]:
        try:
            fields[p.name] = field(attrs.NOTHING if p.default is p.empty else p.default)
        except ValueError:
            raise TreeDSLError(
                f"the default of {p.name} must be a number, a boolean or a tuple of numbers; "
                f"got {brief(p.default)}."
            ) from None
    body = {"_function": staticmethod(function), "__doc__": function.__doc__}
    name = function.__name__ if function.__name__.isidentifier() else "anonymous"
    made = attrs.make_class(name, fields, (base,), body, frozen=True)
    # Pickle then finds the class where the decorated function was defined.
    made.__module__, made.__qualname__ = function.__module__, function.__qualname__
    return made
