"""The built-in impurities and scores, each per unit weight, and the weight of each kind of sums."""

import math
from typing import Any

from treedsl.kernels.arrays import Floats, unsigned


def weight_of_classes(class_weights: Floats) -> float:
    # Four sums at once, since a processor would wait for each addition to a single one.
    a = b = c = d = 0.0
    for k in range(len(class_weights) >> 2):
        a, b = a + class_weights[4 * k], b + class_weights[4 * k + 1]
        c, d = c + class_weights[4 * k + 2], d + class_weights[4 * k + 3]
    total = (a + b) + (c + d)
    for k in range(len(class_weights) & ~3, len(class_weights)):
        total += class_weights[unsigned(k)]
    return total


def weight_of_moments(moments: Floats) -> float:
    weight: float = moments[0]
    return weight


def gini(class_weights: Floats) -> float:
    # Summed over pairs of classes, since 1 - sum(p * p) cancels to noise in a nearly pure node.
    scale = 1.0 / weight_of_classes(class_weights)
    a = b = c = d = pairs = 0.0
    for k in range(len(class_weights) >> 2):
        p, q = class_weights[4 * k] * scale, class_weights[4 * k + 1] * scale
        r, s = class_weights[4 * k + 2] * scale, class_weights[4 * k + 3] * scale
        pairs += (p * a + q * b) + (r * c + s * d)
        a, b, c, d = a + p, b + q, c + r, d + s
    pairs, seen = pairs + (a * b + c * d + (a + b) * (c + d)), (a + b) + (c + d)
    for k in range(len(class_weights) & ~3, len(class_weights)):
        share = class_weights[unsigned(k)] * scale
        pairs += share * seen
        seen += share
    return 2.0 * pairs


def entropy(class_weights: Floats) -> float:
    total = weight_of_classes(class_weights)
    nats = 0.0
    for k in range(len(class_weights)):
        share = class_weights[k] / total
        if share > 0.0:
            nats -= share * math.log(share)
    return nats * (1.0 / math.log(2.0))


def misclassification(class_weights: Floats) -> float:
    heaviest = others = 0.0
    for k in range(len(class_weights)):
        others += min(heaviest, class_weights[k])
        heaviest = max(heaviest, class_weights[k])
    return others / (others + heaviest)


def variance(moments: Floats) -> float:
    """`moments` holds the weight, the sum of squares over all targets, then each target's sum."""
    scale = 1.0 / moments[0]
    spread: float = moments[1] * scale
    for k in range(2, len(moments)):
        mean = moments[k] * scale
        spread -= mean * mean
    return spread if spread > 0.0 else 0.0


def penalised_variance(moments: Floats, ridge: float) -> float:
    """The least squared error about a value c, plus `ridge`·c²."""
    loss: float = moments[1] - moments[2] * (moments[2] / (moments[0] + ridge))
    return loss / float(moments[0]) if loss > 0.0 else 0.0


def deviation(moments: Floats) -> float:
    # A root would magnify the rounding noise of a pure branch until it decided ties.
    spread = variance(moments)
    return math.sqrt(spread) if spread * moments[0] > 1e-11 * moments[1] else 0.0


def weight_of_counts(sums: Floats) -> float:
    """Rows that count nothing weigh nothing, so that no leaf predicts a rate of zero."""
    weight: float = sums[0] if sums[2] > 0.0 else 0.0
    return weight


def poisson(sums: Floats) -> float:
    """`sums` holds the weight, and the weighted sums of y·log(y) and of y."""
    mean = sums[2] / sums[0]
    half: float = sums[1] / sums[0] - mean * math.log(mean)
    return 2.0 * half if half > 0.0 else 0.0


of_sums: Any = None  # A user's function, bound when a scan is compiled.


def of_raw_moments(sums: Floats, *settings: Any) -> Any:
    return of_sums(sums[0], sums[2], sums[1], *settings)


def newton(sums: Floats, n_inputs: int) -> float:
    """What is left of a model's loss after a Newton step in each coefficient.

    `sums` holds the weight and the loss; then for each output, the sums of the gradient g and the
    hessian h, and of g·z, h·z and h·z² for each input z (Broelemann and Kasneci, 2019).
    """
    left: float = sums[1]
    for at in range(2, len(sums), 2 + 3 * n_inputs):
        g, h = sums[at], sums[at + 1]
        if h > 1e-9 * sums[0]:
            left -= g * g / h
            for z in range(at + 2, at + 2 + 3 * n_inputs, 3):
                mean = sums[z + 1] / h
                pull, spread = sums[z] - g * mean, sums[z + 2] - mean * sums[z + 1]
                left -= pull * pull / spread if spread > 1e-9 * (h + sums[z + 2]) else 0.0
    return left / float(sums[0]) if left > 0.0 else 0.0


def unit(class_weights: Floats, *settings: Any) -> float:
    """Stands in for the impurity under a score, whose gain is then weight times score."""
    return 1.0


def _column_total(branches: Floats, k: int) -> float:
    total = 0.0
    for branch in range(len(branches)):
        total += branches[branch, k]
    return total


def _nats(weight: float, total: float) -> float:
    return weight * math.log(total / weight) if weight > 0.0 else 0.0


def _total(branches: Floats) -> float:
    total = 0.0
    for branch in range(len(branches)):
        total += weight_of_classes(branches[branch])
    return total


def gain_ratio(branches: Floats) -> float:
    total = _total(branches)
    gain = balance = 0.0
    for k in range(branches.shape[1]):
        gain += _nats(_column_total(branches, k), total)
    for branch in range(len(branches)):
        weight = weight_of_classes(branches[branch])
        balance += _nats(weight, total)
        for k in range(branches.shape[1]):
            gain -= _nats(branches[branch, k], weight)
    return gain / balance if gain > 1e-14 * total and balance > 0.0 else 0.0


def chi_squared(branches: Floats) -> float:
    total = -1.0
    for branch in range(len(branches)):
        weight = weight_of_classes(branches[branch])
        for k in range(branches.shape[1]):
            if branches[branch, k] > 0.0:
                share = branches[branch, k] / _column_total(branches, k)
                total += share * (branches[branch, k] / weight)
    return total
