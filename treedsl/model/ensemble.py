"""The ensemble: trees, and how what they say adds up to one answer."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Classes, Feature, Numbers, Schema, Target
from treedsl.data.table import Table, recoded
from treedsl.data.values import Kind, plain
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.workers import Workers
from treedsl.model.base import Model, check_model
from treedsl.model.evaluator import softmax
from treedsl.model.grove import Grove
from treedsl.model.splits import finite
from treedsl.model.tree import Tree

COMBINATIONS = ("mean", "vote", "sum")
MOST_NESTED = 20
_MOST_SCORES = 1 << 21  # Held at once, when only each row's best class is wanted.
SCORE = Numbers("score")  # What each tree of a sum predicts.


@attrs.frozen(init=False, repr=False, slots=False)
class Ensemble(Model):
    """Trees with the same features, each with a vote. Every class, or number, gets a score.

    With `combine="mean"`, a tree adds its vote times its probabilities or numbers. With "vote", it
    adds its vote to the class that it predicts. Either score is then divided by the sum of votes.
    With "sum", scores begin at `start`, each tree adds its vote times its number to the one that
    `parts` gives it, and probabilities are their softmax. The class with the greatest score wins.
    """

    trees: tuple[Model, ...]  # An ensemble can stand in the place of a tree.
    votes: tuple[float, ...]
    combine: str
    target: Target
    start: tuple[float, ...]
    parts: tuple[int, ...]
    schema: Schema = attrs.field(eq=False)

    def __init__(
        self,
        trees: Iterable[Model],
        votes: Iterable[float] | None = None,
        combine: str = "mean",
        target: Target | None = None,
        start: Iterable[float] | None = None,
        parts: Iterable[int] | None = None,
    ) -> None:
        trees = _listed("trees", trees)
        if not trees:
            raise TreeDSLError("an ensemble needs at least one tree")
        for tree in trees:
            check_model(tree)
        target = target or trees[0].target
        if not isinstance(target, Classes | Numbers):
            raise TreeDSLError(f"target must be td.Classes or td.Numbers; got {brief(target)}")
        self.__attrs_init__(
            tuple(map(_scoring, trees)) if combine == "sum" else trees,
            _listed("votes", votes, finite, len(trees), 1.0),
            combine,
            target,
            _listed("start", start, finite, target.width, 0.0),
            _listed("parts", parts, plain, len(trees), 0),
            _joint_schema(trees),
        )
        self._check()

    def _check(self) -> None:
        if not isinstance(self.combine, str) or self.combine not in COMBINATIONS:
            raise TreeDSLError(f'combine is "mean", "vote" or "sum"; got {brief(self.combine)}')
        if self.nesting > MOST_NESTED:
            raise TreeDSLError(f"ensembles can be nested at most {MOST_NESTED} deep")
        if self.combine == "sum":
            if not all(type(p) is int and 0 <= p < self.target.width for p in self.parts):
                raise TreeDSLError(f"parts are whole numbers from 0 to {self.target.width - 1}")
            return
        if any(self.start) or any(self.parts):
            raise TreeDSLError('start and parts are only for combine="sum"')
        if any(tree.target != self.target for tree in self.trees):
            raise TreeDSLError(f"every tree must have the ensemble's target, {brief(self.target)}")
        if self.combine == "vote" and not self.classes:
            raise TreeDSLError("a vote is between classes. For numbers, take the mean")
        if min(self.votes) <= 0 or sum(self.votes) == np.inf:
            raise TreeDSLError("votes must be positive, and have a finite sum")

    def __reduce__(self) -> tuple[Any, ...]:
        return Ensemble, attrs.astuple(self, recurse=False)[:-1]

    def __repr__(self) -> str:
        trees = f"{len(self.trees)} tree{'s' * (len(self.trees) > 1)}"
        return f"<Ensemble for {self.target.name!r}: the {self.combine} of {trees}>"

    def __str__(self) -> str:
        from treedsl.views.summary import summary

        return summary(self)

    @functools.cached_property
    def nesting(self) -> int:
        return 1 + max(tree.nesting if isinstance(tree, Ensemble) else 0 for tree in self.trees)

    @functools.cached_property
    def running_votes(self) -> list[float]:
        return list(itertools.accumulate(self.votes))

    @functools.cached_property
    def round_ends(self) -> list[int]:
        """A round is one tree, or a run of trees that add to ever later parts."""
        ends = (i for i, (a, b) in enumerate(itertools.pairwise(self.parts), 1) if b <= a)
        return [*ends, len(self.trees)]

    @property
    def n_rounds(self) -> int:
        return len(self.round_ends)

    @functools.cached_property
    def used_columns(self) -> list[int]:
        return sorted({column for tree in self.trees for column in tree.used_columns})

    @functools.cached_property
    def custom_columns(self) -> list[int]:
        return sorted({column for tree in self.trees for column in tree.custom_columns})

    def outputs(self, table: Table, workers: Workers) -> Floats:
        (scores,) = self._scores(table, workers, table.n_rows)
        return self.outputs_from(scores, self.running_votes[-1])

    def choices(self, table: Table, workers: Workers) -> Ints:
        blocks = self._scores(table, workers, _MOST_SCORES // self.target.width)
        return np.concatenate([self.choices_from(b, self.running_votes[-1]) for b in blocks])

    def choices_from(self, scores: Floats, votes: Any) -> Ints:
        return np.asarray((scores if self.combine == "sum" else scores / votes).argmax(axis=1))

    def outputs_from(self, scores: Floats, votes: Any) -> Floats:
        if self.combine != "sum":
            return np.asarray(scores / votes)
        return softmax(scores) if self.classes else scores.copy()

    def _scores(self, table: Table, workers: Workers, size: int) -> Iterator[Floats]:
        """A grove gives them for `size` rows at a time."""
        if self._grove is None:
            *_, scores = self.running_scores(table, workers)
            yield scores
            return
        for first in range(0, table.n_rows or 1, size or 1):
            count = min(size or 1, table.n_rows - first)
            scores = np.full((count, self.target.width), self.start)
            self._grove.add_to(scores, table, workers, first)
            yield scores

    def running_scores(self, table: Table, workers: Workers) -> Iterator[Floats]:
        """The scores after each tree, all in one array."""
        scores = np.full((table.n_rows, self.target.width), self.start)
        for number, part in enumerate(self.parts):
            paid = self.paid_by(number, table, workers)
            scores[:, part : part + paid.shape[1]] += paid
            yield scores

    def paid_by(self, number: int, table: Table, workers: Workers) -> Floats:
        """What one tree adds to each row's scores."""
        tree = self.trees[number]
        ask = tree.choices if self.combine == "vote" else tree.outputs
        return self._payout(ask(recoded(table, tree), workers), self.votes[number])

    def _payout(self, said: Any, vote: float) -> Floats:
        said = said[:, None] == np.arange(self.target.width) if self.combine == "vote" else said
        return np.asarray(said * vote)

    @functools.cached_property
    def _grove(self) -> Grove | None:
        """Leaf models, users' own splits and ensembles within have to go one tree at a time."""
        plain_trees = [
            tree
            for tree in self.trees
            if isinstance(tree, Tree) and not (tree.leaves.models or tree.programs.customs)
        ]
        if len(plain_trees) < len(self.trees):
            return None
        said = (
            t.leaves.values.argmax(axis=1) if self.combine == "vote" else t.leaves.outputs(t.target)
            for t in plain_trees
        )
        payouts = zip(self.parts, map(self._payout, said, self.votes), strict=True)
        return Grove(plain_trees, self.schema, payouts)


def _scoring(model: Any) -> Model:
    if model.classes or model.target.is_vector:
        raise TreeDSLError("each tree of a sum must predict a single number")
    if model.target == SCORE:
        return model  # type: ignore[no-any-return]
    if isinstance(model, Tree):
        return Tree.of_fields(model.schema, SCORE, model.branches, model.programs, model.leaves)
    return Ensemble(map(_scoring, model.trees), model.votes, model.combine, SCORE, model.start)


def _listed(
    name: str, given: Any, convert: Any = lambda x: x, count: int | None = None, default: Any = None
) -> tuple[Any, ...]:
    if given is None and count is not None:
        return (default,) * count
    if not isinstance(given, Iterable):
        raise TreeDSLError(f"{name} must be a list; got {brief(given)}")
    values = tuple(map(convert, given))
    if count not in (None, len(values)):
        raise TreeDSLError(f"{name} must list {count} numbers; got {len(values)}")
    return values


def _joint_schema(trees: tuple[Model, ...]) -> Schema:
    """Each tree knows only the levels that it tests, and the ensemble knows them all."""
    schemas = list({id(tree.schema): tree.schema for tree in trees}.values())
    if len(schemas) == 1:
        return schemas[0]
    outlines = {
        (
            s.by_position,
            *((f.name, f.kind, f.kind is Kind.ORDERED and f.levels) for f in s.features),
        )
        for s in schemas
    }
    if len(outlines) > 1:
        raise TreeDSLError(
            "the trees of an ensemble must have the same features, of the same kinds"
        )
    features = list(schemas[0].features)
    for j, feature in enumerate(features):
        if feature.kind is Kind.CATEGORY:
            named = {level for schema in schemas for level in schema.features[j].levels}
            checked: Any = Feature(feature.name, feature.kind, named).levels
            features[j] = Feature(feature.name, feature.kind, sorted(checked))
    return Schema(tuple(features), schemas[0].by_position)
