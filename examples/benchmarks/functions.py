"""The main functions on the awkward shapes, to show any whose cost is out of proportion."""

from functools import partial

import numpy as np
from shapes import SHAPES
from timing import header, medians, ms, row

import treedsl as td

LEARNER = td.cart() >> td.stop(td.max_depth(8))
FOREST = td.random_forest(3) >> td.stop(td.max_depth(6))


def _jobs(X, y):
    tree, forest = td.fit(LEARNER, X, y), td.fit(FOREST, X, y)
    pruned = td.pruned(tree, td.best_subtree(16))
    return {
        "predict_proba": partial(td.predict_proba, tree, X, threads=1),
        "predict, 3 trees": partial(td.predict, forest, X, threads=1),
        "score": partial(td.score, tree, X, y),
        "decision_path": partial(td.decision_path, tree, X, threads=1),
        "refit": partial(td.refit, tree, X, y),
        "dumps": partial(td.dumps, tree),
        "loads": partial(td.loads, td.dumps(tree)),
        "print": partial(str, tree),
        "simplify": partial(td.simplify, tree),
        "diff": partial(td.diff, tree, pruned),
        "pruning_path": partial(td.pruning_path, tree),
        "importances": partial(td.importances, tree),
        "rules": partial(td.rules, tree),
        "HTML": tree._repr_html_,
        "to_dot": partial(td.to_dot, tree),
        "to_sql": partial(td.to_sql, tree),
        "to_python": partial(td.to_python, tree),
        "fit, 3 trees": partial(td.fit, FOREST, X, y, threads=1),
        "cross_validate, 2 folds": partial(td.cross_validate, LEARNER, X, y, 2, threads=1),
    }


def by_shape():
    columns = []
    for make in SHAPES.values():
        jobs = _jobs(*make(np.random.default_rng(0)))
        columns.append(
            {name: ms(*medians(job, rounds=1, seconds=0.05)) for name, job in jobs.items()}
        )
    header("ms, at depth 8", *SHAPES)
    for name in columns[0]:
        row(name, *(column[name] for column in columns))
    print("\nThe three trees are a random forest of depth 6.")
