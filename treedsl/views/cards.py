"""What a picture shows of each node, whether it is drawn by matplotlib, Graphviz or a browser."""

import numbers
from collections.abc import Iterator, Sequence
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
        splits = iter(self._nodes.splits([p.nodes[0] for p in places if p.is_open]))
        ends = iter(self._nodes.leaves([p.nodes[0] for p in places if p.is_leaf]))
        cards, answers = [], {-1: [""]}
        for position, (place, weight, bars) in enumerate(self._measures(places)):
            leaves, notes = place.leaves, []
            if place.is_open:
                split = next(splits)
                title, answers[position] = self._nodes.wording(split).question(split)
            elif place.is_cut:
                title, notes = f"{len(leaves):,} leaves", [f"{leaves[0]} to {leaves[-1]}"]
            else:
                leaf = next(ends)
                title, notes = self._outcomes.of_leaf(leaf), [f"leaf {leaves[0]}"]
                if leaf.model is None:
                    if shares := leaf.weights or leaf.probabilities:
                        notes[0] += f", {percent(max(shares) / sum(shares))}"
                    if leaf.spread is not None:
                        notes.append(f"spread {rounded(leaf.spread)}")
            notes += [f"weight {rounded(weight)}"] * (weight > 0)
            several = f"{len(place.nodes):,} more branches" * (len(place.nodes) > 1)
            cards.append(
                Card(place, several or answers[place.parent][place.branch], title, notes, bars)
            )
        return cards

    def _measures(self, places: Sequence[Place]) -> Iterator[tuple[Place, float, list[Bar]]]:
        """Each place, with its weight and its bars."""
        nodes, models = [place.nodes[0] for place in places], self.tree.leaves.models
        sums, numbers = self._sums[nodes], self._leaves_before[nodes]
        for position, place in enumerate(places):
            if len(place.nodes) > 1:
                sums[position] = self._sums[place.nodes.start : place.nodes.stop].sum(axis=0)
        constant = np.array([place.is_leaf for place in places])
        constant &= [models[number] is None for number in numbers] if models else True
        weights = [weight * self._unit for weight in sums[:, 0].tolist()]
        moments = sums[:, 1:] / np.where(weights, sums[:, 0], 1.0)[:, None]
        moments[constant] = self._scale.moments[numbers[constant]]
        for place, weight, is_constant, bars in zip(
            places, weights, constant, self._scale.bars(moments), strict=True
        ):
            yield place, weight, bars if weight or is_constant else []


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

    def bars(self, shares: Floats) -> Iterator[list[Bar]]:
        for own, ends in zip(shares.tolist(), shares.cumsum(axis=1).tolist(), strict=True):
            parts = zip(own, ends, self.legend, strict=True)
            yield [
                [Stretch(end - share, end, colour) for share, end, (colour, _) in parts if share]
            ]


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

    def bars(self, moments: Floats) -> Iterator[list[Bar]]:
        means, squares = np.hsplit(moments, 2)
        halves = np.sqrt((squares - means**2).clip(0)).clip(_THINNEST)
        starts, ends = (means - halves).clip(0, 1).tolist(), (means + halves).clip(0, 1).tolist()
        for own in zip(starts, ends, strict=True):
            yield [[stretch] for stretch in map(Stretch, *own, PALETTE)]
