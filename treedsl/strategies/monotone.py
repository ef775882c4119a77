"""Predictions that only rise, or only fall, along named columns."""

import attrs
import numpy as np

from treedsl.data.schema import Classes
from treedsl.errors import TreeDSLError
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.scan import TIE
from treedsl.strategies.constraints import Constraint
from treedsl.strategies.design import places_of
from treedsl.strategies.frontier import Frontier, Splits, Task, places_in
from treedsl.strategies.learner import Plan
from treedsl.strategies.leaves import Constant
from treedsl.strategies.strategy import column_names


@attrs.frozen
class Monotone(Constraint):
    """The prediction, or the probability of the second of two classes, never goes the other way.

    A split on a named column puts a bound midway between its branches' means, and later splits keep
    every mean strictly on its own side of that.
    """

    increasing: tuple[str, ...] = column_names(default=(), kw_only=True)
    decreasing: tuple[str, ...] = column_names(default=(), kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not self.increasing + self.decreasing:
            raise TreeDSLError("monotone needs increasing=[...] or decreasing=[...].")

    def prepare(self, task: Task, plan: Plan) -> None:
        target, schema = task.tally.target, task.table.schema
        if target.width > (2 if isinstance(target, Classes) else 1):
            raise TreeDSLError("monotone needs two classes, or a single numeric target.")
        if not (task.tally.holds_means and task.scorer.additive):
            raise TreeDSLError(f"monotone bounds means, which {plan.criterion!r} does not use.")
        if plan.leaves != Constant():
            raise TreeDSLError(f"monotone cannot bound {plan.leaves!r}. Use constant() leaves.")
        if plan.pruner and plan.pruner.moves_rows:
            raise TreeDSLError(
                "monotone cannot hold under a pruner that re-estimates leaves from other rows. "
                "Use cost_complexity or best_subtree."
            )
        for direction, names in ((1, self.increasing), (-1, self.decreasing)):
            for column in places_of(names, schema, "monotone"):
                feature = schema.features[column]
                if task.directions[column] == -direction:
                    raise TreeDSLError(f"monotone has {feature.name!r} both rising and falling.")
                for finder in plan.finder.parts_for(feature):
                    if not finder.keeps_order:
                        raise TreeDSLError(
                            f"monotone needs {feature.name!r} to be split by thresholds alone, "
                            f"but {finder!r} splits it too. See td.only_columns."
                        )
                task.directions[column] = direction
        if target.width == (2 if isinstance(target, Classes) else 1):
            task.bounds = np.empty((len(task.rows), 3))
            means, _ = _means(task, np.array([[0, len(task.rows)]]))
            task.bounds[0] = -np.inf, np.inf, means[0]

    def pass_on(self, nodes: Frontier, splits: Splits, children: Ints) -> None:
        task = nodes.task
        # Of several monotone constraints, the first passes on the bounds of all.
        parts = getattr(task.constraint, "parts", [self])
        if task.bounds is None or self is not next(p for p in parts if isinstance(p, Monotone)):
            return
        bounds = task.bounds[nodes.spans[:, 0]].repeat(splits.branches, axis=0)
        means, scales = _means(task, children)
        bounds[:, 2] = means
        heads = splits.steps[splits.programs[:, 0]]
        columns = np.where(heads[:, ops.OP] < ops.CASE, heads[:, ops.ARG], -1).astype(np.int64)
        directions = np.append(task.directions, 0)[columns]
        named = directions.nonzero()[0]
        first = (splits.branches.cumsum() - splits.branches)[named]
        # Equal means do not say which child is to be the lesser, so the column is asked.
        ranks = [_highest(task, columns[named], children[first + i]) for i in (0, 1)]
        tied = np.isclose(means[first], means[first + 1], rtol=1e-12, atol=0)
        second_is_less = np.where(
            tied, directions[named] * (ranks[0] - ranks[1]) > 0, means[first] > means[first + 1]
        )
        middle = means[first] / 2 + means[first + 1] / 2
        # Scans and leaves round differently, so means on the two sides must not quite meet.
        scale = scales[first] + scales[first + 1] + abs(means[first] - means[first + 1])
        gap = TIE * scale + 2 * np.spacing(abs(middle))
        lesser, greater = first + second_is_less, first + ~second_is_less
        bounds[lesser, 1] = np.minimum(bounds[lesser, 1], middle - gap)
        bounds[greater, 0] = np.maximum(bounds[greater, 0], middle + gap)
        task.bounds[children[:, 0]] = bounds


def _highest(task: Task, columns: Ints, spans: Ints) -> Ints:
    """Each span's greatest rank in its column, apart from missing; -1 if it has no other."""
    sizes = spans[:, 1] - spans[:, 0]
    own = columns.repeat(sizes)
    ranks = task.ranks.codes[own, task.rows[places_in(spans)]].astype(np.int64)
    ranks[ranks == task.ranks.distinct[own]] = -1
    return np.maximum.reduceat(ranks, sizes.cumsum() - sizes) if len(spans) else ranks


def _means(task: Task, spans: Ints) -> tuple[Floats, Floats]:
    """Each span's mean, and the scale of the rounding errors in it."""
    leaves, target = task.tally.leaves(task.rows, spans), task.tally.target
    means = leaves.outputs(target)[:, -1]
    return means, means if isinstance(target, Classes) else leaves.spread[:, 0]
