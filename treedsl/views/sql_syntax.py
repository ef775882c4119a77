"""SQL expressions that stay within the limits of SQLite's and DuckDB's parsers."""

import functools
import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from treedsl.errors import TreeDSLError, brief

# Before 3.46, SQLite's parser has a stack of 100 symbols. The rest is left for the query around.
_MOST_STACK = 60
# Both engines allow a height of 1,000, but DuckDB takes seconds to plan such an expression.
_MOST_HEIGHT, _MOST_JOINED = 250, 100
_MOST_COLUMNS = 2000  # SQLite's.
_MOST_STEPS = 200
BREAK = "\0"  # Stands for a line break until the end, so that indenting spares users' own.
# SQLite has char and DuckDB chr. This printf gives NUL in DuckDB, and "0" in SQLite.
_NUL = "replace(printf('%c', 0), '0', CAST(x'00' AS TEXT))"


class Sql(NamedTuple):
    """An expression. Both measures of its depth are upper bounds."""

    text: str
    stack: int = 2  # Symbols that SQLite's parser holds at once.
    height: int = 2
    needs: frozenset[int] = frozenset()  # The named values that it reads.


@functools.lru_cache(maxsize=4096)
def number(value: float) -> Sql:
    """A double that both engines read exactly. Without an exponent, DuckDB would read a DECIMAL."""
    if math.isinf(value):
        return Sql("9e999" if value > 0 else "-9e999")
    if value and not 1e-80 < abs(value) < 1e80:
        # SQLite scales by large powers of ten inexactly, but scaling by a power of two is exact.
        count = abs(math.frexp(value)[1]) // 200
        step = 200 if abs(value) > 1 else -200
        factors = [number(math.ldexp(value, -step * count)), *[number(2.0**step)] * count]
        return Sql(f"({' * '.join(factor.text for factor in factors)})", 4, 8)
    text = repr(value + 0.0).removesuffix(".0")
    # SQLite rounds twice, which can go astray when the digits lie nearly midway between doubles.
    if value and abs(Fraction(text) - Fraction(value)) > 0.45 * math.ulp(math.nextafter(value, 0)):
        text = f"{value:.18g}"
    return Sql(text if "e" in text else f"{text}e0")


def check_unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise TreeDSLError(f"SQL cannot hold {brief(text)}, which is not valid Unicode.") from None
    return text


def quoted(text: str, mark: str) -> str:
    return mark + check_unicode(text).replace(mark, mark * 2) + mark


def string(text: str) -> Sql:
    if "\0" not in text:
        return Sql(quoted(text, "'"))
    spare = next(c for c in map(chr, range(33, 0xD800)) if c not in text)
    return Sql(
        f"replace({string(text.replace(chr(0), spare)).text}, {string(spare).text}, {_NUL})", 18, 6
    )


def indented(text: str) -> str:
    return text.replace(BREAK, BREAK + "  ")


class Script:
    """Builds one expression, giving names to the parts that are used twice or nest too deep.

    The named values are worked out by a series of one-row SELECTs, in a scalar subquery.
    """

    def __init__(self, columns: Iterable[str]) -> None:
        self.prefix, taken = "td_", [name.lower() for name in columns]
        while any(name.startswith(self.prefix) for name in taken):
            self.prefix += "_"
        self.values: list[Sql] = []
        self.names: dict[str, Sql] = {}

    def named(self, value: Sql, hint: str = "") -> Sql:
        """A name that stands for `value`, unless that is a name or a constant already."""
        if value.height > 2 and value.text not in self.names:
            place = len(self.values)
            name = "_".join([f"{self.prefix}{place}", *re.findall("[A-Za-z0-9]+", hint[:40])])
            self.names[value.text] = Sql(name, needs=frozenset([place]))
            self.values.append(value)
        return self.names.get(value.text, value)

    def form(self, template: str, *parts: Sql, stack: int, height: int = 3) -> Sql:
        """`template` with each {} filled. It adds at most `stack` and `height` to any part."""
        fitted = [
            self.named(part)
            if part.stack + stack > _MOST_STACK or part.height + height > _MOST_HEIGHT
            else part
            for part in parts
        ]
        return Sql(
            template.format(*(part.text for part in fitted)),
            stack + max(part.stack for part in fitted),
            height + max(part.height for part in fitted),
            frozenset().union(*(part.needs for part in fitted)),
        )

    def joined(self, operator: str, parts: Sequence[Sql]) -> Sql:
        """Evaluated from left to right, and in brackets if there are several."""
        result = parts[0]
        for start in range(1, len(parts), _MOST_JOINED):
            run = [
                result if start == 1 else self.named(result),
                *parts[start : start + _MOST_JOINED],
            ]
            gap = BREAK if sum(len(part.text) for part in run) > 100 else " "
            template = f"{gap}{operator} ".join(["{}"] * len(run))
            result = self.form(f"({template})", *run, stack=3, height=len(run))
            result = result._replace(text=indented(result.text))
        return result

    def case(self, arms: Sequence[tuple[Sql, Sql]], otherwise: Sql) -> Sql:
        """A test that is NULL counts as false."""
        if not arms:
            return otherwise
        template = "CASE" + f"{BREAK}WHEN {{}} THEN {{}}" * len(arms) + f"{BREAK}ELSE {{}}"
        body = self.form(template, *(part for arm in arms for part in arm), otherwise, stack=6)
        return body._replace(text=f"{indented(body.text)}{BREAK}END")

    def finish(self, result: Sql) -> str:
        # Steps count back from the result. Each value is made as late as possible.
        made, last_read = dict.fromkeys(result.needs, 1), dict.fromkeys(result.needs, 0)
        for place in reversed(range(len(self.values))):
            for need in self.values[place].needs if place in made else ():
                made[need] = max(made.get(need, 0), made[place] + 1)
                last_read[need] = min(last_read.get(need, made[place]), made[place])
        if not made:
            return result.text
        count = max(made.values())
        steps: list[list[str]] = [[] for _ in range(count)]
        for place, step in sorted(made.items()):
            name = self.names[self.values[place].text].text
            steps[count - step].append(f"{self.values[place].text} AS {name}")
            for later in range(last_read[place] + 1, step):
                steps[count - later].append(name)
        _check_size(count, max(map(len, steps)))
        tables, source = [], ""
        for at, columns in enumerate(steps, 1):
            # Without DISTINCT, SQLite would copy each value's expression to every use of its name.
            select = f"SELECT DISTINCT{BREAK}{f',{BREAK}'.join(columns)}"
            tables.append(f"{self.prefix}step{at} AS ({indented(select)}{source})")
            source = f"{BREAK}FROM {self.prefix}step{at}"
        return indented(f"(WITH {f',{BREAK}'.join(tables)}{BREAK}SELECT {result.text}{source})")


def _check_size(steps: int, columns: int) -> None:
    for found, most, what in (
        (steps, _MOST_STEPS, "successive steps"),
        (columns, _MOST_COLUMNS, "values at once"),
    ):
        if found > most:
            raise TreeDSLError(
                f"the model is too large for one SQL expression: it needs {found:,} {what}, and at "
                f"most {most:,} are allowed. Use fewer trees or classes, or td.to_python."
            )
