"""The way back: made-up rows, in the container, column order and types of the user's table."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from treedsl.data.containers import open_table
from treedsl.data.sequences import EXACT_WHOLE, is_pandas
from treedsl.data.table import Table
from treedsl.data.values import Kind, is_missing
from treedsl.kernels.arrays import Floats, Ints


class Mould:
    """A `free` column can take new numbers. Any other takes only values that `table` has."""

    def __init__(self, X: Any, table: Table) -> None:
        self.X, self.table, self.found = X, table, open_table(X)
        names = self.found.names or table.schema.names
        self.places = [table.schema.places[name] for name in names]
        self.free = np.zeros(len(names), np.bool_)
        for own, j in enumerate(self.places):
            values = table.columns[j]
            self.free[j] = (
                table.schema.features[j].kind is Kind.NUMBER
                and not ((abs(values) > EXACT_WHOLE) & np.isfinite(values)).any()
                and (self.found.matrix is not None or _holds_plain_numbers(self.found.column(own)))
            )
        self._examples: dict[int, tuple[Floats, Ints]] = {}

    def cast(self, values: Floats) -> Any:
        """`values` is [row, feature]."""
        X, found = self.X, self.found
        if isinstance(X, np.ndarray) and found.matrix is not None and self.free.all():
            return values.astype(X.dtype)
        columns = [
            self._column(found.column(own), j, values[:, j]) for own, j in enumerate(self.places)
        ]
        if isinstance(X, np.ndarray):
            made = np.empty((len(values), *X.shape[1:]), X.dtype)
            for key, column in zip(X.dtype.names or range(found.width), columns, strict=True):
                made[key if X.dtype.names else (slice(None), key)] = column
            return made
        if isinstance(X, Mapping):
            return dict(zip(X, columns, strict=True))
        if isinstance(X, list | tuple):
            if not isinstance(X[0], Mapping):
                return [list(row) for row in zip(*columns, strict=True)]
            keys = list(dict.fromkeys(key for row in X for key in row))
            return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
        if is_pandas(X, "DataFrame"):
            return sys.modules["pandas"].concat(columns, axis=1).set_axis(X.columns, axis=1)
        if found.names is None:
            return np.column_stack(columns)

        import narwhals

        return narwhals.from_dict(dict(zip(found.names, columns, strict=True))).to_native()

    def _column(self, original: Any, j: int, values: Floats) -> Any:
        if self.free[j]:
            return _like(original, values)
        if j not in self._examples:
            self._examples[j] = np.unique(self.table.columns[j], return_index=True)
        distinct, rows = self._examples[j]
        return _take(original, rows[distinct.searchsorted(values)])


def _series(column: Any) -> Any:
    import narwhals

    return narwhals.from_native(column, series_only=True, pass_through=True)


def _holds_plain_numbers(column: Any) -> bool:
    if isinstance(column, np.ndarray) or is_pandas(column, "Series"):
        if column.dtype != object:
            return column.dtype.kind in "iuf"
    elif hasattr(dtype := getattr(_series(column), "dtype", None), "is_float"):
        return bool(dtype.is_float() or dtype.is_integer())  # type: ignore[union-attr]
    return all(isinstance(x, int | float | np.number) or is_missing(x) for x in column)


def _take(column: Any, rows: Ints) -> Any:
    if is_pandas(column, "Series"):
        return column.take(rows).reset_index(drop=True)
    if isinstance(column, list | tuple | range):
        return [column[row] for row in rows.tolist()]
    return column.take(rows) if hasattr(column, "take") else column[rows]


def _like(column: Any, values: Floats) -> Any:
    if is_pandas(column, "Series"):
        given = _objects(column, values) if column.dtype == object else values
        return type(column)(
            given, name=column.name, dtype=object if given is not values else None
        ).astype(column.dtype)
    if isinstance(column, np.ndarray):
        return np.array(
            _objects(column, values) if column.dtype == object else values, column.dtype
        )
    if isinstance(column, list | tuple | range):
        return _objects(column, values)

    import narwhals

    series = _series(column)
    if not isinstance(series, narwhals.Series):  # An Arrow array.
        return sys.modules["pyarrow"].array(values, from_pandas=True).cast(column.type)
    made = narwhals.new_series(series.name, values, backend=series.implementation)
    made = (made.fill_nan(None) if series.null_count() else made).cast(series.dtype)
    return made if series is column else made.to_native()


def _objects(column: Any, values: Floats) -> list[Any]:
    examples = {type(value): value for value in column}.values()
    gap = next((value for value in examples if is_missing(value)), np.nan)
    whole = all(isinstance(value, int | np.integer) or is_missing(value) for value in examples)
    return [gap if x != x else int(x) if whole and x.is_integer() else x for x in values.tolist()]
