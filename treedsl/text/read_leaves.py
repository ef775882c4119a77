"""Reads leaves: constant ones, formulas and users' own models."""

from typing import Any

from treedsl.data.schema import Classes, Numbers
from treedsl.model.formulas import CustomLeaf, Formula, Linear, Logistic
from treedsl.model.leaves import Leaf, placeholder
from treedsl.text.atoms import (
    NUMBER,
    TEXT,
    check_end,
    expected,
    head,
    value_at,
)
from treedsl.text.read_header import Header, at
from treedsl.text.read_splits import COLUMN, SplitReader, read_custom
from treedsl.text.syntax import Fault, Form
from treedsl.text.vocabulary import Vocabulary

_COUNTS = {f":{name}": name for name in ("weights", "weight", "spread")}
_CONSTANT = _COUNTS | {":probabilities": "probabilities", ":smoothing": "smoothing"}
_MODEL = _COUNTS | {":mean": "mean"}
_TERM = '(* 0.5 "name" :missing 3) or (* 0.5 (in "name" "level"))'


class LeafReader:
    def __init__(self, header: Header, splits: SplitReader, vocabulary: Vocabulary) -> None:
        self.header, self.splits, self.vocabulary = header, splits, vocabulary
        self.leaves: dict[tuple[str, ...], Leaf] = {}
        self.counts: dict[tuple[str, ...], dict[str, Any]] = {}

    def constant(self, form: Form) -> Leaf:
        """A classifier's leaves mostly repeat, so each spelling is read once."""
        if len(form) == 4 and type(form[3]) is list and form[2] == ":weights":
            try:
                key = (form[1], *form[3])
                return self.leaves.get(key) or self.leaves.setdefault(key, self._leaf(form))
            except TypeError:  # A list where a token belongs.
                pass
        return self._leaf(form)

    def _leaf(self, form: Form) -> Leaf:
        listed = len(form) > 1 and type(form[1]) is list
        value = _numbers(form, 1) if listed else value_at(form, 1, "a label or a number")
        return Leaf(value, **self._counts(form))

    def _counts(self, form: Form) -> dict[str, Any]:
        """In a large regression tree, most leaves hold one row, and so end alike."""
        try:
            known = self.counts.get(key := tuple(form[2:]))
        except TypeError:  # It holds lists.
            return self._options(form, 2, _CONSTANT)
        return known or self.counts.setdefault(key, self._options(form, 2, _CONSTANT))

    def _options(self, form: Form, first: int, keywords: dict[str, str]) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for index in range(first, len(form), 2):
            word = form[index]
            name = keywords.get(word) if type(word) is str else None
            if name is None:
                raise expected(" or ".join(keywords), form, index, keywords)
            if name in options:
                raise Fault("this is given twice", form, index)
            numbers = options[name] = _numbers(form, index + 1)
            if type(numbers) is list and len(numbers) == len(places := self.header.class_places):
                options[name] = [numbers[place] for place in places]
        return options

    def model(self, form: Form) -> Leaf:
        target, first = self.header.target, 2
        if form[0] == "model":
            model = read_custom(form, CustomLeaf, self.vocabulary)
        else:
            first = max(
                next((i for i in range(1, len(form)) if type(form[i]) is str), len(form)), 2
            )
            formulas = [self._formula(form, index) for index in range(1, first)]
            if len(places := self.header.class_places) == len(formulas):
                formulas = [formulas[place] for place in places]
            model = (Linear if form[0] == "linear" else Logistic)(formulas)
        if target is None and form[0] != "linear":
            raise Fault(f"a tree with a {form[0]} leaf needs a (target ...) line", form)
        target = target or Numbers("y" if first == 2 else [f"y{i}" for i in range(first - 1)])
        options = self._options(form, first, _MODEL)
        if ("mean" in options) != ("weight" in options) or ("spread" in options) > (
            "mean" in options
        ):
            raise Fault(":mean and :weight go together, and :spread needs them", form)
        value, weights = options.pop("mean", placeholder(target)), options.get("weights")
        if isinstance(target, Classes) and type(weights) is list and len(weights) == target.width:
            value = target.labels[weights.index(max(weights))]
        return Leaf(value, model=model, **options)

    def _formula(self, parent: Form, index: int) -> Formula:
        if index == len(parent) or head(form := parent[index]) != "+":
            raise expected('a formula such as (+ 1.5 (* 0.5 "name"))', parent, index)
        intercept = value_at(form, 1, "the intercept, a number", NUMBER)
        terms = [self._term(form, place) for place in range(2, len(form))]
        with at(form):
            return Formula(intercept, terms)

    def _term(self, formula: Form, index: int) -> tuple[Any, ...]:
        form = formula[index]
        if head(form) != "*":
            raise expected(f"a term such as {_TERM}", formula, index)
        coefficient = value_at(form, 1, "a number", NUMBER)
        if len(form) > 2 and type(form[2]) is list:
            check_end(form, 3, _TERM)
            return coefficient, self.splits.test(form, 2, 1)
        filled = form[3:4] == [":missing"]
        check_end(form, 5 if filled else 3, _TERM)
        fill = value_at(form, 4, "a number", NUMBER) if filled else 0.0
        return coefficient, value_at(form, 2, COLUMN, TEXT), fill


def _numbers(form: Form, index: int) -> Any:
    """A number, or a list of them."""
    if index < len(form) and type(items := form[index]) is list:
        return [value_at(items, i, "a number", NUMBER) for i in range(len(items) or 1)]
    return value_at(form, index, "a number or a list of numbers", NUMBER)
