"""The splits of a tree as flat programs, and the way back from programs to values."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.data.values import CODED, Value, from_float
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Floats, Ints, Rebuilt, frozen, ranges
from treedsl.model.splits import (
    Above,
    And,
    AtLeast,
    AtMost,
    Case,
    CustomSplit,
    In,
    Missing,
    Not,
    Or,
    Split,
    Sum,
)


def array_field() -> Any:
    """A read-only array that compares and hashes by its bytes."""
    return attrs.field(converter=frozen, eq=np.ndarray.tobytes)


@attrs.frozen
class Programs(Rebuilt):
    """Split i is `steps[offsets[i]:offsets[i + 1]]`."""

    steps: Floats = array_field()
    offsets: Ints = array_field()
    customs: tuple[CustomSplit, ...] = ()  # In the order of their steps.

    def splits(self, features: Sequence[Feature]) -> list[Split]:
        steps = zip(*self.steps.T.tolist(), strict=True)
        lengths = np.diff(self.offsets).tolist()
        return [_read(_next(steps, length), features, self.customs) for length in lengths]

    def columns(self) -> list[int]:
        named = self.steps[self.steps[:, ops.OP] <= ops.TERM, ops.ARG]
        return np.bincount(named.astype(np.int64)).nonzero()[0].tolist()


def gather(steps: Floats, spans: Ints, customs: Sequence[CustomSplit] = ()) -> tuple[Any, ...]:
    """The fields of the programs `steps[first:last]`, for each pair in `spans`."""
    lengths = spans[:, 1] - spans[:, 0]
    offsets = np.zeros(len(spans) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    steps = steps.take(ranges(spans[:, 0], lengths), axis=0)
    if customs:
        at = (steps[:, ops.OP] == ops.CUSTOM).nonzero()[0]
        customs = [customs[int(number)] for number in steps[at, ops.ARG]]
        steps[at, ops.ARG] = np.arange(len(at))
    return steps, offsets, tuple(customs)


def _value(number: float, feature: Feature) -> Value:
    if feature.kind in CODED:
        return feature.levels[int(number)]
    return from_float(number, feature.kind)


def _read(
    steps: Iterator[tuple[Any, ...]], features: Sequence[Feature], customs: Sequence[Split]
) -> Split:
    stack: list[Any] = []
    for op, float_arg, number in steps:
        arg = int(float_arg)
        if op <= ops.LEVEL_AT_MOST:
            comparison = Above if op == ops.ABOVE else AtMost
            stack.append(comparison(features[arg].name, _value(number, features[arg])))
        elif op == ops.MISSING:
            stack.append(Missing(features[arg].name))
        elif op <= ops.CASE:
            feature = features[arg]
            entries = [(int(i), _value(n, feature)) for _, i, n in _next(steps, number)]
            if op == ops.IN:
                stack.append(In(feature.name, [value for _, value in entries]))
            else:
                _, otherwise, missing = map(int, next(steps))
                stack.append(_case(feature.name, entries, otherwise, missing))
        elif op <= ops.SUM_ABOVE:
            terms = [(factor, features[int(j)].name) for _, j, factor in _next(steps, arg)]
            stack.append((Above if op == ops.SUM_ABOVE else AtMost)(Sum(terms), number))
        elif op == ops.CUSTOM:
            stack.append(customs[arg])
        else:
            tests, stack[-arg:] = stack[-arg:], []
            if op == ops.AT_LEAST:
                stack.append(AtLeast(int(number), *tests))
            else:
                stack.append({ops.NOT: Not, ops.ALL: And, ops.ANY: Or}[op](*tests))
    return stack[0]  # type: ignore[no-any-return]


def _next(steps: Iterator[tuple[Any, ...]], count: float) -> Iterator[tuple[Any, ...]]:
    return itertools.islice(steps, int(count))


def _case(name: str, entries: list[tuple[int, Value]], otherwise: int, missing: int) -> Case:
    count = 1 + max(otherwise, missing, *(branch for branch, _ in entries))
    groups: list[list[Value]] = [[] for _ in range(count)]
    for branch, value in entries:
        groups[branch].append(value)
    return Case(name, groups, otherwise, missing)
