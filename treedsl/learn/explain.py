"""`explain`: fold a learner over a model's answers."""

import copy
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from treedsl.data.containers import blaming, is_record, open_table
from treedsl.data.moulds import Mould
from treedsl.data.table import read_table
from treedsl.data.values import kind_of
from treedsl.errors import TreeDSLError, brief, listing
from treedsl.kernels.workers import Workers
from treedsl.learn.fit import (
    bare_task,
    carry_out,
    checked_seed,
    finish,
    solve,
)
from treedsl.learn.oracle import Disagreement, Oracle
from treedsl.learn.predictors import Predictor
from treedsl.learn.progress import Progress
from treedsl.learn.regions import Generated, Pooled
from treedsl.learn.sampler import Sample, Sampler, SamplingGrower
from treedsl.learn.schedules import grow
from treedsl.model.base import Model, check_model
from treedsl.model.score import score
from treedsl.model.tree import Tree
from treedsl.strategies.evidence import Training
from treedsl.strategies.generators import Sampling, Smearing
from treedsl.strategies.learner import Learner, Plan, Wrapper, check_learner, plan_of

_ROWS_WITHOUT_DATA = 10_000
# A user's generator is drawn on once: this many times a node's rows, up to this many cells.
_POOL_FACTOR, _POOL_CELLS = 256, 20_000_000


def explain(
    learner: Learner | Wrapper,
    predictor: Any,
    X: Any = None,
    *,
    generator: Callable[[int, np.random.Generator], Any] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """Learn a tree that mimics `predictor`, on the rows of `X` and those that `sample` makes up.

    With no data, give `generator(n, rng)`, which returns n rows. It then takes the place of the
    `sample` stage's generator; without that stage, 10,000 rows are drawn.
    """
    check_learner(learner, "explain")
    if (X is None) == (generator is None):
        raise TreeDSLError("explain takes either the rows X or a generator=, and not both.")
    if callable(X):
        raise TreeDSLError(f"X takes rows, so pass {brief(X)} as generator=.")
    asked, seed = Predictor(predictor), checked_seed(seed)
    plan = None if isinstance(learner, Wrapper) else plan_of(learner, explaining=True)
    rows = 1 if generator is None else _ROWS_WITHOUT_DATA
    sampling = (plan and plan.sampling) or Sampling(Smearing(), rows=rows, each_node=False)
    if plan and sampling.each_node:
        _check_fresh_rows(plan)
    with Workers(threads) as workers, Progress("explaining", " queries") as progress:
        mould, root = (
            _from_data(X, sampling, seed)
            if generator is None
            else _from_generator(generator, sampling, seed)
        )
        budget = plan.stop.budget if plan else np.inf
        soft = sampling.soft and not (plan and plan.builder and not plan.builder.takes_shares)
        oracle = Oracle(asked, mould, learner.classifies, soft, budget, progress)
        sampler = Sampler(oracle, sampling.rows, seed, workers)

        def learn() -> Model:
            if plan and sampling.each_node:
                return _grow_on_fresh_rows(plan, sampler, root)
            problem = sampler.problem(sampler.top_up([root])).ranked()
            return carry_out(plan, problem) if plan else solve(learner, problem)

        try:
            tree = learn()
        except Disagreement:  # The oracle now holds what `predict` says instead.
            tree = learn()
    return (
        _rounded(tree)
        if isinstance(tree, Tree) and not (plan and plan.constraint.inherits)
        else tree
    )


def _rounded(tree: Tree) -> Tree:
    """A leaf's weights are estimates, so seven digits are plenty, and more are only noise."""
    name = "values" if tree.classes else "weight"
    weights = getattr(tree.leaves, name)
    short = np.reshape([float(f"{x:.7g}") for x in weights.ravel().tolist()], weights.shape)
    changes: dict[str, Any] = {name: short}
    leaves = attrs.evolve(tree.leaves, **changes)
    return Tree.of_fields(tree.schema, tree.target, tree.branches, tree.programs, leaves)


def _check_fresh_rows(plan: Plan) -> None:
    if not plan.stop.is_global and plan.stop.depth_limit == np.inf:
        raise TreeDSLError(
            "with fresh rows at each node, growth would never end. Add a stop such as "
            "td.max_leaves(16), td.max_depth(4) or td.max_queries(100_000)."
        )
    weights = plan.costs.weights if plan.costs else ()
    needs_all = (
        (plan.pruner and plan.pruner.held_out and plan.pruner)
        or (plan.constraint.inherits and plan.constraint)
        or (weights == "balanced" and 'class_weights("balanced")')
        or (not all(weight for _, weight in weights) and "a class weight of 0")
    )
    if needs_all:
        raise TreeDSLError(
            f"{needs_all} needs all the rows at the start. Use sample(..., each_node=False)."
        )


def _from_data(X: Any, sampling: Sampling, seed: int) -> tuple[Mould, Sample]:
    table = read_table(X)
    mould, real = Mould(X, table), np.arange(table.n_rows)
    source = sampling.generator.fit(table, mould.free, np.random.default_rng([seed]))
    weight, values = float(max(sampling.rows, table.n_rows)), np.asarray(table.columns).T
    return mould, Sample(Generated(table, source), (), weight, values, real, real, real[:0])


def _from_generator(generator: Any, sampling: Sampling, seed: int) -> tuple[Mould, Sample]:
    if not callable(generator):
        raise TreeDSLError(
            f"generator= takes a function of (n, rng), such as td.uniform(...); "
            f"got {brief(generator)}."
        )
    count, rng = sampling.rows, np.random.default_rng([seed])
    with blaming("the generator's rows"):
        if sampling.each_node:
            width = max(open_table(generator(2, rng)).width, 1)
            count = max(count, min(count * _POOL_FACTOR, _POOL_CELLS // width))
        rows = generator(count, rng)
        if (given := open_table(rows).n_rows) != count:
            raise TreeDSLError(f"{count} were asked for, but it gave {given}")
        table = read_table(rows)
    region, none = Pooled(table, np.arange(count)), np.empty(0, np.int64)
    values = np.empty((0, len(table.layout)))
    return Mould(rows, table), Sample(region, (), float(sampling.rows), values, none, none, none)


def _grow_on_fresh_rows(plan: Plan, sampler: Sampler, root: Sample) -> Tree:
    grower = SamplingGrower(plan, sampler, root)
    sapling = grow(grower)
    task = bare_task(plan, sampler.problem(grower.top_up(sapling.spans[sapling.leaves()])))
    task.customs = grower.customs
    sapling = sapling.dealt(task, task.rows)
    if plan.pruner:
        sapling = plan.pruner.prune(sapling, Training(task, plan.leaves))
    return finish(plan, task, sapling)


def fidelity(tree: Model, predictor: Any, X: Any) -> float:
    """The share of the rows on which a tree agrees with a predictor; for numbers, R²."""
    check_model(tree)
    asked, n_rows = Predictor(predictor), open_table(X).n_rows
    if is_record(X) or n_rows == 0:
        raise TreeDSLError("fidelity takes a table with at least one row.")
    given = copy.deepcopy(X)  # The predictor may change what it is given.
    if tree.classes is None:
        return score(tree, X, asked.numbers(given, n_rows).values)
    labels = asked.labels(given, n_rows, soft=False, known=tree.classes)
    if kind_of(example := labels.target.labels[0]) is not kind_of(tree.classes[0]):
        raise TreeDSLError(
            f"the predictor's labels are such as {brief(example)}, "
            f"but the tree's classes are {listing(tree.classes)}."
        )
    return score(tree, X, labels.target.array[labels.codes])
