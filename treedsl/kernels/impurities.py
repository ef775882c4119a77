"""The built-in impurities, each per unit weight, and the weight of each kind of sums."""

import math

from treedsl.kernels.arrays import Floats


def weight_of_classes(class_weights: Floats) -> float:
    total = 0.0
    for k in range(len(class_weights)):
        total += class_weights[k]
    return total


def weight_of_moments(moments: Floats) -> float:
    weight: float = moments[0]
    return weight


def gini(class_weights: Floats) -> float:
    # Summed over pairs of classes, since 1 - sum(p * p) cancels to noise in a nearly pure node.
    scale = 1.0 / weight_of_classes(class_weights)
    pairs = seen = 0.0
    for k in range(len(class_weights)):
        share = class_weights[k] * scale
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


def variance(moments: Floats) -> float:
    """`moments` holds the weight, the sum of squares over all targets, then each target's sum."""
    scale = 1.0 / moments[0]
    spread: float = moments[1] * scale
    for k in range(2, len(moments)):
        mean = moments[k] * scale
        spread -= mean * mean
    return spread if spread > 0.0 else 0.0
