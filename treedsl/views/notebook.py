"""A tree as collapsible HTML. Notebooks may strip scripts and style sheets, so it has neither."""

from html import escape

from treedsl.model.tree import Tree
from treedsl.views.cards import Bar, Card, Cards, Stretch, clipped
from treedsl.views.outline import depth_within, outline

_MOST_ENDS, _MOST_LEVELS = 500, 40
_ENDS_AT_FIRST = 16  # Deeper levels start closed.
_LONGEST = 600
# The classes keep MathJax from reading dollar signs in names as mathematics.
_ROOT = (
    '<div class="treedsl tex2jax_ignore mathjax_ignore" style="line-height:1.6;text-align:left">'
)
_BELOW = '<div style="margin-left:.3em;padding-left:1.2em;border-left:1px solid #8886">'


def to_html(tree: Tree) -> str:
    depth, cards = min(depth_within(tree, _MOST_ENDS), _MOST_LEVELS), Cards(tree)
    shown = cards.of(list(outline(tree, depth, _MOST_ENDS)))
    open_to = depth_within(tree, _ENDS_AT_FIRST)
    keys = (f"{_bar([Stretch(0, 1, colour)], 0.8)}{_text(text)}" for colour, text in cards.legend)
    pieces, level = (
        [_ROOT, f"<div>{_text(repr(tree)[1:-1])}</div><div>{' &ensp;'.join(keys)}</div>"],
        0,
    )
    for card in shown:
        place = card.place
        pieces.append("</div></details>" * (level - place.depth))
        level = place.depth + place.is_open
        if place.is_open:
            pieces.append(
                f"<details{' open' * (place.depth < open_to)}>"
                f'<summary style="display:list-item;cursor:pointer">{_line(card)}</summary>{_BELOW}'
            )
        else:
            pieces.append(f'<div style="padding-left:1.05em">{_line(card)}</div>')
    pieces.append("</div></details>" * level)
    if any(card.place.is_cut for card in shown):
        pieces.append("<div>Cut short. td.subtree gives any part, and td.dumps the whole.</div>")
    return "".join([*pieces, "</div>"])


def _line(card: Card) -> str:
    answer = f"{_text(card.answer)} &rarr; " if card.answer else ""
    tag = "span" if card.place.is_open else "i" if card.place.is_cut else "b"
    title = f"<{tag}>{_text(card.title)}</{tag}>"
    notes = f'<small style="opacity:.7">{_text(", ".join(card.notes))}</small>'
    return f"{answer}{title} &ensp;{''.join(_bar(bar, 4) for bar in card.bars)}{notes}"


def _text(text: str) -> str:
    return f'<span style="white-space:pre-wrap">{escape(clipped(text, _LONGEST))}</span>'


def _bar(bar: Bar, ems: float) -> str:
    stops = [f"#8883 0 {bar[0].start:.1%}", *(f"{s.colour} 0 {s.end:.1%}" for s in bar), "#8883 0"]
    return (
        f'<span style="display:inline-block;width:{ems}em;height:.8em;margin-right:.4em;'
        f'background:linear-gradient(90deg,{",".join(stops)})"></span>'
    )
