"""Fitting and predicting. Every ratio is the peer's time over ours, so more is better."""

import math
from functools import partial

import pandas as pd
import polars as pl
import pyarrow as pa
import tables
import xgboost
import ydf
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from timing import header, medians, ms, ratio, row

import treedsl as td

SIZES = {
    "depth 6": (td.stop(td.max_depth(6)), {"max_depth": 6}),
    "full": (td.order(td.breadth_first()), {}),
    "256 leaves": (
        td.order(td.best_first()) >> td.stop(td.max_leaves(256)),
        {"max_leaf_nodes": 256},
    ),
}


def pair(name, criterion, size):
    """Our learner, and scikit-learn's estimator for the same tree."""
    stage, settings = SIZES[size]
    learner = td.cart(by=getattr(td, criterion)()) >> stage
    if criterion != "variance":
        return learner, DecisionTreeClassifier(criterion=criterion, **settings)
    categories = tables.DIAMOND_CATEGORIES if name == "diamonds" else None
    return learner, DecisionTreeRegressor(categorical_features=categories, **settings)


def other_peers(X, y, size, regress):
    """One exact, unpruned tree on one thread. Squared error on 0 and 1 gives gini's splits."""
    depth = SIZES[size][1].get("max_depth")
    learner = ydf.CartLearner(
        label="y",
        task=ydf.Task.REGRESSION if regress else ydf.Task.CLASSIFICATION,
        max_depth=depth + 1 if depth else -1,
        min_examples=1,
        validation_ratio=0.0,
        num_threads=1,
    )
    columns = {f"x{j}": column for j, column in enumerate(X.T)} | {"y": y}
    booster = xgboost.XGBRegressor(
        n_estimators=1,
        tree_method="exact",
        max_depth=depth or 1000,
        reg_lambda=0,
        min_child_weight=0,
        n_jobs=1,
    )
    return [partial(learner.train, columns, verbose=0), partial(booster.fit, X, y)]


def fitting():
    header("data", "criterion", "size", "ms", "scikit-learn", "YDF", "XGBoost", "two threads")
    for name in tables.CLASSIFICATION + tables.REGRESSION:
        X, y = tables.load(name)
        criteria = ["variance"] if name in tables.REGRESSION else ["gini", "entropy"]
        for criterion, size in ((c, s) for c in criteria for s in SIZES):
            if size == "256 leaves" and (len(X) < 10_000 or criterion == "entropy"):
                continue
            learner, estimator = pair(name, criterion, size)
            jobs = [partial(td.fit, learner, X, y, threads=1), partial(estimator.fit, X, y)]
            if name in tables.CONTINUOUS and size != "256 leaves":
                jobs += other_peers(X, y, size, criterion == "variance")
                jobs.append(partial(td.fit, learner, X, y, threads=2))
            ours, sklearn, *rest = medians(*jobs)
            others = [ratio(t, ours) for t in rest[:2]] + [ratio(sklearn, t) for t in rest[2:]]
            row(name, criterion, size, ms(ours), ratio(sklearn, ours), *(others or [""] * 3))


def predicting():
    header("data", "size", "ms, all rows", "scikit-learn", "µs, one row", "scikit-learn")
    for name in ("letter", "magic", "make_classification", *tables.REGRESSION):
        X, y = tables.load(name)
        for size in ("depth 6", "full"):
            learner, estimator = pair(
                name, "variance" if name in tables.REGRESSION else "gini", size
            )
            jobs = (
                partial(td.predict, td.fit(learner, X, y), threads=1),
                estimator.fit(X, y).predict,
            )
            many, one = (medians(*(partial(job, rows) for job in jobs)) for rows in (X, X[:1]))
            row(name, size, ms(many[0]), ratio(*many[::-1]), ms(one[0] * 1e3), ratio(*one[::-1]))


def interfaces():
    header("data", "container", "ms, fit", "scikit-learn", "ms, predict", "scikit-learn")
    for name in ("wdbc", "magic"):
        X, y = tables.load(name)
        columns = {f"c{j}": column.copy() for j, column in enumerate(X.T)}
        containers = {
            "float32 array": X.astype("float32", order="F"),
            "list of rows": X.tolist(),
            "pandas": pd.DataFrame(columns),
            "polars": pl.DataFrame(columns),
            "Arrow": pa.table(columns),
        }
        for kind, held in containers.items():
            _both_ways(name, kind, "gini", held, y)
    X, y = tables.load("diamonds")
    texts = X.astype(dict.fromkeys(tables.DIAMOND_CATEGORIES, object))
    _both_ways("diamonds", "pandas, text", "variance", texts, y)
    _both_ways("diamonds", "polars, text", "variance", pl.from_pandas(texts), y)


def _both_ways(name, kind, criterion, X, y):
    learner, estimator = pair(name, criterion, "depth 6")
    fit = medians(partial(td.fit, learner, X, y, threads=1), partial(estimator.fit, X, y))
    predict = medians(
        partial(td.predict, td.fit(learner, X, y), X, threads=1), partial(estimator.predict, X)
    )
    row(name, kind, ms(fit[0]), ratio(*fit[::-1]), ms(predict[0]), ratio(*predict[::-1]))


@td.impurity
def looped_gini(class_weights):
    total = squares = 0.0
    for weight in class_weights:
        total += weight
        squares += weight * weight
    return 1 - squares / (total * total)


@td.impurity
def looped_entropy(class_weights):
    total, bits = class_weights.sum(), 0.0
    for weight in class_weights:
        if weight > 0:
            bits -= weight / total * math.log2(weight / total)
    return bits


@td.impurity
def numpy_gini(class_weights):
    return 1 - ((class_weights / class_weights.sum()) ** 2).sum()


def own_impurity():
    header("data, full depth", "gini as a loop", "entropy as a loop", "gini by array arithmetic")
    twins = (looped_gini(), td.gini()), (looped_entropy(), td.entropy()), (numpy_gini(), td.gini())
    for name in ("spambase", "letter", "magic", "make_classification"):
        X, y = tables.load(name)
        fits = ([partial(td.fit, td.cart(by=by), X, y, threads=1) for by in twin] for twin in twins)
        row(
            name, *(f"{own / built_in:.2f}x" for own, built_in in (medians(*jobs) for jobs in fits))
        )
    print("\nThese are times over the built-in criterion's, so less is better.")
