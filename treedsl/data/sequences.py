"""Reads one column of any library into a NumPy array, or into codes and their values."""

import collections
import datetime as dt
import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treedsl.data.values import all_text, common_kind, is_missing
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.ranks import rank_values

EXACT_WHOLE = 2**53  # float64 holds every whole number below this.
_WORTH_DEDUPLICATING = 2_000
_FITS_FLOAT64 = (float, np.float32, np.float16, type(None))


class Coded(NamedTuple):
    codes: NDArray[np.integer[Any]]  # -1 is missing.
    values: list[Any]
    categorical: bool = False  # The user declared it so, whatever the values are.
    ordered: bool = False
    merged: bool = False  # Some values differed by less than Python's own types can hold.


# An array holds numbers, booleans, datetime64 or timedelta64, with NaN or NaT for missing.
Raw: TypeAlias = NDArray[Any] | Coded


def is_pandas(value: object, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas) and any(isinstance(value, getattr(pandas, name)) for name in classes)


def is_single(value: object) -> bool:
    """Whether this is one value, and not a collection of them."""
    if isinstance(value, np.ndarray):
        return value.ndim == 0
    return isinstance(value, str | bytes) or not isinstance(value, Iterable)


def length(raw: Raw) -> int:
    return len(raw.codes if isinstance(raw, Coded) else raw)


def read_sequence(column: Any) -> Raw:
    if isinstance(column, list | tuple):
        return _from_objects(column)
    if isinstance(column, np.ndarray):
        return _from_array(column)
    if _is_float_series(column):
        return _from_array(column.to_numpy())
    if is_pandas(column, "Series"):
        return _from_pandas(column)
    if is_single(column) or isinstance(column, Mapping | Set):
        raise TreeDSLError(f"expected a sequence with a value for each row; got {brief(column)}")
    if is_pandas(column, "Index", "Categorical") or type(column).__module__.startswith("pandas"):
        return _from_pandas(sys.modules["pandas"].Series(column))
    if type(column).__module__.startswith("pyarrow"):
        return _from_arrow(column)
    return _from_other(column)


def _is_float_series(column: Any) -> bool:
    """Of polars or Arrow. On a small frame, going through narwhals takes longer than predicting."""
    match type(column).__module__.partition(".")[0], type(column).__name__:
        case "polars", "Series":
            return bool(column.dtype.is_float())
        case "pyarrow", "ChunkedArray":
            return bool(sys.modules["pyarrow"].types.is_floating(column.type))
    return False


def _from_other(column: Any) -> Raw:
    import narwhals

    series = narwhals.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, narwhals.Series):
        return _from_narwhals(series)
    if hasattr(column, "__array__"):
        return _from_array(np.asarray(column))
    return _from_objects(list(column))


def coded(raw: Raw) -> Coded:
    if isinstance(raw, Coded):
        return raw
    values = np.unique(raw)
    values = values[values == values]
    codes = values.searchsorted(raw)
    if raw.dtype.kind in "fmM":
        codes[raw != raw] = -1
    return Coded(codes, list(values) if raw.dtype.kind in "mM" else values.tolist())


def _from_array(array: NDArray[Any]) -> Raw:
    if array.ndim != 1:
        raise TreeDSLError(f"expected one value for each row; got an array of shape {array.shape}")
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        if array.dtype.kind not in "mM":
            return _from_objects(array.tolist())
        array = np.where(np.ma.getmaskarray(array), np.array("NaT", array.dtype), array)
    array = np.asarray(array)
    if array.dtype.kind == "m" and np.datetime_data(array.dtype)[0] in ("Y", "M"):
        raise TreeDSLError("years and months have no fixed length. Give durations in days")
    if array.dtype.kind in "biufmM":
        return array
    if array.dtype.kind != "O" or len(array) < _WORTH_DEDUPLICATING:
        return _from_objects(array.tolist())
    # Equal strings are mostly one object, and their addresses are far quicker to compare.
    addresses = np.frombuffer(array.tobytes(), np.uintp)
    if len(set(addresses[:_WORTH_DEDUPLICATING].tolist())) > 0.9 * _WORTH_DEDUPLICATING:
        return _from_objects(array.tolist())
    codes, count = rank_values(addresses.astype(np.float64))
    examples = np.empty(count, np.intp)
    examples[codes] = np.arange(len(codes))
    raw = _from_objects(array[examples].tolist())
    return raw._replace(codes=raw.codes.take(codes)) if isinstance(raw, Coded) else raw.take(codes)


def _from_objects(values: Sequence[Any]) -> Raw:
    if values and type(values[0]) is str:  # Only text equals text, so no type can be lost.
        return _numbered(values)
    types = set(map(type, values))
    whole = {kind for kind in types if kind is int or _is_numpy_integer(kind)}
    if all(issubclass(kind, _FITS_FLOAT64) for kind in types - whole):
        try:
            dtype: Any = np.int64 if types == whole else np.float64
            numbers: NDArray[Any] = np.fromiter(values, dtype, len(values))
            if types == whole or not whole or not (abs(numbers) >= EXACT_WHOLE).any():
                return numbers
        except OverflowError:
            pass
    if len(types) > 1:  # This must come first, since a dict would merge 1 and True.
        common_kind(value for value in values if not is_missing(value))
    if any(issubclass(kind, dt.datetime) for kind in types):
        values = list(map(_unambiguous, values))
    return _numbered(values)


def _numbered(values: Sequence[Any]) -> Coded:
    index: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(index.__getitem__, values), np.intp, len(values))
    except TypeError:
        common_kind(value for value in values if not is_missing(value))
        raise
    if all_text(index):
        return Coded(codes, list(index))
    known = np.array([not is_missing(value) for value in index])
    present = list(itertools.compress(index, known))
    common_kind(present)
    return Coded(np.where(known, known.cumsum() - 1, -1).take(codes), present)


def _unambiguous(time: Any) -> Any:
    """Within one zone, Python takes the two hours around a clock change to be equal."""
    repeated = getattr(time, "fold", 0) == 1 and time.tzinfo
    return time.astimezone(dt.UTC) if repeated else time


def _is_numpy_integer(kind: type) -> bool:
    return kind is not np.timedelta64 and issubclass(kind, np.integer)


def _from_pandas(series: Any) -> Raw:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_array(series.values)
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(series.array.__arrow_array__())
    if dtype.name == "category":
        values = series.array.categories
        if values.dtype.name.startswith("interval"):  # As made by `cut`.
            values = values.astype(str)
        return Coded(series.array.codes, values.tolist(), True, bool(dtype.ordered))
    if getattr(dtype, "tz", None):
        return _from_array(series.array.tz_convert(None).to_numpy())
    if dtype.kind in "iuf" and not (series.abs() >= EXACT_WHOLE).any():
        whole = dtype.kind != "f" and not series.hasnans
        return _from_array(series.to_numpy(np.int64) if whole else _floats(series))
    if dtype.type is str and getattr(dtype, "storage", None) != "python":
        codes, values = series.array.factorize()
        return Coded(codes, values.tolist())
    return _from_array(series.to_numpy(object))


def _floats(series: Any) -> Any:
    return series.to_numpy(np.float64, na_value=np.nan)


def _from_arrow(column: Any) -> Raw:
    arrow = sys.modules["pyarrow"]
    if not isinstance(column, arrow.ChunkedArray):
        column = arrow.table({"": column})[""]
    if not arrow.types.is_dictionary(column.type):
        return _from_other(column)
    # Each chunk has its own dictionary, which may hold a missing value, or one value twice.
    index: dict[Any, int] = {}
    codes = [np.empty(0, np.intp)]
    for chunk in column.chunks:
        entries = [*chunk.dictionary.to_pylist(), None]
        recode = [-1 if is_missing(x) else index.setdefault(x, len(index)) for x in entries]
        codes.append(np.take(recode, chunk.indices.cast("int64").fill_null(-1).to_numpy()))
    return Coded(np.concatenate(codes), list(index), True, column.type.ordered)


def _from_narwhals(series: Any) -> Raw:
    import narwhals as nw

    dtype = series.dtype
    if isinstance(dtype, nw.Int128 | nw.UInt128):  # NumPy has no such types.
        return _from_objects(series.to_list())
    if dtype.is_float() or (dtype.is_integer() and not series.null_count()):
        return _from_array(series.to_numpy())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        ordered = dtype == nw.Enum
        text = series.cast(nw.String)
        values = list(dtype.categories) if ordered else text.unique().drop_nulls().to_list()
        if not values:
            return Coded(np.full(len(series), -1), values)
        numbered = text.replace_strict(values, list(range(len(values))), return_dtype=nw.Int32)
        return Coded(numbered.fill_null(-1).to_numpy(), values, dtype != nw.String, ordered)
    if dtype == nw.Time:
        raw = coded(_from_objects(series.to_list()))
        return raw._replace(merged=len(raw.values) < series.drop_nulls().n_unique())
    if dtype == nw.Datetime and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Boolean, nw.Date, nw.Datetime, nw.Duration):
        return _from_array(series.to_numpy())
    if dtype.is_integer() and not (abs(numbers := series.to_numpy()) >= EXACT_WHOLE).any():
        return _from_array(numbers)
    return _from_objects(series.to_list())
