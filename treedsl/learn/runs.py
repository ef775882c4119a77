"""A fit, recorded with all that is needed to repeat it and to check the repeat."""

import hashlib
import itertools
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Feature
from treedsl.data.table import read_table
from treedsl.data.targets import Targets, read_weights
from treedsl.data.values import Kind
from treedsl.kernels.arrays import Floats
from treedsl.learn.fit import fit
from treedsl.model.base import Model
from treedsl.strategies.learner import Learner, Wrapper
from treedsl.version import __version__


@attrs.frozen
class Digest:
    """Hashes of the data as the learner sees it, whatever container it came in."""

    rows: int
    target: str
    weights: str
    columns: tuple[tuple[str, str], ...]


@attrs.frozen
class Run:
    learner: Learner | Wrapper
    seed: int
    version: str
    data: Digest
    model: Model


def record(
    learner: Learner | Wrapper,
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    seed: int = 0,
    threads: int | None = None,
) -> Run:
    """As `fit`, but keep the learner, the seed, the version and a digest of the data too."""
    model = fit(learner, X, y, weights=weights, seed=seed, threads=threads)
    return Run(learner, int(seed), __version__, digest(model, X, y, weights), model)


def digest(model: Model, X: Any, y: Any, weights: Any) -> Digest:
    table = read_table(X)
    weights = read_weights(weights, table.n_rows)
    targets = Targets(y, table.n_rows)
    columns = tuple(
        (feature.name, _hash_column(feature, values))
        for feature, values in zip(table.schema.features, table.columns, strict=True)
    )
    target = (
        _hash(model.classes, targets.labels.codes)
        if model.classes
        else _hash((), targets.responses.values)
    )
    return Digest(table.n_rows, target, _hash((), weights), columns)


def _hash_column(feature: Feature, values: Floats) -> str:
    levels = feature.levels
    if feature.kind is Kind.CATEGORY:  # A categorical may list levels that no row has.
        present = ~np.isnan(values)
        codes = values[present].astype(np.int64)
        seen = np.bincount(codes, minlength=len(levels)) > 0
        levels, values = tuple(itertools.compress(levels, seen)), values.copy()
        values[present] = (seen.cumsum() - 1)[codes]
    return _hash((feature.kind.value, levels), values)


def _hash(description: object, values: Any) -> str:
    # There are many NaNs and two zeros, and the learner tells none of them apart.
    canonical = np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8", order="C")
    digest = hashlib.sha256(ascii(description).encode())
    digest.update(canonical.data)
    return digest.hexdigest()[:32]
