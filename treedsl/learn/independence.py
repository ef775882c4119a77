"""The tests by which `most_significant` picks a column, for anyone to look at."""

from typing import Any, NamedTuple

import numpy as np

from treedsl.learn.fit import posed, task_of
from treedsl.strategies import choosers
from treedsl.strategies.categories import Subsets
from treedsl.strategies.criteria import ChiSquared, Criterion
from treedsl.strategies.learner import plan_of, split
from treedsl.strategies.thresholds import Thresholds


class Association(NamedTuple):
    statistic: float
    p_value: float


def independence_tests(
    X: Any, y: Any, *, by: Criterion = ChiSquared(), weights: Any = None
) -> dict[str, Association]:
    """For each column, the test that `ctree(by=by)` makes at its root.

    P-values are adjusted for the number of columns tested. A column that cannot be tested, such as
    a constant one, gets 0 and 1.
    """
    plan = plan_of(split(Thresholds() | Subsets(), by=by, choose=choosers.MostSignificant()))
    with posed(X, y, weights, 0, 1) as problem:
        task = task_of(plan, problem)
        root, _ = task.frontier(np.array([[0, len(task.rows)]]), np.zeros(1, np.int64))
        statistics, p_values = choosers.independence_tests(root)
    found = map(Association, statistics[:, 0].tolist(), p_values[:, 0].clip(0, 1).tolist())
    return dict(zip(problem.table.schema.names, found, strict=True))
