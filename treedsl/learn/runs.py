"""A fit, recorded with all that is needed to repeat it and to check the repeat."""

import hashlib
from typing import Any

import attrs
import numpy as np

from treedsl.data.table import read_table
from treedsl.data.targets import read_weights
from treedsl.kernels.arrays import Floats
from treedsl.learn.fit import fit
from treedsl.model.tree import Tree
from treedsl.strategies.learner import Learner, plan_of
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
    learner: Learner
    seed: int
    version: str
    data: Digest
    model: Tree


def record(
    learner: Learner,
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    seed: int = 0,
    threads: int | None = None,
) -> Run:
    """As `fit`, but keep the learner, the seed, the version and a digest of the data too."""
    model = fit(learner, X, y, weights=weights, seed=seed, threads=threads)
    return Run(learner, int(seed), __version__, digest(learner, X, y, weights), model)


def digest(learner: Learner, X: Any, y: Any, weights: Any) -> Digest:
    table = read_table(X)
    weights = read_weights(weights, table.n_rows)
    tally = plan_of(learner).criterion.tally(y, weights)
    columns = tuple(
        (feature.name, _hash((feature.kind.value, feature.levels), values))
        for feature, values in zip(table.schema.features, table.columns, strict=True)
    )
    target = _hash(getattr(tally.target, "labels", ()), tally.truth)
    return Digest(table.n_rows, target, _hash((), weights), columns)


def _hash(description: object, values: Floats) -> str:
    # There are many NaNs and two zeros, and the learner tells none of them apart.
    canonical = np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8", order="C")
    digest = hashlib.sha256(ascii(description).encode())
    digest.update(canonical)
    return digest.hexdigest()[:32]
