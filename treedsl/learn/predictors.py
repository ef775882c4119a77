"""The model being explained: how to ask it, and how to read its answers."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from treedsl.data.columns import floats, value_kind
from treedsl.data.containers import is_table, open_table
from treedsl.data.schema import Classes
from treedsl.data.sequences import Coded, is_pandas, is_single, read_sequence
from treedsl.data.targets import Labels, Responses, read_labels, read_responses
from treedsl.data.values import Kind, plain
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Flags
from treedsl.model.base import Model
from treedsl.model.predict import predict, predict_proba

_Read = TypeVar("_Read", Labels, Responses)
_REGRESS = "To explain numbers, use a regression criterion, as in by=td.variance()"


class Predictor:
    """`decide` gives what is explained; `weigh`, if there is one, the probability of each class."""

    def __init__(self, model: Any) -> None:
        self.decide: Callable[[Any], Any] | None = getattr(model, "predict", None)
        self.weigh: Callable[[Any], Any] | None = getattr(model, "predict_proba", None)
        is_method = getattr(model, "__name__", "") in ("predict", "predict_proba")
        owner = getattr(model, "__self__", None) if is_method else model
        self._classes, self.name = getattr(owner, "classes_", None), None
        if isinstance(model, Model):
            self.decide, self._classes = functools.partial(predict, model), model.classes
            self.weigh = functools.partial(predict_proba, model) if model.classes else None
            self.name = model.target.name
        elif not (self.decide or self.weigh):
            if not callable(model):
                raise TreeDSLError(
                    "a predictor is a function of rows, an object with predict or predict_proba, "
                    f"or a treedsl model; got {brief(model)}."
                )
            self.decide = model

    @functools.cached_property
    def classes(self) -> list[Any]:
        given = [] if self._classes is None else list(self._classes)
        if not all(map(is_single, given)):
            raise TreeDSLError(
                "the predictor's classes_ has several outputs. Explain one at a time."
            )
        return list(map(plain, given))

    def numbers(self, X: Any, n_rows: int) -> Responses:
        return _ask(self.decide or self.weigh, X, n_rows, read_responses)

    def labels(self, X: Any, n_rows: int, soft: bool, known: Sequence[Any]) -> Labels:
        """With `shares` if `soft` is asked for and they are to be had."""
        ask = (self.weigh or self.decide) if soft else (self.decide or self.weigh)
        known = [*self.classes, *known]

        def read(answer: Any, n_rows: int) -> Labels:
            if ask is self.weigh or (is_table(answer) and open_table(answer).width > 1):
                return self._read_shares(answer, n_rows)
            try:
                return read_labels(answer, n_rows, known)
            except TreeDSLError as error:
                cause, regress, _ = str(error).partition("To regress")
                fixes = f"{_REGRESS}. Give probabilities as a column for each class"
                raise TreeDSLError(cause + fixes * bool(regress)) from None

        labels = _ask(ask, X, n_rows, read)
        return labels if soft else Labels(labels.target, labels.codes)

    def _read_shares(self, answer: Any, n_rows: int) -> Labels:
        shares = read_responses(answer, n_rows).values
        if shares.shape[1] == 1 and len(self.classes) != 1:  # The chance of the second class.
            shares, answer = np.column_stack([1 - shares, shares]), None
        if shares.min() < 0 or abs(shares.sum(axis=1) - 1).max() > 1e-3:
            raise TreeDSLError(
                f"probabilities must be 0 or more, adding up to 1 in each row. {_REGRESS}"
            )
        labels = self.classes or _headings(answer) or list(range(shares.shape[1]))
        if len(labels) != shares.shape[1]:
            raise TreeDSLError(f"it has {shares.shape[1]} columns for {len(labels)} classes")
        target = Classes("y", labels)
        order = np.array(list(map(labels.index, target.labels)))
        codes = order.argsort()[shares.argmax(axis=1)].astype(np.uint32)
        return Labels(target, codes, shares.take(order, axis=1))


def _headings(answer: Any) -> list[Any]:
    if isinstance(answer, Mapping) or is_pandas(answer, "DataFrame"):
        return list(map(plain, answer))
    return list(open_table(answer).names or ()) if is_table(answer) else []


def _ask(ask: Any, X: Any, n_rows: int, read: Callable[[Any, int], _Read]) -> _Read:
    answer = ask(X)
    try:
        table = open_table(answer, "it") if is_table(answer) else None
        sized = hasattr(answer, "__len__") and not is_single(answer)
        if (table.n_rows if table else sized and len(answer)) != n_rows:
            shape = getattr(answer, "shape", None)
            got = brief(answer) if shape is None else f"shape {tuple(shape)}"
            raise TreeDSLError(f"there must be one for each of {n_rows} rows; got {got}")
        for column in map(table.column, range(table.width)) if table else [answer]:
            if (void := _void(column)).any():
                raise TreeDSLError(
                    f"it is NaN, infinite or missing for {void.sum()} of {n_rows} rows, such as "
                    f"{_row(X, int(void.argmax()))}. It must answer every row, made-up ones too"
                )
        return read(answer, n_rows)
    except TreeDSLError as error:
        cause = str(error).removeprefix("y: ").rstrip(".")
        raise TreeDSLError(f"the predictor's answer: {cause}.") from None


def _void(column: Any) -> Flags:
    raw = read_sequence(column)
    if value_kind(raw) is Kind.NUMBER or not isinstance(raw, Coded):
        return ~np.isfinite(floats(raw))
    return np.asarray(raw.codes < 0)


def _row(X: Any, row: int) -> str:
    found = open_table(X)
    cells = (np.asarray(found.column(j), object)[row] for j in range(min(found.width, 8)))
    return f"({', '.join(map(str, cells))}{', ...' * (found.width > 8)})"
