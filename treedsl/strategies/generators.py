"""Generators: how rows are made up for an explanation.

Each made-up row has a real row as its base. Given that, its cells are drawn independently, so one
column can be redrawn without touching the others.
"""

import abc
import functools
from typing import ClassVar

import attrs
import numpy as np

from treedsl.data.table import Table
from treedsl.data.values import CODED
from treedsl.expressions import Expression
from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.strategies.design import Design, one_thread
from treedsl.strategies.strategy import Strategy, flag, number, part, whole_number

_MOST_DONORS = 8_192  # Neighbours are sought among a sample of this many rows.
_FEWEST_TO_REFIT = 10
_NARROW = (np.float32, np.float16)


class Source(abc.ABC):
    """A generator, fitted to real rows."""

    @abc.abstractmethod
    def cells(self, columns: Ints, bases: Ints, rng: np.random.Generator) -> Floats:
        """[column, base]: a value of each column for each base."""

    def at(self, rows: Ints) -> "Source":
        """The source for a child node, which has these real rows."""
        return self


class Generator(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "a generator, such as smearing()"

    @abc.abstractmethod
    def fit(self, table: Table, free: Flags, rng: np.random.Generator) -> Source:
        """Only `free` columns may be given values that the table lacks."""


@attrs.frozen
class Sampling(Expression):
    """The settings of the `sample` stage."""

    role: ClassVar[str] = "a generator"
    generator: Generator = part(Generator)
    rows: int = whole_number(1, 10_000_000, kw_only=True)
    each_node: bool = flag(default=True, kw_only=True)
    soft: bool = flag(default=True, kw_only=True)

    @classmethod
    def public_name(cls) -> str:
        return "sample"


@attrs.frozen
class Smearing(Generator):
    """A real row, with each value swapped, with chance `swap`, for a random row's.

    After Breiman and Shang (1996).
    """

    swap: float = number(0, 1, default=0.5, kw_only=True)

    def fit(self, table: Table, free: Flags, rng: np.random.Generator) -> Source:
        return _Swaps(table, self.swap)


class _Swaps(Source):
    def __init__(self, table: Table, swap: float) -> None:
        self.table, self.swap = table, swap

    def donors(self, bases: Ints, rng: np.random.Generator) -> Ints:
        return rng.integers(self.table.n_rows, size=len(bases))

    def cells(self, columns: Ints, bases: Ints, rng: np.random.Generator) -> Floats:
        values = np.empty((len(columns), len(bases)))
        for column, own in zip(columns, values, strict=True):
            rows, swapped = bases.copy(), (rng.random(len(bases)) < self.swap).nonzero()[0]
            rows[swapped] = self.donors(bases[swapped], rng)
            own[:] = self.table.columns[column][rows]
        return values


@attrs.frozen
class Neighbours(Generator):
    """As `smearing`, with each donor among the row's `count` nearest, in standardised columns."""

    count: int = whole_number(1, 1_000, default=20, kw_only=True)
    swap: float = number(0, 1, default=0.5, kw_only=True)

    def fit(self, table: Table, free: Flags, rng: np.random.Generator) -> Source:
        return _NearSwaps(table, self.swap, self.count, rng)


class _NearSwaps(_Swaps):
    def __init__(self, table: Table, swap: float, count: int, rng: np.random.Generator) -> None:
        super().__init__(table, swap)
        self.pool = np.sort(rng.permutation(table.n_rows)[:_MOST_DONORS])
        self.count = max(min(count, len(self.pool) - 1), 1)
        self.nearest = np.empty((table.n_rows, self.count), np.int32)
        self.known = np.zeros(table.n_rows, np.bool_)

    @functools.cached_property
    def points(self) -> Floats:
        return Design(self.table, np.ones(self.table.n_rows), None).inputs

    def donors(self, bases: Ints, rng: np.random.Generator) -> Ints:
        if not self.known[bases].all():
            self._find(np.unique(bases[~self.known[bases]]))
        return self.nearest[bases, rng.integers(self.count, size=len(bases))].astype(np.int64)

    def _find(self, rows: Ints) -> None:
        pool = self.points[self.pool]
        halves = (pool**2).sum(axis=1) / 2
        with one_thread():
            for some in np.array_split(rows, 1 + len(rows) // 256):
                distances = halves - self.points[some] @ pool.T
                distances[some[:, None] == self.pool] = np.inf
                nearest = distances.argpartition(self.count - 1, axis=1)[:, : self.count]
                self.nearest[some] = self.pool[np.sort(nearest, axis=1)]
        self.known[rows] = True


@attrs.frozen
class Marginals(Generator):
    """Each column on its own: levels by their frequency, numbers from a kernel density.

    A kernel's width is `width` times Silverman's rule. A node gets its own densities when its real
    rows differ from those behind its parent's, at the level `alpha` (Craven and Shavlik, 1996).
    """

    width: float = number(default=1.0, kw_only=True)
    alpha: float = number(0, 1, default=0.1, kw_only=True)

    def fit(self, table: Table, free: Flags, rng: np.random.Generator) -> Source:
        values = np.ascontiguousarray(table.columns).T
        coded = np.array([feature.kind in CODED for feature in table.schema.features])
        return _Densities(self, values, _Grid(values), free, coded, np.arange(table.n_rows))


class _Grid:
    """The values that each column can take: within its range, whole or short if all of its are."""

    def __init__(self, values: Floats) -> None:
        known = np.isfinite(values)
        self.low = values.min(axis=0, where=known, initial=np.inf)
        self.high = values.max(axis=0, where=known, initial=-np.inf)
        filled = np.where(known, values, 0)
        self.whole = (filled == filled.round()).all(axis=0)
        with np.errstate(over="ignore"):
            self.fits = {t: (filled == filled.astype(t)).all(axis=0) for t in _NARROW}

    def snap(self, columns: Ints, values: Floats) -> Floats:
        """`values` is [column, row]. One past an end is reflected in it."""
        low, high = self.low[columns, None], self.high[columns, None]
        with np.errstate(all="ignore"):
            inside = np.minimum(np.maximum(values, low), high)
            values = np.minimum(np.maximum(inside + (inside - values), low), high)
        whole = self.whole[columns]
        values[whole] = values[whole].round()
        for narrow, fits in self.fits.items():
            values[fits[columns]] = values[fits[columns]].astype(narrow)
        return np.asarray(values + 0.0)


@attrs.frozen(eq=False, slots=False)
class _Densities(Source):
    settings: Marginals
    values: Floats  # [row, column], of all the real rows
    grid: _Grid
    free: Flags
    coded: Flags
    rows: Ints

    @functools.cached_property
    def _sorted(self) -> Floats:
        own = self.values.T.take(self.rows, axis=1)
        own.sort()
        return own

    @functools.cached_property
    def _widths(self) -> Floats:
        ordered, known = self._sorted, np.isfinite(self._sorted)
        counts, first = known.sum(axis=1).clip(1), known.argmax(axis=1)
        low, high = (ordered[np.arange(len(first)), first + (counts - 1) * q // 4] for q in (1, 3))
        with np.errstate(all="ignore"):
            shifted = np.where(known, ordered - low[:, None], 0)
            unit = abs(shifted).max(axis=1)  # Keeps the squares in range.
            shifted /= unit[:, None]
            deviation = unit * np.sqrt(
                (shifted**2).sum(axis=1) / counts - (shifted.sum(axis=1) / counts) ** 2
            )
            spread = np.where(high > low, np.fmin(deviation, (high - low) / 1.34), deviation)
        widths = np.nan_to_num(0.9 * spread * counts**-0.2 * self.settings.width, posinf=0)
        return np.asarray(widths * self.free)

    def cells(self, columns: Ints, bases: Ints, rng: np.random.Generator) -> Floats:
        count, widths = len(self.rows), self._widths[columns, None]
        picks = rng.integers(count, size=(len(columns), len(bases)))
        drawn = self._sorted.take(picks + count * columns[:, None])
        with np.errstate(over="ignore"):
            moved = self.grid.snap(columns, drawn + widths * rng.standard_normal(drawn.shape))
        return np.where(np.isfinite(drawn) & (widths > 0), moved, drawn)

    def at(self, rows: Ints) -> Source:
        if not _FEWEST_TO_REFIT <= len(rows) < len(self.rows):
            return self
        local = attrs.evolve(self, rows=rows)
        p_values = map(_p_value, local._sorted, self._sorted, self.coded)
        return local if any(p < self.settings.alpha / len(self.coded) for p in p_values) else self


def _p_value(own: Floats, wider: Floats, coded: bool) -> float:
    """That sorted values are drawn from `wider`: by χ² for levels, else Kolmogorov-Smirnov."""
    from scipy.special import chdtrc, kolmogorov

    points = np.unique(wider) if coded else own
    seen, expected = (side.searchsorted(points, "right") / len(side) for side in (own, wider))
    if coded:
        seen, expected = np.diff(seen, prepend=0), np.diff(expected, prepend=0)
        statistic = len(own) * ((seen - expected) ** 2 / expected).sum()
        return float(chdtrc(max(len(points) - 1, 1), statistic))
    below = own.searchsorted(own) / len(own) - wider.searchsorted(own) / len(wider)
    return float(kolmogorov(np.sqrt(len(own)) * max(abs(seen - expected).max(), abs(below).max())))
