"""Which values can reach a node.

The constants that some splits mention cut each column into cells, such as "between 2 and 3",
"exactly 3", "any other level" and "missing". A set of cells is the bits of an integer, and a region
is a set for each column. Where a test ties columns together, a region errs on the large side.
"""

import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from treedsl.data.schema import Feature
from treedsl.data.values import CODED, Kind
from treedsl.model.splits import Above, And, AtLeast, AtMost, Case, In, Missing, Not, Or, Split, Sum

Subject: TypeAlias = str | Sum
Region: TypeAlias = dict[Subject, int]  # A subject that is absent can have any value.

MISSING, _OTHER = 1, 2  # Then the cell of the i-th constant, and the cell above it, for each i.


def atoms(split: Split) -> Iterator[Any]:
    """The parts of a split that each look at one column, or one sum."""
    if isinstance(split, Not | And | Or | AtLeast):
        for test in split.tests:
            yield from atoms(test)
    elif isinstance(split, AtMost | Above | In | Missing | Case):
        yield split


def _constants(atom: Split) -> Iterable[Any]:
    match atom:
        case AtMost() | Above():
            return (atom.threshold,)
        case In():
            return atom.values
        case Case():
            return (value for group in atom.groups for value in group)
    return ()


class Cells:
    def __init__(self, features: Sequence[Feature], splits: Iterable[Split]) -> None:
        mentioned: dict[Subject, set[Any]] = collections.defaultdict(set)
        for atom in (atom for split in splits for atom in atoms(split)):
            mentioned[atom.feature].update(_constants(atom))
        declared: dict[Subject, Feature] = {feature.name: feature for feature in features}
        self._bit: dict[Subject, dict[Any, int]] = {}
        self._all: dict[Subject, int] = {}
        self._comparable: dict[Subject, int] = {}
        for subject, constants in mentioned.items():
            feature = declared.get(subject, Feature(""))
            values: Any = feature.levels if feature.kind is Kind.ORDERED else sorted(constants)
            values = (False, True) if feature.kind is Kind.BOOLEAN else values
            self._bit[subject] = {value: 2 * i + 2 for i, value in enumerate(values)}
            # As binary digits from the lowest: missing, other, then each constant and its gap.
            digits = "1" + "1".join("01"[there] for there in _gaps(feature.kind, values))
            self._all[subject] = int(digits[::-1], 2)
            unordered = MISSING | _OTHER * (feature.kind is Kind.ORDERED)
            self._comparable[subject] = self._all[subject] & ~unordered

    def of(self, subject: Subject, region: Region) -> int:
        return region.get(subject, self._all[subject])

    def enter(self, split: Split, branch: int, region: Region) -> Region | None:
        """The part of `region` that takes `branch`, or None if there is none."""
        if isinstance(split, Case):
            cells = self._listed(split.feature, split.groups[branch])
            if branch == split.otherwise:
                cells |= ~(self._listed(split.feature, _constants(split)) | MISSING)
            return self._narrow(region, split.feature, cells | MISSING * (branch == split.missing))
        match split:
            case Not(test):
                return self.enter(test, 1 - branch, region)
            case And(tests) | Or(tests) | AtLeast(_, tests):
                needed = {And: len(tests), Or: 1}.get(type(split)) or split.count  # type: ignore[union-attr]
                return self._several(
                    tests, len(tests) + 1 - needed if branch else needed, branch, region
                )
            case AtMost(subject, bound) | Above(subject, bound):
                up_to = (2 << self._bit[subject][bound]) - 1
                cells = self._comparable[subject] & (up_to if type(split) is AtMost else ~up_to)
            case In(subject, values):
                cells = self._listed(subject, values)
            case Missing(subject):
                cells = MISSING
            case _:
                return region
        return self._narrow(region, subject, ~cells if branch else cells)

    def _listed(self, subject: Subject, values: Iterable[Any]) -> int:
        return sum(1 << self._bit[subject][value] for value in values)

    def _narrow(self, region: Region, subject: Subject, cells: int) -> Region | None:
        left = self.of(subject, region) & cells
        return {**region, subject: left} if left else None

    def _several(
        self, tests: Sequence[Split], needed: int, branch: int, region: Region
    ) -> Region | None:
        """Where at least `needed` of the tests take `branch`."""
        entered = (self.enter(test, branch, region) for test in tests)
        options = [option for option in entered if option is not None]
        if len(options) < needed:
            return None
        narrowed = dict(region)
        for subject in {subject for option in options for subject in option}:
            counted = [-1] + [0] * needed  # The cells that are in at least 0, 1, ... options.
            for option in options:
                for count in range(needed, 0, -1):
                    counted[count] |= counted[count - 1] & self.of(subject, option)
            if not counted[-1]:
                return None
            narrowed[subject] = counted[-1]
        return narrowed


def _gaps(kind: Kind, values: Sequence[Any]) -> list[bool]:
    """Whether any value lies below the first constant, between each pair, and above the last."""
    if kind in CODED or kind is Kind.BOOLEAN:
        return [kind in CODED] + [False] * len(values)
    if kind is not Kind.NUMBER or not values:
        return [True] * (len(values) + 1)
    between = (math.nextafter(a, math.inf) < b for a, b in itertools.pairwise(values))
    return [values[0] > -math.inf, *between, values[-1] < math.inf]
