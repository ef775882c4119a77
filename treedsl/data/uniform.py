"""Rows drawn from declared ranges and levels, for explaining a model when there is no data."""

import datetime as dt
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from treedsl.data.values import common_kind, plain, to_float
from treedsl.errors import TreeDSLError, brief


@attrs.frozen(eq=False)
class Uniform:
    """A generator for `td.explain` that draws every column evenly and independently.

    `columns` is a dict by name, which gives dicts of columns, or a list, which gives 2-D arrays. A
    tuple `(low, high)` is a range with its ends included: of whole numbers if both ends are ints,
    and else of floats or of times. A list holds levels. `into` converts each batch, as
    `pd.DataFrame` does.

    >>> rows = Uniform({"age": (18, 90), "member": [False, True]})(3, np.random.default_rng(0))
    >>> sorted(rows), len(rows["age"])
    (['age', 'member'], 3)
    """

    columns: Mapping[str, Any] | list[Any]
    into: Callable[[Any], Any] | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.columns, Mapping | list) or not self.columns:
            raise TreeDSLError(
                f"uniform takes a dict or a list of columns; got {brief(self.columns)}."
            )
        self._draw(0, np.random.default_rng(0))

    def _draw(self, n: int, rng: np.random.Generator) -> Any:
        if isinstance(self.columns, Mapping):
            return {name: _column(spec, n, rng) for name, spec in self.columns.items()}
        columns = [_column(spec, n, rng) for spec in self.columns]
        kinds = {column.dtype.kind for column in columns}
        alike = kinds <= {"i", "f"} or kinds == {"b"}
        return np.column_stack(columns if alike else [column.astype(object) for column in columns])

    def __call__(self, n: int, rng: np.random.Generator) -> Any:
        return (self.into or (lambda rows: rows))(self._draw(n, rng))


def _column(spec: Any, n: int, rng: np.random.Generator) -> NDArray[Any]:
    if isinstance(spec, list) and spec:
        common_kind(level for level in spec if level is not None)
        native = all(isinstance(level, int | float) for level in spec)
        return np.array(spec, None if native else object)[rng.integers(len(spec), size=n)]
    if isinstance(spec, tuple) and len(spec) == 2:
        low, high = map(plain, spec)
        types = {type(low), type(high)}
        if types == {int} and to_float(low) <= to_float(high):
            return rng.integers(int(to_float(low)), int(to_float(high)), n, endpoint=True)
        if types <= {int, float} and 0 <= to_float(high) - to_float(low) < np.inf:
            return rng.uniform(to_float(low), to_float(high), n)
        if types == {dt.datetime} and to_float(low) <= to_float(high):
            return rng.integers(int(to_float(low)), int(to_float(high)), n, endpoint=True).view(
                "M8[us]"
            )
    raise TreeDSLError(
        f"a column is a range (low, high) of finite numbers or times, or a list of levels; "
        f"got {brief(spec)}."
    )
