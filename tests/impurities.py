"""Users' impurities that several tests share."""

import math

import numpy as np

import treedsl as td


@td.impurity
def tsallis(class_weights, q=2.0):
    """Gini's impurity at q = 2."""
    return (1 - ((class_weights / class_weights.sum()) ** q).sum()) / (q - 1)


@td.impurity
def lopsided(class_weights, ripple):
    """Treats no two classes alike, and is concave only without its ripple."""
    total = result = 0.0
    for weight in class_weights:
        total += weight
    for k in range(len(class_weights)):
        share = class_weights[k] / total
        result += (k + 1) * share * (1 - share) * (1 + ripple * math.sin(20 * share))
    return result


def naive_lopsided(ripple):
    def impurity(sums):
        shares = sums / sums.sum(axis=1, keepdims=True)
        terms = shares * (1 - shares) * (1 + ripple * np.sin(20 * shares))
        return terms @ np.arange(1, sums.shape[1] + 1)

    return impurity
