"""How rows add up to the sums that a criterion judges."""

import abc
import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treedsl.data.schema import Target
from treedsl.data.targets import Labels, Responses
from treedsl.kernels import absolute, impurities
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, ranges
from treedsl.kernels.tally import (
    differing,
    lay_out_moments,
    pack_classes,
    tally_classes,
    tally_lines,
    tally_moments,
    tally_vectors,
)
from treedsl.model.leaves import Leaves

_FEW_CLASSES = 4
MOMENTS: dict[str, Any] = {
    "INDEXED": False,
    "SHARES": False,
    "weight_of": impurities.weight_of_moments,
}


class Totals(NamedTuple):
    sums: Floats  # [node, sum]
    weight: Floats  # [node]
    mixed: Flags  # [node]: whether its rows differ in their targets


class Tally(abc.ABC):
    """`add_up` leaves in `slots` and `amounts` what the row at each place adds to its node."""

    target: Target
    truth: NDArray[Any]  # Each row's class number, or its numbers.
    weights: Floats
    slots: Codes
    amounts: Floats
    width: int
    bindings: dict[str, Any]  # For `kernels.scan`.
    holds_means = True  # Whether `kernels.scan.mean_of` applies to the sums.
    holds_moments = True  # Whether they are class weights, or first and second moments.
    inlines = True  # See `Scorer`.
    least_weight: Any = 0.0  # Of any branch, as `kernels.scan.weight_of` has it.
    loss_exponent = 0  # A loss times 2 to this power is in the user's units.

    def __init__(self, weights: Floats) -> None:
        self.weights = weights

    @functools.cached_property
    def uniform(self) -> bool:
        return bool(self.weights.min() == self.weights.max())

    @functools.cached_property
    def fractional(self) -> bool:
        """Whether sums of weights can be inexact."""
        weights = self.weights[:1] if self.weights[0] % 1 else self.weights
        return not (weights.max() < 2**22 and (weights == weights.round()).all())

    def is_steady(self, packed: bool) -> bool:
        """Whether a row adds the same at every node, and sums of rows are exact."""
        return False

    def rows(self, settled: bool = True) -> Codes:
        """The rows that have weight; if `settled`, in an order that ignores the one given."""
        if not settled:
            return (self.weights > 0).nonzero()[0].astype(np.uint32)
        keys = self._sort_keys() if self.uniform else [self.weights, *self._sort_keys()]
        if not keys:
            return np.arange(len(self.weights), dtype=np.uint32)
        order = keys[0].argsort() if len(keys) == 1 else np.lexsort(keys)
        return (order if self.uniform else order[self.weights[order] > 0]).astype(np.uint32)

    @abc.abstractmethod
    def _sort_keys(self) -> list[Floats]:
        """What, besides its weight, decides the amounts that a row adds."""

    @abc.abstractmethod
    def add_up(self, rows: Codes, spans: Ints) -> Totals: ...

    def pack(self, spans: Ints, sums: Floats) -> Floats:
        """Move the sums that are in use to the front, and change `slots` to match."""
        return sums

    def memberships(self, rows: Codes) -> Floats:
        """[row, class]: how far each row belongs to each class."""
        return np.asarray((self.truth[rows, None] == np.arange(self.target.width)) * 1.0)

    def doubts(self, rows: Ints, chosen: Ints) -> Floats:
        """How far each row is from belonging to the class chosen for it."""
        return np.asarray((self.truth[rows] != chosen) * 1.0)

    def as_scanned(self, values: Floats, means: Floats) -> Floats:
        """Values of the target, as `kernels.scan.mean_of` has them in nodes with these means."""
        return np.ascontiguousarray(values)

    @abc.abstractmethod
    def leaves(self, rows: Codes, spans: Ints) -> Leaves:
        """A constant leaf for each span."""


class ClassTally(Tally):
    """The sums are the weight of each class."""

    def __init__(self, labels: Labels, weights: Floats) -> None:
        super().__init__(weights)
        self.target, self.truth, self.width = labels.target, labels.codes, labels.target.width
        self.slots, self.amounts = np.empty_like(self.truth), np.empty((len(weights), 1))
        self.bindings = {"WIDTH": 2 if self.width == 2 else 0}

    def _sort_keys(self) -> list[Floats]:
        return []

    def _add_up(self, rows: Codes, spans: Ints, snap: bool) -> Totals:
        count = len(spans)
        totals = Totals(np.zeros((count, self.width)), np.empty(count), np.empty(count, np.bool_))
        tally_classes(
            rows, spans, self.truth, self.weights, snap, self.slots, self.amounts, *totals
        )
        return totals

    def add_up(self, rows: Codes, spans: Ints) -> Totals:
        return self._add_up(rows, spans, self.fractional)

    def is_steady(self, packed: bool) -> bool:
        return not (self.fractional or (packed and self.width > _FEW_CLASSES))

    def pack(self, spans: Ints, sums: Floats) -> Floats:
        if self.width <= _FEW_CLASSES:
            return sums
        packed = np.zeros_like(sums)
        pack_classes(spans, sums, self.slots, np.empty(self.width, np.uint32), packed)
        return packed

    def leaves(self, rows: Codes, spans: Ints) -> Leaves:
        count = len(spans)
        return Leaves.constant(
            self._add_up(rows, spans, False).sums, np.zeros(count), np.empty((count, 0))
        )


class ShareTally(ClassTally):
    """A row's weight is shared among the classes by its probabilities."""

    holds_moments = False
    inlines = False  # Most of an explanation's time is the predictor's.

    def __init__(self, labels: Labels, weights: Floats) -> None:
        super().__init__(labels, weights)
        assert labels.shares is not None
        self.shares, self.table = labels.shares, labels.shares * weights[:, None]
        self.amounts, self.bindings["INDEXED"] = np.empty_like(self.table), False

    def _sort_keys(self) -> list[Floats]:
        return list(self.shares.T[1:])

    def _add_up(self, rows: Codes, spans: Ints, snap: bool) -> Totals:
        sums, mixed = np.empty((len(spans), self.width)), np.empty(len(spans), np.bool_)
        tally_vectors(rows, spans, self.table, np.full(self.width, snap), self.amounts, sums)
        differing(rows, spans, self.shares, mixed)
        return Totals(sums, sums.sum(axis=1), mixed)

    def add_up(self, rows: Codes, spans: Ints) -> Totals:
        return self._add_up(rows, spans, True)

    def is_steady(self, packed: bool) -> bool:
        return False

    def pack(self, spans: Ints, sums: Floats) -> Floats:
        return sums

    def memberships(self, rows: Codes) -> Floats:
        return self.shares[rows]

    def doubts(self, rows: Ints, chosen: Ints) -> Floats:
        return 1 - self.shares[rows, chosen]


class MomentTally(Tally):
    """The sums are the weight, the squared distance from the node's mean, and the distances."""

    def __init__(self, responses: Responses, weights: Floats) -> None:
        super().__init__(weights)
        self.target, self.width = responses.target, responses.target.width + 2
        self.truth = responses.values
        # Scaling by a power of two is exact, and keeps the squares in range.
        values = responses.values * (weights > 0)[:, None]
        self.exponent = int(np.frexp(abs(values).max())[1])
        self.values, self.loss_exponent = np.ldexp(values, -self.exponent), 2 * self.exponent
        self.slots, self.amounts = np.empty(0, np.uint32), np.empty((len(weights), self.width))
        self.bindings = {"WIDTH": 3 if self.width == 3 else 0} | MOMENTS

    def _sort_keys(self) -> list[Floats]:
        return list(self.values.T)

    def _add_up(self, rows: Codes, spans: Ints, snap: bool) -> tuple[Totals, Floats]:
        count = len(spans)
        sums, parts = np.zeros((count, self.width)), np.empty((2, count, self.width - 2))
        mixed = np.empty(count, np.bool_)
        tally_moments(
            rows, spans, self.values, self.weights, snap, self.amounts, sums, parts, mixed
        )
        return Totals(sums, sums[:, 0], mixed), parts

    def add_up(self, rows: Codes, spans: Ints) -> Totals:
        return self._add_up(rows, spans, self.fractional)[0]

    def as_scanned(self, values: Floats, means: Floats) -> Floats:
        return np.ldexp(values - means, -self.exponent)

    def leaves(self, rows: Codes, spans: Ints) -> Leaves:
        totals, parts = self._add_up(rows, spans, False)
        np.sqrt(parts[1], out=parts[1])
        np.ldexp(parts, self.exponent, out=parts)
        pure = ~totals.mixed  # Scaling may have lost a value far below the largest.
        parts[0, pure] = self.truth[rows[spans[pure, 0]]]
        parts += 0.0  # No negative zeros.
        return Leaves.constant(parts[0], totals.weight.copy(), parts[1])


class MedianTally(MomentTally):
    """Its leaves are medians. Spans that are still to be split hold their rows in target order."""

    def rows(self, settled: bool = True) -> Codes:
        return super().rows()

    def parted(self, rows: Codes, spans: Ints, taken: Codes) -> Floats:
        """The median of each span's branch 0, and the absolute error over all its branches."""
        found, work = np.empty((2, len(spans))), np.empty((3, len(self.weights) + 1))
        absolute.medians(rows, spans, taken, self.values[:, 0], self.weights, work, *found)
        return found

    def medians(self, rows: Codes, spans: Ints) -> Floats:
        """As `parted`, for whole spans whose rows may be in any order."""
        sizes = spans[:, 1] - spans[:, 0]
        members, ends = rows[ranges(spans[:, 0], sizes)], sizes.cumsum()
        values, owners = self.values[members, 0], np.arange(len(spans)).repeat(sizes)
        if ((values[1:] < values[:-1]) & (owners[1:] == owners[:-1])).any():
            members = members[np.lexsort((values, owners))]
        return self.parted(members, np.column_stack([ends - sizes, ends]), np.zeros_like(members))

    def leaves(self, rows: Codes, spans: Ints) -> Leaves:
        means = super().leaves(rows, spans)
        medians = np.ldexp(self.medians(rows, spans)[0], self.exponent)[:, None] + 0.0
        return Leaves.constant(
            np.where(means.spread > 0, medians, means.values), means.weight, means.spread
        )


class RawTally(MomentTally):
    """The sums are the weight, and the weighted sums of `second` and of `first`.

    `first` is the target times 2 to the power `scale`.
    """

    holds_moments = False

    def __init__(
        self, responses: Responses, weights: Floats, first: Floats, second: Floats, scale: int
    ) -> None:
        super().__init__(responses, weights)
        self.scale, self.loss_exponent = scale, 0
        self.table = np.column_stack([weights, weights * second, weights * first])
        self.snaps = np.array([self.fractional, False, first.min() >= 0])

    def add_up(self, rows: Codes, spans: Ints) -> Totals:
        totals = super().add_up(rows, spans)
        tally_vectors(rows, spans, self.table, self.snaps, self.amounts, totals.sums)
        return totals

    def as_scanned(self, values: Floats, means: Floats) -> Floats:
        return np.ldexp(values, self.scale)


class SteadyTally(Tally):
    """As `MomentTally` for one number, but about zero, and rounded once for the whole tree."""

    width = 3

    def __init__(self, responses: Responses, weights: Floats, ridge: float) -> None:
        super().__init__(weights)
        self.target, self.truth, self.ridge = responses.target, responses.values, ridge
        self.table, self.amounts = np.empty((2, len(weights), 3))
        self.exponent = lay_out_moments(weights, self.truth, self.table)
        self.loss_exponent, self.holds_means = 2 * self.exponent, ridge == 0
        self.slots, self.bindings = np.empty(0, np.uint32), {"WIDTH": 3} | MOMENTS

    def _sort_keys(self) -> list[Floats]:
        return []

    def is_steady(self, packed: bool) -> bool:
        return True

    def add_up(self, rows: Codes, spans: Ints) -> Totals:
        sums, mixed = np.empty((len(spans), 3)), np.empty(len(spans), np.bool_)
        tally_lines(rows, spans, self.table, self.truth, self.amounts, sums, mixed)
        return Totals(sums, sums[:, 0], mixed)

    def as_scanned(self, values: Floats, means: Floats) -> Floats:
        return np.ldexp(values, -self.exponent)

    def leaves(self, rows: Codes, spans: Ints) -> Leaves:
        weight, squares, pull = self.add_up(rows, spans).sums.T.copy()
        spread = np.sqrt((squares / weight - (pull / weight) ** 2).clip(0))
        values, spread = (
            np.ldexp([pull / (weight + self.ridge), spread], self.exponent)[:, :, None] + 0.0
        )
        return Leaves.constant(values, weight, spread)
