"""Lets a scan call a criterion by its address, so that one compiled scan serves them all.

That is slower than compiling the criterion into the scan, and gives the same bits.
"""

from typing import Any

import numpy as np

from treedsl.kernels.arrays import Floats, Ints, signed
from treedsl.kernels.intrinsics import call_at, floats_at, table_at, tuple_at

# These are bound anew for each criterion.
criterion: Any = None
SCORED = False
LIKE: Any = ()  # Of the same types as its settings.


def entry(settings: int, sums: int, rows: int, width: int) -> float:
    if SCORED:
        return float(criterion(table_at(sums, rows, width), *tuple_at(settings, LIKE)))
    return float(criterion(floats_at(sums, width), *tuple_at(settings, LIKE)))


def impurity(sums: Floats, address: int, settings: int) -> float:
    return call_at(address, (settings, signed(sums.ctypes.data), 1, len(sums)))


def score(branches: Floats, address: int, settings: int) -> float:
    return call_at(
        address, (settings, signed(branches.ctypes.data), len(branches), branches.shape[1])
    )


def like(value: Any) -> Any:
    return tuple(map(like, value)) if isinstance(value, tuple) else type(value)(0)


def as_words(settings: tuple[Any, ...]) -> Ints:
    """As `tuple_at` reads them."""
    flat = [x for value in settings for x in (value if isinstance(value, tuple) else [value])]
    return np.array(
        [np.float64(x).view(np.int64) if type(x) is float else x for x in flat], np.int64
    )
