"""What a picture shows of each node, whether it is drawn by matplotlib, Graphviz or a browser."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from treedsl.data.schema import Classes, Numbers
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Floats
from treedsl.model.tree import Tree
from treedsl.views.outcomes import Outcomes, percent, rounded
from treedsl.views.outline import Nodes, Place
from treedsl.views.totals import leaf_weights, totals
from treedsl.views.words import value_text, word

# Okabe and Ito's palette, whose colours stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
GREY = "#999999"
_MOST_BARS = 4
_THINNEST = 0.03  # A range of no width must still be seen.


class Stretch(NamedTuple):
    """A coloured part of a bar that runs from 0 to 1."""

    start: float
    end: float
    colour: str


Bar = list[Stretch]


class Card(NamedTuple):
    place: Place
    answer: str  # On the branch that leads here.
    title: str
    notes: list[str]
    bars: list[Bar]


def check_depth(max_depth: Any) -> None:
    is_whole = isinstance(max_depth, numbers.Integral) and not isinstance(max_depth, bool)
    if max_depth is not None and not (is_whole and max_depth >= 0):
        raise TreeDSLError(f"max_depth must be a whole number, 0 or more; got {brief(max_depth)}.")


def clipped(text: str, most: int) -> str:
    """The end is kept, since that is where a condition speaks of missing values."""
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}\u2026{text[-tail:]}"


class Cards:
    """A bar shows the training rows below a node; for a leaf without any, what it predicts."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self._nodes, self._outcomes = tree, Nodes(tree), Outcomes(tree)
        weights = leaf_weights(tree)
        self._unit = 2.0 ** (int(np.frexp(np.nan_to_num(weights).max())[1]) - 1)
        counted = np.nan_to_num(weights)[:, None] / self._unit
        target = tree.target
        self._scale = (
            _ClassScale(tree, target, counted)
            if isinstance(target, Classes)
            else _NumberScale(tree, target, self._outcomes)
        )
        self.legend: list[tuple[str, str]] = self._scale.legend  # Colours, and what they stand for.
        self._sums = totals(tree, np.hstack([counted, counted * self._scale.moments]))
        self._leaves_before = (tree.branches == 0).cumsum() - 1

    def of(self, places: Sequence[Place]) -> list[Card]:
        cards, answers = [], {-1: [""]}
        for position, place in enumerate(places):
            node, leaves = place.nodes[0], place.leaves
            sums = self._sums[node : place.nodes.stop].sum(axis=0)
            weight, notes = float(sums[0]) * self._unit, []
            moments = sums[1:] / sums[0] if weight else None
            if place.is_open:
                split = self._nodes.split(node)
                title, answers[position] = self._nodes.wording(split).question(split)
            elif place.is_cut:
                title, notes = f"{len(leaves):,} leaves", [f"{leaves[0]} to {leaves[-1]}"]
            else:
                leaf = self._nodes.leaf(node)
                title, notes = self._outcomes.of_leaf(leaf), [f"leaf {leaves[0]}"]
                if leaf.model is None:
                    moments = self._scale.moments[self._leaves_before[node]]
                    if shares := leaf.weights or leaf.probabilities:
                        notes[0] += f", {percent(max(shares) / sum(shares))}"
                    if leaf.spread is not None:
                        notes.append(f"spread {rounded(leaf.spread)}")
            notes += [f"weight {rounded(weight)}"] * (weight > 0)
            several = f"{len(place.nodes):,} more branches" * (len(place.nodes) > 1)
            bars = [] if moments is None else self._scale.bars(moments)
            cards.append(
                Card(place, several or answers[place.parent][place.branch], title, notes, bars)
            )
        return cards


class _ClassScale:
    """Where there are more classes than colours, the lightest ones share grey."""

    def __init__(self, tree: Tree, target: Classes, weights: Floats) -> None:
        shares = tree.leaves.values / tree.leaves.values.sum(axis=1, keepdims=True)
        sizes = (shares * weights if weights.any() else shares).sum(axis=0)
        order = np.argsort(-sizes, kind="stable")
        coloured, rest = np.sort(order[: len(PALETTE)]), order[len(PALETTE) :]
        names = [value_text(target.labels[code]) for code in coloured]
        self.legend = list(zip(PALETTE, names, strict=False))
        self.moments = shares[:, coloured]
        if len(rest):
            last = f"{len(rest)} others" if len(rest) > 1 else value_text(target.labels[rest[0]])
            self.legend.append((GREY, last))
            self.moments = np.column_stack([self.moments, shares[:, rest].sum(axis=1)])

    def bars(self, shares: Floats) -> list[Bar]:
        parts = zip(shares.tolist(), shares.cumsum().tolist(), self.legend, strict=True)
        return [[Stretch(end - share, end, colour) for share, end, (colour, _) in parts if share]]


class _NumberScale:
    """A bar spans every leaf's mean ± spread, and a node's stretch is its own."""

    def __init__(self, tree: Tree, target: Numbers, outcomes: Outcomes) -> None:
        leaves = tree.leaves
        # In quarters, so that no sum or difference of them overflows.
        means, spreads = (
            np.nan_to_num(x[:, :_MOST_BARS]) / 4 for x in (leaves.values, leaves.spread)
        )
        has_mean = leaves.weight == leaves.weight
        has_mean |= [model is None for model in leaves.models] or True
        if not has_mean.any():
            self.legend, self.moments = [], np.empty((len(means), 0))
            return
        low, high = (means - spreads)[has_mean].min(axis=0), (means + spreads)[has_mean].max(axis=0)
        width = np.where(high > low, high - low, 1.0)
        means = np.where(has_mean[:, None] & (high > low), means - low, width / 2) / width
        self.moments = np.hstack([means, means**2 + (spreads / width) ** 2])
        names = target.name if target.is_vector else [target.name]
        ends = ([rounded(4 * end, outcomes.digits) for end in x.tolist()] for x in (low, high))
        texts = map(
            "{}: mean \u00b1 spread, on a scale of {} to {}".format, map(word, names), *ends
        )
        self.legend = list(zip(PALETTE, texts, strict=False))

    def bars(self, moments: Floats) -> list[Bar]:
        means, squares = moments.reshape(2, -1)
        halves = np.sqrt((squares - means**2).clip(0)).clip(_THINNEST)
        starts, ends = (means - halves).clip(0, 1).tolist(), (means + halves).clip(0, 1).tolist()
        return [[stretch] for stretch in map(Stretch, starts, ends, PALETTE)]
