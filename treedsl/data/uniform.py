"""Rows drawn from declared ranges and levels, for explaining a model when there is no data."""

import datetime as dt
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treedsl.data.containers import blaming
from treedsl.data.values import common_kind, exact_number, is_missing, plain, to_float
from treedsl.errors import TreeDSLError, brief

Draw = Callable[[int, np.random.Generator], Any]


def uniform(
    columns: Mapping[str, Any] | list[Any], *, into: Callable[[Any], Any] | None = None
) -> Draw:
    """A generator for `td.explain` that draws every column evenly and independently.

    `columns` is a dict by name, which gives dicts of columns, or a list, which gives 2-D arrays. A
    tuple `(low, high)` is a range with its ends included: of whole numbers if both ends are ints,
    and else of floats or of times. A list holds levels. `into` converts each batch, as
    `pd.DataFrame` does.

    >>> rows = uniform({"age": (18, 90), "member": [False, True]})(3, np.random.default_rng(0))
    >>> sorted(rows), len(rows["age"])
    (['age', 'member'], 3)
    """
    if not isinstance(columns, Mapping | list) or not columns:
        raise TreeDSLError(f"uniform takes a dict or a list of columns; got {brief(columns)}.")
    if not (into is None or callable(into)):
        raise TreeDSLError(f"into= takes a function, such as pd.DataFrame; got {brief(into)}.")
    draws = {}
    for name, spec in columns.items() if isinstance(columns, Mapping) else enumerate(columns):
        with blaming(f"uniform's column {name!r}"):
            draws[name] = _column(spec)

    def generator(n: int, rng: np.random.Generator) -> Any:
        drawn = {name: draw(n, rng) for name, draw in draws.items()}
        rows = drawn if isinstance(columns, Mapping) else _stacked(list(drawn.values()))
        return rows if into is None else into(rows)

    return generator


def _stacked(columns: list[NDArray[Any]]) -> NDArray[Any]:
    kinds = {column.dtype.kind for column in columns}
    alike = kinds <= {"i", "f"} or kinds == {"b"}
    return np.column_stack(columns if alike else [column.astype(object) for column in columns])


def _column(spec: Any) -> Draw:
    if isinstance(spec, list) and spec:
        common_kind(level for level in spec if not is_missing(level))
        native = all(isinstance(level, int | float | np.number | np.bool_) for level in spec)
        levels = np.array(spec, None if native else object)
        return lambda n, rng: levels[rng.integers(len(levels), size=n)]
    if isinstance(spec, tuple) and len(spec) == 2:
        ends = list(map(plain, spec))
        types = set(map(type, ends))
        if types in ({int}, {dt.datetime}):
            low, high = map(exact_number, ends)
            if -(2**63) <= low <= high < 2**63:
                dtype = np.int64 if types == {int} else "M8[us]"
                return lambda n, rng: rng.integers(low, high, n, endpoint=True).view(dtype)
        elif types <= {int, float}:
            low, high = map(to_float, ends)
            if 0 <= high - low < np.inf:
                return lambda n, rng: rng.uniform(low, high, n)
    raise TreeDSLError(
        "expected a range (low, high) of finite numbers or times, or a list of levels; "
        f"got {brief(spec)}"
    )
