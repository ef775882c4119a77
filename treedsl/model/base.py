"""What trees and ensembles have in common."""

from typing import Any

import numpy as np

from treedsl.data.schema import Classes, Schema, Target
from treedsl.data.table import Table
from treedsl.data.values import Label
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.workers import Workers


class Model:
    """A tree or an ensemble. The tables that its methods take are in the terms of its `schema`."""

    schema: Schema
    target: Target

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the columns; `schema.features` has their kinds too."""
        return self.schema.names

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The labels, in the order of `predict_proba`'s columns. None for a regressor."""
        return self.target.labels if isinstance(self.target, Classes) else None

    @property
    def used_columns(self) -> list[int]:
        raise NotImplementedError

    @property
    def custom_columns(self) -> list[int]:
        """Those that users' own code reads."""
        raise NotImplementedError

    def outputs(self, table: Table, workers: Workers) -> Floats:
        """Probabilities or numbers, [row, part]."""
        raise NotImplementedError

    def choices(self, table: Table, workers: Workers) -> Ints:
        """A classifier's answers, as the numbers of its classes."""
        raise NotImplementedError

    def guesses(self, table: Table, workers: Workers) -> Any:
        """A classifier's choices, or a regressor's outputs."""
        return (self.choices if isinstance(self.target, Classes) else self.outputs)(table, workers)

    def answers(self, table: Table, workers: Workers) -> Any:
        """Labels, numbers or vectors, as `predict` gives them."""
        return as_answers(self.target, self.guesses(table, workers))


def as_answers(target: Target, guesses: Any) -> Any:
    if isinstance(target, Classes):
        return target.array[guesses]
    return guesses if target.is_vector else np.ascontiguousarray(guesses[:, 0])


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise TreeDSLError(
            f"expected a tree or an ensemble, as made by td.fit or td.loads; got {brief(model)}."
        )
