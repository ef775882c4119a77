"""The learner that `fit` is given, or the one that it chooses."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

import treedsl as td
from treedsl.cli.messages import note, option
from treedsl.cli.problems import Labelled
from treedsl.data.targets import read_labels
from treedsl.errors import TreeDSLError
from treedsl.strategies.learner import Learner, Wrapper

_DOCUMENT = re.compile(r"(\s|;[^\n]*\n)*\(\s*(learner|run|tree|ensemble)\b")
_FEWEST_ROWS = 10  # For folds within folds.
_EXAMPLES = "A learner is written as in cart, '(random-forest 50)' or 'cart (stop (max-depth 3))'."


def read_learner(given: str) -> Learner | Wrapper:
    """From text or a file. `(learner ...)` may be left off, and a run gives its own learner."""
    is_file = os.path.isfile(given) or re.fullmatch(r"[^()]*(/[^()]*|\.sexp)", given)
    text = Path(given).read_text("utf-8-sig", "replace") if is_file else given
    if not text.strip():
        raise TreeDSLError(f"--learner is empty. {_EXAMPLES}")
    end = "\n)" if ";" in text else ")"  # A comment would swallow the bracket.
    try:
        value = td.loads(text if _DOCUMENT.match(text) else f"(learner {text}{end}")
    except td.ParseError as error:
        message = str(error).replace("<text>", given if is_file else "--learner", 1)
        raise TreeDSLError(f"{message}\n{_EXAMPLES}") from None
    learner = value.learner if isinstance(value, td.Run) else value
    if not isinstance(learner, Learner | Wrapper):
        raise TreeDSLError(f"--learner was given a fitted model. {_EXAMPLES}")
    return learner


def default_learner(y: Any) -> Wrapper:
    """CART pruned by cross-validation. It classifies whatever a classifier would accept."""
    if len(y) < _FEWEST_ROWS:
        raise TreeDSLError(
            f"{len(y)} rows are too few to cross-validate. "
            "Give --learner cart, or to regress, --learner '(cart :by variance)'."
        )
    if y.dtype == object:
        note(f"Classifying, since {y.name!r} holds {read_labels(y, len(y)).target.width:,} labels.")
        return td.tune(td.cart())
    try:
        n_classes = read_labels(y, len(y)).target.width
    except TreeDSLError:
        why = "fractions" if (np.floor(y) < y).any() else "too many different numbers for labels"
        note(
            f"Regressing, since {y.name!r} holds {why}. "
            f"To classify, give {option('--text', y.name)}."
        )
        return td.tune(td.cart(by=td.variance()))
    note(
        f"Classifying, since {y.name!r} holds only {n_classes} different whole numbers. "
        "To regress, give --learner '(tune (cart :by variance))'."
    )
    return td.tune(td.cart())


def report_cross_validation(learner: Learner | Wrapper, data: Labelled, seed: int) -> None:
    """The pruning is chosen afresh in each fold, so the score is not flattered by the choice."""
    result = td.cross_validate(learner, data.X, data.y, weights=data.weights, seed=seed)
    scores = result.scores
    note(
        f"Cross-validated {'accuracy' if learner.classifies else 'R²'}: {result.mean:.3f} "
        f"({len(scores)} folds, from {scores.min():.3f} to {scores.max():.3f})."
    )
