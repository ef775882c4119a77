"""What leaves say, in words. Unlike bounds, these numbers are rounded."""

import math
from typing import Any

import numpy as np

from treedsl.data.schema import Classes
from treedsl.model.formulas import Formula, Linear, Logistic
from treedsl.model.leaves import Leaf
from treedsl.model.tree import Tree
from treedsl.text.atoms import amount
from treedsl.views.words import sum_text, value_text, word

_DIGITS = 4


def rounded(number: Any, digits: int = _DIGITS) -> str:
    """A number, or a tuple of them, to so many digits; but a large one keeps its whole part."""
    if isinstance(number, tuple):
        return f"({', '.join(rounded(part, digits) for part in number)})"
    if 10.0 ** (digits - 1) <= abs(number) < 1e15:
        return str(round(number))
    short = float(f"{number:.{digits}g}")
    return amount(short if math.isfinite(short) else number)


def percent(share: float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    return ">99.9%" if 0.9995 <= share < 1 else f"{100 * share:.3g}%"


class Outcomes:
    """Words for one tree's predictions, with more digits where all of them lie close together."""

    def __init__(self, tree: Tree) -> None:
        self.target, halves = tree.target, tree.leaves.values / 2
        size, width = np.abs(halves).max(axis=0), np.ptp(halves, axis=0)
        closeness = np.divide(size, width, out=np.ones(len(size)), where=width > 0).max()
        extra = 0 if isinstance(self.target, Classes) else max(0, int(math.log10(closeness)))
        self.digits = min(17, _DIGITS + extra)

    def of_value(self, value: Any) -> str:
        if isinstance(self.target, Classes):
            return value_text(value)
        if not self.target.is_vector:
            return rounded(value, self.digits)
        parts = zip(self.target.name, value, strict=True)
        return ", ".join(f"{word(name)} = {rounded(part, self.digits)}" for name, part in parts)

    def of_leaf(self, leaf: Leaf) -> str:
        model = leaf.model
        if model is None:
            return self.of_value(leaf.value)
        if not isinstance(model, Linear | Logistic):
            return repr(model)
        formulas = list(map(self._formula, model.formulas))
        if isinstance(self.target, Classes):
            labels = map(value_text, self.target.labels)
            text = f"softmax({'; '.join(map('{}: {}'.format, labels, formulas))})"
        elif self.target.is_vector:
            text = "; ".join(map("{} = {}".format, map(word, self.target.name), formulas))
        else:
            text = formulas[0]
        fills = dict.fromkeys(
            f"{word(subject)} as {rounded(fill, self.digits)}"
            for formula in model.formulas
            for _, subject, fill in formula.terms
            if isinstance(subject, str)
        )
        return f"{text}, taking missing {', '.join(fills)}" if fills else text

    def _formula(self, formula: Formula) -> str:
        digits = min(17, self.digits + 2)  # Terms may all but cancel.
        terms = [rounded(formula.intercept, digits)]
        for coefficient, subject, _ in formula.terms:
            factor = rounded(coefficient, digits)
            if isinstance(subject, str):
                terms.append(f"{factor} * {word(subject)}")
            else:
                level = value_text(subject.values[0])
                terms.append(f"{factor} * [{word(subject.feature)} = {level}]")
        return sum_text(terms)
