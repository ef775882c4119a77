"""Reads what is to be predicted, and the weight of each row."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from treedsl.data.columns import floats, refuse_merging, value_kind
from treedsl.data.containers import blaming, is_table, open_table
from treedsl.data.schema import Classes, Numbers
from treedsl.data.sequences import Coded, Raw, coded, length, read_sequence
from treedsl.data.values import Kind, plain
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Codes, Floats, Rebuilt, owned

_REGRESS = (
    "To regress, use a regression criterion, as in td.cart(by=td.variance()). "
    "To classify, pass the labels as text or a categorical"
)
_MOST_WHOLE_LABELS = 100
_FEW_WHOLE_LABELS = 20
_LEAST_WEIGHT = np.finfo(np.float64).tiny


@attrs.frozen(eq=False)
class Labels(Rebuilt):
    target: Classes
    codes: Codes = attrs.field(converter=owned)
    shares: Floats | None = None  # [row, class]: soft targets, of which `codes` are the greatest


@attrs.frozen(eq=False)
class Responses(Rebuilt):
    target: Numbers
    values: Floats = attrs.field(converter=owned)  # [row, part]


@attrs.define(eq=False, slots=False)
class Targets:
    """`y`, read in whichever way a criterion asks for, once."""

    y: Any
    n_rows: int

    @functools.cached_property
    def labels(self) -> Labels:
        return read_labels(self.y, self.n_rows)

    @functools.cached_property
    def responses(self) -> Responses:
        return read_responses(self.y, self.n_rows)


def _columns(y: Any, n_rows: int) -> tuple[tuple[str, ...] | None, list[Raw]]:
    """The names, if it has them, and the columns of `y`."""
    if is_table(y):
        found = open_table(y, "y")
        names, columns = found.names, list(map(found.column, range(found.width)))
        if not columns:
            raise TreeDSLError("y has no columns.")
    else:
        name = getattr(y, "name", None)
        names, columns = None if name is None or name == "" else (str(name),), [y]
    with blaming("y"):
        raws = list(map(read_sequence, columns))
    _check_length("y", raws[0], n_rows)
    return names, raws


def _check_length(name: str, raw: Raw, n_rows: int) -> None:
    if length(raw) != n_rows:
        raise TreeDSLError(
            f"X has {n_rows} rows but {name} has {length(raw)}. They must have the same length."
        )


def read_labels(y: Any, n_rows: int, known: Sequence[Any] = ()) -> Labels:
    """Numbers that look like a regression target are refused, unless they are `known` labels."""
    names, raws = _columns(y, n_rows)
    if len(raws) > 1:
        raise TreeDSLError(
            f"y has {len(raws)} columns, but a classifier takes one label for each row. "
            "For a vector of numbers, use a regression criterion: td.cart(by=td.variance())."
        )
    with blaming("y"):
        raw = coded(raws[0])
        if raw.codes.min() < 0:
            raise TreeDSLError(
                f"the label of row {raw.codes.argmin()} is missing. Drop such rows, or label them"
            )
        seen = np.bincount(raw.codes).nonzero()[0]
        values = [plain(raw.values[code]) for code in seen.tolist()]
        if not raw.categorical and value_kind(raw) is Kind.NUMBER:
            _refuse_quantities(sorted(set(values).difference(known)), n_rows)
        target = Classes(names[0] if names else "y", values)
    index = {label: code for code, label in enumerate(target.labels)}
    recode = np.zeros(len(raw.values), np.uint32)
    recode[seen] = [index[value] for value in values]  # type: ignore[index]
    return Labels(target, recode.take(raw.codes))


def _refuse_quantities(values: list[Any], n_rows: int) -> None:
    for value in values:
        if isinstance(value, float) and not value.is_integer():
            raise TreeDSLError(f"{value!r} is not a whole number, so not a class label. {_REGRESS}")
    if len(values) > _MOST_WHOLE_LABELS or len(values) > max(_FEW_WHOLE_LABELS, n_rows / 4):
        raise TreeDSLError(
            f"{len(values)} different numbers in {n_rows} rows look like a quantity, "
            f"not class labels. {_REGRESS}"
        )


def read_responses(y: Any, n_rows: int) -> Responses:
    names, raws = _columns(y, n_rows)
    values = np.empty((n_rows, len(raws)))
    with blaming("y"):
        for part, raw in enumerate(raws):
            values[:, part] = _numbers(raw, "To classify, use a criterion such as td.gini()")
            refuse_merging(raw, values[:, part])
    if not is_table(y):
        return Responses(Numbers(names[0] if names else "y"), values)
    parts = names or tuple(f"y{part}" for part in range(len(raws)))
    return Responses(Numbers(parts), values)


def read_matching(y: Any, n_rows: int, target: Numbers) -> Responses:
    """Responses for a model's target. The parts of a vector are matched by name, if they can be."""
    found = read_responses(y, n_rows)
    if found.target.width != target.width:
        raise TreeDSLError(
            f"y has {found.target.width} columns, but the model predicts {target.width}."
        )
    values = found.values
    if target.width > 1 and set(found.target.name) == set(target.name):
        values = values.take([found.target.name.index(name) for name in target.name], axis=1)
    return Responses(target, values)


def _numbers(raw: Raw, fix: str) -> Floats:
    if value_kind(raw) not in (Kind.NUMBER, Kind.BOOLEAN, None):
        example = raw.values[0] if isinstance(raw, Coded) else raw[0]
        raise TreeDSLError(f"expected numbers; got {brief(example)}. {fix}")
    values = floats(raw)
    finite = np.isfinite(values)
    if not finite.all():
        row = finite.argmin()
        fault = "missing (NaN)" if np.isnan(values[row]) else "infinite"
        raise TreeDSLError(f"row {row} is {fault}. Drop such rows, or give them a finite value")
    return values


def read_weights(weights: Any, n_rows: int) -> Floats:
    if weights is None:
        return np.ones(n_rows)
    with blaming("weights"):
        raw = read_sequence(weights)
        values = np.array(_numbers(raw, "Give each row a number, 0 or more"))
    _check_length("weights", raw, n_rows)
    with blaming("weights"), np.errstate(over="ignore"):
        if values.min() < 0:
            raise TreeDSLError(f"row {values.argmin()} is negative. Weights must be 0 or more")
        if not values.any():
            raise TreeDSLError("all are zero, which leaves no rows. Some must be positive")
        if values.sum() > 1e300:
            raise TreeDSLError("their sum is above 1e300. Divide them all by one number")
        if ((values > 0) & (values < _LEAST_WEIGHT)).any():
            raise TreeDSLError("some are positive but below 2.3e-308. Scale them up, or use 0")
    return values
