"""Weights by class, as part of a learner."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import numpy as np

from treedsl.data.schema import Classes
from treedsl.data.targets import read_weights
from treedsl.data.values import plain, typed
from treedsl.errors import TreeDSLError, brief, listing
from treedsl.kernels.arrays import Floats
from treedsl.model.splits import finite
from treedsl.strategies.problem import Problem


def _as_weights(given: Any) -> Any:
    if isinstance(given, str) and given == "balanced":
        return given
    try:
        pairs = given.items() if isinstance(given, Mapping) else given
        weights = {plain(label): finite(weight) for label, weight in pairs}
        labels = Classes("y", weights).labels
        if min(weights.values()) >= 0:
            return tuple((label, weights[label]) for label in labels)
    except (TypeError, ValueError):
        pass
    raise TreeDSLError(
        f'class_weights takes "balanced", or a dict from label to a number, 0 or more; '
        f"got {brief(given)}."
    )


@attrs.frozen
class ClassWeights:
    role: ClassVar[str] = "weights by class"
    weights: Any = attrs.field(converter=_as_weights, eq=typed)

    def apply(self, problem: Problem) -> Floats:
        labels, weights = problem.targets.labels, problem.weights
        if self.weights == "balanced":
            totals = np.bincount(labels.codes, weights)
            return np.asarray(
                weights
                / totals.clip(np.finfo(float).tiny)[labels.codes]
                * totals[totals > 0].mean()
            )
        codes = {typed(label): code for code, label in enumerate(labels.target.labels)}
        factors = np.ones(len(codes))
        for label, factor in self.weights:
            if typed(label) not in codes:
                raise TreeDSLError(
                    f"class_weights names {label!r}, but the classes are "
                    f"{listing(labels.target.labels)}."
                )
            factors[codes[typed(label)]] = factor
        return read_weights(weights * factors[labels.codes], len(weights))
