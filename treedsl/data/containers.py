"""Finds the columns of whatever holds a table."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treedsl.data.schema import distinct_names
from treedsl.data.sequences import is_pandas, is_single
from treedsl.errors import TreeDSLError, brief

_TABLES = "a 2-D array, a list of rows, a dict of columns, or a pandas, polars or Arrow frame"


class Container(NamedTuple):
    names: tuple[str, ...] | None  # None for bare arrays and lists of rows.
    n_rows: int
    width: int
    column: Callable[[int], Any]
    matrix: NDArray[Any] | None = None  # All of it, if it is one array of plain numbers.


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Say what an error raised inside is about."""
    try:
        yield
    except TreeDSLError as error:
        raise TreeDSLError(f"{subject}: {str(error).rstrip('.')}.") from None


def is_record(table: object) -> bool:
    return isinstance(table, Mapping) and all(map(is_single, table.values()))


def is_table(value: Any) -> bool:
    """Whether this has columns, and is not a single one."""
    if isinstance(value, list | tuple):
        return bool(value) and not is_single(value[0])
    return isinstance(value, Mapping) or len(getattr(value, "shape", ())) == 2


def open_table(table: Any, name: str = "X") -> Container:
    if isinstance(table, np.ndarray):
        return _from_array(table, name)
    if isinstance(table, Mapping):
        return _from_columns(table, name)
    if isinstance(table, list | tuple):
        return _from_rows(table, name)
    if is_pandas(table, "DataFrame"):
        return _from_pandas(table)
    if is_pandas(table, "Series"):
        raise TreeDSLError(
            f"{name} is a flat Series, so it could be one row or one column. "
            f"Pass {name}.to_dict() for one row, or {name}.to_frame() for one column."
        )
    if hasattr(table, "toarray"):
        raise TreeDSLError(f"{name} is a sparse matrix. Pass {name}.toarray().")

    import narwhals

    if type(table).__name__ == "RecordBatch":
        table = __import__("pyarrow").table(table)
    _names(getattr(table, "column_names", ()))  # Arrow allows duplicates, which narwhals refuses.
    frame = narwhals.from_native(table, pass_through=True)
    if isinstance(frame, narwhals.DataFrame):
        names, native = frame.columns, frame.to_native()
        return Container(_names(names), len(frame), len(names), lambda j: native[names[j]])
    if isinstance(frame, narwhals.LazyFrame):
        raise TreeDSLError(f"{name} is a lazy frame. Collect it first.")
    if hasattr(table, "__array__"):
        return _from_array(np.asarray(table), name)
    raise TreeDSLError(f"{name} must be {_TABLES}; got {brief(table)}.")


def _names(labels: Any) -> tuple[str, ...]:
    return distinct_names(label if isinstance(label, str) else str(label) for label in labels)


def _flat(name: str) -> TreeDSLError:
    return TreeDSLError(
        f"{name} is flat, so it could be one row or one column. "
        f"Pass [{name}] for one row, or [[x] for x in {name}] for one column."
    )


def _from_array(array: NDArray[Any], name: str) -> Container:
    if array.dtype.names and array.ndim == 1:
        return _from_columns({field: array[field] for field in array.dtype.names}, name)
    if array.ndim == 1:
        raise _flat(name)
    if array.ndim != 2:
        raise TreeDSLError(f"{name} must have rows and columns; got shape {array.shape}.")
    masked = type(array) is not np.ndarray and np.ma.is_masked(array)
    array = array if masked else np.asarray(array)
    matrix = array if array.dtype.kind in "iuf" and not masked else None
    return Container(None, len(array), array.shape[1], lambda j: array[:, j], matrix)


def _from_pandas(frame: Any) -> Container:
    labels = frame.columns.tolist()
    return Container(_names(labels), len(frame), len(labels), lambda j: frame[labels[j]])


def _from_columns(table: Mapping[Any, Any], name: str) -> Container:
    names = _names(table)
    if is_record(table):
        values = list(table.values())
        return Container(names, 1, len(names), lambda j: [values[j]])
    columns = list(table.values())
    for label, column in zip(names, columns, strict=True):
        if is_single(column) or not hasattr(column, "__len__"):
            raise TreeDSLError(
                f"{name} mixes columns with {label!r}, which is {brief(column)}. "
                "Give a list for every column, or a single value for every column."
            )
        if len(column) != len(columns[0]):
            raise TreeDSLError(
                f"the columns of {name} differ in length: {names[0]!r} has {len(columns[0])} "
                f"values and {label!r} has {len(column)}."
            )
    return Container(names, len(columns[0]), len(names), columns.__getitem__)


def _from_rows(rows: Sequence[Any], name: str) -> Container:
    if not rows:
        raise TreeDSLError(f"{name} has no rows.")
    examples = list(dict(zip(map(type, rows), rows, strict=True)).values())
    if all(isinstance(row, Mapping) for row in examples):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        return Container(
            _names(keys), len(rows), len(keys), lambda j: [row.get(keys[j]) for row in rows]
        )
    if all(map(is_single, examples)):
        raise _flat(name)
    for row in examples:
        if isinstance(row, Set):
            raise TreeDSLError(f"a row of {name} is a set, which has no order. Use a list.")
        if is_single(row) or isinstance(row, Mapping) or not hasattr(row, "__len__"):
            raise TreeDSLError(f"the rows of {name} are ragged: one of them is {brief(row)}.")
    width = len(rows[0])
    if len(set(map(len, rows))) > 1:
        odd = next(i for i, row in enumerate(rows) if len(row) != width)
        raise TreeDSLError(
            f"the rows of {name} are ragged: row 0 has {width} values and row {odd} has "
            f"{len(rows[odd])}. Use None for a missing value."
        )
    cells = functools.cache(lambda: list(itertools.chain.from_iterable(rows)))
    return Container(None, len(rows), width, lambda j: cells()[j::width])
