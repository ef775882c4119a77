"""Draws cards with matplotlib. Lengths are in points, and y runs down the page.

A branch's label stands right above the box that it leads to, and the two are laid out as one, so
nothing can overlap.
"""

import itertools
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from treedsl.errors import TreeDSLError, brief
from treedsl.views.cards import Card, clipped
from treedsl.views.layout import centres

_PAD, _GAP, _DROP, _BAR, _NARROWEST = 5.0, 9.0, 9.0, 6.0, 46.0
_LEADING = 1.3
_LONGEST = 360  # Characters in a title or a label.
_GLUED = re.compile(r"(?<=[-+*=>]) | (?=[*=>]|[<!]=)|(?<=\bor) (?=missing)")  # No line ends here.
_LARGEST = 200 * 72  # A side of a figure; matplotlib limits the pixels in one.
_INK, _FAINT, _LINE, _TRACK, _MARK = "#1a1a1a", "#555555", "#999999", "#e4e4e4", "#fff6d6"


class _Line(NamedTuple):
    text: str
    size: float
    weight: str = "normal"
    colour: str = _INK

    @property
    def width(self) -> float:
        font = FontProperties(size=self.size, weight=self.weight)
        width = text_to_path.get_text_width_height_descent(self.text, font, False)[0]
        return 1.05 * width  # Hinting widens small type.


def _lines(text: str, size: float, weight: str = "normal", colour: str = _INK) -> list[_Line]:
    """Long text gets longer lines, so that its block stays wider than it is tall."""
    text = _GLUED.sub("\N{NO-BREAK SPACE}", clipped(text, _LONGEST))
    longest_word = max(map(len, text.split(" ")))
    width = max(16, min(longest_word, 40), int(3 * len(text) ** 0.5))
    clauses = re.split("(?<=;) ", text)
    wrapped = (textwrap.wrap(clause, width, break_on_hyphens=False) for clause in clauses)
    return [_Line(line, size, weight, colour) for lines in wrapped for line in lines]


def _height(lines: Sequence[_Line]) -> float:
    return _LEADING * sum(line.size for line in lines)


class _Box:
    def __init__(self, card: Card) -> None:
        self.card, self.place = card, card.place
        self.label = _lines(card.answer, 8, "bold" if card.place.on_path else "normal")
        self.lines = _lines(
            card.title, 9, "normal" if card.place.is_cut or card.place.is_open else "bold"
        )
        self.lines += (line for note in card.notes for line in _lines(note, 7, colour=_FAINT))
        self.width = max(_NARROWEST, *(line.width for line in self.lines)) + 2 * _PAD
        self.height = _height(self.lines) + (_BAR + 2) * len(card.bars) + 2 * _PAD
        self.room = max([self.width, *(line.width for line in self.label)])


class _ScaledText(Text):
    """Its size is in the units of the axes, so it shrinks and grows with its box."""

    units: float

    def draw(self, renderer: Any) -> None:
        assert self.figure is not None
        (left, _), (right, _) = self.get_transform().transform([(0, 0), (self.units, 0)])
        self.set_fontsize(max(1.0, (right - left) * 72 / self.figure.dpi))
        super().draw(renderer)


class _Canvas:
    def __init__(self, ax: Axes) -> None:
        self.ax = ax
        self.patches: list[tuple[list[tuple[float, float]], str]] = []

    def write(self, lines: Sequence[_Line], x: float, y: float, align: str = "center") -> float:
        for line in lines:
            text = _ScaledText(x, y + line.size, line.text, usetex=False, parse_math=False)
            text.set(size=line.size, weight=line.weight, color=line.colour, ha=align, zorder=4)
            text.units = line.size
            self.ax.add_artist(text)
            y += _LEADING * line.size
        return y

    def fill(self, left: float, right: float, top: float, colour: str) -> None:
        corners = [(left, top), (right, top), (right, top + _BAR), (left, top + _BAR)]
        self.patches.append((corners, colour))

    def box(self, box: _Box, x: float, top: float) -> None:
        marked, left = box.place.on_path, x - box.width / 2
        frame = FancyBboxPatch((left, top), box.width, box.height, "round,pad=0,rounding_size=3")
        frame.set(facecolor=_MARK if marked else "white", edgecolor=_INK if marked else _LINE)
        frame.set(linewidth=1.5 if marked else 0.7, linestyle="--" if box.place.is_cut else "-")
        self.ax.add_artist(frame)
        self.write(box.label, x, top - _height(box.label) - _DROP / 2)
        y = self.write(box.lines, x, top + _PAD - 1) + 3
        left, length = left + _PAD, box.width - 2 * _PAD
        for bar in box.card.bars:
            for start, end, colour in [(0.0, 1.0, _TRACK), *bar]:
                self.fill(left + start * length, left + end * length, y, colour)
            y += _BAR + 2

    def finish(self) -> None:
        shapes, colours = [p[0] for p in self.patches], [p[1] for p in self.patches]
        self.ax.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0, zorder=3))


def draw(cards: Sequence[Card], legend: Sequence[tuple[str, str]], ax: Axes | None) -> Axes:
    if not isinstance(ax, Axes | None):
        raise TreeDSLError(f"ax must be matplotlib's Axes; got {brief(ax)}.")
    boxes = list(map(_Box, cards))
    xs = centres([box.place.parent for box in boxes], [box.room for box in boxes], _GAP)
    left = min(x - box.room / 2 for x, box in zip(xs, boxes, strict=True))
    right = max(x + box.room / 2 for x, box in zip(xs, boxes, strict=True))
    forks, tops, bottom = _levels(boxes)
    keys, right, bottom = _keys(legend, left, right, bottom)
    left, right, top, bottom = left - _GAP, right + _GAP, tops[0] - _GAP, bottom + _GAP
    if ax is None:
        inch = 72 * max(1.0, max(right - left, bottom - top) / _LARGEST)
        size = (right - left) / inch, (bottom - top) / inch
        ax = pyplot.figure(figsize=size, layout="none").add_axes((0, 0, 1, 1))
    canvas = _Canvas(ax)
    for x, box in zip(xs, boxes, strict=True):
        canvas.box(box, x, tops[box.place.depth])
    for x, y, colour, line in keys:
        canvas.fill(x, x + 2 * _BAR, y + 2, colour)
        canvas.write([line], x + 2 * _BAR + 3, y, "left")
    canvas.finish()
    _branches(ax, boxes, xs, forks, tops)
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    ax.apply_aspect()
    return ax


def _levels(boxes: Sequence[_Box]) -> tuple[list[float], list[float], float]:
    """For each depth, where branches fork and where boxes start; and where the last ones end."""
    forks, tops, bottom = [], [], 0.0
    by_depth = sorted(boxes, key=lambda box: box.place.depth)
    for _, group in itertools.groupby(by_depth, lambda box: box.place.depth):
        level = list(group)
        forks.append(bottom + _DROP)
        tops.append(forks[-1] + max(_height(box.label) for box in level) + 1.5 * _DROP)
        bottom = tops[-1] + max(box.height for box in level)
    return forks, tops, bottom


def _keys(
    legend: Sequence[tuple[str, str]], left: float, right: float, bottom: float
) -> tuple[list[tuple[float, float, str, _Line]], float, float]:
    """The legend in rows under the tree, and the right and bottom edges of the whole."""
    keys, x, y = [], left, bottom + _GAP
    for colour, text in legend:
        line = _Line(clipped(text, _LONGEST // 3), 8)
        width = 2 * _BAR + 3 + line.width
        if x > left and x + width > right:
            x, y = left, y + _height([line]) + 2
        keys.append((x, y, colour, line))
        right, bottom, x = max(right, x + width), y + _height([line]), x + width + _GAP
    return keys, right, bottom


def _branches(
    ax: Axes, boxes: Sequence[_Box], xs: list[float], forks: list[float], tops: list[float]
) -> None:
    for marked, colour, width in ((False, _LINE, 0.7), (True, _INK, 1.5)):
        lines = []
        for x, box in zip(xs[1:], boxes[1:], strict=True):
            if box.place.on_path == marked:
                parent, depth = box.place.parent, box.place.depth
                start = xs[parent], tops[depth - 1] + boxes[parent].height
                label = x, tops[depth] - _height(box.label) - _DROP / 2 - 1
                lines.append([start, (start[0], forks[depth]), (x, forks[depth]), label])
                lines.append([(x, tops[depth] - _DROP / 2 + 1), (x, tops[depth])])
        ax.add_collection(LineCollection(lines, colors=colour, linewidths=width))
