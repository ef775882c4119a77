"""A tree as a list of rules, one for each leaf."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from treedsl.data.containers import is_record
from treedsl.data.schema import Classes, Feature
from treedsl.data.sequences import is_single
from treedsl.data.targets import read_matching
from treedsl.errors import TreeDSLError
from treedsl.model.leaves import Leaf
from treedsl.model.predict import read_for
from treedsl.model.regions import Region
from treedsl.model.score import is_one_vector, joint_codes
from treedsl.model.splits import Split
from treedsl.model.tree import Tree, check_tree
from treedsl.views.outcomes import Outcomes, percent, rounded
from treedsl.views.totals import leaf_weights
from treedsl.views.words import ALWAYS, NEVER, Wording, conjuncts, only_subject, subject_text

_MOST_SHOWN = 50


class Rule(NamedTuple):
    """A row reaches `leaf` exactly if it meets all the `conditions`. None stands for not known."""

    leaf: int
    conditions: tuple[str, ...]
    outcome: str  # The prediction, in words.
    prediction: Any  # The leaf's label, number or vector; or its model.
    support: float | None = None  # Its share of the rows.
    confidence: float | None = None  # The share of its rows that have the predicted label.
    spread: Any = None  # The root mean square distance of their numbers from the prediction.
    rows: int | None = None
    correct: int | None = None

    def __str__(self) -> str:
        facts = []
        if self.rows is not None:
            facts.append(f"{self.rows} {'row' if self.rows == 1 else 'rows'}")
        if self.correct is not None:
            facts.append(f"{self.correct} correct")
        if self.support is not None:
            facts.append(f"support {percent(self.support)}")
        if self.confidence is not None:
            facts.append(f"confidence {percent(self.confidence)}")
        if self.spread is not None:
            facts.append(f"spread {rounded(self.spread)}")
        head = f"leaf {self.leaf}: {self.outcome}" + f" ({', '.join(facts)})" * bool(facts)
        conditions = "\n  and ".join(self.conditions)
        return f"{head}\n  if  {conditions}" if conditions else head


class Rules(tuple[Rule, ...]):
    """A rule for each leaf, in the order of their numbers."""

    __slots__ = ()

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    def __repr__(self) -> str:
        more = len(self) - _MOST_SHOWN
        note = f"\n... and {more:,} more rules; print shows them all" * (more > 0)
        return "\n".join(map(str, self[:_MOST_SHOWN])) + note


def rules(tree: Tree, X: Any = None, y: Any = None) -> Rules:
    """A rule for each leaf. Each row, missing values and all, meets exactly one.

    Support and confidence come from the leaves' training weights; or, given `X` and perhaps `y`,
    from plain counts of those rows.
    """
    check_tree(tree)
    if X is None and y is not None:
        raise TreeDSLError("y needs X beside it, as in td.rules(tree, X, y).")
    parts, outcomes = tree.parts(), Outcomes(tree)
    leaves = [part for part in parts if isinstance(part, Leaf)]
    figures = _stored(tree, leaves) if X is None else _counted(tree, X, y)
    found = zip(leaves, _conditions(tree.schema.features, parts), figures, strict=True)
    return Rules(
        Rule(number, conditions, outcomes.of_leaf(leaf), leaf.model or leaf.value, *own)
        for number, (leaf, conditions, own) in enumerate(found)
    )


def _conditions(
    features: Sequence[Feature], parts: Sequence[Split | Leaf]
) -> Iterator[tuple[str, ...]]:
    """Those of each leaf. A branch words only what it changes, and shares the rest."""
    wording = Wording(features, (part for part in parts if isinstance(part, Split)))
    waiting: list[_Known | None] = [({}, {})]
    for part in parts:
        known = waiting.pop()
        if isinstance(part, Leaf):
            yield tuple(known[1].values()) if known else (NEVER,)
        else:
            branches = reversed(range(part.n_branches))
            waiting += (known and _narrowed(wording, known, part, branch) for branch in branches)


_Known = tuple[Region, dict[Any, str]]  # What can reach a node, and the same in words.


def _narrowed(wording: Wording, known: _Known, split: Split, branch: int) -> _Known | None:
    region, texts = known[0].copy(), known[1].copy()
    for test, taken in conjuncts(split, branch):
        subject = only_subject(test)
        if subject is None:  # It ties columns together, so it stands by itself.
            texts[test, taken] = wording.condition(test, taken)
            continue
        entered = wording.enter(test, taken, region)
        if entered is None:
            return None
        text = wording.among(subject, entered[subject], subject_text(subject))
        if text != ALWAYS:
            region[subject], texts[subject] = entered[subject], text
    return region, texts


def _stored(tree: Tree, leaves: Sequence[Leaf]) -> Iterator[tuple[Any, ...]]:
    weights = np.empty(len(leaves))
    weights[tree.leaf_numbers] = leaf_weights(tree)
    weights = np.ldexp(weights, -np.frexp(np.nan_to_num(weights).max())[1])
    supports = weights / (np.nansum(weights) or np.nan)
    for leaf, support in zip(leaves, _known(supports), strict=True):
        if leaf.model is not None:  # Its counts say nothing of how well the model does.
            yield (support,)
        else:
            shares = leaf.weights or leaf.probabilities
            yield support, shares and max(shares) / sum(shares), leaf.spread


def _counted(tree: Tree, X: Any, y: Any) -> Iterator[tuple[Any, ...]]:
    table, size = read_for(tree, X), tree.n_leaves
    if table.n_rows == 0:
        raise TreeDSLError("X has no rows to count.")
    reached = tree.reached(table)
    numbers = tree.leaf_numbers[reached]
    rows = np.bincount(numbers, minlength=size)
    divisors = np.where(rows > 0, rows, np.nan)
    unknown: list[Any] = [None] * size
    confidence = spread = correct = unknown
    if y is not None and is_record(X) and (is_single(y) or is_one_vector(tree.target, y)):
        y = [y]
    if y is not None and isinstance(tree.target, Classes):
        _, truth, recode = joint_codes(tree.target, y, table.n_rows)
        is_right = truth == recode[tree.evaluator.choices(reached, table)]
        hits = np.bincount(numbers[is_right], minlength=size)
        confidence, correct = _known(hits / divisors), hits.tolist()
    elif y is not None and not isinstance(tree.target, Classes):
        wanted = read_matching(y, table.n_rows, tree.target).values
        norms = np.zeros((size, tree.target.width))
        np.hypot.at(norms, numbers, wanted - tree.evaluator.outputs(reached, table))
        parts = (norms / np.sqrt(divisors)[:, None]).tolist()
        as_spread: Any = tuple if tree.target.is_vector else sum
        spread = [as_spread(own) if count else None for own, count in zip(parts, rows, strict=True)]
    support = (rows / table.n_rows).tolist()
    return zip(support, confidence, spread, rows.tolist(), correct, strict=True)


def _known(numbers: Any) -> list[Any]:
    return [number if number == number else None for number in numbers.tolist()]
