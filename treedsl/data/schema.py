"""What a model knows of its columns and its target."""

import functools
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from treedsl.data.values import (
    Kind,
    Label,
    Value,
    all_text,
    common_kind,
    levels_of,
    plain,
    to_float,
    typed,
)
from treedsl.errors import TreeDSLError, brief, listing
from treedsl.kernels.arrays import frozen


def as_name(name: object) -> str:
    if not isinstance(name, str):
        raise TreeDSLError(f"a column's name must be text; got {brief(name)}")
    return str.__str__(name)


def _as_kind(kind: Any) -> Kind:
    try:
        return Kind(kind)
    except ValueError:
        kinds = listing(kind.value for kind in Kind)
        raise TreeDSLError(f"a column's kind is one of {kinds}; got {brief(kind)}") from None


def _distinct(values: tuple[Any, ...], what: str) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        seen: set[Any] = set()
        twice = next(value for value in values if value in seen or seen.add(value))  # type: ignore[func-returns-value]
        raise TreeDSLError(f"there are two {what} {brief(twice)}. Rename or drop one")
    return values


def distinct_names(names: Any) -> tuple[str, ...]:
    names = tuple(names)
    return _distinct(names if all_text(names) else tuple(map(as_name, names)), "columns named")


def _as_levels(values: Any) -> tuple[Value, ...]:
    levels = levels_of(values)
    common_kind(levels)
    return _distinct(levels, "levels")


@attrs.frozen
class Feature:
    """A column. An ordered one lists its levels, least first.

    In a tree, a category's levels are those that the tree's tests name.
    """

    name: str = attrs.field(converter=as_name)
    kind: Kind = attrs.field(converter=_as_kind, default=Kind.NUMBER)
    levels: tuple[Value, ...] = attrs.field(converter=_as_levels, default=(), eq=typed)

    @functools.cached_property
    def codes(self) -> dict[Value, int]:
        return {value: code for code, value in enumerate(self.levels)}


@attrs.frozen(slots=False)
class Schema:
    """Features sorted by name; or, for a model of bare arrays, x0, x1, ... in order."""

    features: tuple[Feature, ...]
    by_position: bool = False

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @functools.cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @functools.cached_property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(feature.kind for feature in self.features)


def position_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{column}" for column in range(width))


def _as_labels(values: Any) -> tuple[Label, ...]:
    labels: list[Any] = list(map(plain, values))
    if common_kind(labels) not in (Kind.CATEGORY, Kind.BOOLEAN, Kind.NUMBER):
        raise TreeDSLError(
            f"classes must be text, numbers or booleans; got {listing(labels, 2) or 'none'}"
        )
    if float in map(type, labels):
        for label in labels:
            if to_float(label) != label:
                raise TreeDSLError(
                    f"the class {brief(label)} is mixed with floats, but float64 cannot hold it. "
                    "Make all the labels whole numbers, or text"
                )
        labels = list(map(float, labels))
    return _distinct(tuple(sorted(labels)), "classes")


@attrs.frozen(slots=False)
class Classes:
    """A target to classify. Its labels are sorted."""

    name: str = attrs.field(converter=as_name)
    labels: tuple[Label, ...] = attrs.field(converter=_as_labels, eq=repr)

    @property
    def width(self) -> int:
        return len(self.labels)

    @functools.cached_property
    def array(self) -> NDArray[Any]:
        first, last = self.labels[0], self.labels[-1]
        fits = not isinstance(first, int) or -(2**63) <= first <= int(last) < 2**63
        native = fits and not isinstance(first, str)
        return frozen(np.array(self.labels, dtype=type(first) if native else object))


def _as_names(names: Any) -> str | tuple[str, ...]:
    if isinstance(names, tuple | list) and names:
        return distinct_names(names)
    return as_name(names)


@attrs.frozen
class Numbers:
    """A target to regress on: one number, or a vector with a name for each part."""

    name: str | tuple[str, ...] = attrs.field(converter=_as_names)

    @property
    def is_vector(self) -> bool:
        return isinstance(self.name, tuple)

    @property
    def width(self) -> int:
        return len(self.name) if self.is_vector else 1


Target: TypeAlias = Classes | Numbers
