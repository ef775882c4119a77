"""The model being explained: how to ask it, and a record of what it has said."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from treedsl.data.containers import blaming, is_table
from treedsl.data.moulds import Mould
from treedsl.data.schema import Classes, Numbers
from treedsl.data.targets import Labels, Responses, Targets, read_labels, read_responses
from treedsl.data.values import plain
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Floats, Ints
from treedsl.model.predict import predict, predict_proba
from treedsl.model.tree import Tree

_SUBJECT = "the predictor's answer"


class Predictor:
    """`decide` gives what is explained; `weigh`, if there is one, the probability of each class."""

    def __init__(self, model: Any) -> None:
        self.decide: Callable[[Any], Any] | None = getattr(model, "predict", None)
        self.weigh: Callable[[Any], Any] | None = getattr(model, "predict_proba", None)
        self.classes, self.name = getattr(model, "classes_", None), None
        if isinstance(model, Tree):
            self.decide, self.classes = functools.partial(predict, model), model.classes
            self.weigh = functools.partial(predict_proba, model) if model.classes else None
            self.name = model.target.name
        elif not (self.decide or self.weigh):
            if not callable(model):
                raise TreeDSLError(
                    "a predictor is a function of rows, an object with predict or predict_proba, "
                    f"or a treedsl model; got {brief(model)}."
                )
            self.decide = model
        if self.classes is not None:
            self.classes = list(map(plain, self.classes))

    def numbers(self, X: Any, n_rows: int) -> Responses:
        with blaming(_SUBJECT):
            return read_responses(self._ask(self.decide or self.weigh, X, n_rows), n_rows)

    def labels(self, X: Any, n_rows: int, soft: bool) -> Labels:
        """With `shares` if `soft` is asked for and they are to be had."""
        ask = (self.weigh or self.decide) if soft else (self.decide or self.weigh)
        answer = self._ask(ask, X, n_rows)
        with blaming(_SUBJECT):
            if not is_table(answer) or (ask is not self.weigh and np.shape(answer)[1:] == (1,)):
                return read_labels(answer, n_rows, self.classes or ())
            shares = read_responses(answer, n_rows).values
            if shares.min() < 0 or abs(shares.sum(axis=1) - 1).max() > 1e-3:
                raise TreeDSLError(
                    "several columns must be probabilities, adding up to 1 in each row. To explain "
                    "other numbers, use a regression criterion, as in by=td.variance()"
                )
            labels = self.classes or list(range(shares.shape[1]))
            if len(labels) != shares.shape[1]:
                raise TreeDSLError(f"it has {shares.shape[1]} columns for {len(labels)} classes")
        target = Classes("y", labels)
        order = np.array(list(map(labels.index, target.labels)))
        codes = order.argsort()[shares.argmax(axis=1)].astype(np.uint32)
        return Labels(target, codes, shares.take(order, axis=1) if soft else None)

    def _ask(self, ask: Any, X: Any, n_rows: int) -> Any:
        answer = ask(X)
        if (
            not hasattr(answer, "__len__")
            or getattr(answer, "shape", None) == ()
            or (len(answer) != n_rows and not isinstance(answer, dict))
        ):
            shape = getattr(answer, "shape", None)
            got = brief(answer) if shape is None else f"shape {tuple(shape)}"
            raise TreeDSLError(
                f"the predictor must give an answer for each of {n_rows} rows; got {got}."
            )
        return answer


class Disagreement(Exception):
    """A model's `predict` does not follow its probabilities, so those must not be used."""


class Oracle:
    """Asks a predictor about rows, never twice, and numbers the answers."""

    def __init__(self, predictor: Predictor, mould: Mould, classifies: bool, soft: bool) -> None:
        self.predictor, self.mould = predictor, mould
        self.classifies, self.soft = classifies, soft
        self._numbers: dict[bytes, int] = {}
        self._values: list[Floats] = []
        self._answers: list[Any] = []
        # What `predict` has said of some rows, and for each class the least lead it was checked at.
        self._checked: dict[int, Any] = {}
        self._leads: dict[Any, float] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def ask(self, values: Floats, room: float) -> Ints:
        """The number of each row's answer; -1 for any past the first `room` new ones."""
        rows = np.where(np.isnan(values), np.nan, values + 0.0)
        keys = np.ascontiguousarray(rows).view(f"V{8 * rows.shape[1]}").ravel().tolist()
        known, start = self._numbers, len(self)
        limit = start + room
        numbers = np.array(
            [
                known.setdefault(k, len(known)) if len(known) < limit else known.get(k, -1)
                for k in keys
            ],
            np.int64,
        )
        if len(self) > start:
            fresh = np.empty(len(self) - start, np.int64)
            fresh[numbers[numbers >= start] - start] = (numbers >= start).nonzero()[0]
            self._query(rows[fresh], start)
        return numbers

    def _query(self, rows: Floats, start: int) -> None:
        predictor, X = self.predictor, self.mould.cast(rows)
        if not self.classifies:
            self._answers.append(answer := predictor.numbers(X, len(rows)))
            if answer.target.width != self._answers[0].target.width:
                raise TreeDSLError(
                    "the predictor's answers have different widths for different rows."
                )
            return
        self._answers.append(labels := predictor.labels(X, len(rows), self.soft))
        if self.soft and predictor.weigh and predictor.decide:
            self._values.append(rows)
            self._check(rows, labels, start)

    def _check(self, rows: Floats, labels: Labels, start: int) -> None:
        """Ask `predict` too, where the favourite's lead is less than any that it has confirmed."""
        assert labels.shares is not None
        ordered = np.sort(np.pad(labels.shares, ((0, 0), (1, 0))), axis=1)
        leads, favourites = ordered[:, -1] - ordered[:, -2], labels.target.array[labels.codes]
        confirmed = np.array([self._leads.get(label, np.inf) for label in labels.target.labels])
        doubtful = (leads < confirmed[labels.codes] - 1e-9).nonzero()[0]
        if len(doubtful):
            decided = self._decided(rows[doubtful])
            self._checked.update(zip((start + doubtful).tolist(), decided, strict=True))
            if decided != favourites[doubtful].tolist():
                self._harden()
                raise Disagreement
            np.minimum.at(confirmed, labels.codes, leads)
            self._leads = dict(zip(labels.target.labels, confirmed, strict=True))

    def _decided(self, rows: Floats) -> list[Any]:
        labels = self.predictor.labels(self.mould.cast(rows), len(rows), soft=False)
        return labels.target.array[labels.codes].tolist()  # type: ignore[no-any-return]

    def _harden(self) -> None:
        """Put what `predict` says in place of all the probabilities so far."""
        self.soft, checked = False, self._checked
        if unchecked := [number for number in range(len(self)) if number not in checked]:
            checked.update(
                zip(unchecked, self._decided(np.concatenate(self._values)[unchecked]), strict=True)
            )
        labels = [checked[number] for number in range(len(self))]
        self._answers = [read_labels(labels, len(labels), labels)]

    def targets(self, numbers: Ints) -> Targets:
        """The answers with these numbers, as the `y` of a fit."""
        targets, name = Targets(None, len(numbers)), self.predictor.name
        if not self.classifies:
            first, values = (
                self._answers[0].target,
                np.concatenate([a.values for a in self._answers]),
            )
            self._answers = [Responses(first, values)]
            same = name and Numbers(name).width == first.width
            targets.responses = Responses(Numbers(name) if same else first, values[numbers])
            return targets
        seen = {label for answer in self._answers for label in answer.target.labels}
        with blaming(_SUBJECT):
            target = Classes(
                name if isinstance(name, str) else "y", seen.union(self.predictor.classes or ())
            )
        code = {label: code for code, label in enumerate(target.labels)}
        codes = np.concatenate(
            [
                np.array([code[x] for x in a.target.labels], np.uint32)[a.codes]
                for a in self._answers
            ]
        )
        soft = all(a.shares is not None and a.target.width == target.width for a in self._answers)
        shares = np.concatenate([a.shares for a in self._answers]) if soft else None
        self._answers = [Labels(target, codes, shares)]
        targets.labels = Labels(target, codes[numbers], None if shares is None else shares[numbers])
        return targets
