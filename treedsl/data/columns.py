"""Turns a column into float64: numbers as they are, times as microseconds, categories as codes."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treedsl.data.schema import Feature
from treedsl.data.sequences import EXACT_WHOLE, Coded, Raw, coded, length
from treedsl.data.values import (
    CODED,
    EARLIEST,
    LATEST,
    TEMPORAL,
    Kind,
    common_kind,
    exact_number,
    levels_of,
    to_float,
)
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Floats
from treedsl.kernels.steps import UNSEEN

_ARRAY_KINDS = {"b": Kind.BOOLEAN, "M": Kind.TIME, "m": Kind.DURATION}
_COARSE_UNITS = ("Y", "M", "W", "D", "h", "m", "s")
_HOLDS = {
    Kind.NUMBER: "numbers",
    Kind.BOOLEAN: "booleans",
    Kind.CATEGORY: "text",
    Kind.TIME: "dates",
    Kind.CLOCK: "times of day",
    Kind.DURATION: "durations",
}


def value_kind(raw: Raw) -> Kind | None:
    if isinstance(raw, Coded):
        return common_kind(raw.values)
    return _ARRAY_KINDS.get(raw.dtype.kind, Kind.NUMBER)


def describe(name: str, raw: Raw) -> tuple[Feature, Floats]:
    """A training column's feature, and its values."""
    kind = value_kind(raw) or Kind.NUMBER
    if isinstance(raw, Coded) and kind is not Kind.BOOLEAN and raw.values:
        if raw.categorical and kind in TEMPORAL:
            raw = raw._replace(categorical=False)
        if raw.categorical or kind is Kind.CATEGORY:
            if raw.ordered:
                feature = Feature(name, Kind.ORDERED, raw.values)
            else:
                feature = Feature(name, Kind.CATEGORY, sorted(raw.values))
            return feature, _codes(raw, feature)
    values = floats(raw)
    refuse_merging(raw, values)
    if kind in TEMPORAL and ((values < EARLIEST) | (values > LATEST)).any():
        raise TreeDSLError("a time is outside the years 1 to 9999. Make it missing, or clip it")
    return Feature(name, kind), values


def conform(raw: Raw, feature: Feature) -> Floats:
    """A column's values, in the terms of a model's feature."""
    found = value_kind(raw)
    if found is feature.kind is Kind.NUMBER:
        return floats(raw)
    if feature.kind is Kind.ANY or (feature.kind in CODED and not feature.levels):
        return np.where(coded(raw).codes < 0, np.nan, UNSEEN)
    expected = common_kind(feature.levels[:1]) or feature.kind
    if found is expected:
        return _codes(coded(raw), feature) if feature.kind in CODED else floats(raw)
    raw = coded(raw)
    present = raw.codes[raw.codes >= 0]
    if len(present) == 0:
        return np.full(length(raw), np.nan)
    if {found, feature.kind} == {Kind.NUMBER, Kind.BOOLEAN} and set(raw.values) <= {0, 1}:
        return floats(raw)
    assert found is not None
    raise TreeDSLError(
        f"the model expects {_HOLDS[expected]}, but it holds {_HOLDS[found]}, such as "
        f"{brief(raw.values[present[0]])}. Convert it to the type that it had in training"
    )


def floats(raw: Raw) -> Floats:
    if isinstance(raw, Coded):
        return np.array([*map(to_float, raw.values), np.nan]).take(raw.codes)
    if raw.dtype.kind in "mM":
        unit, _ = np.datetime_data(raw.dtype)
        # Coarser units go through seconds, where a far-off date cannot overflow.
        unit, scale = ("s", 1e6) if unit in _COARSE_UNITS else ("us", 1.0)
        ticks = raw.astype(f"{raw.dtype.kind}8[{unit}]").view(np.int64)
        return np.where(np.isnat(raw), np.nan, ticks * scale)
    return raw.astype(np.float64, copy=False)


def decode(feature: Feature, values: Floats) -> NDArray[Any]:
    """A column as plain Python code expects it: floats, NumPy times, or objects with None."""
    if feature.kind is Kind.NUMBER:
        return values
    gaps = np.isnan(values)
    whole = np.where(gaps, -1, values).astype(np.int64)
    if feature.kind in TEMPORAL:
        whole[gaps] = np.iinfo(np.int64).min  # NaT.
        return whole.view("M8[us]" if feature.kind is Kind.TIME else "m8[us]")
    levels = (False, True) if feature.kind is Kind.BOOLEAN else feature.levels
    return np.array([*levels, None], object)[whole]


def spell(raw: Raw, feature: Feature) -> NDArray[Any]:
    """As `decode`, for new data, whose levels the model may not know."""
    if feature.kind is Kind.ANY:
        return decode(*describe(feature.name, raw))
    raw = coded(raw)
    return np.asarray(np.array([*levels_of(raw.values), None], object)[raw.codes])


def _codes(raw: Coded, feature: Feature) -> Floats:
    table = map(feature.codes.get, levels_of(raw.values), itertools.repeat(UNSEEN))
    return np.array([*table, np.nan]).take(raw.codes)


def may_merge(array: NDArray[Any]) -> bool:
    if array.dtype.kind in "iu" and array.size:
        return array.itemsize == 8 and max(int(array.max()), -int(array.min())) > EXACT_WHOLE
    return array.itemsize > 8 or array.dtype.kind in "mM"


def refuse_merging(raw: Raw, values: Floats) -> None:
    """Values that differ must still differ as float64."""
    if isinstance(raw, Coded):
        before = len(set(map(exact_number, raw.values))) + raw.merged
        after = len(set(map(to_float, raw.values)))
    elif may_merge(raw):
        present = values == values
        before, after = _count_distinct(raw[present]), _count_distinct(values[present])
    else:
        return
    if after < before:
        fix = "Subtract an offset, round them, or pass them as text"
        if value_kind(raw) in TEMPORAL:
            fix = "Times are kept as microseconds: round them first"
        raise TreeDSLError(f"some values differ by too little for float64 to tell apart. {fix}")


def _count_distinct(values: NDArray[Any]) -> int:
    ordered = np.sort(values.view(np.int64) if values.dtype.kind in "mM" else values)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1]))
