"""Explanations: how faithful they are on held-out rows, and how long they take."""

import os
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import tables
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import header, medians, ms, ratio, row

import treedsl as td

TUNED_ON = (
    *("wdbc", "pima", "vehicle", "segment", "ionosphere"),
    *("german", "phoneme", "australian", "heart", "tic-tac-toe"),
)
UNSEEN = ("bupa", "contraceptive", "crx", "saheart", "satimage", "sonar", "spambase", "wine")
MODELS = {
    "forest": RandomForestClassifier,
    "MLP": lambda **seed: make_pipeline(StandardScaler(), MLPClassifier(**seed)),
    "boosted": HistGradientBoostingClassifier,
}
LEARNERS = {
    "constant": td.cart() >> td.stop(td.max_leaves(1)),
    "plain tree": td.cart() >> td.order(td.best_first()) >> td.stop(td.max_leaves(16)),
    "trepan": td.trepan(max_leaves=16),
    "born_again": td.born_again(max_leaves=16),
    "distill": td.distill(max_leaves=16),
}


def black_box(kind, X, y, seed):
    model = MODELS[kind](random_state=seed)
    if not isinstance(X, np.ndarray):
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        text = make_column_selector(dtype_exclude="number")
        model = make_pipeline(
            make_column_transformer((encoder, text), remainder="passthrough"), model
        )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, y)


def disagreements(name, kind, seed):
    train, test, y, _ = train_test_split(*tables.keel(name), test_size=0.3, random_state=seed)
    model = black_box(kind, train, y, seed)
    for label, learner in LEARNERS.items():
        if label in ("constant", "plain tree"):
            tree = td.fit(learner, train, model.predict(train))
        else:
            tree = td.explain(learner, model, train, seed=seed)
        yield 1 - td.fidelity(tree, model, test)


def fidelity():
    header("sets", "model", *LEARNERS, "distill against the plain tree")
    cases = [("tuned on", TUNED_ON, "forest"), *(("others", UNSEEN, kind) for kind in MODELS)]
    for title, names, kind in cases:
        runs = [list(disagreements(name, kind, seed)) for name in names for seed in range(3)]
        means = np.mean(runs, axis=0)
        row(title, kind, *(f"{mean:.3f}" for mean in means), f"{means[-1] / means[1] - 1:+.0%}")


PEER_SECONDS = 40
PEER = """
import sys, time
import numpy as np
np.bool, np.float = bool, float
from generalizedtrees.recipes import trepan
from sklearn.ensemble import RandomForestClassifier

train, test, y = np.load(sys.argv[1]).values()
forest = RandomForestClassifier(random_state=0).fit(train, y)
for seed in range(int(sys.argv[3])):
    rng = np.random.default_rng(seed)
    learner = trepan(m_of_n=sys.argv[2] == "m-of-n", max_tree_size=15, rng=rng)
    start = time.perf_counter()
    tree = learner.fit(train, forest.predict_proba)
    seconds = time.perf_counter() - start
    print(seconds, (tree.predict(test) == forest.predict(test)).mean())
"""


def trepan():
    python = os.environ.get("GENERALIZEDTREES_PYTHON")
    if not python:
        print("Set GENERALIZEDTREES_PYTHON to a Python with generalizedtrees 1.2.0 and NumPy 1.")
        return
    train, test, y, _ = train_test_split(*tables.keel("wdbc"), test_size=0.3, random_state=0)
    forest = RandomForestClassifier(random_state=0).fit(train, y)
    learners = {
        "single columns": (td.trepan(max_leaves=8) >> td.split(td.thresholds()), 5),
        "m-of-n": (td.trepan(max_leaves=8), 1),
    }
    header("splits", "ms", "generalizedtrees", "fidelity", "its fidelity")
    for name, (learner, seeds) in learners.items():
        explain = partial(td.explain, learner, forest.predict_proba, train, threads=1)
        (ours,) = medians(explain, rounds=5)
        own = np.mean([td.fidelity(explain(seed=seed), forest, test) for seed in range(5)])
        with tempfile.TemporaryDirectory() as folder:
            np.savez(data := Path(folder, "wdbc.npz"), train, test, y)
            command = [python, "-c", PEER, data, name, str(seeds)]
            try:
                printed = subprocess.check_output(command, timeout=PEER_SECONDS + 10)
            except subprocess.TimeoutExpired:  # Starting it takes less than those ten seconds.
                row(name, ms(ours), f"over {ratio(PEER_SECONDS, ours)}", f"{own:.3f}", "unfinished")
                continue
        seconds, theirs = np.array(printed.split(), float).reshape(-1, 2).T
        row(name, ms(ours), ratio(np.median(seconds), ours), f"{own:.3f}", f"{theirs.mean():.3f}")
