"""A table as the standardised inputs of a linear model."""

import contextlib
import functools
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from treedsl.data.schema import Schema
from treedsl.data.table import Table
from treedsl.data.values import CODED
from treedsl.errors import TreeDSLError, suggestion
from treedsl.kernels.arrays import Floats
from treedsl.model.formulas import Formula
from treedsl.model.splits import In

MOST_LEVELS = 32


def places_of(names: Iterable[str], schema: Schema, user: object) -> list[int]:
    for name in names:
        if name not in schema.places:
            hint = suggestion(name, schema.names)
            raise TreeDSLError(f"{user} names the column {name!r}, which X lacks.{hint}")
    return sorted(schema.places[name] for name in names)


class Design:
    """Numbers have their gaps filled by the mean. A category's commonest levels get 0/1 inputs.

    Each input has mean 0 and variance 1 over the weighted rows; one that does not vary is left out.
    """

    def __init__(self, table: Table, weights: Floats, names: tuple[str, ...] | None) -> None:
        schema, shares = table.schema, weights / weights.sum()
        self.subjects: list[str | In] = []
        self.columns: list[int] = []
        self._too_small: list[str] = []
        found = []
        for j in places_of(schema.names if names is None else names, schema, "the leaf model"):
            feature, values = schema.features[j], table.columns[j]
            inputs: list[tuple[str | In, Floats]] = [(feature.name, values)]
            if feature.kind in CODED:
                present = values == values
                counts = np.bincount(values[present].astype(np.int64), shares[present])
                commonest = np.sort((-counts).argsort(kind="stable")[:MOST_LEVELS])
                inputs = [
                    (In(feature.name, [feature.levels[c]]), (values == c) * 1.0) for c in commonest
                ]
            for subject, column in inputs:
                standard = _standardise(column, shares)
                if standard and standard[2] < 1e-150:
                    self._too_small.append(feature.name)
                elif standard:
                    self.subjects.append(subject)
                    self.columns.append(j)
                    found.append(standard)
        self.inputs = np.empty((table.n_rows, len(found)))
        self.means, self.scales = np.empty((2, len(found)))
        for i, parts in enumerate(found):
            self.inputs[:, i], self.means[i], self.scales[i] = parts

    def check(self) -> None:
        """For a model that has no other way to use a column."""
        for name in self._too_small:
            raise TreeDSLError(
                f"the column {name!r} varies by less than 1e-150, so its coefficient could "
                "overflow. Scale it up."
            )

    def formulas(self, coefficients: Floats) -> list[Formula]:
        """In the columns' own units, from [intercept and inputs, part] for standardised ones."""
        formulas, means = [], self.means.tolist()
        for intercept, *slopes in coefficients.T:
            own = np.array(slopes) / self.scales
            terms = zip(own.tolist(), self.subjects, means, strict=True)
            shift = float((own * self.means).sum())
            formulas.append(Formula(intercept - shift, [term for term in terms if term[0]]))
        return formulas


def _standardise(values: Floats, shares: Floats) -> tuple[Floats, float, float] | None:
    known = np.isfinite(values)
    counted = known & (shares > 0)
    sample, shares = values[counted], shares[counted]
    if len(sample) == 0 or sample.min() == sample.max():
        return None
    unit = 2.0 ** (np.frexp(abs(sample).max())[1] - 1)  # Keeps the squares in range.
    mean = np.average(sample / unit, weights=shares)
    scale = np.sqrt(np.average((sample / unit - mean) ** 2, weights=shares))
    if not scale * unit > 0:  # Only rows of next to no weight differ.
        return None
    return np.where(counted, values / unit - mean, 0.0) / scale, mean * unit, scale * unit


@functools.cache
def _libraries() -> Any:
    import scipy.optimize  # noqa: F401  It has its own BLAS, which must be loaded to be found.
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


class _OneThread:
    """The limit is the whole process's, so the first to come sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._limit = _libraries().limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.restore_original_limits()


one_thread = _OneThread()  # Linear algebra gives the same bits every time only on one thread.
