"""How well a model predicts."""

from typing import Any

import numpy as np

from treedsl.data.containers import is_record, is_table
from treedsl.data.schema import Classes, Numbers
from treedsl.data.sequences import is_single
from treedsl.data.targets import read_labels, read_matching, read_weights
from treedsl.data.values import kind_of
from treedsl.errors import TreeDSLError, brief, listing
from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.model.predict import find_leaves
from treedsl.model.tree import Tree


def score(tree: Tree, X: Any, y: Any, weights: Any = None) -> float:
    """Weighted accuracy for a classifier; R² for a regressor, averaged over a vector's parts."""
    leaves = find_leaves(tree, X)
    if len(leaves) == 0:
        raise TreeDSLError("X has no rows to score.")
    if is_record(X) and (is_single(y) or _is_one_vector(tree, y)):
        y = [y]
    shares = read_weights(weights, len(leaves))
    shares /= shares.max()
    if isinstance(tree.target, Classes):
        guesses = tree.leaves.values.argmax(axis=1)[leaves]
        return float(shares[_correct(tree.target, guesses, y)].sum() / shares.sum())
    truth = read_matching(y, len(leaves), tree.target).values
    kept = shares > 0
    return _r_squared(truth[kept], tree.outputs[leaves[kept]], shares[kept])


def _is_one_vector(tree: Tree, y: Any) -> bool:
    return isinstance(tree.target, Numbers) and tree.target.width > 1 and not is_table(y)


def _correct(target: Classes, guesses: Ints, y: Any) -> Flags:
    truth = read_labels(y, len(guesses), target.labels)
    found, known = truth.target.labels, target.labels
    if kind_of(found[0]) is not kind_of(known[0]):
        raise TreeDSLError(
            f"y holds labels such as {brief(found[0])}, but the model's classes are "
            f"{listing(known)}. Convert y to the type that it had in training."
        )
    codes = {label: code for code, label in enumerate(known)}
    correct: Flags = np.array([codes.get(label, -1) for label in found])[truth.codes] == guesses
    return correct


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
