"""The builder of provably optimal trees."""

import inspect
import threading
import traceback
import warnings
from concurrent.futures import CancelledError
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Feature, Schema, position_names
from treedsl.data.table import Table
from treedsl.data.targets import Labels, Targets
from treedsl.errors import TreeDSLError, Unproven, brief
from treedsl.kernels import steps as ops
from treedsl.kernels.optimal import Rules
from treedsl.kernels.ranks import Ranks
from treedsl.learn.bounding import Fork, Found, Outcome, Setting, Shape, best_tree
from treedsl.learn.fit import fit, raise_sapling, task_of
from treedsl.learn.grower import NO_SPLITS
from treedsl.learn.jobs import progress_of
from treedsl.learn.keys import Keys
from treedsl.model.tree import Tree
from treedsl.strategies.builders import Builder
from treedsl.strategies.categories import Subsets
from treedsl.strategies.constraints import MinLeafRows
from treedsl.strategies.evidence import Training
from treedsl.strategies.finders import join
from treedsl.strategies.frontier import Task
from treedsl.strategies.learner import Learner, Plan
from treedsl.strategies.leaves import Constant
from treedsl.strategies.problem import Problem
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.stops import MaxDepth, MaxQueries
from treedsl.strategies.strategy import number, whole_number
from treedsl.strategies.thresholds import Thresholds

_BUDGET = 20_000_000_000
_BITS = 58  # Of the whole weight, which leaves room to add a few such numbers.
_HONOURED = {"constraint": MinLeafRows, "stop": MaxDepth | MaxQueries}


@attrs.frozen
class Optimal(Builder):
    finder = Thresholds() | Subsets()
    takes_shares = False
    max_depth: int = whole_number(0, 20)
    leaf_cost: float = number(0, 1, default=0.0, kw_only=True)
    budget: int = whole_number(1, default=_BUDGET, kw_only=True)

    def check(self, learner: Learner) -> None:
        for name in ("finder", "criterion", "chooser", "order", "constraint", "stop"):
            given = getattr(learner, name)
            for part in getattr(given, "parts", [given] if given else []):
                if not isinstance(part, _HONOURED.get(name, ())):
                    raise TreeDSLError(
                        f"optimal cannot honour {part!r}. It only classifies, with the fewest "
                        "wrong labels, and takes only min_leaf_rows, max_depth, leaves, prune, "
                        "refine, graft, class_weights and sample. Otherwise, use td.lookahead."
                    )
        if learner.sampling and learner.sampling.each_node:
            raise TreeDSLError(
                "optimal needs all the rows at the start. Use sample(..., each_node=False)."
            )

    def build(self, plan: Plan, task: Task) -> Sapling:
        keys, depth = Keys(task), int(min(self.max_depth, plan.stop.depth_limit))
        outcome = Outcome(Found(0, 0), True, 0)
        if depth and keys.sources:
            outcome = self._search(task, keys, depth)
        self._announce(outcome)
        return _planted(task, keys, outcome.found.shape)

    def _announce(self, outcome: Outcome) -> None:
        if not outcome.proven:
            message = (
                f"{self!r} has spent its budget, so this is the best tree that it found, and is "
                "not proven optimal. Raise budget=, or lower max_depth."
            )
            warnings.warn(Unproven(message), stacklevel=_callers_level())

    def _search(self, task: Task, keys: Keys, depth: int) -> Outcome:
        weights = task.weights[keys.rows]
        units = (
            np.ldexp(weights, _BITS - np.frexp(weights.sum())[1]).round().clip(1).astype(np.int64)
        )
        leaf_cost = int(self.leaf_cost * int(units.sum()))
        rules = Rules(task.tally.truth[keys.rows], units, leaf_cost, task.constraint.min_rows)
        start, workers = _greedy(task, keys, rules, depth), task.problem.workers
        done, lock, ended = 0, threading.Lock(), threading.Event()
        with progress_of(task.problem, "%", 100) as progress:

            def report(cells: int) -> None:
                nonlocal done
                if ended.is_set() or (workers.abandoned and workers.abandoned.is_set()):
                    raise CancelledError
                with lock:
                    done += cells
                    progress.reach(min(100 * done // self.budget, 100))

            setting = Setting(keys.keys, rules, task.tally.target.width, report)
            try:
                return best_tree(setting, keys.order(), depth, start, self.budget, workers)
            finally:
                ended.set()


def optimal(max_depth: int, *, leaf_cost: float = 0.0, budget: int = _BUDGET) -> Learner:
    """The classifier with the least weighted training error, among all trees of this depth.

    It tries every threshold, and each level of a category against the rest. `leaf_cost` is added
    for each leaf, as a share of the weight. The search reads about `budget` cells at most. If that
    is too few, it gives the best tree so far, and warns with `td.Unproven`.
    """
    return Learner(builder=Optimal(max_depth, leaf_cost=leaf_cost, budget=budget))


def _callers_level() -> int:
    """The `stacklevel` of the user's line, since Python shows a warning once for each line."""
    frames = traceback.walk_stack(inspect.currentframe())
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames]
    ours = [level for level, package in enumerate(packages) if package == "treedsl"]
    return ours[-1] + 1


def _greedy(task: Task, keys: Keys, rules: Rules, depth: int) -> Found:
    """CART's tree on the keys, less any split that does not pay for itself."""
    schema = Schema(tuple(map(Feature, position_names(len(keys.keys)))), by_position=True)
    targets, problem = Targets(None, len(keys.rows)), task.problem
    targets.labels = Labels(problem.targets.labels.target, rules.labels)
    table, ranks = Table.of_matrix(schema, keys.keys.T), Ranks(keys.keys, keys.keys.max(axis=1) + 1)
    plan = Plan(Thresholds(), constraint=task.constraint, stop=MaxDepth(depth))
    own = task_of(plan, Problem(table, ranks, targets, task.weights[keys.rows], 0, problem.workers))
    sapling = raise_sapling(plan, own)
    found: list[Found] = [Found(0, 0)] * len(sapling)
    for node in reversed(range(len(sapling))):
        rows, sums = own.rows[slice(*sapling.spans[node])], np.zeros(own.tally.width, np.int64)
        np.add.at(sums, rules.labels[rows], rules.weights[rows])
        cost = int(sums.sum() - sums.max()) + rules.leaf_cost
        found[node] = Found(cost, cost)
        if sapling.branches[node]:
            op, column, bound = sapling.splits.steps[sapling.programs[node, 0]]
            low, high = found[sapling.first[node] :][:2][:: -1 if op == ops.ABOVE else 1]
            found[node].offer(
                low.cost + high.cost, Fork(int(column), int(bound) + 1, low.shape, high.shape)
            )
    return found[0]


def _planted(task: Task, keys: Keys, root: Shape) -> Sapling:
    """With its tests spelt as any finder's are, and without splits that right no wrong."""
    shapes, spans = [root], np.array([[0, len(task.rows)]])
    branches, splits, every = [], [NO_SPLITS], []
    while shapes:
        forks = [shape for shape in shapes if shape]
        branches.append(np.array([2 if shape else 0 for shape in shapes]))
        every.append(spans)
        shapes = []
        if forks:
            inner = spans[branches[-1] > 0]
            splits.append(keys.splits(inner, [(fork.column, fork.cut) for fork in forks]))
            spans = task.partition(inner, splits[-1], task.rows)
            for fork, start in zip(forks, spans[::2, 0].tolist(), strict=True):
                (key,) = keys.of(keys.sources[fork.column], task.rows[start : start + 1])
                shapes += (fork.high, fork.low) if key >= fork.cut else (fork.low, fork.high)
    sapling = Sapling(np.concatenate(branches), join(splits), np.concatenate(every))
    errors = Training(task, Constant()).errors(sapling)
    idle = sapling.summed(errors * (sapling.branches == 0)) >= errors * (1 - 1e-12)
    return attrs.evolve(sapling.cut(idle), origins=None)


@attrs.frozen
class Proof:
    tree: Tree
    proven: bool  # Whether no tree can beat it, as it stood before any pruning.
    work: int  # In the units of the budget.


@attrs.frozen
class _Watched(Optimal):
    outcomes: list[Outcome] = attrs.field(factory=list, kw_only=True)

    def _announce(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)


def prove(
    learner: Learner,
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    seed: int = 0,
    threads: int | None = None,
) -> Proof:
    """As `fit` with `td.optimal`, but say whether the tree is proven, and with how much work."""
    if not isinstance(learner, Learner) or not isinstance(learner.builder, Optimal):
        raise TreeDSLError(
            f"prove takes a learner made with td.optimal(...); got {brief(learner)}."
        )
    watched = _Watched(**attrs.asdict(learner.builder))
    tree = fit(
        attrs.evolve(learner, builder=watched), X, y, weights=weights, seed=seed, threads=threads
    )
    (outcome,) = watched.outcomes
    return Proof(tree, outcome.proven, outcome.work)
