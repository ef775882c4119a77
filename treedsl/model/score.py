"""How well a model predicts."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from treedsl.data.containers import is_record, is_table
from treedsl.data.schema import Classes, Numbers, Target
from treedsl.data.sequences import is_single
from treedsl.data.targets import read_labels, read_matching, read_weights
from treedsl.data.values import kind_of
from treedsl.errors import TreeDSLError, brief, listing
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.workers import Workers
from treedsl.model.base import Model
from treedsl.model.predict import read_for

Metric: TypeAlias = Callable[..., Any]


def score(
    model: Model, X: Any, y: Any, weights: Any = None, *, metric: Metric | None = None
) -> float:
    """Weighted accuracy for a classifier; R² for a regressor, averaged over a vector's parts.

    Or `metric(truth, predictions)`, which gets unequal weights as `sample_weight` or `weights`.
    """
    check_metric(metric)
    table = read_for(model, X)
    if table.n_rows == 0:
        raise TreeDSLError("X has no rows to score.")
    target, weights = model.target, read_weights(weights, table.n_rows)
    if is_record(X) and (is_single(y) or is_one_vector(target, y)):
        y = [y]
    with Workers(None) as workers:
        guesses = model.guesses(table, workers)
    if isinstance(target, Numbers):
        truth = read_matching(y, table.n_rows, target).values
        return measure(target, truth, guesses, weights, metric)
    joint, codes, recode = joint_codes(target, y, table.n_rows)
    return measure(joint, codes, recode[guesses], weights, metric)


def check_metric(metric: object) -> None:
    if metric is not None and not callable(metric):
        raise TreeDSLError(
            f"metric must be a function of truth and predictions; got {brief(metric)}."
        )


def measure(
    target: Target, truth: Any, guesses: Any, weights: Floats, metric: Metric | None
) -> float:
    """`truth` and `guesses` are numbers of classes, or [row, part]."""
    if not weights.all():
        truth, guesses, weights = truth[weights > 0], guesses[weights > 0], weights[weights > 0]
    if metric is None:
        shares = weights / weights.max()
        if isinstance(target, Classes):
            return float(shares[truth == guesses].sum() / shares.sum())
        return _r_squared(truth, guesses, shares)
    if isinstance(target, Classes):
        truth, guesses = target.array[truth], target.array[guesses]
    elif not target.is_vector:
        truth, guesses = truth[:, 0], guesses[:, 0]
    options = {} if weights.min() == weights.max() else {_weights_keyword(metric): weights}
    result = metric(truth.copy(), guesses.copy(), **options)
    if np.ndim(result) or np.asarray(result).dtype.kind not in "biuf":
        raise TreeDSLError(f"the metric must return one number; got {brief(result)}.")
    return float(result)


def _weights_keyword(metric: Metric) -> str:
    parameters = inspect.signature(metric).parameters
    for keyword in ("sample_weight", "weights"):
        if keyword in parameters:
            return keyword
    raise TreeDSLError(
        "the rows have weights, but the metric takes none. Give it a parameter named "
        "sample_weight or weights, which it is free to ignore."
    )


def is_one_vector(target: Target, y: Any) -> bool:
    return isinstance(target, Numbers) and target.width > 1 and not is_table(y)


def joint_codes(target: Classes, y: Any, n_rows: int) -> tuple[Classes, Ints, Ints]:
    """The classes of the model and of `y` together, and the number there of each row and class."""
    truth = read_labels(y, n_rows, target.labels)
    found, known = truth.target.labels, target.labels
    if kind_of(found[0]) is not kind_of(known[0]):
        raise TreeDSLError(
            f"y holds labels such as {brief(found[0])}, but the model's classes are "
            f"{listing(known)}. Convert y to the type that it had in training."
        )
    joint = Classes(target.name, {*known, *found})
    codes = {label: code for code, label in enumerate(joint.labels)}
    of_found, of_known = (np.array([codes[x] for x in labels]) for labels in (found, known))
    return joint, of_found[truth.codes], of_known


def _r_squared(truth: Floats, guesses: Floats, weights: Floats) -> float:
    # Scaling by a power of two is exact, and keeps the squares in range.
    _, exponent = np.frexp(np.maximum(abs(truth).max(axis=0), abs(guesses).max(axis=0)))
    truth, guesses = np.ldexp(truth, -exponent), np.ldexp(guesses, -exponent)
    shifted = truth - truth[0]
    total = np.average((shifted - np.average(shifted, 0, weights)) ** 2, 0, weights)
    residual = np.average((truth - guesses) ** 2, 0, weights)
    # A constant target scores 1 if it is hit exactly, and else 0.
    varies = shifted.any(axis=0)
    with np.errstate(over="ignore", divide="ignore"):
        unexplained = np.divide(
            residual, total, out=(residual > 0) * 1.0, where=varies & (residual > 0)
        )
    return float(np.mean(1 - unexplained))
