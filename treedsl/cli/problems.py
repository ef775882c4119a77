"""From a sheet to the X, y and weights that the library takes."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treedsl.cli.columns import conform, infer
from treedsl.cli.messages import note
from treedsl.cli.sheet import Sheet
from treedsl.data.schema import Classes, Feature, Numbers
from treedsl.data.sequences import EXACT_WHOLE
from treedsl.data.values import Kind
from treedsl.errors import TreeDSLError, listing
from treedsl.learn.runs import Run, digest
from treedsl.model.base import Model

Columns = dict[str, NDArray[Any]]


class Named(np.ndarray[Any, Any]):
    """A column that, like a Series, gives its name to the target of a model."""

    name: str


class Labelled(NamedTuple):
    X: Columns
    y: Any
    weights: NDArray[Any] | None


def for_fitting(
    sheet: Sheet, target: str, weights: str | None, drop: Collection[str], text: Collection[str]
) -> Labelled:
    sheet.require([target], "to be the target")
    sheet.require(drop, "to drop")
    sheet.require(text, "to read as text")
    if target in (weights, *drop):
        raise TreeDSLError(f"{target!r} is the target, so it cannot be dropped or be the weights.")
    names = [name for name in sheet.columns if name not in (target, weights, *drop)]
    if not names:
        raise TreeDSLError(f"{sheet.path} has no column left to learn {target!r} from.")
    y = _whole_if_possible(infer(sheet, target, text))
    if y.dtype.kind in "mM":
        raise TreeDSLError(f"the target {target!r} holds times. It must hold labels or numbers.")
    X = {name: infer(sheet, name, text) for name in names}
    return _labelled(X, {target: y}, _weights(sheet, weights))


def for_predicting(sheet: Sheet, model: Model, text: Collection[str]) -> Columns:
    features = [model.schema.features[j] for j in model.used_columns]
    sheet.require((feature.name for feature in features), "for the model to test")
    sheet.require(text, "to read as text")
    columns = {feature.name: conform(sheet, feature, text) for feature in features}
    return columns or {"": np.zeros(sheet.n_rows)}  # A lone leaf still answers once a row.


def for_scoring(sheet: Sheet, model: Model, weights: str | None, text: Collection[str]) -> Labelled:
    truth = _truth(sheet, model, text)
    X = for_predicting(sheet, model, text)
    return _labelled(X, truth, _weights(sheet, weights), _is_vector(model))


def for_verifying(sheet: Sheet, run: Run, weights: str | None) -> Labelled:
    """The run's model names the target, the columns and their kinds; its digest, the weights."""
    model, every = run.model, sheet.columns
    truth = _truth(sheet, model, every)
    X = {f.name: conform(sheet, f, every) for f in model.schema.features if f.name in every}
    if not X:
        sheet.require(model.features, "of those that the run had")
    data = _labelled(X, truth, _weights(sheet, weights), _is_vector(model))
    spare = [name for name in every if name not in (*X, *truth, weights)]
    if weights is None and (found := _recorded_weights(sheet, run, spare, truth, data.y)):
        spare.remove(found[0])
        data = data._replace(weights=found[1])
        note(f"The run's weights are in column {found[0]!r}.")
    if spare:
        note(f"Not part of the run, and not checked: {listing(spare)}.")
    return data


def _recorded_weights(
    sheet: Sheet, run: Run, spare: list[str], truth: Columns, y: Any
) -> tuple[str, NDArray[Any]] | None:
    known = _known(truth)

    def are_recorded(weights: NDArray[Any]) -> bool:
        return digest(run.model, {"": weights}, y, weights).weights == run.data.weights

    if not spare or are_recorded(np.ones(known.sum())):
        return None
    for name in spare:
        try:
            if are_recorded(weights := conform(sheet, Feature(name), ())[known]):
                return name, weights
        except TreeDSLError:  # This column cannot be weights at all.
            continue
    return None


def _is_vector(model: Model) -> bool:
    return isinstance(model.target, Numbers) and model.target.is_vector


def target_names(model: Model) -> tuple[str, ...]:
    name = model.target.name
    return name if isinstance(name, tuple) else (name,)


def _truth(sheet: Sheet, model: Model, text: Collection[str]) -> Columns:
    target = model.target
    sheet.require(target_names(model), "to be the model's target")
    if not isinstance(target, Classes):
        return {name: conform(sheet, Feature(name), text) for name in target_names(model)}
    labels = conform(sheet, Feature(target.name, Kind.CATEGORY, target.labels), text)
    is_float = isinstance(target.labels[0], float)
    return {target.name: labels if is_float else _whole_if_possible(labels)}


def _weights(sheet: Sheet, name: str | None) -> NDArray[Any] | None:
    if name is None:
        return None
    sheet.require([name], "to be the weights")
    return conform(sheet, Feature(name), ())


def _whole_if_possible(values: NDArray[Any]) -> NDArray[Any]:
    """So that the label 1 does not come back as 1.0. Missing ones are masked."""
    if values.dtype.kind != "f":
        return values
    gaps = np.isnan(values)
    filled = np.where(gaps, 0, values)
    if (np.floor(filled) < filled).any() or (abs(filled) >= EXACT_WHOLE).any():
        return values
    return np.ma.array(filled.astype(np.int64), mask=gaps)


def _known(truth: Columns) -> NDArray[np.bool_]:
    """The rows that have a target."""
    gaps = [
        np.equal(y, np.array(None)) if y.dtype == object else np.ma.filled(y != y, True)
        for y in truth.values()
    ]
    return np.asarray(~np.any(gaps, axis=0))


def _labelled(
    X: Columns, truth: Columns, weights: NDArray[Any] | None, is_vector: bool = False
) -> Labelled:
    known = _known(truth)
    if not known.any():
        raise TreeDSLError(f"the target, {listing(truth)}, is empty in every row.")
    if not known.all():
        note(f"Left out the rows with no {listing(truth)}: {(~known).sum():,}.")
        X, truth = ({name: part[known] for name, part in each.items()} for each in (X, truth))
        weights = None if weights is None else weights[known]
    if is_vector:
        return Labelled(X, truth, weights)
    ((name, values),) = truth.items()
    y = np.asarray(values).view(Named)
    y.name = name
    return Labelled(X, y, weights)
