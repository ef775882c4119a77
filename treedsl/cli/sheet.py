"""A CSV, TSV or Parquet file as a DuckDB table, with its cells as they were written."""

import glob
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import duckdb

from treedsl.cli.messages import note
from treedsl.data.schema import distinct_names
from treedsl.errors import TreeDSLError, brief, listing, suggestion

SPACES = " \t\xa0\u202f"
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}
_NARROW = 64  # Columns.
_PARQUET = (".parquet", ".pq")
_SKIP = "If there are lines above the header, pass over them with --skip N."
_UNEVEN = (
    "Every line must have as many cells as the header, even one of spaces alone, and the same "
    f"line ending; and quotes must be closed. {_SKIP} For an unusual separator, give --delimiter."
)
_TOTAL = re.compile(r"\s*(grand )?totals?:?\s*", re.IGNORECASE)


@attrs.frozen
class Dialect:
    delimiter: str | None = None
    decimal: str = "."
    encoding: str = "utf-8"
    skip: int = 0

    def __attrs_post_init__(self) -> None:
        if self.decimal not in (".", ","):
            raise TreeDSLError(f"--decimal is . or , but got {brief(self.decimal)}.")


@attrs.frozen
class Column:
    name: str
    sql: str  # Its name in `table`.
    type: str | None  # What a Parquet file declares.
    table: str = "cells"

    @property
    def text(self) -> str:
        return f"{self.sql}::VARCHAR"


@attrs.frozen
class Sheet:
    """In a column's table, `rowid + first_row` counts rows from the one below the header."""

    path: Path
    dialect: Dialect
    database: duckdb.DuckDBPyConnection
    columns: dict[str, Column]
    first_row: int
    n_rows: int

    def require(self, names: Iterable[str], purpose: str) -> None:
        for name in names:
            if name not in self.columns:
                raise TreeDSLError(
                    f"{self.path} has no column {name!r} {purpose}.{suggestion(name, self.columns)}"
                    f" Its columns are {listing(self.columns, 40)}. "
                    f"{_SKIP if len(self.columns) > 1 else _UNEVEN}"
                )

    def one(self, query: str) -> Any:
        return self.database.execute(query).fetchone()

    def array(self, column: Column, expression: str) -> Any:
        """A value for each row, masked where it is NULL."""
        query = f"SELECT {expression} AS v FROM {column.table}"
        return self.database.execute(query).fetchnumpy()["v"]

    def cite(self, column: Column, condition: str) -> str | None:
        """Names the first cell that meets a condition."""
        found = self.one(
            f"SELECT rowid, {column.text} FROM {column.table} WHERE {condition} LIMIT 1"
        )
        return found and f"{brief(found[1])} in data row {found[0] + self.first_row:,}"


def literal(text: str) -> str:
    """Text in SQL. Bound parameters would make DuckDB import pandas, which takes a while."""
    return "'" + text.replace("'", "''") + "'"


def trimmed(text: str) -> str:
    return f"trim(coalesce({text}, ''), {literal(SPACES)})"


@contextmanager
def open_sheet(path: Path, dialect: Dialect) -> Iterator[Sheet]:
    if path.exists() and not path.is_file():
        raise TreeDSLError(f"{path} is a folder or a pipe. Give a CSV, TSV or Parquet file.")
    with path.open("rb") as file:
        if not file.read(1):
            raise TreeDSLError(f"{path} is empty.")
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise TreeDSLError(f"{path} is a workbook. Save its sheet as CSV.")
    with duckdb.connect(config=_SETTINGS) as database:
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        yield _load(database, path, dialect)


def _reader(path: Path, dialect: Dialect) -> str:
    # An absolute path is never a URL, and an escaped one matches only itself.
    source = f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning = false"
    if path.suffix.lower() in _PARQUET:
        if dialect != Dialect():
            raise TreeDSLError(
                f"{path} is Parquet: --delimiter, --decimal, --encoding and --skip do not apply."
            )
        return f"read_parquet({source})"
    delimiter = f", delim = {literal(dialect.delimiter)}" if dialect.delimiter else ""
    # The header is read as a row, since DuckDB would rename blank and repeated names.
    return f"""read_csv({source}, all_varchar = true, header = false, skip = {dialect.skip},
        quote = '"', escape = '"', comment = '', encoding = {literal(dialect.encoding)}
        {delimiter})"""


def _load(database: duckdb.DuckDBPyConnection, path: Path, dialect: Dialect) -> Sheet:
    is_parquet = path.suffix.lower() in _PARQUET
    try:
        source = database.sql(f"FROM {_reader(path, dialect)}")
        # Columns go by number, so that no name in the file becomes SQL.
        columns = [
            Column(name, f"c{j}", str(source.types[j]) if is_parquet else None)
            for j, name in enumerate(source.columns)
        ]
        source.project(", ".join(f"#{j + 1} AS c{j}" for j in range(len(columns)))).create("cells")
    except duckdb.Error as error:
        raise TreeDSLError(f"{path} cannot be read. {_fault(error, is_parquet)}") from None
    sheet = Sheet(path, dialect, database, {}, 1, 0)
    # The whole test is slow to plan for a wide table, and its first columns mostly settle it.
    maybe, blank = (" AND ".join(map(_is_blank, some)) for some in (columns[:_NARROW], columns))
    if sheet.cite(columns[0], maybe) and (
        n_empty := sheet.one(f"DELETE FROM cells WHERE {blank}")[0]
    ):
        note(f"Left out the empty rows of {path}: {n_empty:,}.")
    if not is_parquet and (header := sheet.one("SELECT rowid, * FROM cells LIMIT 1")):
        database.execute(f"DELETE FROM cells WHERE rowid = {header[0]}")
        sheet = attrs.evolve(sheet, first_row=-header[0])
        columns = list(_named(sheet, columns, header[1:]))
    if not (n_rows := sheet.one("SELECT count(*) FROM cells")[0]):
        raise TreeDSLError(f"{path} has no rows of data.")
    _warn_of_totals(sheet, columns)
    try:
        names = distinct_names(column.name for column in columns)
    except TreeDSLError as error:
        raise TreeDSLError(f"{path}: {error}. {_SKIP}") from None
    if len(columns) > max(4 * _NARROW, n_rows / 16):
        columns = list(_in_narrow_tables(database, columns))
    return attrs.evolve(sheet, columns=dict(zip(names, columns, strict=True)), n_rows=n_rows)


def _in_narrow_tables(
    database: duckdb.DuckDBPyConnection, columns: list[Column]
) -> Iterator[Column]:
    """Any query takes time for each column of its table, and each column needs a few queries."""
    for first in range(0, len(columns), _NARROW):
        table, own = f"cells{first}", columns[first : first + _NARROW]
        cells = ", ".join(column.sql for column in own)
        database.execute(f"CREATE TABLE {table} AS SELECT rowid, {cells} FROM cells")
        yield from (attrs.evolve(column, table=table) for column in own)
    database.execute("DROP TABLE cells")


def _is_blank(column: Column) -> str:
    # Most cells start with a visible character, and that is far quicker to test than to trim.
    return f"""CASE WHEN {column.text} BETWEEN '!' AND '~' THEN false
        ELSE {trimmed(column.text)} = '' END"""


def _named(sheet: Sheet, columns: list[Column], header: Any) -> Iterator[Column]:
    unnamed = []
    for place, (column, cell) in enumerate(zip(columns, header, strict=True), 1):
        if name := (cell or "").strip(SPACES):
            yield attrs.evolve(column, name=name)
        elif sheet.cite(column, f"NOT {_is_blank(column)}"):
            unnamed.append(place)
    if unnamed:
        note(f"Left out the columns of {sheet.path} that have no name: number {listing(unnamed)}.")


def _warn_of_totals(sheet: Sheet, columns: list[Column]) -> None:
    cells = ", ".join(column.text for column in columns)
    (last,) = sheet.one("SELECT max(rowid) FROM cells")
    for cell in sheet.one(f"SELECT {cells} FROM cells WHERE rowid = {last}"):
        if _TOTAL.fullmatch(cell or ""):
            note(f"warning: the last row of {sheet.path} says {cell!r}. If it is a sum, delete it.")


def _fault(error: duckdb.Error, is_parquet: bool) -> str:
    """DuckDB's account of the cause, with our options in the place of its own."""
    lines = (line.strip() for line in str(error).splitlines() if line.strip())
    cause = itertools.takewhile(lambda x: not re.match("Possible|The search|LINE|file =", x), lines)
    said = " ".join(line[:200] for line in cause).partition("Error: ")[2].rstrip(".") + "."
    if is_parquet:
        return said
    if re.search("unicode|encod", said, re.IGNORECASE):
        return (
            "Its text is not in the encoding expected. Give --encoding utf-8, utf-16 or latin-1, "
            "or save it again as UTF-8."
        )
    return _UNEVEN if "sniffing" in said else f"{said} {_UNEVEN}"
