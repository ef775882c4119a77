"""What the scikit-learn adapter adds to the core, and the cost of converting a forest."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import tables
from sklearn.ensemble import ExtraTreesClassifier
from timing import header, medians, ms, ratio, row

import treedsl as td
from treedsl.sklearn import TreeClassifier, TreeRegressor, from_sklearn

ROWS = 10_000


def _cases():
    X, y = tables.load("make_classification", ROWS)
    columns = {f"c{j}": column.copy() for j, column in enumerate(X.T)}
    yield "classifier, array", TreeClassifier(td.cart()), X, y
    yield "classifier, pandas", TreeClassifier(td.cart()), pd.DataFrame(columns), pd.Series(y)
    yield "classifier, polars", TreeClassifier(td.cart()), pl.DataFrame(columns), pl.Series(y)
    yield "depth 4, array", TreeClassifier(td.cart() >> td.stop(td.max_depth(4))), X, y
    regressor = TreeRegressor(td.cart(by=td.variance()))
    yield "regressor, array", regressor, *tables.load("make_regression", ROWS)
    X, y = tables.load("diamonds")
    X = X.astype(dict.fromkeys(tables.DIAMOND_CATEGORIES, str))
    yield "regressor, pandas with text", regressor, X[:ROWS], y[:ROWS]


def overhead():
    header(f"{ROWS:,} rows", "ms, td.fit", "adapter adds", "ms, td.predict", "adapter adds, ms")
    for name, estimator, X, y in _cases():
        fit = medians(
            partial(td.fit, estimator.learner, X, y), partial(estimator.fit, X, y), seconds=4
        )
        predict = medians(partial(td.predict, estimator.model_, X), partial(estimator.predict, X))
        added = f"{fit[1] / fit[0] - 1:.1%}"
        row(name, ms(fit[0]), added, ms(predict[0]), ms(predict[1] - predict[0]))


def converting():
    header("nodes", "ms, from_sklearn", "ms, predict", "scikit-learn")
    X, y = tables.load("make_classification", 20_000)
    forest = ExtraTreesClassifier(200, random_state=0).fit(X, y)
    model = from_sklearn(forest)
    assert np.array_equal(td.predict_proba(model, X), forest.predict_proba(X))
    (convert,) = medians(partial(from_sklearn, forest))
    predict = medians(partial(td.predict, model, X, threads=1), partial(forest.predict, X))
    nodes = sum(tree.tree_.node_count for tree in forest.estimators_)
    row(f"{nodes:,}", ms(convert), ms(predict[0]), ratio(*predict[::-1]))
