"""Writes splits as steps, checking each against its column, or inferring the column from it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Feature, Schema, distinct_names, position_names
from treedsl.data.values import CODED, TEMPORAL, Kind, Value, all_text, kind_of, level, to_float
from treedsl.errors import TreeDSLError, brief, listing, suggestion
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Floats, Ints

_NUMBER = Kind.NUMBER
SUMMABLE = TEMPORAL | {Kind.NUMBER, Kind.BOOLEAN}
_COMPARABLE = TEMPORAL | {Kind.NUMBER, Kind.ORDERED}


class ColumnError(TreeDSLError):
    """A test does not fit the column `name`. If that is not declared, `undeclared` is its kind."""

    def __init__(self, message: str, name: str = "", undeclared: Kind | None = None) -> None:
        super().__init__(message)
        self.name, self.undeclared = name, undeclared


@attrs.define
class Column:
    name: str
    number: int
    kind: Kind
    codes: dict[Value, int]
    declared: bool


class Writer:
    """With `features`, tests must fit them; without, the tests define them."""

    def __init__(self, features: Iterable[Feature] | None = None) -> None:
        self.closed = features is not None
        self.columns: dict[str, Column] = {}
        self.numbers: list[float] = []
        self.customs: list[Any] = []
        self.recodes = True
        declared = tuple(features or ())
        distinct_names(feature.name for feature in declared)
        for number, feature in enumerate(declared):
            if feature.kind is Kind.ORDERED and not feature.levels:
                raise TreeDSLError(f"the ordered column {feature.name!r} needs its levels")
            levels = feature.levels if feature.kind is Kind.ORDERED else ()
            codes = {value: code for code, value in enumerate(levels)}
            self.columns[feature.name] = Column(feature.name, number, feature.kind, codes, True)

    @classmethod
    def of_schema(cls, schema: Schema) -> "Writer":
        """One whose steps run as they are on tables of this schema, with no `finish`."""
        writer = cls(schema.features)
        writer.recodes = False
        for column, feature in zip(writer.columns.values(), schema.features, strict=True):
            column.codes = {value: code for code, value in enumerate(feature.levels)}
        return writer

    def steps(self) -> Floats:
        return np.array(self.numbers, np.float64).reshape(-1, 3)

    def step(self, op: int, arg: float, number: float) -> None:
        self.numbers += (op, arg, number)

    def column(self, name: str, example: Value | None = None) -> Column:
        column = self.columns.get(name)
        if column is None:
            if self.closed:
                raise ColumnError(
                    f"the column {brief(name)} is not among the tree's features."
                    + suggestion(name, self.columns),
                    name,
                    Kind.ANY if example is None else kind_of(example),
                )
            column = self.columns[name] = Column(name, len(self.columns), Kind.ANY, {}, False)
        if not column.declared and column.kind is Kind.ANY and example is not None:
            column.kind = kind_of(example)
        return column

    def comparison(self, op: int, level_op: int, name: str, bound: Value) -> None:
        column = self.column(name, bound)
        if column.kind is _NUMBER and type(bound) is float:  # Most tests of a large tree.
            self.numbers += (op, column.number, bound)
            return
        if column.kind not in _COMPARABLE:
            raise ColumnError(
                f"the {column.kind} column {name!r} has no order, so it cannot be compared with "
                f"{brief(bound)}. Use an `in` test, or declare the column as ordered",
                name,
            )
        op = level_op if column.kind is Kind.ORDERED else op
        self.step(op, column.number, self.number(column, bound))

    def term(self, name: str, coefficient: float) -> None:
        column = self.column(name, coefficient)
        if column.kind not in SUMMABLE:
            raise ColumnError(f"a sum takes numbers, but {name!r} is a {column.kind} column", name)
        self.step(ops.TERM, column.number, coefficient)

    def lookup(self, op: int, name: str, branches: Mapping[Value, int]) -> None:
        column = self.column(name, next(iter(branches), None))
        self.step(op, column.number, len(branches))
        values: list[Any] = list(branches)
        if column.kind is Kind.CATEGORY and values and all_text(values):
            self.number(column, values[0])  # If one fits, all do.
            numbers: Any = [column.codes.setdefault(value, len(column.codes)) for value in values]
        else:
            numbers = [self.number(column, value) for value in values]
        # A category's codes are not final yet, but they will follow the order of its values.
        keys = values if column.kind is Kind.CATEGORY and self.recodes else numbers
        for i in sorted(range(len(keys)), key=keys.__getitem__):
            self.numbers += (ops.VALUE, branches[values[i]], numbers[i])

    def number(self, column: Column, value: Value) -> float:
        kind = kind_of(value)
        if column.kind in CODED:
            fits = kind is kind_of(next(iter(column.codes), value))
            fits &= kind in (Kind.CATEGORY, Kind.NUMBER)
        else:
            fits = kind is column.kind
        if not fits:
            holds = f", with values such as {listing(column.codes, 1)}" * bool(column.codes)
            raise ColumnError(
                f"{column.name!r} is a {column.kind} column{holds}, so it cannot be tested against "
                f"{brief(value)}",
                column.name,
            )
        if column.kind is Kind.CATEGORY:
            return column.codes.setdefault(level(value), len(column.codes))
        if column.kind is Kind.ORDERED:
            if value not in column.codes:
                raise TreeDSLError(
                    f"{brief(value)} is not a level of {column.name!r}, whose levels are "
                    f"{listing(column.codes)}."
                    + suggestion(str(value), (x for x in column.codes if isinstance(x, str)))
                )
            return column.codes[value]
        number = to_float(value)
        if kind is Kind.NUMBER and number != value:
            raise TreeDSLError(
                f"float64 cannot hold {brief(value)} exactly. Write {number!r}, or declare "
                f"{column.name!r} as a category"
            )
        return number

    def finish(self, by_position: bool) -> tuple[Schema, Floats]:
        """The features in their proper order, and the steps renumbered to match."""
        columns = list(self.columns.values())
        if not by_position:
            columns.sort(key=lambda column: column.name)
        elif tuple(self.columns) != position_names(len(columns)):
            raise TreeDSLError("features matched by position must be x0, x1, ... in that order")
        steps = self.steps()
        names_column = steps[:, ops.OP] <= ops.TERM
        renumbered = np.argsort([column.number for column in columns])
        steps[names_column, ops.ARG] = renumbered[steps[names_column, ops.ARG].astype(np.int64)]
        features = (Feature(column.name, column.kind, column.codes) for column in columns)
        return settle_levels(Schema(tuple(features), by_position), steps), steps


def settle_levels(schema: Schema, steps: Floats) -> Schema:
    """Keep only the levels of each category that `steps` name, sorted; recode `steps` in place.

    The text of a tree holds no others, and equal trees must have equal steps.
    """
    if Kind.CATEGORY not in schema.kinds:
        return schema
    features = list(schema.features)
    for column, at in level_steps(schema, steps):
        feature, codes = features[column], steps[at, ops.NUMBER].astype(np.int64)
        levels: Any = feature.levels
        named = sorted(np.bincount(codes).nonzero()[0].tolist(), key=levels.__getitem__)
        recode = np.empty(len(levels))
        recode[named] = np.arange(len(named))
        steps[at, ops.NUMBER] = recode[codes]
        features[column] = Feature(feature.name, feature.kind, [levels[c] for c in named])
    return Schema(tuple(features), schema.by_position)


def level_steps(schema: Schema, steps: Floats) -> Iterator[tuple[int, Ints]]:
    """Each category's column, and the steps that hold one of its levels."""
    is_value = steps[:, ops.OP] == ops.VALUE
    heads = np.maximum.accumulate(np.where(is_value, 0, np.arange(len(steps))))
    values = is_value.nonzero()[0]
    owners = steps[heads[values], ops.ARG]
    order = owners.argsort()
    edges = owners[order].searchsorted(np.arange(len(schema.features) + 1))
    for column, feature in enumerate(schema.features):
        if feature.kind is Kind.CATEGORY:
            yield column, values[order[edges[column] : edges[column + 1]]]
