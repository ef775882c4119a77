"""Ensembles beside their peers, with equal settings and threads, on 80% of each set's rows.

Scores are accuracy, or R², on the other 20%.
"""

import functools
import pickle
import tracemalloc
from functools import partial

import lightgbm
import numpy as np
import tables
import xgboost
import ydf
from sklearn import ensemble, metrics
from sklearn.model_selection import train_test_split
from timing import header, medians, ms, ratio, row

import treedsl as td

SETS = tables.CLASSIFICATION + tables.REGRESSION
THREADS = (1, 2)


@functools.cache
def parts(name):
    X, y = tables.load(name)
    if name == "diamonds":  # scikit-learn's forests take no categories, so all get their codes.
        X = np.column_stack([X[c].cat.codes if c in tables.DIAMOND_CATEGORIES else X[c] for c in X])
    return train_test_split(X, np.asarray(y), test_size=0.2, random_state=0)


def scored(name, predictions):
    metric = metrics.r2_score if name in tables.REGRESSION else metrics.accuracy_score
    return f"{metric(parts(name)[3], predictions):.3f}"


def adaboost(names=SETS):
    header("data, 50 stumps", "threads", "ms", "scikit-learn", "score", "its score")
    for name in names:
        X, test, y, _ = parts(name)
        if len(X) < 10_000 or name in tables.REGRESSION:
            continue
        learner = td.adaboost(td.cart() >> td.stop(td.max_depth(1)), rounds=50)
        peer = ensemble.AdaBoostClassifier(n_estimators=50, random_state=0)
        jobs = [partial(td.fit, learner, X, y, threads=threads) for threads in (1, 2)]
        *ours, theirs = medians(*jobs, partial(peer.fit, X, y), rounds=1 if len(X) > 1e5 else 3)
        scores = scored(name, td.predict(jobs[0](), test)), scored(name, peer.predict(test))
        for threads, own in enumerate(ours, 1):
            row(name, threads, ms(own), ratio(theirs, own), *scores)


def by_name(X, **more):
    return {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)} | more


class Kept:
    """A job that keeps its last result, so that a slow fit is not repeated for the next table."""

    def __init__(self, *call, **settings):
        self.job = partial(*call, **settings)

    def __call__(self):
        self.result = self.job()


def forests(names=SETS):
    fit, predict = ("fit, ms", "scikit-learn", "YDF"), ("predict, ms", "scikit-learn", "YDF")
    header("data", "trees", "threads", *fit, *predict, "scores")
    for name, threads in ((name, threads) for name in names for threads in THREADS):
        X, test, y, _ = parts(name)
        regress, trees = (
            name in tables.REGRESSION,
            4 if len(X) > 1e5 else 20 if len(X) > 1e4 else 100,
        )
        drawn = max(X.shape[1] // 3 if regress else int(X.shape[1] ** 0.5), 1)
        learner = td.random_forest(trees, by=td.variance() if regress else td.gini())
        kind = ensemble.RandomForestRegressor if regress else ensemble.RandomForestClassifier
        other = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION if regress else ydf.Task.CLASSIFICATION,
            num_trees=trees,
            num_candidate_attributes=drawn,
            max_depth=-1,
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=threads,
        )
        jobs = (
            Kept(td.fit, learner, X, y, threads=threads),
            Kept(kind(trees, max_features=drawn, n_jobs=threads, random_state=0).fit, X, y),
            Kept(other.train, by_name(X, y=y), verbose=0),
        )
        fits = medians(*jobs)
        ours, sklearn, yggdrasil = (job.result for job in jobs)
        predictions = medians(
            partial(td.predict, ours, X, threads=threads),
            partial(sklearn.predict, X),
            partial(yggdrasil.predict, by_name(X), num_threads=threads),
        )
        last = (yggdrasil.predict if regress else yggdrasil.predict_class)(by_name(test))
        said = td.predict(ours, test), sklearn.predict(test), last.astype(float)
        row(name, trees, threads, *cells(fits), *cells(predictions), all_scored(name, said))


def cells(times):
    return ms(times[0]), *(ratio(theirs, times[0]) for theirs in times[1:])


def all_scored(name, predictions):
    return " / ".join(scored(name, each) for each in predictions)


def boosting(names=SETS):
    fit, predict = ("fit, ms", "LightGBM", "XGBoost"), ("predict, ms", "LightGBM", "XGBoost")
    header("data, 100 rounds", "threads", *fit, *predict, "scores")
    for name, threads in ((name, threads) for name in names for threads in THREADS):
        X, test, y, _ = parts(name)
        regress = name in tables.REGRESSION
        learner = td.gradient_boosting(loss=td.squared_error() if regress else td.log_loss())
        shared = {"n_estimators": 100, "learning_rate": 0.1, "max_bin": 255, "n_jobs": threads}
        light = (lightgbm.LGBMRegressor if regress else lightgbm.LGBMClassifier)(
            num_leaves=31, verbose=-1, **shared
        )
        # XGBoost cannot count a leaf's rows, so it keeps its least hessian, or gets 20 to regress.
        extreme = (xgboost.XGBRegressor if regress else xgboost.XGBClassifier)(
            max_leaves=31,
            max_depth=0,
            grow_policy="lossguide",
            reg_lambda=0,
            min_child_weight=20 if regress else 1,
            **shared,
        )
        ours = Kept(td.fit, learner, X, y, threads=threads)
        fits = medians(ours, partial(light.fit, X, y), partial(extreme.fit, X, y))
        predictors = (
            partial(td.predict, ours.result, threads=threads),
            light.predict,
            extreme.predict,
        )
        predictions = medians(*(partial(predict, X) for predict in predictors))
        said = (predict(test) for predict in predictors)
        row(name, threads, *cells(fits), *cells(predictions), all_scored(name, said))


def forest_memory():
    header("data, 20 trees", "MB", "of scikit-learn's", "once it has predicted", "pickled")
    for name in ("magic", "letter", "diamonds"):
        X, _, y, _ = parts(name)
        regress = name in tables.REGRESSION
        learner = td.random_forest(20, by=td.variance() if regress else td.gini())
        kind = ensemble.RandomForestRegressor if regress else ensemble.RandomForestClassifier
        peer = kind(20, max_features=1 / 3 if regress else "sqrt", random_state=0).fit(X, y)
        states = [tree.tree_.__getstate__() for tree in peer]
        theirs = sum(state["nodes"].nbytes + state["values"].nbytes for state in states)
        td.predict(td.fit(learner, X, y), X)
        tracemalloc.start()
        forest = td.fit(learner, X, y)
        fitted, _ = tracemalloc.get_traced_memory()
        td.predict(forest, X[:1])
        used, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        pickled = len(pickle.dumps(forest)) / len(pickle.dumps(peer))
        shares = (f"{share:.2f}" for share in (fitted / theirs, used / theirs, pickled))
        row(name, f"{fitted / 1e6:.1f}", *shares)
