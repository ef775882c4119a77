"""Pruning, tuning, other criteria and the recipes."""

from functools import partial

import numpy as np
import tables
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from timing import header, medians, ms, ratio, row

import treedsl as td


def pruning():
    header("job", "ms", "scikit-learn")
    X, y = (part[:10_000] for part in tables.load("make_regression"))
    learner = td.cart(by=td.variance())
    tree = td.fit(learner, X, y)
    # scikit-learn's path fits the tree too, so its fit is timed alone and taken off.
    alone, with_fit, theirs, their_fit = medians(
        partial(td.pruning_path, tree),
        lambda: td.pruning_path(td.fit(learner, X, y, threads=1)),
        partial(DecisionTreeRegressor().cost_complexity_pruning_path, X, y),
        partial(DecisionTreeRegressor().fit, X, y),
        rounds=5,
    )
    row(f"path of a tree of {tree.n_leaves:,} leaves", ms(alone), ratio(theirs - their_fit, alone))
    row("the same, with the fit", ms(with_fit), ratio(theirs, with_fit))
    for name in ("spambase", "letter", "magic"):
        X, y = tables.load(name)
        alphas = td.pruning_path(td.fit(td.cart(), X, y)).alphas
        grid = {"ccp_alpha": np.geomspace(alphas[1], alphas[-1], 20)}
        search = GridSearchCV(DecisionTreeClassifier(), grid, cv=5)
        tuned = partial(td.fit, td.tune(td.cart()), X, y, threads=1)
        ours, theirs = medians(tuned, partial(search.fit, X, y), rounds=1 if name == "magic" else 3)
        row(f"tuning alpha by 5 folds, {name}", ms(ours), ratio(theirs, ours))


def criteria():
    header("data", "criterion", "size", "ms", "scikit-learn")
    X, y = tables.load("diamonds")
    sets = {"diamonds, numeric columns": (X.select_dtypes("number"), y)}
    X, y = tables.load("make_regression", 50_000)
    sets["make_regression, 50k"] = X, np.random.default_rng(0).poisson(np.exp(1 + y / y.std() / 2))
    for name, (X, y) in sets.items():
        for criterion in ("absolute_error", "poisson"):
            for depth in (6, None):
                learner = td.cart(by=getattr(td, criterion)()) >> td.stop(
                    td.max_depth(depth or 10_000)
                )
                estimator = DecisionTreeRegressor(criterion=criterion, max_depth=depth)
                ours, theirs = medians(
                    partial(td.fit, learner, X, y, threads=1), partial(estimator.fit, X, y)
                )
                row(
                    name,
                    criterion,
                    f"depth {depth}" if depth else "full",
                    ms(ours),
                    ratio(theirs, ours),
                )


def recipes():
    header("learner, 100k x 28", "depth 6", "full")
    cases = {
        "c45()": (td.c45(), td.gini()),
        "rpart()": (td.rpart(), td.gini()),
        "ctree()": (td.ctree(), td.gini()),
        "ctree(by=variance())": (td.ctree(by=td.variance()), td.variance()),
        "m5()": (td.m5(), td.variance()),
        "split(m_of_n(thresholds()))": (td.split(td.m_of_n(td.thresholds())), td.gini()),
        "split(thresholds() \\| oblique())": (td.split(td.thresholds() | td.oblique()), td.gini()),
    }
    for name, (learner, by) in cases.items():
        X, y = tables.load("make_classification" if by == td.gini() else "make_regression", 100_000)
        cells = []
        for limit in (td.stop(td.max_depth(6)), td.stop(td.max_depth(10_000))):
            fits = (
                partial(td.fit, each >> limit, X, y, threads=1)
                for each in (learner, td.cart(by=by))
            )
            cells.append(ratio(*medians(*fits)))
        row(f"`{name}`", *cells)
    print("\nThese are times over that of `cart()` at the same depth, so less is better.")
