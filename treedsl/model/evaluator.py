"""What leaves say about the rows that reach them."""

import functools
import math
from typing import Any

import numpy as np

from treedsl.data.schema import Classes, Schema, Target
from treedsl.data.table import Rows, Table
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Floats, Ints, groups
from treedsl.kernels.formulas import evaluate
from treedsl.model.base import as_answers
from treedsl.model.formulas import CustomLeaf, Formula, Linear, Logistic
from treedsl.model.leaves import Leaves
from treedsl.model.writer import Writer


class Evaluator:
    """Both methods take the leaf of each of a table's `rows`, which default to all of them."""

    def __init__(self, leaves: Leaves, target: Target, schema: Schema) -> None:
        self.leaves, self.target, self.schema = leaves, target, schema

    @functools.cached_property
    def constants(self) -> Floats:
        return self.leaves.outputs(self.target)

    def outputs(self, leaf_of: Ints, table: Table, rows: Ints | None = None) -> Floats:
        """Probabilities or numbers, [row, part]."""
        outputs = self.constants.take(leaf_of, axis=0)
        if not self.leaves.models:
            return outputs
        rows = np.arange(len(leaf_of)) if rows is None else rows
        worked, custom = (flags[leaf_of].nonzero()[0] for flags in self._kinds)
        if len(worked):
            found = np.empty((len(worked), self.target.width))
            evaluate(*self._formulas, table.layout, rows[worked], leaf_of[worked], found)
            outputs[worked] = softmax(found) if isinstance(self.target, Classes) else found
        for leaf, members in groups(leaf_of[custom]):
            model, places = self.leaves.models[leaf], custom[members]
            outputs[places] = self._run(
                model, Rows(table, rows[places], model.features), len(places)
            )
        return outputs

    def answers(self, leaf_of: Ints, table: Table, rows: Ints | None = None) -> Any:
        """Labels, numbers or vectors, as `predict` gives them."""
        if self.leaves.models:
            return self._decide(self.outputs(leaf_of, table, rows))
        return self._constant_answers.take(leaf_of, axis=0)

    def choices(self, leaf_of: Ints, table: Table, rows: Ints | None = None) -> Ints:
        """A classifier's answers, as the numbers of its classes."""
        if self.leaves.models:
            return np.asarray(self.outputs(leaf_of, table, rows).argmax(axis=1))
        return np.asarray(self._constant_choices[leaf_of])

    @functools.cached_property
    def _constant_choices(self) -> Any:
        return self.leaves.values.argmax(axis=1)

    @functools.cached_property
    def _constant_answers(self) -> Any:
        return self._decide(self.leaves.values)

    def _decide(self, outputs: Floats) -> Any:
        classifies = isinstance(self.target, Classes)
        return as_answers(self.target, outputs.argmax(axis=1) if classifies else outputs)

    @functools.cached_property
    def _kinds(self) -> list[Any]:
        kinds: Any = (Linear | Logistic, CustomLeaf)
        return [np.array([isinstance(m, kind) for m in self.leaves.models]) for kind in kinds]

    @functools.cached_property
    def _formulas(self) -> tuple[Floats, Ints, Floats]:
        writer, blank = Writer.of_schema(self.schema), [Formula(0)] * self.target.width
        intercepts, offsets, terms = [], [0], []
        for model in self.leaves.models:
            for formula in model.formulas if isinstance(model, Linear | Logistic) else blank:
                for coefficient, subject, fill in formula.terms:
                    named = isinstance(subject, str)
                    column = writer.columns[subject if named else subject.feature]  # type: ignore[union-attr,index]
                    level = math.nan if named else writer.number(column, subject.values[0])  # type: ignore[union-attr]
                    terms.append((column.number, coefficient, fill, level))
                intercepts.append(formula.intercept)
                offsets.append(len(terms))
        return np.array(intercepts), np.array(offsets), np.array(terms, float).reshape(-1, 4)

    def _run(self, model: CustomLeaf, rows: Rows, count: int) -> Floats:
        given, width = model.predict(rows), self.target.width
        try:
            found = np.asarray(given, np.float64)
            found = np.broadcast_to(found.reshape(-1, 1) if width == 1 else found, (count, width))
        except (TypeError, ValueError):
            found = np.full(1, np.nan)
        if not np.isfinite(found).all():
            raise TreeDSLError(
                f"{model!r} must return {count} by {width} finite numbers; got {brief(given)}."
            )
        if isinstance(self.target, Classes) and (
            found.min() < 0 or abs(found.sum(axis=1) - 1).max() > 1e-6
        ):
            raise TreeDSLError(f"{model!r} must return probabilities that add up to 1 in each row.")
        return found


def softmax(scores: Floats) -> Floats:
    scores = np.nan_to_num(scores, nan=-np.inf, neginf=-np.inf)  # Formulas may overflow.
    with np.errstate(over="ignore"):
        shares = np.exp(scores - scores.max(axis=1, keepdims=True).clip(np.finfo(float).min))
    shares[shares.sum(axis=1) == 0] = 1.0
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
