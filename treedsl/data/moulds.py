"""The way back: made-up rows, in the container, column order and types of the user's table."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from treedsl.data.containers import open_table
from treedsl.data.sequences import EXACT_WHOLE, is_pandas
from treedsl.data.table import Table
from treedsl.data.values import Kind, is_missing
from treedsl.kernels.arrays import Floats

_Cast: TypeAlias = Callable[[Floats], Any]


class Mould:
    """A `free` column can take new numbers. Any other takes only values that `table` has."""

    def __init__(self, X: Any, table: Table) -> None:
        self.X, self.table, self.found = X, table, open_table(X)
        self.free = np.zeros(self.found.width, np.bool_)
        self._casts: list[tuple[int, _Cast]] = []  # In the order of X's columns.
        for own, name in enumerate(self.found.names or table.schema.names):
            j, column = table.schema.places[name], self.found.column(own)
            values = table.columns[j]
            self.free[j] = (
                table.schema.features[j].kind is Kind.NUMBER
                and not ((abs(values) > EXACT_WHOLE) & np.isfinite(values)).any()
                and _holds_plain_numbers(column)
            )
            self._casts.append((j, _imitator(column) if self.free[j] else _picker(column, values)))

    def cast(self, values: Floats) -> Any:
        """`values` is [row, feature]."""
        X, found = self.X, self.found
        if type(X) is np.ndarray and found.matrix is not None and self.free.all():
            return values.astype(X.dtype)
        columns = [cast(values[:, j]) for j, cast in self._casts]
        if isinstance(X, np.ndarray):
            every = np.arange(len(values))
            made = X[every * 0]
            for own, column in enumerate(columns):
                made[X.dtype.names[own] if X.dtype.names else (every, own)] = column
            return made
        if isinstance(X, Mapping):
            return dict(zip(X, columns, strict=True))
        if isinstance(X, list | tuple):
            return _sequence_like(X, map(self._row, zip(*columns, strict=True)))
        if is_pandas(X, "DataFrame"):
            return sys.modules["pandas"].concat(columns, axis=1).set_axis(X.columns, axis=1)
        if found.names is None:
            return np.column_stack(columns)

        import narwhals

        is_batch = type(X).__name__ == "RecordBatch"
        library = sys.modules["pyarrow"] if is_batch else narwhals.get_native_namespace(X)
        named = dict(zip(found.names, columns, strict=True))
        frame: Any = narwhals.from_dict(named, backend=library).to_native()
        return frame.combine_chunks().to_batches()[0] if is_batch else frame

    @functools.cached_property
    def _row(self) -> Callable[[tuple[Any, ...]], Any]:
        first = self.X[0]
        if isinstance(first, Mapping):
            keys = list(dict.fromkeys(key for row in self.X for key in row))
            return lambda values: dict(zip(keys, values, strict=True))
        if isinstance(first, np.ndarray):
            dtype = np.result_type(*{np.asarray(row).dtype for row in self.X})
            return functools.partial(np.array, dtype=dtype)
        return getattr(first, "_make", None) or functools.partial(_sequence_like, first)


def _sequence_like(example: Any, values: Any) -> Any:
    return tuple(values) if isinstance(example, tuple) else list(values)


def _series(column: Any) -> Any:
    import narwhals

    return narwhals.from_native(column, series_only=True, pass_through=True)


def _holds_plain_numbers(column: Any) -> bool:
    if isinstance(column, np.ma.MaskedArray):
        return False
    if isinstance(column, np.ndarray) or type(column).__module__.startswith("pandas"):
        if column.dtype != object:
            return column.dtype.kind in "iuf"
    elif type(column).__module__.startswith("pyarrow"):
        types = sys.modules["pyarrow"].types
        return bool(types.is_floating(column.type) or types.is_integer(column.type))
    elif hasattr(dtype := getattr(_series(column), "dtype", None), "is_float"):
        return bool(dtype.is_float() or dtype.is_integer())  # type: ignore[union-attr]
    return all(isinstance(x, int | float | np.number) or is_missing(x) for x in _examples(column))


def _examples(column: Any) -> list[Any]:
    return list({type(value): value for value in column}.values())


def _picker(column: Any, own: Floats) -> _Cast:
    """Finds each value among the column's `own`, and takes the original that it stands for."""
    distinct, firsts = np.unique(own, return_index=True)

    def pick(values: Floats) -> Any:
        rows = firsts[distinct.searchsorted(values)]
        if is_pandas(column, "Series"):
            return column.take(rows).reset_index(drop=True)
        if hasattr(column, "take"):
            return column.take(rows)
        if hasattr(column, "dtype"):
            return column[rows]
        return _sequence_like(column, (column[row] for row in rows.tolist()))

    return pick


def _imitator(column: Any) -> _Cast:
    """Gives any numbers the type of the column."""
    library = type(column).__module__.partition(".")[0]
    if library == "pyarrow":
        arrow = sys.modules["pyarrow"]
        wrap = arrow.chunked_array if isinstance(column, arrow.ChunkedArray) else lambda x: x[0]
        gaps = column.null_count > 0
        return lambda values: wrap([arrow.array(values, from_pandas=gaps).cast(column.type)])
    if not hasattr(column, "dtype"):
        objects = _objects(column)
        return lambda values: _sequence_like(column, objects(values))
    if isinstance(column, np.ndarray) or library == "pandas":
        given: _Cast = _objects(column) if column.dtype == object else np.array
        if isinstance(column, np.ndarray):
            return lambda values: np.array(given(values), column.dtype)
        pandas = sys.modules["pandas"]
        if not is_pandas(column, "Series", "Index"):
            return lambda values: pandas.array(given(values), dtype=column.dtype)
        make = pandas.Series if is_pandas(column, "Series") else pandas.Index
        return lambda values: make(given(values), dtype=column.dtype, name=column.name)

    import narwhals

    series = _series(column)

    def imitate(values: Floats) -> Any:
        made = narwhals.new_series(series.name, values, backend=series.implementation)
        made = (made.fill_nan(None) if series.null_count() else made).cast(series.dtype)
        return made if series is column else made.to_native()

    return imitate


def _objects(column: Any) -> _Cast:
    gap = next(filter(is_missing, _examples(column)), np.nan)
    whole = all(isinstance(value, int | np.integer) or is_missing(value) for value in column)
    return lambda values: [gap if x != x else int(x) if whole else x for x in values.tolist()]
