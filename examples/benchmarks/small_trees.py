"""Optimal trees beside ConTree, and how near lookahead comes to them."""

import functools
import statistics
from functools import partial

import numpy as np
import tables
from pycontree import ConTree
from sklearn.model_selection import train_test_split
from timing import header, medians, ms, ratio, row

import treedsl as td

SETS = (
    "banana",
    "bupa",
    "heart",
    "phoneme",
    "pima",
    "segment",
    "vehicle",
    "vowel",
    "wdbc",
    "wisconsin",
)
OTHERS = ("australian", "ionosphere", "saheart", "wine")  # Not looked at while designing it.
SHALLOW = td.stop(td.max_depth(3))
LEARNERS = {
    "CART": td.cart() >> SHALLOW,
    "lookahead": td.split(td.lookahead(td.thresholds() | td.subsets())) >> SHALLOW >> td.refine(),
    "optimal": td.optimal(3),
}


def errors(tree, X, y):
    return int((td.predict(tree, X) != y).sum())


def optimal(names=SETS):
    header("data", "depth", "errors", "ConTree's", "ms", "ConTree", "two threads")
    for depth in (2, 3):
        ratios = []
        for name in names:
            X, y = tables.keel(name)
            peer = ConTree(max_depth=depth)
            jobs = [partial(td.prove, td.optimal(depth), X, y, threads=n) for n in (1, 2)]
            one, two, theirs = medians(
                *jobs, partial(peer.fit, X, y), rounds=1 if depth == 3 else 3
            )
            proof = jobs[1]()
            assert proof.proven
            wrong = errors(proof.tree, X, y), int((peer.predict(X) != y).sum())
            row(name, depth, *wrong, ms(one), ratio(theirs, one), ratio(theirs, two))
            ratios.append((theirs / one, theirs / two))
        means = (ratio(statistics.geometric_mean(own), 1) for own in zip(*ratios, strict=True))
        row("geometric mean", depth, "", "", "", *means)


@functools.cache
def held_out_error(name, learner):
    runs = []
    for seed in range(3):
        X, test, y, truth = train_test_split(*tables.keel(name), test_size=0.3, random_state=seed)
        runs.append(1 - td.score(td.fit(learner, X, y), test, truth))
    return np.mean(runs)


def lookahead(names=SETS + OTHERS):
    trained, held = (f"{kind}: {' / '.join(LEARNERS)}" for kind in ("training error", "held out"))
    header("data, depth 3", trained, "gap closed", "time over CART's", held)
    closed = []
    for name in names:
        X, y = tables.keel(name)
        greedy, ours, best = wrong = [
            errors(td.fit(each, X, y), X, y) for each in LEARNERS.values()
        ]
        closed.append((greedy - ours) / (greedy - best))
        times = medians(
            *(partial(td.fit, LEARNERS[n], X, y, threads=1) for n in ("lookahead", "CART"))
        )
        shown = (
            " / ".join(f"{error:.3f}" for error in own)
            for own in (
                np.divide(wrong, len(y)),
                [held_out_error(name, each) for each in LEARNERS.values()],
            )
        )
        row(name, next(shown), f"{closed[-1]:.0%}", ratio(*times), next(shown))
    row("mean", "", f"{np.mean(closed):.0%}", "", "")
