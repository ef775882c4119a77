"""Awkward shapes of table, which nothing was tuned to, beside scikit-learn."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier
from timing import header, medians, ms, ratio, row

import treedsl as td

WORDS = ["a", "b"]


def numbers(n_rows, width, rng):
    X = rng.standard_normal((n_rows, width))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.standard_normal(n_rows) / 2


def blanked(value, share, rng):
    X, signal = numbers(50_000, 50, rng)
    X[rng.random(X.shape) < share] = value
    return X, signal > 0


def with_text(levels, frame, rng):
    X, signal = numbers(200_000, 4, rng)
    codes, names = (
        rng.integers(levels, size=(2, len(X))),
        np.array([f"level {i}" for i in range(levels)]),
    )
    columns = dict(zip(WORDS, names[codes], strict=True)) | {f"x{j}": x for j, x in enumerate(X.T)}
    return frame(columns), signal + np.sin(codes).sum(axis=0) > 0


def split_at_zero(n_rows, width, rng):
    X, signal = numbers(n_rows, width, rng)
    return X, signal > 0


def many_classes(rng):
    X, signal = numbers(20_000, 10, rng)
    return X, (signal.argsort().argsort() // 20).astype(str)


SHAPES = {
    "100 x 10": partial(split_at_zero, 100, 10),
    "2M x 5": partial(split_at_zero, 2_000_000, 5),
    "1,000 x 5,000": partial(split_at_zero, 1_000, 5_000),
    "1,000 classes, 20k x 10": many_classes,
    "95% zeros, 50k x 50": partial(blanked, 0.0, 0.95),
    "70% missing, 50k x 50": partial(blanked, np.nan, 0.7),
    "text in pandas, 200k x 6": partial(with_text, 30, pd.DataFrame),
    "text in polars, 200k x 6": partial(with_text, 30, pl.DataFrame),
    "50,000 levels, 200k x 6": partial(with_text, 50_000, pd.DataFrame),
}


def shapes():
    header("depth 8", "ms, fit", "scikit-learn", "ms, predict", "scikit-learn")
    learner = td.cart() >> td.stop(td.max_depth(8))
    for name, make in SHAPES.items():
        X, y = make(np.random.default_rng(0))
        peer = DecisionTreeClassifier(max_depth=8)
        if not isinstance(X, np.ndarray):
            coder = make_column_transformer((OrdinalEncoder(), WORDS), remainder="passthrough")
            peer = make_pipeline(coder, peer)
        rounds = 1 if len(X) > 1e6 else 3
        fit = medians(
            partial(td.fit, learner, X, y, threads=1), partial(peer.fit, X, y), rounds=rounds
        )
        predict = medians(
            partial(td.predict, td.fit(learner, X, y), X, threads=1), partial(peer.predict, X)
        )
        row(name, ms(fit[0]), ratio(*fit[::-1]), ms(predict[0]), ratio(*predict[::-1]))
