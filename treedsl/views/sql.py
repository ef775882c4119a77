"""A model as one SQL expression."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from treedsl.data.schema import Classes, Numbers
from treedsl.data.values import Label, plain, typed
from treedsl.errors import TreeDSLError, brief, listing
from treedsl.model.base import Model
from treedsl.model.ensemble import Ensemble
from treedsl.model.tree import Tree, check_tree
from treedsl.views.export import Chain, Outline
from treedsl.views.sql_columns import NAN_AS_NULL, Columns
from treedsl.views.sql_syntax import BREAK, Sql, indented, number, string

_MOST_COMPARED = 6  # Up to this many scores are compared in pairs, and more in a tournament.
_ZERO = number(0.0)


def to_sql(
    model: Model,
    *,
    probability: Label | None = None,
    part: str | None = None,
    leaf: bool = False,
    dialect: str | None = None,
) -> str:
    """One expression, for SQLite and DuckDB, that gives a row's label or number.

    Or it gives the `probability` of one class, the named `part` of a vector, or the number of the
    `leaf`. Times need a `dialect`, "sqlite" or "duckdb".
    """
    columns = Columns(model, dialect)
    if not isinstance(leaf, bool):
        raise TreeDSLError(f"leaf is True or False; got {brief(leaf)}.")
    if (probability is not None) + (part is not None) + leaf > 1:
        raise TreeDSLError(
            "an expression has one value. Ask for a probability, a part or the leaf."
        )
    writer = _writer(model, columns)
    if leaf:
        check_tree(model)
        assert isinstance(writer, _Tree)
        result = writer.leaf_number()
    elif model.classes and probability is None and part is None:
        result = writer.choice([_label(label, dialect) for label in model.classes])
    else:
        result = writer.output(_place(model, probability, part))
    text = columns.script.finish(result)
    if faults := [f"{BREAK}WHEN {test.text} THEN NULL" for test in columns.unreadable()]:
        text = f"CASE{indented(''.join(faults) + f'{BREAK}ELSE {text}')}{BREAK}END"
    return text.replace(BREAK, "\n")


def _place(model: Model, probability: Label | None, part: str | None) -> int:
    target = model.target
    if probability is not None:
        if not isinstance(target, Classes):
            raise TreeDSLError("this model predicts numbers, so it has no probabilities.")
        for place, label in enumerate(target.labels):
            if typed(label) == typed(plain(probability)):
                return place
        raise TreeDSLError(
            f"probability takes one of the classes, {listing(target.labels)}; "
            f"got {brief(probability)}."
        )
    if not (isinstance(target, Numbers) and target.is_vector):
        if part is not None:
            raise TreeDSLError("this model does not predict a vector, so it has no parts.")
        return 0
    if not isinstance(part, str) or part not in target.name:
        raise TreeDSLError(
            f"this model predicts a vector, so give part= one of {listing(target.name)}; "
            f"got {brief(part)}."
        )
    return target.name.index(part)


def _label(label: Label, dialect: str | None) -> Sql:
    if isinstance(label, str):
        return string(label)
    if isinstance(label, float):
        return number(label)
    if isinstance(label, bool):  # To SQLite, TRUE could be a column.
        return Sql(f"CAST({label:d} AS BOOLEAN)", 6, 3)
    bits = 127 if dialect == "duckdb" else 63
    if not -(2**bits) <= label < 2**bits:
        raise TreeDSLError(
            f"the label {brief(label)} is too large for a whole number in SQL. Use text labels."
        )
    return Sql(str(label))


class _Writer:
    """What one model says of a row. Its methods mirror those of `Model`."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self.script, self.form = columns, columns.script, columns.form

    def output(self, part: int, vote: float = 1.0) -> Sql:
        """A probability or a number, times `vote`."""
        raise NotImplementedError

    def choice(self, answers: Sequence[Sql]) -> Sql:
        """The one of `answers` that is in the place of the predicted class."""
        raise NotImplementedError

    def ballots(self, width: int, vote: float) -> Callable[[int], Sql]:
        """For each class, `vote` if it is predicted and else 0."""
        chosen = self.script.named(self.choice([Sql(str(k)) for k in range(width)]))
        template = "CASE WHEN {} = {} THEN {} ELSE 0e0 END"
        return lambda k: self.form(template, chosen, Sql(str(k)), number(vote), stack=5)

    def greatest(self, scores: Sequence[Sql], answers: Sequence[Sql]) -> Sql:
        """The answer for the greatest of some named scores, the first on a tie."""
        if len(scores) > _MOST_COMPARED:
            top = self.maximum(scores)
            tests = [self.form("{} = {}", score, top, stack=2) for score in scores[:-1]]
        else:
            tests = [
                self.columns.joined(
                    "and", [self.form("{} >= {}", score, x, stack=2) for x in scores[k + 1 :]]
                )
                for k, score in enumerate(scores[:-1])
            ]
        return self.script.case(list(zip(tests, answers, strict=False)), answers[-1])

    def maximum(self, scores: Sequence[Sql]) -> Sql:
        """SQLite's max and DuckDB's greatest have no name in common."""
        while len(scores) > 1:
            heats = (scores[k : k + _MOST_COMPARED] for k in range(0, len(scores), _MOST_COMPARED))
            scores = [self.script.named(self.greatest(heat, heat)) for heat in heats]
        return scores[0]

    def softmax(self, scores: Sequence[Sql]) -> list[Sql]:
        named, cleaned = self.script.named, f"COALESCE({NAN_AS_NULL}, -9e999)"
        scores = [named(self.form(cleaned, named(score), stack=9)) for score in scores]
        top = self.maximum(scores)
        template = "CASE WHEN {0} = {1} THEN 1e0 ELSE exp({0} - {1}) END"
        shares = [self.form(template, score, top, stack=9, height=4) for score in scores]
        total = named(self.columns.total(shares))
        return [self.form("({} / {})", share, total, stack=3) for share in shares]


class _Tree(_Writer):
    def __init__(self, tree: Tree, columns: Columns) -> None:
        super().__init__(columns)
        self.tree, self.outline = tree, Outline(tree)
        self.logistic = bool(tree.classes and tree.leaves.models)

    def by_leaf(self, answer: Callable[[int], Sql]) -> Sql:
        return self._case(self.outline.chained(answer))

    def _case(self, body: Any) -> Sql:
        if not isinstance(body, Chain):
            return body  # type: ignore[no-any-return]
        arms = [
            (self.columns.test(test, expected), self._case(then))
            for test, expected, then in reversed(body.arms_from_last)
        ]
        return self.script.case(arms, body.otherwise)

    def leaf_number(self) -> Sql:
        numbers = self.tree.leaf_numbers.tolist()
        return self.by_leaf(lambda leaf: Sql(str(numbers[leaf])))

    def _numbers(self, part: int, vote: float = 1.0) -> Sql:
        """Each leaf's constant, or the value of its formula."""

        def answer(leaf: int) -> Sql:
            if (model := self.outline.models[leaf]) is None:
                return number(self.outline.outputs[leaf][part] * vote)
            return self.columns.times(vote, self.columns.formula(model.formulas[part]))

        return self.by_leaf(answer)

    @functools.cached_property
    def _probabilities(self) -> list[Sql]:
        """One softmax serves all the logistic leaves."""
        named, models = self.script.named, self.outline.models
        scores = [named(self._numbers(part)) for part in range(self.tree.target.width)]
        shares = self.softmax(scores)
        if all(models):
            return shares
        constant = named(self.by_leaf(lambda leaf: Sql("0" if models[leaf] else "1")))
        template = "CASE WHEN {} = 1 THEN {} ELSE {} END"
        pairs = zip(scores, shares, strict=True)
        return [self.form(template, constant, *pair, stack=5) for pair in pairs]

    def output(self, part: int, vote: float = 1.0) -> Sql:
        if self.logistic:
            return self.columns.times(vote, self._probabilities[part])
        return self._numbers(part, vote)

    def choice(self, answers: Sequence[Sql]) -> Sql:
        if self.logistic:
            return self.greatest([*map(self.script.named, self._probabilities)], answers)
        return self.by_leaf(lambda leaf: answers[self.outline.choices[leaf]])

    def ballots(self, width: int, vote: float) -> Callable[[int], Sql]:
        if self.logistic:
            return super().ballots(width, vote)
        choices = self.outline.choices
        return lambda k: self.by_leaf(lambda leaf: number(vote) if choices[leaf] == k else _ZERO)


class _Ensemble(_Writer):
    def __init__(self, ensemble: Ensemble, columns: Columns) -> None:
        super().__init__(columns)
        self.ensemble, self.width = ensemble, ensemble.target.width
        # For each score, what each of the trees that add to it pays.
        self.payers: list[list[Callable[[int], Sql]]] = [[] for _ in range(self.width)]
        for tree, vote, part in zip(ensemble.trees, ensemble.votes, ensemble.parts, strict=True):
            writer = _writer(tree, columns)
            if ensemble.combine == "vote":
                pay = writer.ballots(self.width, vote)
            else:
                pay = functools.partial(writer.output, vote=vote)
            for payers in [self.payers[part]] if ensemble.combine == "sum" else self.payers:
                payers.append(pay)

    def score(self, part: int) -> Sql:
        paid = (pay(0 if self.ensemble.combine == "sum" else part) for pay in self.payers[part])
        terms = [number(self.ensemble.start[part]), *paid]
        return self.columns.total([term for term in terms if term != _ZERO] or [_ZERO])

    @functools.cached_property
    def _scores(self) -> list[Sql]:
        return [self.script.named(self.score(part)) for part in range(self.width)]

    @functools.cached_property
    def _softmax(self) -> list[Sql]:
        return self.softmax(self._scores)

    def output(self, part: int, vote: float = 1.0) -> Sql:
        if self.ensemble.combine != "sum":
            votes = number(self.ensemble.running_votes[-1])
            said = self.form("({} / {})", self.score(part), votes, stack=3)
        else:
            said = self._softmax[part] if self.ensemble.classes else self.score(part)
        return self.columns.times(vote, said)

    def choice(self, answers: Sequence[Sql]) -> Sql:
        if self.ensemble.combine != "sum":
            votes = number(self.ensemble.running_votes[-1])
            shares = (self.form("({} / {})", score, votes, stack=3) for score in self._scores)
            return self.greatest(list(map(self.script.named, shares)), answers)
        best = self.greatest(self._scores, answers)
        # A sum that overflows can be NaN, which wins in treedsl and DuckDB but is NULL in SQLite.
        undefined = (self.form("{} IS NULL", score, stack=1) for score in self._scores)
        return self.script.case(list(zip(undefined, answers, strict=True)), best)


def _writer(model: Model, columns: Columns) -> _Writer:
    if isinstance(model, Ensemble):
        return _Ensemble(model, columns)
    assert isinstance(model, Tree)
    return _Tree(model, columns)
