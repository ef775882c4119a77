"""Leaves: one as a value, and all those of a tree as arrays."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from treedsl.data.containers import open_table
from treedsl.data.schema import Classes, Numbers, Target
from treedsl.data.values import Value, plain, typed
from treedsl.errors import TreeDSLError, brief, listing, suggestion
from treedsl.kernels.arrays import Floats, Ints
from treedsl.model.programs import Flat, array_field
from treedsl.model.splits import finite

_VECTORS = (tuple, list, np.ndarray)


def _as_value(value: Any) -> Value | tuple[float, ...]:
    return tuple(map(finite, value)) if isinstance(value, _VECTORS) else plain(value)


def _amount(number: Any) -> float:
    amount = number + 0.0 if type(number) is float and number < math.inf else finite(number)
    if amount < 0:
        raise TreeDSLError(f"weights and spreads cannot be negative; got {brief(number)}")
    return amount


def _as_amounts(value: Any) -> Any:
    if value is None:
        return None
    return tuple(map(_amount, value)) if isinstance(value, _VECTORS) else _amount(value)


@attrs.frozen(repr=False)
class Leaf:
    """A constant prediction: a label, a number or a vector of numbers.

    A classifier's leaf may hold the `weights` of its training rows, by class. A regressor's may
    hold their total `weight` and their `spread`, the standard deviation.
    """

    value: Value | tuple[float, ...] = attrs.field(converter=_as_value, eq=typed)
    weights: tuple[float, ...] | None = attrs.field(default=None, converter=_as_amounts)
    weight: float | None = attrs.field(default=None, converter=_as_amounts, kw_only=True)
    spread: float | tuple[float, ...] | None = attrs.field(
        default=None, converter=_as_amounts, kw_only=True
    )

    def __repr__(self) -> str:
        given = list(attrs.asdict(self, recurse=False).items())[1:]
        extras = "".join(f", {name}={value!r}" for name, value in given if value is not None)
        return f"Leaf({self.value!r}{extras})"

    def predict(self, X: Any) -> Floats:
        """A row of class probabilities, or of numbers, for each row of `X`."""
        target = infer_target([self])
        if self.weights is not None:
            target = Classes("y", range(len(self.weights)))
        leaf = attrs.evolve(self, value=int(np.argmax(self.weights))) if self.weights else self
        rows = LeafRows(target)
        rows.add(leaf)
        return rows.finish().outputs(target).repeat(open_table(X).n_rows, axis=0)


@attrs.frozen
class Leaves(Flat):
    """The leaves of a tree. NaN stands for a weight or spread that was not given."""

    values: Floats = array_field()  # [leaf, class]: its weights, or 1 at its label; [leaf, part]
    weight: Floats = array_field()  # [leaf]; for a classifier, 0 if `values` are weights
    spread: Floats = array_field()  # [leaf, part]; no parts for a classifier

    def take(self, leaves: Ints) -> "Leaves":
        return Leaves(self.values[leaves], self.weight[leaves], self.spread[leaves])

    def outputs(self, target: Target) -> Floats:
        """What each leaf predicts: probabilities, or numbers."""
        if isinstance(target, Numbers):
            return self.values
        return self.values / self.values.sum(axis=1, keepdims=True)

    def each(self, target: Target) -> list[Leaf]:
        known = (self.weight == self.weight).tolist()
        values = self.values.tolist()
        if isinstance(target, Classes):
            labels = target.array[self.values.argmax(axis=1)].tolist()
            return [
                Leaf(label, weights if counted else None)
                for label, weights, counted in zip(labels, values, known, strict=True)
            ]
        part: Any = slice(None) if target.is_vector else 0
        return [
            Leaf(
                value[part],
                weight=weight if weight == weight else None,
                spread=spread[part] if spread[0] == spread[0] else None,
            )
            for value, weight, spread in zip(
                values, self.weight.tolist(), self.spread.tolist(), strict=True
            )
        ]


def infer_target(leaves: Sequence[Leaf]) -> Target:
    """Leaves that hold fractions, vectors, a weight or a spread regress; others classify."""
    first = leaves[0].value
    if isinstance(first, tuple):
        return Numbers([f"y{part}" for part in range(len(first))] or "y")
    regress = (
        type(leaf.value) in (float, tuple) or leaf.weight is not None or leaf.spread is not None
        for leaf in leaves
    )
    counted = any(leaf.weights is not None for leaf in leaves)
    if type(first) in (int, float) and not counted and any(regress):
        return Numbers("y")
    alike = (str,) if isinstance(first, str) else (bool,) if type(first) is bool else (int, float)
    return Classes("y", {leaf.value for leaf in leaves if type(leaf.value) in alike} or [first])


class LeafRows:
    """Collects leaves, checking each against the target."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.values: list[float] = []
        self.weight: list[float] = []
        self.spread: list[float] = []
        labels = target.labels if isinstance(target, Classes) else ()
        self.codes = {typed(label): code for code, label in enumerate(labels)}

    def add(self, leaf: Leaf) -> None:
        if isinstance(self.target, Classes):
            self._add_label(leaf, self.target)
        else:
            self._add_numbers(leaf, self.target)

    def _add_label(self, leaf: Leaf, target: Classes) -> None:
        code, weights = self.codes.get(typed(leaf.value)), leaf.weights
        if code is None:
            hint = suggestion(str(leaf.value), (x for x in target.labels if isinstance(x, str)))
            raise TreeDSLError(
                f"the label {brief(leaf.value)} is not one of the classes, which are "
                f"{listing(target.labels)}.{hint}"
            )
        if leaf.weight is not None or leaf.spread is not None:
            raise TreeDSLError("a classifier's leaf takes weights, one for each class, and no more")
        if weights is None:
            self.values += [0.0] * code + [1.0] + [0.0] * (target.width - code - 1)
            self.weight.append(math.nan)
            return
        if not isinstance(weights, tuple) or len(weights) != target.width:
            raise TreeDSLError(
                f"a leaf needs a weight for each of the classes {listing(target.labels)}; "
                f"got {brief(weights)}"
            )
        heaviest = weights.index(max(weights))
        if not 0 < sum(weights) < math.inf:
            raise TreeDSLError("a leaf's weights must have a positive, finite sum. Or drop them")
        if heaviest != code:
            raise TreeDSLError(
                f"the leaf says {brief(leaf.value)}, but its weights say "
                f"{brief(target.labels[heaviest])}. To set a label by hand, drop the weights"
            )
        self.values += weights
        self.weight.append(0.0)

    def _add_numbers(self, leaf: Leaf, target: Numbers) -> None:
        if leaf.weights is not None or isinstance(leaf.weight, tuple):
            raise TreeDSLError("a regression leaf takes one weight, not weights by class")
        self.values += _parts(leaf.value, target)
        self.weight.append(math.nan if leaf.weight is None else leaf.weight)
        self.spread += (
            [math.nan] * target.width if leaf.spread is None else _parts(leaf.spread, target)
        )

    def finish(self) -> Leaves:
        count = len(self.weight)
        values, spread = (np.array(x).reshape(count, -1) for x in (self.values, self.spread))
        return Leaves(values, np.array(self.weight), spread)


def _parts(value: Any, target: Numbers) -> Sequence[float]:
    if not target.is_vector:
        return (finite(value),)
    if not isinstance(value, tuple) or len(value) != target.width:
        raise TreeDSLError(f"expected a list of {target.width} numbers; got {brief(value)}")
    return value
