"""Reads a column's cells as one kind of value. DuckDB and NumPy do all the work on cells."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from treedsl.cli.messages import option
from treedsl.cli.sheet import SPACES, Column, Sheet, literal, trimmed
from treedsl.data.values import Kind
from treedsl.errors import TreeDSLError

_WORTH_PROBING = 5_000  # Rows. Fewer take less time to read than a query takes to plan.
_GAPS = "('', 'na', 'n/a', '#n/a', 'nan', 'null')"
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([T ].*)?"
_CLOCK = r"([01]?\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?"
_DECLARED = {
    Kind.NUMBER: "TINYINT SMALLINT INTEGER BIGINT HUGEINT FLOAT DOUBLE DECIMAL",
    Kind.BOOLEAN: "BOOLEAN",
    Kind.TIME: "DATE TIMESTAMP TIMESTAMPTZ",
    Kind.CLOCK: "TIME",
    Kind.DURATION: "INTERVAL",
    Kind.CATEGORY: "VARCHAR UUID",
}
SPELLINGS = {
    Kind.NUMBER: "a plain number",
    Kind.BOOLEAN: "true or false",
    Kind.TIME: "a date such as 2024-01-31 or 2024-01-31 13:45",
    Kind.CLOCK: "a time of day such as 13:45",
    Kind.DURATION: "a duration such as 01:30:00 or 2 days",
}


def is_gap(text: str) -> str:
    return f"lower({trimmed(text)}) IN {_GAPS}"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({trimmed(text)}, {literal(pattern)})"


def declared_kind(column: Column) -> Kind | None:
    """The kind that a Parquet column's type stands for."""
    if column.type is None:
        return None
    word = column.type.replace("(", " ").replace("_", " ").split()[0]
    for kind, types in _DECLARED.items():
        if {word, word.removeprefix("U")} & set(types.split()) and "[" not in column.type:
            return kind
    raise TreeDSLError(
        f"column {column.name!r} is of type {column.type}, which a tree cannot test. "
        f"Leave it out with {option('--drop', column.name)}."
    )


def _parsed(column: Column, kind: Kind, decimal: str) -> str:
    """SQL for a cell as a number, or as microseconds. It is NULL if the cell is no such value."""
    text, bare = column.text, trimmed(column.text)
    if declared_kind(column) is kind:
        if column.type == "TIMESTAMPTZ_NS":  # epoch_us takes every other type of time.
            return _ticks(f"{column.sql}::TIMESTAMPTZ")
        return (
            f"{column.sql}::DOUBLE" if kind in (Kind.NUMBER, Kind.BOOLEAN) else _ticks(column.sql)
        )
    match kind:
        case Kind.NUMBER:
            # Swapping the marks makes a thousands point fail, as a thousands comma does.
            text = text if decimal == "." else f"translate({text}, ',.', '.,')"
            # DuckDB would read the code 2024_01 as 202401.
            return f"CASE WHEN NOT contains({text}, '_') THEN try_cast({text} AS DOUBLE) END"
        case Kind.BOOLEAN:
            return f"try_cast({bare} AS BOOLEAN)::DOUBLE"
        case Kind.DURATION:
            return _ticks(f"try_cast({bare} AS INTERVAL)")
    pattern, type_ = (_DATE, "TIMESTAMPTZ") if kind is Kind.TIME else (_CLOCK, "TIME")
    return f"CASE WHEN {matches(text, pattern)} THEN {_ticks(f'try_cast({bare} AS {type_})')} END"


def _ticks(value: str) -> str:
    return f"epoch_us({value})::DOUBLE"


@attrs.frozen
class Reading:
    """An attempt to read a column as any kind but text."""

    sheet: Sheet
    column: Column
    kind: Kind

    @property
    def _sql(self) -> str:
        parsed = _parsed(self.column, self.kind, self.sheet.dialect.decimal)
        return f"coalesce({parsed}, CASE WHEN {is_gap(self.column.text)} THEN 'nan'::DOUBLE END)"

    def misfit(self) -> str | None:
        """Names the first cell that is neither of this kind nor missing."""
        return self.sheet.cite(self.column, f"{self._sql} IS NULL")

    def values(self) -> NDArray[Any] | None:
        """None if there is a misfit. Most text gives itself away in the first rows."""
        sheet, early = self.sheet, f"rowid < 100 AND {self._sql} IS NULL"
        if sheet.n_rows > _WORTH_PROBING and sheet.cite(self.column, early):
            return None
        numbers = sheet.array(self.column, self._sql)
        return None if np.ma.is_masked(numbers) else _typed(np.asarray(numbers), self.kind)


def _typed(numbers: NDArray[np.float64], kind: Kind) -> NDArray[Any]:
    if kind is Kind.NUMBER:
        return numbers
    gaps = np.isnan(numbers)
    if kind is Kind.BOOLEAN:
        return np.array([False, True, None])[np.where(gaps, 2, numbers).astype(np.intp)]
    ticks = np.where(gaps, np.iinfo(np.int64).min, numbers).astype(np.int64)  # The least is NaT.
    if kind is not Kind.CLOCK:
        return ticks.view("M8[us]" if kind is Kind.TIME else "m8[us]")
    distinct, codes = np.unique(ticks, return_inverse=True)  # NumPy has no time of day.
    return np.array([day and day.time() for day in distinct.view("M8[us]").tolist()])[codes]


@attrs.frozen(eq=False)
class Text:
    """A column as its distinct cells. The last of them is None, for an empty one."""

    levels: list[str | None]
    codes: NDArray[np.int64]

    @classmethod
    def of(cls, sheet: Sheet, column: Column) -> "Text":
        text = column.text
        distinct = f"SELECT DISTINCT coalesce({text}, '') FROM {column.table}"
        sheet.database.execute(f"CREATE OR REPLACE TYPE level AS ENUM ({distinct})")
        (levels,) = sheet.one("SELECT enum_range(NULL::level)")
        codes = sheet.array(column, f"coalesce(enum_code({text}::level)::BIGINT, {len(levels)})")
        return cls([*levels, None], codes)

    def stripped(self) -> "Text":
        return Text([(level or "").strip(SPACES) or None for level in self.levels], self.codes)

    def values(self) -> NDArray[Any]:
        return np.array(self.levels, object).take(self.codes)
