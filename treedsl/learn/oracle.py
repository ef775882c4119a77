"""A record of what a predictor has said, so that it is never asked about a row twice."""

import hashlib
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from treedsl.data.containers import blaming
from treedsl.data.moulds import Mould
from treedsl.data.schema import Classes, Numbers
from treedsl.data.targets import Labels, Responses, Targets, read_labels
from treedsl.data.values import kind_of, typed
from treedsl.errors import TreeDSLError
from treedsl.kernels.arrays import Floats, Ints
from treedsl.learn.predictors import Predictor
from treedsl.learn.progress import Progress

_BATCH = 10_000  # The most rows in one call. It bounds memory, and lets progress show.
_WIDEST_KEY = 64  # A row with more columns is remembered by its hash.


class Disagreement(Exception):
    """A model's `predict` does not follow its probabilities, so those must not be used."""


@attrs.define(eq=False)
class Oracle:
    """Asks a predictor about rows, and numbers the answers."""

    predictor: Predictor
    mould: Mould
    classifies: bool
    soft: bool
    budget: float
    progress: Progress
    _numbers: dict[bytes, int] = attrs.Factory(dict)
    _answers: list[Any] = attrs.Factory(list)
    _seen: set[Any] = attrs.Factory(set)  # The labels in those answers.
    # For each class, the least lead at which `predict` has confirmed it.
    _leads: dict[Any, float] = attrs.Factory(dict)
    # The numbers and values of the rows that `predict` has been spared.
    _unchecked: list[tuple[Ints, Floats]] = attrs.Factory(list)
    _queries: int = 0

    def __len__(self) -> int:
        return len(self._numbers)

    def ask(self, values: Floats, needed: int) -> Ints:
        """The number of each row's answer; -1 past the budget. The first `needed` must fit it."""
        known, start, limit = self._numbers, len(self), self.budget
        numbers = np.array(
            [
                known.setdefault(k, len(known)) if len(known) < limit else known.get(k, -1)
                for k in _keys(values)
            ],
            np.int64,
        )
        if (numbers[:needed] < 0).any():
            raise TreeDSLError(
                f"X has more different rows than the budget of {limit:,} queries. "
                "Raise it, or give a sample of X."
            )
        if len(self) > start:
            fresh = np.empty(len(self) - start, np.int64)
            fresh[numbers[numbers >= start] - start] = (numbers >= start).nonzero()[0]
            for X, n_rows in self._batches(values, fresh):
                self._record(self._query(X, n_rows, self.soft))
            if self.classifies and self.soft and self.predictor.weigh and self.predictor.decide:
                self._check(values, fresh, start)
        return numbers

    def _batches(self, values: Floats, rows: Ints) -> Iterator[tuple[Any, int]]:
        for start in range(0, len(rows), _BATCH):
            some = rows[start : start + _BATCH]
            yield self.mould.cast(values[some]), len(some)
            self._queries += len(some)
            self.progress.reach(self._queries)

    def _query(self, X: Any, n_rows: int, soft: bool) -> Any:
        if not self.classifies:
            return self.predictor.numbers(X, n_rows)
        return self.predictor.labels(X, n_rows, soft, list(self._seen))

    def _record(self, answer: Any) -> None:
        first, own = _width(self._answers[0] if self._answers else answer), _width(answer)
        if own != first:
            raise TreeDSLError(f"the predictor gave {first} columns for some rows, and {own}.")
        self._answers.append(answer)
        self._seen.update(answer.target.labels if self.classifies else ())

    def _check(self, values: Floats, rows: Ints, start: int) -> None:
        """Ask `predict` too, where the favourite's lead is less than any that it has confirmed."""
        labels = self._labels()
        assert labels.shares is not None
        codes, classes = labels.codes[start:], labels.target.labels
        ordered = np.sort(np.pad(labels.shares[start:], ((0, 0), (1, 0))), axis=1)
        leads = ordered[:, -1] - ordered[:, -2]
        confirmed = np.array([self._leads.get(label, np.inf) for label in classes])
        doubtful = leads < confirmed[codes] - 1e-9
        self._unchecked.append((start + (~doubtful).nonzero()[0], values[rows[~doubtful]]))
        decided = self._decided(values, rows[doubtful])
        favourites = labels.target.array[codes[doubtful]].tolist()
        if decided != favourites or typed(tuple(decided[:1])) != typed(tuple(favourites[:1])):
            self._harden(labels, start + doubtful.nonzero()[0], decided)
            raise Disagreement
        np.minimum.at(confirmed, codes, leads)
        self._leads = dict(zip(classes, confirmed, strict=True))

    def _decided(self, values: Floats, rows: Ints) -> list[Any]:
        answers = (self._query(*batch, soft=False) for batch in self._batches(values, rows))
        return [label for own in answers for label in own.target.array[own.codes].tolist()]

    def _harden(self, favourites: Labels, numbers: Ints, decided: list[Any]) -> None:
        """Put what `predict` says in place of all the probabilities so far."""
        spared, values = map(np.concatenate, zip(*self._unchecked, strict=True))
        labels = favourites.target.array[favourites.codes].astype(object)
        labels[numbers], labels[spared] = decided, self._decided(values, np.arange(len(values)))
        self.soft, self._answers, self._seen, self._unchecked = False, [], set(), []
        self._record(read_labels(labels, len(labels), labels.tolist()))

    def _labels(self) -> Labels:
        """All the answers so far, as one."""
        answers, name = self._answers, self.predictor.name
        kind = kind_of(answers[0].target.labels[0])
        declared = (label for label in self.predictor.classes if kind_of(label) is kind)
        with blaming("the predictor's answer"):
            target = Classes(name if isinstance(name, str) else "y", self._seen.union(declared))
        code = {label: code for code, label in enumerate(target.labels)}
        codes = [np.array([code[x] for x in a.target.labels], np.uint32)[a.codes] for a in answers]
        soft = all(a.shares is not None and a.target.width == target.width for a in answers)
        shares = np.concatenate([a.shares for a in answers]) if soft else None
        self._answers = [labels := Labels(target, np.concatenate(codes), shares)]
        return labels

    def targets(self, numbers: Ints) -> Targets:
        """The answers with these numbers, as the `y` of a fit."""
        targets, name = Targets(None, len(numbers)), self.predictor.name
        if self.classifies:
            every = self._labels()
            shares = None if every.shares is None else every.shares[numbers]
            targets.labels = Labels(every.target, every.codes[numbers], shares)
            return targets
        target, values = self._answers[0].target, np.concatenate([a.values for a in self._answers])
        self._answers = [Responses(target, values)]
        same = name and Numbers(name).width == target.width
        targets.responses = Responses(Numbers(name) if same else target, values[numbers])
        return targets


def _width(answer: Labels | Responses) -> int:
    return 1 if isinstance(answer, Labels) and answer.shares is None else answer.target.width


def _keys(values: Floats) -> Iterator[bytes]:
    width = values.shape[1]
    for start in range(0, len(values), _BATCH):
        rows = np.add(values[start : start + _BATCH], 0.0, order="C")  # -0.0 is 0.0.
        rows[np.isnan(rows)] = np.nan
        keys = rows.view(f"V{8 * width}").ravel().tolist()
        yield from keys if width <= _WIDEST_KEY else (hashlib.sha256(k).digest() for k in keys)
