"""A tree as Graphviz source."""

import textwrap

from treedsl.model.tree import Tree, check_tree
from treedsl.views.cards import Card, Cards, check_depth
from treedsl.views.outline import outline

_WIDTH = 36
_PREAMBLE = """digraph tree {
  graph [ordering=out];
  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica];
  edge [fontname=Helvetica, fontsize=11];"""


def to_dot(tree: Tree, *, max_depth: int | None = None) -> str:
    """Graphviz source for the tree, whole or down to `max_depth`. Leaf 3 is the node `leaf3`."""
    check_tree(tree)
    check_depth(max_depth)
    cards = Cards(tree).of(list(outline(tree, tree.depth if max_depth is None else max_depth)))
    lines = [_PREAMBLE]
    for position, card in enumerate(cards):
        place = card.place
        name = f"leaf{place.leaves[0]}" if place.is_leaf else f"node{position}"
        style = ', style="rounded,dashed"' if place.is_cut else ""
        style += _tint(card) if place.is_leaf and tree.classes else ""
        lines.append(f"  {name} [label={_label(card.title, *card.notes)}{style}];")
        if position:
            lines.append(f"  node{place.parent} -> {name} [label={_label(card.answer)}];")
    return "\n".join([*lines, "}\n"])


def _tint(card: Card) -> str:
    if not card.bars:
        return ""
    widest = max(card.bars[0], key=lambda stretch: stretch.end - stretch.start)
    return f', fillcolor="{widest.colour}55"'


def _label(*texts: str) -> str:
    """A string for each line, joined by +, since Graphviz limits the length of one."""
    lines: list[str] = []
    for text in texts:
        lines += (
            [text] if len(text) <= _WIDTH else textwrap.wrap(text, _WIDTH, break_on_hyphens=False)
        )
    return '"' + '\\n" + "'.join(map(_escaped, lines)) + '"'


def _escaped(line: str) -> str:
    """Graphviz reads backslashes and HTML's entities even in a plain label."""
    return line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
