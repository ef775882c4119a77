"""Leaves: one as a value, and all those of a tree as arrays."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from treedsl.data.containers import open_table
from treedsl.data.schema import Classes, Numbers, Target
from treedsl.data.values import Value, plain, typed
from treedsl.errors import TreeDSLError, brief, listing, suggestion
from treedsl.kernels.arrays import Floats, Ints, Rebuilt
from treedsl.model.formulas import CustomLeaf, Linear, Logistic
from treedsl.model.programs import array_field
from treedsl.model.splits import finite

_VECTORS = (tuple, list, np.ndarray)


def _as_value(value: Any) -> Value | tuple[float, ...]:
    is_vector = type(value) is not float and isinstance(value, _VECTORS)
    return tuple(map(finite, value)) if is_vector else plain(value)


def _amount(number: Any) -> float:
    if type(number) in (float, int) and 0 <= number < 1e308:
        return number + 0.0  # type: ignore[no-any-return]
    if finite(number) < 0:
        raise TreeDSLError(f"weights and spreads cannot be negative; got {brief(number)}")
    return finite(number)


class _Checked(list[float]):
    """Amounts that come from a tree, and so need no second look."""


def _as_amounts(value: Any) -> Any:
    if value is None or (type(value) is float and 0 < value < math.inf):
        return value
    if type(value) is _Checked:
        return tuple(value)
    is_vector = type(value) is not int and isinstance(value, _VECTORS)
    return tuple(map(_amount, value)) if is_vector else _amount(value)


@attrs.frozen(repr=False)
class Leaf:
    """A prediction: a label, a number or a vector of numbers.

    A classifier's leaf may hold the `weights` of its training rows, by class, or just its
    `probabilities`. A regressor's may hold their total `weight` and their `spread`, the standard
    deviation. `smoothing` is added to each class's weight. With a `model`, that predicts, and the
    rest only describes the training rows.
    """

    value: Value | tuple[float, ...] = attrs.field(converter=_as_value, eq=typed)
    weights: tuple[float, ...] | None = attrs.field(default=None, converter=_as_amounts)
    probabilities: tuple[float, ...] | None = attrs.field(
        default=None, converter=_as_amounts, kw_only=True
    )
    weight: float | None = attrs.field(default=None, converter=_as_amounts, kw_only=True)
    spread: float | tuple[float, ...] | None = attrs.field(
        default=None, converter=_as_amounts, kw_only=True
    )
    smoothing: float | None = attrs.field(default=None, kw_only=True)
    model: Linear | Logistic | CustomLeaf | None = attrs.field(default=None, kw_only=True)

    def __repr__(self) -> str:
        given = list(attrs.asdict(self, recurse=False).items())[1:]
        extras = "".join(f", {name}={value!r}" for name, value in given if value is not None)
        return f"Leaf({self.value!r}{extras})"

    def shares(self) -> tuple[float, ...] | None:
        """A classifier's probabilities, to the bit, if it has weights or probabilities."""
        if self.weights is None:
            return self.probabilities
        weights = np.add(self.weights, self.smoothing or 0.0)
        return tuple((weights / weights.sum()).tolist())

    def predict(self, X: Any) -> Floats:
        """A row of class probabilities, or of numbers, for each row of `X`."""
        if self.model is not None:
            from treedsl.model.predict import outputs_of_leaf

            return outputs_of_leaf(self, X)
        certain = isinstance(self.value, str | bool)
        row = np.array(self.shares() or (1 if certain else self.value), np.float64, ndmin=2)
        return row.repeat(open_table(X).n_rows, axis=0)


@attrs.frozen
class Leaves(Rebuilt):
    """The leaves of a tree. NaN stands for a weight or spread that was not given."""

    values: Floats = array_field()  # [leaf, class]: its weights or probabilities; [leaf, part]
    weight: Floats = array_field()  # [leaf]; for a classifier, 0 if `values` are weights
    spread: Floats = array_field()  # [leaf, part]; no parts for a classifier
    smoothing: Floats = array_field()  # [leaf]
    models: tuple[Any, ...] = ()  # [leaf], or empty if all are constant

    @classmethod
    def constant(cls, values: Floats, weight: Floats, spread: Floats) -> "Leaves":
        return cls(values, weight, spread, np.zeros(len(weight)))

    def take(self, leaves: Ints) -> "Leaves":
        models = tuple(self.models[leaf] for leaf in leaves.tolist()) if self.models else ()
        values, weight, spread = self.values[leaves], self.weight[leaves], self.spread[leaves]
        return Leaves(values, weight, spread, self.smoothing[leaves], models if any(models) else ())

    def outputs(self, target: Target) -> Floats:
        """What each constant leaf predicts: probabilities, or numbers."""
        if isinstance(target, Numbers):
            return self.values
        values = self.values + self.smoothing[:, None]
        return values / np.where(self.weight == 0, values.sum(axis=1), 1.0)[:, None]

    def each(self, target: Target) -> list[Leaf]:
        leaves = self._constants(target)
        for leaf in self.smoothing.nonzero()[0].tolist():
            leaves[leaf] = attrs.evolve(leaves[leaf], smoothing=float(self.smoothing[leaf]))
        for leaf, model in enumerate(self.models):
            leaves[leaf] = attrs.evolve(leaves[leaf], model=model)
        return leaves

    def _constants(self, target: Target) -> list[Leaf]:
        known = (self.weight == self.weight).tolist()
        if isinstance(target, Classes):
            labels = target.array[self.values.argmax(axis=1)].tolist()
            return [
                Leaf(label, shares) if counted else uncounted(label, shares)
                for label, shares, counted in zip(labels, self._by_class(), known, strict=True)
            ]
        part: Any = slice(None) if target.is_vector else 0
        return [
            Leaf(
                value[part],
                weight=weight if weight == weight else None,
                spread=spread[part] if spread[0] == spread[0] else None,
            )
            for value, weight, spread in zip(
                self.values.tolist(), self.weight.tolist(), self.spread.tolist(), strict=True
            )
        ]

    def _by_class(self) -> Iterator[_Checked]:
        """With many classes most entries are 0, and those are all one object."""
        found = self.values != 0
        entries = zip(found.nonzero()[1].tolist(), self.values[found].tolist(), strict=True)
        zeros = [0.0] * self.values.shape[1]
        for count in found.sum(axis=1).tolist():
            row = _Checked(zeros)
            for code, amount in itertools.islice(entries, count):
                row[code] = amount
            yield row


def placeholder(target: Target) -> Any:
    if isinstance(target, Classes):
        return target.labels[0]
    return (0.0,) * target.width if target.is_vector else 0.0


def uncounted(label: Value, probabilities: list[float]) -> Leaf:
    certain = probabilities.count(0.0) == len(probabilities) - 1 and 1.0 in probabilities
    return Leaf(label, probabilities=None if certain else probabilities)


def infer_target(leaves: Sequence[Leaf]) -> Target:
    """Leaves that hold fractions, vectors, a weight or a spread regress; others classify."""
    first = leaves[0].value
    if isinstance(first, tuple):
        return Numbers([f"y{part}" for part in range(len(first))] or "y")
    regress = (
        type(leaf.value) in (float, tuple) or leaf.weight is not None or leaf.spread is not None
        for leaf in leaves
    )
    counted = any((leaf.weights or leaf.probabilities) for leaf in leaves)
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
        self.smoothing: dict[int, float] = {}
        self.models: dict[int, Any] = {}
        labels = target.labels if isinstance(target, Classes) else ()
        self.codes = {typed(label): code for code, label in enumerate(labels)}

    def add(self, leaf: Leaf) -> None:
        if leaf.smoothing is not None:
            if leaf.weights is None or leaf.model is not None:
                raise TreeDSLError("only a constant leaf with class weights can be smoothed")
            self.smoothing[len(self.weight)] = min(_amount(leaf.smoothing), 1e300)
        if leaf.model is not None:
            leaf = self._add_model(leaf)
        if isinstance(self.target, Classes):
            self._add_label(leaf, self.target)
        else:
            self._add_numbers(leaf, self.target)

    def _add_model(self, leaf: Leaf) -> Leaf:
        """Without counts, the value of a model's leaf means nothing, so it is given a set one."""
        if not isinstance(leaf.model, Linear | Logistic | CustomLeaf):
            raise TreeDSLError(
                f"a model is a td.Linear, td.Logistic or td.CustomLeaf; got {brief(leaf.model)}"
            )
        leaf.model.check(self.target)
        self.models[len(self.weight)] = leaf.model
        if leaf.weights is not None or leaf.weight is not None:
            return leaf
        return Leaf(placeholder(self.target))

    def _add_label(self, leaf: Leaf, target: Classes) -> None:
        code = self.codes.get(typed(leaf.value))
        if code is None:
            hint = suggestion(str(leaf.value), (x for x in target.labels if isinstance(x, str)))
            raise TreeDSLError(
                f"the label {brief(leaf.value)} is not one of the classes, which are "
                f"{listing(target.labels)}.{hint}"
            )
        counted = leaf.weights is not None
        name, shares = (
            ("weights", leaf.weights) if counted else ("probabilities", leaf.probabilities)
        )
        if (leaf.weight, leaf.spread, (counted and leaf.probabilities) or None) != (None,) * 3:
            raise TreeDSLError("a classifier's leaf takes weights or probabilities, and no more")
        self.weight.append(0.0 if counted else math.nan)
        if shares is None:
            self.values += [0.0] * code + [1.0] + [0.0] * (target.width - code - 1)
            return
        if not isinstance(shares, tuple) or len(shares) != target.width:
            raise TreeDSLError(
                f"the leaf's {name} need a number for each of the classes "
                f"{listing(target.labels)}; got {brief(shares)}"
            )
        if not (0 < sum(shares) < 1e308 if counted else abs(sum(shares) - 1) < 1e-6):
            total = "a positive, finite number" if counted else "1"
            raise TreeDSLError(f"a leaf's {name} must add up to {total}. Or drop them")
        if (heaviest := shares.index(max(shares))) != code:
            raise TreeDSLError(
                f"the leaf says {brief(leaf.value)}, but its {name} say "
                f"{brief(target.labels[heaviest])}. To set a label by hand, drop the {name}"
            )
        self.values += shares

    def _add_numbers(self, leaf: Leaf, target: Numbers) -> None:
        by_class = leaf.weights is not None or leaf.probabilities is not None
        if by_class or isinstance(leaf.weight, tuple):
            raise TreeDSLError("a regression leaf takes one weight, and nothing by class")
        self.values += _parts(leaf.value, target)
        self.weight.append(math.nan if leaf.weight is None else leaf.weight)
        self.spread += (
            [math.nan] * target.width if leaf.spread is None else _parts(leaf.spread, target)
        )

    def finish(self) -> Leaves:
        count = len(self.weight)
        values, spread = (np.array(x).reshape(count, -1) for x in (self.values, self.spread))
        smoothing = np.zeros(count)
        smoothing[list(self.smoothing)] = list(self.smoothing.values())
        models = tuple(map(self.models.get, range(count))) if self.models else ()
        return Leaves(values, np.array(self.weight), spread, smoothing, models)


def _parts(value: Any, target: Numbers) -> Sequence[float]:
    if type(target.name) is str:
        return (finite(value),)
    if not isinstance(value, tuple) or len(value) != target.width:
        raise TreeDSLError(f"expected a list of {target.width} numbers; got {brief(value)}")
    return value
