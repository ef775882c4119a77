"""A table of float64 columns that kernels read where they lie."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import attrs
import numpy as np
from numpy.typing import NDArray

from treedsl.data.columns import conform, decode, describe, may_merge, spell
from treedsl.data.containers import Container, blaming, is_record, open_table
from treedsl.data.schema import Feature, Schema, position_names
from treedsl.data.sequences import read_sequence
from treedsl.data.values import CODED, Kind
from treedsl.errors import TreeDSLError, listing, suggestion
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.steps import UNSEEN

MOST_ROWS = 2**31 - 1
_NUMBERS = frozenset({Kind.NUMBER})


@attrs.frozen(eq=False)
class Table:
    schema: Schema
    n_rows: int
    columns: Sequence[Floats] | Floats  # These keep alive the memory that `layout` points to.
    layout: Ints  # [column, 2]: address and stride
    spelt: dict[int, NDArray[Any]] = attrs.Factory(dict)  # Columns for which codes will not do.

    @classmethod
    def of_columns(cls, schema: Schema, n_rows: int, columns: Sequence[Floats]) -> "Table":
        # An address is slow to get, and a model's unused columns are all one array.
        columns = list(columns)
        distinct = {id(column): column for column in columns}
        places = {key: (column.ctypes.data, column.strides[0]) for key, column in distinct.items()}
        layout = [places[id(column)] for column in columns]
        return cls(schema, n_rows, columns, np.array(layout, np.int64).reshape(-1, 2))

    @classmethod
    def of_matrix(cls, schema: Schema, matrix: Any) -> "Table":
        matrix = matrix.astype(np.float64, copy=False)
        layout = np.empty((matrix.shape[1], 2), np.int64)
        layout[:, 0] = np.arange(len(layout)) * matrix.strides[1] + matrix.ctypes.data
        layout[:, 1] = matrix.strides[0]
        return cls(schema, len(matrix), matrix.T, layout)

    def take(self, rows: Ints) -> "Table":
        return Table.of_columns(self.schema, len(rows), [column[rows] for column in self.columns])

    def by_column(self) -> "Table":
        """With each column's values side by side, which is worth a copy if they are read often."""
        if (self.layout[:, 1] == 8).all():
            return self
        return Table.of_matrix(self.schema, np.array(self.columns, order="C").T)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in another process."""
        return Table.of_columns, (
            self.schema,
            self.n_rows,
            list(map(np.ascontiguousarray, self.columns)),
        )


class Rows(Mapping[str, NDArray[Any]]):
    """Some rows of a table by column name, for users' own code. Each column is a fresh copy."""

    def __init__(
        self, table: Table, rows: NDArray[Any], names: Iterable[str] | None = None
    ) -> None:
        self._table, self._rows = table, rows
        self._names = table.schema.places if names is None else dict.fromkeys(names)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._names:
            raise KeyError(f"{name!r} is not among the columns {listing(self._names)}")
        table, j = self._table, self._table.schema.places[name]
        if j in table.spelt:
            return table.spelt[j].take(self._rows)
        return decode(table.schema.features[j], table.columns[j][self._rows])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def read_table(X: Any) -> Table:
    """Read training data, deciding each column's kind."""
    found = open_table(X)
    if found.n_rows == 0 or found.width == 0:
        raise TreeDSLError(f"X has no {'rows' if found.width else 'columns'}.")
    if is_record(X):
        raise TreeDSLError("X is a single record. To fit, give a list of values for each column.")
    if found.n_rows > MOST_ROWS:
        raise TreeDSLError(f"X has {found.n_rows:,} rows; at most {MOST_ROWS:,} can be fitted.")
    if found.matrix is not None and not may_merge(found.matrix):
        return Table.of_matrix(_numeric_schema(found.width), found.matrix)
    names = found.names or position_names(found.width)
    order = sorted(range(found.width), key=names.__getitem__) if found.names else range(found.width)
    described = []
    for j in order:
        with blaming(f"column {names[j]!r}"):
            described.append(describe(names[j], read_sequence(found.column(j))))
    features, columns = zip(*described, strict=True)
    return Table.of_columns(Schema(features, found.names is None), found.n_rows, columns)


@functools.lru_cache(maxsize=8)
def _numeric_schema(width: int) -> Schema:
    return Schema(tuple(map(Feature, position_names(width))), by_position=True)


def read_like(schema: Schema, used: Sequence[int], X: Any, spelt: Iterable[int] = ()) -> Table:
    """Read the `used` columns of new data as a model's schema describes them.

    Those in `spelt` will be shown to users' own code, so they keep their unseen levels.
    """
    found = open_table(X)
    if found.names is None:
        _check_positions(schema, used, found)
        if found.matrix is not None and schema.kinds == _NUMBERS:
            return Table.of_matrix(schema, found.matrix)
    places = {name: j for j, name in enumerate(found.names or schema.names)}
    absent = [schema.names[j] for j in used if schema.names[j] not in places]
    if absent:
        hint = suggestion(absent[0], places)
        if schema.by_position:
            hint = " The model was fitted on a bare array, so pass one, as with X.to_numpy()."
        raise TreeDSLError(f"X lacks the columns {listing(absent)}, which the model uses.{hint}")
    columns = [_unused(found.n_rows)] * len(schema.features)
    for j in used:
        feature = schema.features[j]
        with blaming(f"column {feature.name!r}"):
            columns[j] = conform(read_sequence(found.column(places[feature.name])), feature)
    table = Table.of_columns(schema, found.n_rows, columns)
    for j in spelt:
        if (feature := schema.features[j]).kind in CODED or feature.kind is Kind.ANY:
            table.spelt[j] = spell(read_sequence(found.column(places[feature.name])), feature)
    return table


class Reader(Protocol):
    @property
    def schema(self) -> Schema: ...
    @property
    def custom_columns(self) -> list[int]: ...


def recoded(table: Table, model: Reader) -> Table:
    """A table in the terms of a model that knows only some of its levels."""
    schema = model.schema
    if Kind.CATEGORY not in schema.kinds:
        return table
    columns, spelt = list(table.columns), dict(table.spelt)
    for j, (own, known) in enumerate(zip(table.schema.features, schema.features, strict=True)):
        if own.kind is Kind.CATEGORY:
            if j in model.custom_columns and j not in spelt:
                spelt[j] = decode(own, columns[j])
            recode = np.full(len(own.levels) + 2, UNSEEN)
            recode[[own.codes[level] for level in known.levels]] = range(len(known.levels))
            recode[-2] = np.nan
            columns[j] = recode[np.fmax(columns[j], -2).astype(np.intp)]
    return attrs.evolve(Table.of_columns(schema, table.n_rows, columns), spelt=spelt)


def _unused(n_rows: int) -> Floats:
    return np.ndarray(n_rows, np.float64, np.array([np.nan]), strides=(0,))


def _check_positions(schema: Schema, used: Sequence[int], found: Container) -> None:
    if schema.by_position and found.width != len(schema.features):
        raise TreeDSLError(
            f"X has {found.width} columns, but the model was fitted on {len(schema.features)}."
        )
    if used and not schema.by_position:
        raise TreeDSLError(
            f"X has no column names, but the model's features are named: {listing(schema.names)}. "
            "Pass a frame, or name the array's columns with dict(zip(names, X.T))."
        )
