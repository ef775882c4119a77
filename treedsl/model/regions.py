"""Which values can reach a node.

The constants that some splits mention cut each column into cells, such as "between 2 and 3",
"exactly 3", "any other level" and "missing". Cells are numbered in order, a set of them is the
edges of its runs, and a region is a set for each column.

Where a test ties columns together, a region errs on the large side.
"""

import bisect
import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from treedsl.data.schema import Feature
from treedsl.data.values import CODED, Kind
from treedsl.model.splits import Above, And, AtLeast, AtMost, Case, In, Missing, Not, Or, Split, Sum

Subject: TypeAlias = str | Sum
Runs: TypeAlias = list[int]  # [2, 4, 7, 8] is the cells 2, 3 and 7. Never changed in place.
Region: TypeAlias = dict[Subject, Runs]  # A subject that is absent can have any value.

MISSING = 0  # Then come any other level, or whatever is below the first constant, and so on up.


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


def members(runs: Runs) -> set[int]:
    return {cell for i in range(0, len(runs), 2) for cell in range(runs[i], runs[i + 1])}


def _runs(cells: Iterable[int]) -> Runs:
    starts = set(cells)
    return sorted(starts ^ {cell + 1 for cell in starts})


def _both(a: Runs, b: Runs) -> Runs:
    few, many = (a, b) if len(a) <= len(b) else (b, a)
    edges: Runs = []
    for start, end in zip(few[::2], few[1::2], strict=True):
        first, last = bisect.bisect_right(many, start), bisect.bisect_left(many, end)
        edges += [start] * (first % 2)
        edges += many[first:last]
        edges += [end] * (last % 2)
    return edges


def _in_at_least(needed: int, sets: Iterable[Runs]) -> Runs:
    steps: dict[int, int] = collections.defaultdict(int)
    for runs in sets:
        for edge, step in zip(runs, itertools.cycle((1, -1))):
            steps[edge] += step
    edges: Runs = []
    count = 0
    for edge in sorted(steps):
        count += steps[edge]
        if (count >= needed) != len(edges) % 2:
            edges.append(edge)
    return edges


class Cells:
    def __init__(self, features: Sequence[Feature], splits: Iterable[Split]) -> None:
        mentioned: dict[Subject, set[Any]] = collections.defaultdict(set)
        for atom in (atom for split in splits for atom in atoms(split)):
            mentioned[atom.feature].update(_constants(atom))
        declared: dict[Subject, Feature] = {feature.name: feature for feature in features}
        self._cell: dict[Subject, dict[Any, int]] = {}  # Of each constant.
        self._comparable: dict[Subject, range] = {}  # Reaches to the last cell.
        for subject, constants in mentioned.items():
            feature = declared.get(subject) or Feature("")
            values: Any = feature.levels if feature.kind is Kind.ORDERED else sorted(constants)
            values = (False, True) if feature.kind is Kind.BOOLEAN else values
            *cells, end = itertools.accumulate(1 + gap for gap in _gaps(feature.kind, values))
            self._cell[subject] = dict(zip(values, cells, strict=True))
            self._comparable[subject] = range(1 + (feature.kind is Kind.ORDERED), end)

    def enter(self, split: Split, branch: int, region: Region) -> Region | None:
        """The sets of `region` that taking `branch` narrows, or None if no row can take it."""
        match split:
            case Case(subject, groups, otherwise, missing):
                negated = branch == otherwise
                listed = groups[:branch] + groups[branch + 1 :] if negated else [groups[branch]]
                cells = [self._cell[subject][value] for group in listed for value in group]
                runs = _runs(cells + [MISSING] * ((branch == missing) != negated))
                return self._narrow(region, subject, runs, negated)
            case Not(test):
                return self.enter(test, 1 - branch, region)
            case And(tests) | Or(tests) | AtLeast(_, tests):
                needed = {And: len(tests), Or: 1}.get(type(split)) or split.count  # type: ignore[union-attr]
                return self._several(
                    tests, len(tests) + 1 - needed if branch else needed, branch, region
                )
            case AtMost(column, bound) | Above(column, bound):
                span, edge = self._comparable[column], self._cell[column][bound] + 1
                runs = [span.start, edge] if type(split) is AtMost else [edge, span.stop]
                return self._narrow(region, column, runs * (runs[0] < runs[1]), branch == 1)
            case In(subject, values):
                runs = _runs(self._cell[subject][value] for value in values)
                return self._narrow(region, subject, runs, branch == 1)
            case Missing(subject):
                return self._narrow(region, subject, _runs([MISSING]), branch == 1)
        return {}

    def _narrow(self, region: Region, subject: Subject, runs: Runs, negated: bool) -> Region | None:
        if negated:
            runs = sorted({0, self._comparable[subject].stop}.symmetric_difference(runs))
        left = _both(region[subject], runs) if subject in region else runs
        return {subject: left} if left else None

    def _several(
        self, tests: Sequence[Split], needed: int, branch: int, region: Region
    ) -> Region | None:
        """Where at least `needed` of the tests take `branch`."""
        entered = (self.enter(test, branch, region) for test in tests)
        options = [option for option in entered if option is not None]
        spare = len(options) - needed
        if spare < 0:
            return None
        by_subject: dict[Subject, list[Runs]] = collections.defaultdict(list)
        for option in options:
            for subject, runs in option.items():
                by_subject[subject].append(runs)
        narrowed = {
            subject: _in_at_least(len(sets) - spare, sets)
            for subject, sets in by_subject.items()
            if len(sets) > spare
        }
        return narrowed if all(narrowed.values()) else None


def _gaps(kind: Kind, values: Sequence[Any]) -> list[bool]:
    """Whether any value lies below the first constant, between each pair, and above the last."""
    if kind in CODED or kind is Kind.BOOLEAN:
        return [kind in CODED] + [False] * len(values)
    if kind is not Kind.NUMBER or not values:
        return [True] * (len(values) + 1)
    between = (math.nextafter(a, math.inf) < b for a, b in itertools.pairwise(values))
    return [values[0] > -math.inf, *between, values[-1] < math.inf]
