"""`fit`: fold a learner over labelled data."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, overload

import numpy as np
import toolz

from treedsl.data.schema import Schema, Target
from treedsl.data.table import read_table
from treedsl.data.targets import Targets, read_weights
from treedsl.data.values import Kind
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.ranks import UNRANKED
from treedsl.kernels.workers import Workers
from treedsl.learn.folds import hold_out
from treedsl.learn.grower import NO_SPLITS, Grower
from treedsl.learn.schedules import grow
from treedsl.model.base import Model
from treedsl.model.leaves import Leaves
from treedsl.model.programs import Programs, gather
from treedsl.model.tree import Tree
from treedsl.model.writer import settle_levels
from treedsl.strategies.evidence import Training
from treedsl.strategies.finders import Finder, check_columns
from treedsl.strategies.frontier import Task
from treedsl.strategies.learner import Learner, Plan, Wrapper, check_learner, plan_of
from treedsl.strategies.problem import Problem
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.strategy import whole


@overload
def fit(
    learner: Learner,
    X: Any,
    y: Any,
    *,
    weights: Any = ...,
    seed: int = ...,
    threads: int | None = ...,
) -> Tree: ...
@overload
def fit(
    learner: Wrapper,
    X: Any,
    y: Any,
    *,
    weights: Any = ...,
    seed: int = ...,
    threads: int | None = ...,
) -> Model: ...
def fit(
    learner: Learner | Wrapper,
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """Learn a tree, or an ensemble, that predicts `y` from the table `X`.

    A row of weight zero counts as deleted. `seed` drives any random strategy. `threads` defaults
    to all the processors at hand, and never changes the result.
    """
    check_learner(learner, "fitting")
    with posed(X, y, weights, seed, threads) as problem:
        return solve(learner, problem)


@contextmanager
def posed(X: Any, y: Any, weights: Any, seed: int, threads: int | None) -> Iterator[Problem]:
    seed = checked_seed(seed)
    with Workers(threads) as workers:
        table = read_table(X)
        weights = read_weights(weights, table.n_rows)
        yield Problem(table, UNRANKED, Targets(y, table.n_rows), weights, seed, workers).ranked()


def checked_seed(seed: Any) -> int:
    return _whole("seed", seed, 0)


def _whole(name: str, value: Any, at_least: int) -> int:
    try:
        return whole(value, at_least)
    except ValueError:
        raise TreeDSLError(
            f"{name} must be a whole number, {at_least} or more; got {brief(value)}."
        ) from None


def solve(learner: Learner | Wrapper, problem: Problem) -> Model:
    if isinstance(learner, Wrapper):
        return learner.fit(problem)
    return carry_out(plan_of(learner), problem)


def carry_out(plan: Plan, problem: Problem) -> Tree:
    task = task_of(plan, problem)
    tree: Tree = toolz.pipe(
        task, functools.partial(raise_sapling, plan), functools.partial(finish, plan, task)
    )
    return tree


def bare_task(plan: Plan, problem: Problem) -> Task:
    """Enough for leaves and pruners, which need no ranks."""
    if plan.costs:
        if not plan.criterion.classifies:
            raise TreeDSLError(f"class_weights needs classes, but {plan.criterion!r} regresses.")
        problem = problem.reweighted(plan.costs.apply(problem))
    tally = plan.criterion.tally(problem)
    return Task.of(problem, tally, plan.criterion.scorer(tally), plan.constraint, plan)


def task_of(plan: Plan, problem: Problem) -> Task:
    """Everything that can be checked before growth is checked here."""
    task = bare_task(plan, problem)
    task.columns = problem.once_for(plan.finder, (), lambda: _accepted(plan.finder, task))
    if len(task.columns) < len(task.table.layout) or plan.finder.named():
        check_columns(plan.finder, task, plan.finder.named())
    plan.chooser.check(task, plan.finder)
    plan.leaves.check(task)
    plan.constraint.prepare(task, plan)
    if plan.pruner:
        plan.pruner.check(task.tally.target)
    return task


def _accepted(finder: Finder, task: Task) -> list[int]:
    return [j for j, feature in enumerate(task.table.schema.features) if finder.accepts(feature)]


def raise_sapling(plan: Plan, task: Task) -> Sapling:
    """Grow, and prune."""
    evidence, every = Training(task, plan.leaves), task.rows
    if plan.pruner and plan.pruner.held_out:
        held = hold_out(task.problem, plan.pruner.held_out)[every]
        task.rows, evidence.held = every[~held], (task, every[held])
    if plan.builder:
        sapling = plan.builder.build(plan, task)
    elif task.columns:
        sapling = grow(Grower(plan, task, plan.finder.prepare(task, task.columns)))
    else:
        sapling = Sapling(np.zeros(1, np.int64), NO_SPLITS, np.array([[0, len(task.rows)]]))
    if plan.pruner:
        sapling = plan.pruner.prune(sapling, evidence)
    if evidence.held:
        task.rows = every
        sapling = sapling.dealt(task, every)
    return sapling


def finish(plan: Plan, task: Task, sapling: Sapling) -> Tree:
    leaves = plan.leaves.fit(task, sapling, sapling.leaves())
    return assemble(task.table.schema, task.tally.target, sapling, leaves, task.customs)


def assemble(
    schema: Schema, target: Target, sapling: Sapling, leaves: Leaves, customs: Any
) -> Tree:
    steps, offsets, customs = gather(*sapling.splits[:2], customs)
    if not leaves.models:
        schema = settle_levels(schema, steps)
    tree = Tree.of_fields(
        schema, target, sapling.branches, Programs(steps, offsets, customs), leaves
    )
    # Leaf models name levels too, and only the writer sees those.
    return (
        tree.with_parts(tree.parts()) if leaves.models and Kind.CATEGORY in schema.kinds else tree
    )
