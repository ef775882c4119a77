"""Decides what each column holds, and refuses those that would be misread."""

import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treedsl.cli.cells import SPELLINGS, Reading, Text, declared_kind, is_gap, matches
from treedsl.cli.messages import note, option
from treedsl.cli.sheet import SPACES, Column, Sheet
from treedsl.data.schema import Feature
from treedsl.data.sequences import EXACT_WHOLE
from treedsl.data.values import CODED, Kind, common_kind
from treedsl.errors import TreeDSLError, brief

# What people take for a number or a date, with its separators, signs and units.
_AMOUNT = (
    r"[-+\x{2212}(<>~'=\x22 ]*(\p{Sc}|[A-Z]{3} )?[- ]?[.,]?\d[\d.,'\x{2019}\pZ]*([eE][-+]?\d+)?"
)
_UNIT = r"\pZ?([\pL\p{Sc}%°][\pL/²³.]{0,7})?[-)*\x22]?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\.?"
_DAY = rf"\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?\.?[- ]{_MONTH}[- ]\d+"
_LOOKS = {
    Kind.TIME: rf"({_DAY}|{_MONTH} \d\d?,? \d{{4}})([T, ].*)?",
    Kind.CLOCK: r"\d\d?:\d\d(:[\d.]+)?( ?[AaPp][Mm])?",
    Kind.NUMBER: _AMOUNT + _UNIT,
}
_ORDINAL = r"\d+(st|nd|rd|th)"
_FEWEST_IDENTIFIERS = 20


def infer(sheet: Sheet, name: str, as_text: Collection[str]) -> NDArray[Any]:
    """A column to learn from, typed by all its cells."""
    column = sheet.columns[name]
    if name in as_text:
        return Text.of(sheet, column).stripped().values()
    declared = declared_kind(column)
    kinds = [declared] if declared else [Kind.NUMBER, Kind.TIME, Kind.CLOCK]
    for kind in () if declared is Kind.CATEGORY else kinds:
        values = Reading(sheet, column, kind).values()
        if values is None:
            continue
        if kind is Kind.NUMBER and (code := _code(sheet, column, values)):
            note(f"Column {name!r} is read as text, since it holds codes such as {code}.")
            break
        return values
    else:
        _refuse_lookalikes(sheet, column)
    text = Text.of(sheet, column).stripped()
    _check_levels(name, text)
    return text.values()


def _code(sheet: Sheet, column: Column, numbers: NDArray[Any]) -> str | None:
    """Among whole numbers, a cell that a number cannot stand for: 007, or one of many digits."""
    if (np.floor(numbers) < numbers).any() or column.type in ("FLOAT", "DOUBLE"):
        return None
    if (abs(numbers) >= EXACT_WHOLE).any():
        return sheet.cite(column, matches(column.text, r"-?\d{16,}"))
    # Only a cell that sorts before "1" can start with a zero, or with a space.
    padded = matches(column.text, r"0\d+")
    return sheet.cite(
        column, f"CASE WHEN {column.text} < '1' AND {column.text} <> '0' THEN {padded} END"
    )


def _refuse_lookalikes(sheet: Sheet, column: Column) -> None:
    """Distinct values are counted too, since one word such as "unknown" may fill most rows."""
    cases = " ".join(f"WHEN {matches('cell', looks)} THEN '{k}'" for k, looks in _LOOKS.items())
    # Mentioning the count keeps DuckDB from testing for gaps in each cell, before grouping.
    counts = sheet.database.execute(
        f"""SELECT CASE WHEN {matches("cell", _ORDINAL)} THEN NULL {cases} END AS kind,
            sum(n) / sum(sum(n)) OVER (), count(*) / sum(count(*)) OVER ()
        FROM (SELECT {column.text} AS cell, count(*) AS n FROM {column.table} GROUP BY cell
            HAVING CASE WHEN count(*) > 0 THEN NOT {is_gap("cell")} END)
        GROUP BY kind ORDER BY kind"""
    ).fetchall()
    for word, share_of_rows, share_of_values in counts:
        if word and (share_of_rows > 0.5 or share_of_values > 0.75):
            reading = Reading(sheet, column, Kind(word))
            fault = _misfit(reading) if reading.misfit() else "the file declares it to be text."
            raise TreeDSLError(
                f"column {column.name!r} is mostly {'numbers' if word == 'number' else 'times'}, "
                f"but {fault} If it is text, say so with {option('--text', column.name)}."
            )


def _misfit(reading: Reading) -> str:
    fix = "Write it that way, or leave the cell empty."
    if reading.kind is Kind.NUMBER:
        mark, other = ("comma", ",") if reading.sheet.dialect.decimal == "." else ("point", ".")
        fix = (
            "Remove any word, unit or thousands separator, or leave the cell empty. "
            f"For a decimal {mark}, give --decimal '{other}'."
        )
    return f"{reading.misfit()} is not {SPELLINGS[reading.kind]}. {fix}"


def _folded(level: str) -> str:
    return unicodedata.normalize("NFC", level).casefold()


def _check_levels(name: str, text: Text) -> None:
    levels = sorted({level for level in text.levels if level})
    n_cells = np.array(list(map(bool, text.levels)))[text.codes].sum()
    if len(levels) >= max(_FEWEST_IDENTIFIERS, 0.9 * n_cells):
        note(
            f"warning: column {name!r} has {len(levels):,} different values in {n_cells:,} rows, "
            "so it is likely an identifier, from which nothing can be learnt. "
            f"Leave it out with {option('--drop', name)}."
        )
        return
    seen: dict[str, str] = {}
    for level in levels:
        if (twin := seen.setdefault(_folded(level), level)) != level:
            raise TreeDSLError(
                f"column {name!r} holds both {brief(twin)} and {brief(level)}. Spell them alike; "
                f"or, if they do differ, say so with {option('--text', name)}."
            )


def conform(sheet: Sheet, feature: Feature, as_text: Collection[str]) -> NDArray[Any]:
    """A column as the kind that a model declares."""
    column, kind = sheet.columns[feature.name], feature.kind
    if kind is Kind.ANY:
        return np.where(sheet.array(column, is_gap(column.text)), np.nan, 0.0)
    if kind in CODED:
        kind = common_kind(feature.levels) or Kind.CATEGORY
    if kind is Kind.CATEGORY:
        exact = feature.name in as_text
        return _matched(Text.of(sheet, column), feature.name, feature.levels, exact).values()
    reading = Reading(sheet, column, kind)
    if (values := reading.values()) is None:
        raise TreeDSLError(f"column {feature.name!r} does not suit the model: {_misfit(reading)}")
    return values


def _matched(text: Text, name: str, known: Sequence[Any], exact: bool) -> Text:
    """Surrounding spaces are forgiven. A difference of case may mean something, so it is not."""
    same = {level.strip(SPACES): level for level in known} | {level: level for level in known}
    similar = {_folded(level): level for level in same}
    levels = []
    for written, bare in zip(text.levels, text.stripped().levels, strict=True):
        level = same.get(written) or same.get(bare)
        if bare and not level and not exact and (near := similar.get(_folded(bare))):
            raise TreeDSLError(
                f"column {name!r} holds {brief(bare)}, and the model knows {brief(near)}. Spell "
                f"them alike; or, if they do differ, say so with {option('--text', name)}."
            )
        levels.append(level or bare)
    return Text(levels, text.codes)
