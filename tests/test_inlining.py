"""A large table gets scans with the criterion compiled in, which grow the very same trees."""

import impurities
import numpy as np
import pytest

import treedsl as td

N_ROWS = 1_500
PADDING = {f"zero {j}": np.zeros(N_ROWS) for j in range(70)}  # This takes it past 100,000 cells.


@pytest.mark.parametrize(
    ("by", "n_classes"),
    [(td.gini(), 2), (td.gini(), 6), (impurities.tsallis(q=1.5), 2), (td.variance(), None)],
    ids=repr,
)
@pytest.mark.parametrize("seed", range(4))
def test_constant_columns_change_nothing(by, n_classes, seed):
    rng = np.random.default_rng(seed)
    X = {f"x{j}": rng.standard_normal(N_ROWS).round(j) for j in range(5)}
    y = X["x0"] + X["x2"] * X["x4"] + rng.standard_normal(N_ROWS)
    y = y if n_classes is None else y.argsort().argsort() * n_classes // N_ROWS
    X["x2"][rng.random(N_ROWS) < 0.2] = np.nan
    weights = rng.random(N_ROWS) if seed % 2 else None
    learner = td.cart(by=by) >> td.require(td.min_leaf_rows(1 + seed // 2 * 4))
    small, large = (td.fit(learner, table, y, weights=weights) for table in (X, X | PADDING))
    assert small.n_leaves > 100
    assert small.root == large.root
