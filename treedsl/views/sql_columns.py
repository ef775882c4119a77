"""Columns, tests and formulas in SQL. A test may be NULL, which stands for false."""

import string as letters
from collections.abc import Sequence

from treedsl.data.schema import Feature
from treedsl.data.sequences import EXACT_WHOLE
from treedsl.data.values import CODED, TEMPORAL, Kind, Value, to_float
from treedsl.errors import TreeDSLError, brief
from treedsl.model.base import Model
from treedsl.model.ensemble import Ensemble
from treedsl.views.export import Speller
from treedsl.views.sql_syntax import Script, Sql, number, quoted, string

DIALECTS = ("sqlite", "duckdb")
_MOST_NAMED = 500
FALSE = Sql("1 = 0", 3, 3)
# DuckDB takes NaN for the greatest number. The difference is NaN there, and NULL in SQLite.
NAN_AS_NULL = "NULLIF({}, 9e999 - 9e999)"
# Both engines ignore the case of these letters in names, and of no others.
_LOWER = str.maketrans(letters.ascii_uppercase, letters.ascii_lowercase)
_SWAPPED = str.maketrans(letters.ascii_letters, letters.ascii_letters.swapcase())
# SQLite's own functions round to milliseconds, so the fraction of a second is read apart.
_ZONE = "ltrim(substr({0}, instr({0}, '.') + 1), '0123456789')"
_SECONDS = (
    "strftime('%s', CASE WHEN instr({0}, '.') "
    f"THEN substr({{0}}, 1, instr({{0}}, '.') - 1) || {_ZONE} ELSE {{0}} END)"
)
_FRACTION = (
    "CASE WHEN instr({0}, '.') THEN substr(substr({0}, instr({0}, '.') + 1, "
    f"length({{0}}) - instr({{0}}, '.') - length({_ZONE})) || '000000', 1, 6) ELSE 0 END"
)
_MICROSECONDS = {
    ("sqlite", Kind.TIME): f"{_SECONDS} * 1000000 + {_FRACTION}",
    ("sqlite", Kind.CLOCK): f"{_SECONDS} % 86400 * 1000000 + {_FRACTION}",
    ("sqlite", Kind.DURATION): "{0}",
    ("duckdb", Kind.TIME): "epoch_us({0})",
    ("duckdb", Kind.CLOCK): (
        "(epoch_us({0}) + (86400 - date_part('timezone', {0})) * 1000000) % 86400000000"
    ),
    ("duckdb", Kind.DURATION): "epoch_us({0})",
}


class Columns(Speller[Sql]):
    def __init__(self, model: Model, dialect: str | None) -> None:
        super().__init__(model)
        if dialect is not None and dialect not in DIALECTS:
            raise TreeDSLError(f'dialect is "sqlite", "duckdb" or None; got {brief(dialect)}.')
        self.dialect, self.script = dialect, Script(self.features)
        self.form = self.script.form
        # DuckDB plans a large ensemble far sooner if each column is converted just once.
        self.once = isinstance(model, Ensemble) and len(self.features) <= _MOST_NAMED
        self.read: dict[str, Feature] = {}
        self.alike: dict[str, list[str]] = {}
        for name in model.features:
            self.alike.setdefault(name.translate(_LOWER), []).append(name)

    def column(self, feature: Feature) -> Sql:
        name = feature.name
        if name not in self.read:
            self._check_name(name)
            self.read[name] = feature
        return Sql(quoted(name, "`" if self.dialect == "sqlite" else '"'))

    def _check_name(self, name: str) -> None:
        first, *others = self.alike[name.translate(_LOWER)]
        if others:
            problem = f"cannot tell the column {brief(first)} from {brief(others[0])}"
        elif "\0" in name or not (name or self.dialect == "sqlite"):
            problem = f"cannot name a column {brief(name)}"
        else:
            return
        raise TreeDSLError(f"SQL {problem}. Rename it in the data, or in the model's text.")

    def unreadable(self) -> list[Sql]:
        """Tests for columns that SQLite would misread without complaint. DuckDB has no need.

        SQLite casts any text to a number, and takes an unknown name in double quotes for text.
        """
        tests = []
        for name, feature in self.read.items() if self.dialect != "duckdb" else ():
            column, swapped = self.column(feature), name.translate(_SWAPPED)
            if feature.kind in (Kind.TIME, Kind.CLOCK) and self.dialect:
                template = (
                    f"typeof({{0}}) <> 'null' AND ({_SECONDS} IS NULL OR typeof({{0}}) <> 'text')"
                )
                tests.append(self.form(template, column, stack=28, height=12))
            elif _holds_numbers(feature) or (feature.kind is Kind.DURATION and self.dialect):
                tests.append(self.form("typeof({}) = 'text'", column, stack=3))
            elif self.dialect is None and swapped != name:
                # As names, "a" and "A" are one column; as text, they differ.
                twin, text = Sql(quoted(swapped, '"')), string(f"text{name}{swapped}")
                tests.append(
                    self.form("typeof({0}) || {0} || {1} = {2}", column, twin, text, stack=3)
                )
        return tests

    def number(self, value: float) -> Sql:
        return number(value)

    def _constant(self, value: Value) -> Sql:
        literal = number(to_float(value))
        if isinstance(value, int | float):
            return literal
        return literal._replace(text=f"{literal.text} /* {value} */")

    def value(self, feature: Feature) -> Sql:
        column = self.column(feature)
        if feature.kind not in TEMPORAL:
            double = self.form("CAST({} AS DOUBLE)", column, stack=4)
            if not self.once:
                return double
            return self.script.named(self.form(NAN_AS_NULL, double, stack=6), feature.name)
        if self.dialect is None:
            raise TreeDSLError(
                f"each database has its own way with a {feature.kind} column such as "
                f'{brief(feature.name)}. Pass dialect="sqlite" or dialect="duckdb".'
            )
        template = f"CAST({_MICROSECONDS[self.dialect, feature.kind]} AS DOUBLE)"
        if template.count("{0}") == 1:
            return self.form(template, column, stack=6)
        return self.script.named(self.form(template, column, stack=36, height=16), feature.name)

    def _without_nan(self, value: Sql) -> Sql:
        """A value that is just a name is a column, whose NaNs are NULL already."""
        return value if value.text.isidentifier() else self.form(NAN_AS_NULL, value, stack=6)

    def missing(self, feature: Feature) -> Sql:
        if feature.kind in TEMPORAL or _holds_text(feature):
            return self.form("{} IS NULL", self.column(feature), stack=1)
        if _holds_numbers(feature):
            return self.form("{} IS NULL", self._without_nan(self.value(feature)), stack=1)
        template = "({0} IS NULL OR typeof({0}) IN ('FLOAT', 'DOUBLE') AND {0} || '' LIKE '%nan')"
        return self.form(template, self.column(feature), stack=8, height=5)

    def member(self, feature: Feature, values: Sequence[Value]) -> Sql:
        if not values:
            return FALSE
        if _holds_text(feature):
            text = self.form('CAST({} AS TEXT) COLLATE "binary"', self.column(feature), stack=4)
            text = self.script.named(text, feature.name) if self.once else text
            return self._among(text, [string(str(value)) for value in values])
        vast = {v: 0 for v in values if isinstance(v, int) and abs(v) >= EXACT_WHOLE}
        tests = [self._equals_whole(feature, value) for value in vast]
        if rest := [self._constant(value) for value in values if value not in vast]:
            tests.append(self._among(self.value(feature), rest))
        return self.joined("or", tests)

    def _among(self, subject: Sql, values: Sequence[Sql]) -> Sql:
        template = "{} = {}" if len(values) == 1 else f"{{}} IN ({', '.join(['{}'] * len(values))})"
        return self.form(template, subject, *values, stack=5)

    def _equals_whole(self, feature: Feature, level: int) -> Sql:
        """A cast to double would merge such a level with its neighbours."""
        column = self.column(feature)
        test = self.form(f"CAST({{}} AS TEXT) = '{level}'", column, stack=4)
        if level.bit_length() > 1024 or float(level) != level:
            return test
        template = "({} OR typeof({}) IN ('real', 'FLOAT', 'DOUBLE') AND {} = {})"
        return self.form(template, test, column, self.value(feature), number(float(level)), stack=8)

    def compare(self, value: Sql, above: bool, bound: Value) -> Sql:
        if above:
            return self.form("{} > {}", self._without_nan(value), self._constant(bound), stack=2)
        return self.form("{} <= {}", value, self._constant(bound), stack=2)

    def negation(self, test: Sql) -> Sql:
        return self.form("NOT COALESCE({}, 1 = 0)", test, stack=7)

    def joined(self, word: str, tests: Sequence[Sql]) -> Sql:
        return self.script.joined(word.upper(), tests)

    def at_least(self, count: int, tests: Sequence[Sql]) -> Sql:
        return self.form(f"{{}} >= {count}", self.total([*map(self.indicator, tests)]), stack=1)

    def indicator(self, test: Sql) -> Sql:
        return self.form("CASE WHEN {} THEN 1 ELSE 0 END", test, stack=4)

    def filled(self, value: Sql, fill: float) -> Sql:
        template = "CASE WHEN abs({0}) < 9e999 THEN {0} ELSE {1} END"
        return self.form(template, value, number(fill), stack=6)

    def times(self, coefficient: float, value: Sql) -> Sql:
        return (
            value if coefficient == 1 else self.form("{} * {}", number(coefficient), value, stack=2)
        )

    def total(self, terms: Sequence[Sql]) -> Sql:
        return self.script.joined("+", terms)


def _holds_text(feature: Feature) -> bool:
    return bool(feature.levels) and isinstance(feature.levels[0], str)


def _holds_numbers(feature: Feature) -> bool:
    if feature.kind in CODED:
        return bool(feature.levels) and not _holds_text(feature)
    return feature.kind in (Kind.NUMBER, Kind.BOOLEAN)
