"""Values that print as the call that builds them, in Python and in text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import attrs


class Expression:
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
