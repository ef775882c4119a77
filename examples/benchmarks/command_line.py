"""From a million-row CSV file to a saved depth-8 tree, as whole processes."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import make_classification
from timing import header, medians, ratio, row

N_ROWS = 1_000_000
SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

X = pd.read_csv(sys.argv[1])
y = X.pop("label")
tree = DecisionTreeClassifier(max_depth=8, random_state=0).fit(pd.get_dummies(X), y)
with open(sys.argv[2], "wb") as file:
    pickle.dump(tree, file)
"""
TABLES = {"20 numbers": (20, 0), "8 numbers, 4 text": (8, 4)}


def write_table(path, n_numbers, n_texts):
    """Numbers have 4 decimals. A text column has 8 values, made by binning a number."""
    X, y = make_classification(N_ROWS, n_numbers + n_texts, n_informative=6, random_state=0)
    columns = {f"number{j}": X[:, j].round(4) for j in range(n_numbers)}
    words = pl.Series(["north", "south", "east", "west", "coast", "hills", "city", "islands"])
    for j, values in enumerate(X.T[n_numbers:]):
        edges = np.quantile(values, np.arange(1, len(words)) / len(words))
        columns[f"text{j}"] = words.gather(edges.searchsorted(values))
    pl.DataFrame(columns | {"label": pl.Series(["no", "yes"]).gather(y)}).write_csv(path)


def python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def fitting():
    header("columns", "MB", "treedsl fit, s", "pandas and scikit-learn, s", "speed-up")
    for name, shape in TABLES.items():
        with tempfile.TemporaryDirectory() as folder:
            table, saved = Path(folder, "table.csv"), Path(folder, "tree")
            write_table(table, *shape)
            options = ("--target", "label", "--learner", "cart (stop (max-depth 8))", "-o", saved)
            ours, theirs = medians(
                partial(python, "-m", "treedsl", "fit", table, *options),
                partial(python, "-c", SCRIPT, table, saved),
            )
            size = f"{table.stat().st_size / 1e6:.0f}"
            row(name, size, f"{ours:.1f}", f"{theirs:.1f}", ratio(theirs, ours))
    print("\nBoth use their defaults, so treedsl has every core and scikit-learn has one.")
