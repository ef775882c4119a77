"""Deals rows into folds, by their targets and the seed alone: never by the learner."""

from typing import Any

import numpy as np

from treedsl.data.containers import blaming
from treedsl.data.sequences import coded, is_single, length, read_sequence
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Flags, Ints
from treedsl.strategies.problem import Problem
from treedsl.strategies.strategy import whole

_NEIGHBOURS = 20  # A numeric target is stratified in runs of this many rows.


def _shuffled(problem: Problem, purpose: int) -> Ints:
    """The rows that have weight, stratum by stratum, at random within each."""
    rows = problem.weights.nonzero()[0]
    try:
        strata = problem.targets.labels.codes[rows].astype(np.int64)
    except TreeDSLError as error:
        try:
            values = problem.targets.responses.values[rows, 0]
        except TreeDSLError:
            raise error from None
        strata = values.argsort(kind="stable").argsort() // _NEIGHBOURS
    draws = np.random.default_rng([problem.seed, purpose]).random(len(rows))
    return rows[np.lexsort((draws, strata))]


def hold_out(problem: Problem, share: float) -> Flags:
    rows, held = _shuffled(problem, 1), np.zeros(len(problem.weights), np.bool_)
    held[rows] = np.diff(np.floor(np.arange(len(rows) + 1) * share)) > 0
    return held


def fold_numbers(problem: Problem, folds: Any) -> Ints:
    """Each row's fold, from 0. `folds` is how many there are, or an id for each row."""
    weighted = problem.weights > 0
    if is_single(folds):
        try:
            count = whole(folds, 2, int(weighted.sum()))
        except ValueError:
            raise TreeDSLError(
                f"folds must be a whole number from 2 to the number of rows, {weighted.sum()}, or "
                f"a fold's id for each row; got {brief(folds)}."
            ) from None
        numbers = np.empty(len(weighted), np.int64)
        numbers[np.append(_shuffled(problem, 0), (~weighted).nonzero()[0])] = (
            np.arange(len(weighted)) % count
        )
        return numbers
    with blaming("folds"):
        raw = coded(read_sequence(folds))
        if length(raw) != len(weighted) or raw.codes.min() < 0:
            raise TreeDSLError(
                f"there must be an id, not missing, for each of {len(weighted)} rows"
            )
        used = sorted(set(raw.codes[weighted].tolist()), key=raw.values.__getitem__)
        if len(used) < 2:
            raise TreeDSLError("the rows must fall in at least two folds")
    recode = np.zeros(len(raw.values), np.int64)
    recode[used] = np.arange(len(used))
    return np.asarray(recode[raw.codes])
