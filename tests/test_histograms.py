"""The histogram scan, for tables of 2,000 rows or more with at most 255 values a column."""

import naive
import numpy as np
import pytest

import treedsl as td
from treedsl.strategies import histograms, thresholds

N = 2400
RNG = np.random.default_rng(0)
X, SIGNAL = naive.mixed_table(0, N)
X = {name: x if naive.is_text(x) else x.round(1) for name, x in X.items()}
X["wide"] = np.where(RNG.random(N) < 0.1, np.nan, RNG.integers(0, 255, N))
SIGNAL += np.nan_to_num(X["wide"], nan=300) / 200
WEIGHTS = {
    "even": None,
    "whole": RNG.integers(0, 4, N) * 1.0,
    "fractional": RNG.uniform(0.1, 2, N) * (RNG.random(N) < 0.9),
}
TASKS = {
    "two classes": (td.gini(), naive.gini, naive.classes_of(SIGNAL, 2)),
    "three classes": (td.gini(), naive.gini, naive.classes_of(SIGNAL, 3)),
    "six classes": (td.gini(), naive.gini, naive.classes_of(SIGNAL, 6)),
    "variance": (td.variance(), naive.variance, SIGNAL),
    "newton": (td.newton(), naive.variance, SIGNAL - SIGNAL.mean()),
}
BEST_FIRST = td.order(td.best_first()) >> td.stop(td.max_leaves(24))


@pytest.fixture(autouse=True)
def searches(monkeypatch):
    """Every test here must really reach the scan."""
    calls, search = [], histograms.Histograms.search
    monkeypatch.setattr(
        histograms.Histograms, "search", lambda *args: calls.append(1) or search(*args)
    )
    yield
    assert calls


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("task", TASKS)
def test_every_node_is_what_the_naive_search_finds(task, weights):
    by, impurity, y = TASKS[task]
    rules = naive.Rules(by, impurity, min_rows=30, min_weight=40, max_depth=4)
    tree = naive.fit(rules.learner(), X, y, weights=WEIGHTS[weights])
    assert naive.check_tree(tree, rules, X, y, WEIGHTS[weights]) >= 10


def by_both_scans(monkeypatch, learner, X, y, weights):
    counted = td.fit(learner, X, y, weights=weights)
    with monkeypatch.context() as patch:
        patch.setattr(thresholds, "_FEWEST_TO_COUNT", N + 1)
        return counted, td.fit(learner, X, y, weights=weights)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("task", TASKS)
def test_both_scans_give_the_same_tree(monkeypatch, task, weights):
    by, _, y = TASKS[task]
    stages = [
        BEST_FIRST,
        td.order(td.depth_first()) >> td.stop(td.max_leaves(12) | td.max_depth(4)),
        td.require(td.min_branch_share(0.2) & td.gain_above(0.003)),
        BEST_FIRST >> td.split(td.thresholds(bins=16) | td.multiway()),
        BEST_FIRST >> td.split(td.random_columns(td.thresholds() | td.subsets(), 6)),
        BEST_FIRST >> td.prune(td.reduced_error()),
    ]
    if task not in ("three classes", "six classes"):
        stages.append(BEST_FIRST >> td.require(td.monotone(increasing=["bell"])))
    for stage in stages:
        counted, ranked = by_both_scans(
            monkeypatch, td.cart(by=by) >> stage, X, y, WEIGHTS[weights]
        )
        assert counted == ranked, stage


@pytest.mark.parametrize(
    "learner",
    [
        td.gradient_boosting(3),
        td.gradient_boosting(2) >> td.split(by=td.newton(ridge=5)),
        td.adaboost(td.cart() >> td.stop(td.max_depth(2)), 4),
        td.bag(td.cart() >> td.stop(td.max_depth(4)), 3),
    ],
)
def test_both_scans_give_the_same_ensemble(monkeypatch, learner):
    y = TASKS["three classes"][2]
    counted, ranked = by_both_scans(monkeypatch, learner, X, y, WEIGHTS["whole"])
    assert counted == ranked


def test_a_binned_threshold_is_midway_between_two_groups():
    x = np.arange(N) * 10.0
    tree = td.fit(td.split(td.thresholds(bins=4)), {"x": x}, np.arange(N) % 7 + x // 6000 > 4)
    cuts = sorted(split.threshold for split in naive.splits(tree) if split)
    assert cuts == [5995, 11995, 17995]
