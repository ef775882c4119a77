"""`fit`: fold a learner over labelled data."""

import functools
import os
from typing import Any

import numpy as np
import toolz

from treedsl.data.table import Table, read_table
from treedsl.data.targets import read_weights
from treedsl.data.values import Kind
from treedsl.errors import TreeDSLError, brief, listing
from treedsl.kernels.ranks import rank_columns
from treedsl.kernels.workers import Workers
from treedsl.learn.grower import NO_SPLITS, Grower
from treedsl.learn.schedules import Grown, grow
from treedsl.model.programs import Programs, gather
from treedsl.model.tree import Tree
from treedsl.model.writer import settle_levels
from treedsl.strategies.frontier import Task
from treedsl.strategies.learner import Learner, Plan, plan_of
from treedsl.strategies.strategy import whole

_CATEGORY_FIX = "Add td.subsets() to the finder, as in td.thresholds() | td.subsets()"
_ORDERED_FIX = (
    "Add td.thresholds() to the finder, as in td.multiway() | td.thresholds(); or treat each value "
    "as a category, with td.multiway(numbers=True) or td.id3(numbers=True)"
)


def fit(
    learner: Learner,
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    seed: int = 0,
    threads: int | None = None,
) -> Tree:
    """Learn a tree that predicts `y` from the table `X`.

    A row of weight zero counts as deleted. `seed` drives any random strategy. `threads` defaults
    to all the processors at hand, and never changes the result.
    """
    plan = plan_of(learner)
    _whole("seed", seed, 0)
    with Workers(_processors() if threads is None else _whole("threads", threads, 1)) as workers:
        tree: Tree = toolz.pipe(
            read_table(X),
            functools.partial(_task, plan, y, weights, workers),
            functools.partial(fit_task, plan),
        )
    return tree


def _whole(name: str, value: Any, at_least: int) -> int:
    try:
        return whole(value, at_least)
    except ValueError:
        raise TreeDSLError(
            f"{name} must be a whole number, {at_least} or more; got {brief(value)}."
        ) from None


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _task(plan: Plan, y: Any, weights: Any, workers: Workers, table: Table) -> Task:
    tally = plan.criterion.tally(y, read_weights(weights, table.n_rows))
    scorer = plan.criterion.scorer(tally)
    ranks = rank_columns(table.layout, table.columns.__getitem__, table.n_rows, workers)
    return Task(table, ranks, tally, scorer, plan.constraint.sizes(), workers, tally.rows())


def fit_task(plan: Plan, task: Task) -> Tree:
    if columns := _searchable(plan, task):
        grown = grow(Grower(plan, task, plan.finder.prepare(task, columns)))
    else:
        grown = Grown(np.zeros(1, np.int64), NO_SPLITS, np.array([[0, len(task.rows)]]))
    steps, offsets = gather(grown.splits.steps, grown.splits.programs)
    return Tree.of_fields(
        settle_levels(task.table.schema, steps),
        task.tally.target,
        grown.branches,
        Programs(steps, offsets),
        plan.leaves.fit(task, grown.leaves),
    )


def _searchable(plan: Plan, task: Task) -> list[int]:
    """The columns to search. One that varies, but that the finder cannot split, is refused."""
    features, codes = task.table.schema.features, task.ranks.codes
    accepted = list(map(plan.finder.accepts, features))
    refused = [
        feature
        for column, feature in enumerate(features)
        if not accepted[column] and np.ptp(codes[column, task.rows]) > 0
    ]
    if refused:
        kind = refused[0].kind
        names = listing(feature.name for feature in refused if feature.kind is kind)
        raise TreeDSLError(
            f"{plan.finder!r} cannot split the {kind} columns {names}. "
            f"{_CATEGORY_FIX if kind is Kind.CATEGORY else _ORDERED_FIX}; or drop them from X."
        )
    return [column for column, usable in enumerate(accepted) if usable]
