"""How much each column's splits contribute to a model."""

import math

import numpy as np

from treedsl.data.schema import Classes
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Floats
from treedsl.model.base import Model, check_model
from treedsl.model.ensemble import Ensemble
from treedsl.model.tree import Tree
from treedsl.views.totals import leaf_weights, parents, totals


def importances(model: Model) -> dict[str, float]:
    """For each of `model.features`, its share of the impurity that the splits remove.

    Impurity is Gini's for classes and squared error for numbers, whatever grew the tree. A split
    of several columns credits each equally. The shares add up to 1, or are all zero.
    """
    check_model(model)
    return dict(zip(model.features, _shares(model)[0].tolist(), strict=True))


def _shares(model: Model) -> tuple[Floats, float]:
    """Each column's share, and the logarithm of the total, which itself might overflow."""
    if isinstance(model, Ensemble):
        amounts, log_unit = _of_ensemble(model)
    else:
        assert isinstance(model, Tree)
        gains, log_unit = _gains(model)
        amounts = _by_column(model, gains)
    total = amounts.sum()
    return (amounts / total, log_unit + math.log(total)) if total else (amounts, -math.inf)


def _of_ensemble(model: Ensemble) -> tuple[Floats, float]:
    """A tree counts by its vote; in a sum, where the late trees do little, by what it removes."""
    shares, log_totals = map(np.array, zip(*map(_shares, model.trees), strict=True))
    with np.errstate(divide="ignore"):
        log_votes = np.log(np.abs(model.votes))
    log_sizes = log_totals + 2 * log_votes
    counts = log_sizes if model.combine == "sum" else log_votes
    if (log_sizes == -math.inf).all():
        return np.zeros(len(model.features)), 0.0
    amounts = (np.exp(counts - counts.max())[:, None] * shares).sum(axis=0)
    if model.combine == "sum":
        return amounts, float(counts.max())
    log_mean = np.logaddexp.reduce(log_totals + log_votes) - np.logaddexp.reduce(log_votes)
    return amounts / (amounts.sum() or 1), float(log_mean)


def _gains(tree: Tree) -> tuple[Floats, float]:
    """What each split removes, and the logarithm of the unit.

    For both impurities, that is the weighted squared distance of its children's means from its own.
    """
    weights, means = leaf_weights(tree), tree.leaves.values
    if np.isnan(weights).all():
        # Written by hand, so all leaves count alike, but a model without counts has no mean.
        weights = np.array([not model for model in tree.leaves.models or [None] * len(means)]) * 1.0
    weights = np.nan_to_num(weights)
    if isinstance(tree.target, Classes):
        means = means / means.sum(axis=1, keepdims=True)
    # Measured from one of them, equal means give a gain of exactly zero.
    means = (means / 2 - means[weights.argmax()] / 2) * (weights > 0)[:, None]
    heaviest, farthest = weights.max() or 1.0, np.abs(means).max() or 1.0
    weights, means = weights[:, None] / heaviest, means / farthest
    sums = totals(tree, np.hstack([weights, weights * means]))
    weights, above = sums[:, 0], parents(tree)[1:]
    means = sums[:, 1:] / np.where(weights > 0, weights, 1.0)[:, None]
    moved = weights[1:] * np.square(means[1:] - means[above]).sum(axis=1)
    gains = np.asarray(np.bincount(above, moved, len(sums)), np.float64)[tree.branches > 0]
    return gains, math.log(heaviest) + 2 * math.log(farthest)


def _by_column(tree: Tree, gains: Floats) -> Floats:
    steps, width = tree.programs.steps, len(tree.features)
    owners = np.arange(len(gains)).repeat(np.diff(tree.programs.offsets))
    named = steps[:, ops.OP] <= ops.TERM
    customs = zip(owners[steps[:, ops.OP] == ops.CUSTOM], tree.programs.customs, strict=True)
    own = [i * width + tree.schema.places[name] for i, split in customs for name in split.features]
    pairs = np.sort(np.append(owners[named] * width + steps[named, ops.ARG], own).astype(np.int64))
    splits, columns = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], width or 1)
    parts = gains[splits] / np.bincount(splits)[splits]
    return np.bincount(columns, parts, width).astype(np.float64)
